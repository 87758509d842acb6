//! Other programs that tests start beside the nodes.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::lab::{Lab, skip, wait_until};

/// Skips the test unless the program can be run.
pub fn has(program: &str, arguments: &[&str]) -> bool {
    let works = Command::new(program).args(arguments).output().is_ok();
    if !works {
        skip(&format!("{program} is not installed"));
    }
    works
}

/// A process that is killed when this is dropped.
pub struct Background(pub Child);

impl Background {
    /// Its standard error goes to a file of the lab.
    pub fn start(lab: &Lab, command: &mut Command, log: &str) -> Self {
        let log = std::fs::File::create(lab.path(log)).unwrap();
        Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log).spawn().unwrap())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub fn await_port(address: &str) {
    wait_until(&format!("{address} is open"), || TcpStream::connect(address).is_ok());
}

/// Passes connections on, and can cut them.
pub struct Relay {
    pub address: String,
    connections: Arc<Mutex<Vec<TcpStream>>>,
}

impl Relay {
    pub fn to(target: String) -> Self {
        Self::only_if(target, |_| true)
    }

    /// It closes a connection whose first bytes it does not `accept`.
    pub fn only_if(target: String, accept: fn(&[u8]) -> bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { address: listener.local_addr().unwrap().to_string(), connections: Arc::default() };
        let connections = relay.connections.clone();
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let mut first = [0; 16];
                if !near.peek(&mut first).is_ok_and(|length| accept(&first[..length])) {
                    continue;
                }
                let Ok(far) = TcpStream::connect(&target) else { continue };
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let [mut from, mut to] = [from, to].map(|stream| stream.try_clone().unwrap());
                    std::thread::spawn(move || (std::io::copy(&mut from, &mut to).ok(), to.shutdown(Shutdown::Both)));
                }
                connections.lock().extend([near, far]);
            }
        });
        relay
    }

    pub fn cut(&self) {
        for connection in self.connections.lock().drain(..) {
            _ = connection.shutdown(Shutdown::Both);
        }
    }
}

/// Writes `ca.pem`, and `cert.pem` with `key.pem` for a host, as the manual does.
pub fn make_certificates(lab: &Lab, host: &str) {
    let key = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    let authority = format!("req {key} -subj /CN=lab -keyout ca.key -out ca.pem");
    let signed = format!(
        "req {key} -subj /CN=node -CA ca.pem -CAkey ca.key -keyout key.pem -out cert.pem \
         -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:{host}"
    );
    for words in [authority, signed] {
        assert!(lab.program("openssl", &words).output().unwrap().status.success());
    }
}
