//! Node processes on this machine, for the demo and the experiment. They do not outlive their parent.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::remote::{Access, Client};
use server::store::Running;

/// The nodes that are running, where a signal handler can reach them.
static CHILDREN: Mutex<Vec<Child>> = Mutex::new(Vec::new());
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub fn stop_with_parent() {
    std::thread::spawn(|| {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        let _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::TERM);
    });
}

fn stop_all() {
    for mut child in CHILDREN.lock().drain(..) {
        let _ = child.kill().and_then(|()| child.wait());
    }
}

/// Ctrl-C stops the nodes, which makes `work` fail and clean up after itself. That is no error.
pub fn until_interrupted(work: impl FnOnce() -> Result<()>) -> Result<()> {
    ctrlc::set_handler(|| {
        INTERRUPTED.store(true, Ordering::SeqCst);
        stop_all();
    })?;
    work().or_else(|error| if is_interrupted() { Ok(()) } else { Err(error) })
}

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::SeqCst)
}

/// One at a time. Its data goes when it does.
pub struct LocalCluster {
    folder: TempDir,
    flags: Vec<String>,
    first_address: Option<String>,
    pub clients: Vec<Client>,
}

impl LocalCluster {
    /// `flags` go to every node. The first serves HTTP on `port`, if that is free.
    pub fn start(nodes: usize, flags: &str, port: u16) -> Result<Self> {
        let flags = format!("{flags} --expect-nodes {nodes}").split_whitespace().map(Into::into).collect();
        let mut cluster = Self {
            folder: tempfile::Builder::new().prefix("wayahead-").tempdir()?,
            flags,
            first_address: None,
            clients: Vec::new(),
        };
        cluster.add(if std::net::TcpListener::bind(("127.0.0.1", port)).is_ok() { port } else { 0 })?;
        (1..nodes).try_for_each(|_| cluster.add(0))?;
        cluster.clients[0].wait_for("the nodes to meet", |status| {
            status.settled && status.nodes.iter().filter(|node| node.state == "up").count() == nodes
        })?;
        Ok(cluster)
    }

    pub fn add(&mut self, port: u16) -> Result<()> {
        ensure!(!is_interrupted(), "interrupted");
        let name = format!("node-{}", self.clients.len() + 1);
        let (data, log): (PathBuf, _) =
            (self.folder.path().join(&name), self.folder.path().join(format!("{name}.log")));
        let mut command = Command::new(std::env::current_exe()?);
        command.args([
            "node",
            "--with-parent",
            "--name",
            &name,
            "--listen",
            "127.0.0.1:0",
            "--http",
            &format!("127.0.0.1:{port}"),
        ]);
        command
            .arg("--data-dir")
            .arg(&data)
            .args(&self.flags)
            .args(self.first_address.iter().flat_map(|address| ["--join", address]));
        std::env::vars_os()
            .filter(|(name, _)| name.as_encoded_bytes().starts_with(b"WAYAHEAD_"))
            .for_each(|(name, _)| _ = command.env_remove(name));
        // In a group of its own, so that Ctrl-C reaches the parent first.
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        CHILDREN.lock().push(
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(std::fs::File::create(&log)?)
                .spawn()
                .context("cannot start a node")?,
        );
        let start = Instant::now();
        let running = loop {
            let alive = CHILDREN.lock().last_mut().is_some_and(|child| matches!(child.try_wait(), Ok(None)));
            match Running::read(&data) {
                Some(running) => break running,
                None if alive && start.elapsed() < Duration::from_secs(60) => {
                    std::thread::sleep(Duration::from_millis(10))
                }
                None => bail!("{name} did not start: {}", std::fs::read_to_string(log)?),
            }
        };
        self.first_address = self.first_address.take().or(running.listen.into_iter().next());
        self.clients.push(Access::default().client(&running.http.to_string())?);
        Ok(())
    }
}

impl Drop for LocalCluster {
    fn drop(&mut self) {
        stop_all();
    }
}
