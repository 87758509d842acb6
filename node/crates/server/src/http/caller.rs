//! Notices that a client has gone. The HTTP server does not: it takes a closed connection for one that only sends no more.

use std::any::Any;
use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;

use actix_tls::accept::rustls_0_23::TlsStream;
use actix_web::HttpRequest;
use actix_web::dev::Extensions;
use actix_web::rt::net::TcpStream;
use nix::errno::Errno;
use nix::sys::socket::{MsgFlags, recv};

/// A client that only closed its own side still gets an answer that is ready within the first of these.
const FIRST_LOOK: Duration = Duration::from_secs(1);
const PERIOD: Duration = Duration::from_millis(200);

struct Socket(RawFd);

pub fn note_socket(connection: &dyn Any, data: &mut Extensions) {
    let under_tls = connection.downcast_ref::<TlsStream<TcpStream>>().map(|tls| tls.get_ref().0);
    if let Some(stream) = connection.downcast_ref::<TcpStream>().or(under_tls) {
        data.insert(Socket(stream.as_raw_fd()));
    }
}

/// Ends once the client has closed its connection.
pub async fn gone(request: &HttpRequest) {
    let is_closed = |Socket(socket): &Socket| {
        let peeked = recv(*socket, &mut [0], MsgFlags::MSG_PEEK | MsgFlags::MSG_DONTWAIT);
        !matches!(peeked, Ok(1..) | Err(Errno::EAGAIN | Errno::EINTR))
    };
    tokio::time::sleep(FIRST_LOOK).await;
    while !request.conn_data().is_some_and(is_closed) {
        tokio::time::sleep(PERIOD).await;
    }
}
