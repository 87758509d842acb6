//! An answer of any size, which a thread writes as fast as the client reads it.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use actix_web::HttpResponse;
use actix_web::web::Bytes;
use futures::{StreamExt, stream};
use protocol::Refusal;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::reply::Response;
use crate::jobs::Work;
use crate::node::Node;
use crate::problem::{Outcome, Problem};

const CHUNK_BYTES: usize = 256 << 10;
const WAITING_CHUNKS: usize = 4;
/// A client that reads nothing for so long is given up.
const STALL: Duration = Duration::from_secs(300);

/// Keeps what is written until it has a whole chunk, so that an early failure can still be an error document.
struct Chunks {
    bytes: Vec<u8>,
    sender: mpsc::Sender<Bytes>,
    runtime: Handle,
}

impl Chunks {
    fn send(&mut self) -> io::Result<()> {
        let chunk = Bytes::from(std::mem::take(&mut self.bytes));
        self.runtime.block_on(self.sender.send_timeout(chunk, STALL)).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.extend_from_slice(bytes);
        if self.bytes.len() >= CHUNK_BYTES {
            self.send()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn as_problem(error: anyhow::Error) -> Problem {
    let other = |error: anyhow::Error| Problem::new(500, "internal", format!("{error:#}"));
    error.downcast::<Problem>().or_else(|error| error.downcast::<Refusal>().map(Problem::from)).unwrap_or_else(other)
}

/// If `write` fails after the first chunk, the connection is broken off.
pub async fn download(
    node: &Arc<Node>,
    content_type: &'static str,
    write: impl FnOnce(&Arc<Node>, &mut (dyn Write + Send)) -> anyhow::Result<()> + Send + 'static,
) -> Response {
    let (sender, mut receiver) = mpsc::channel(WAITING_CHUNKS);
    let shared = node.clone();
    let job = move |node: &Node| -> Outcome<()> {
        let mut chunks = Chunks { bytes: Vec::new(), sender, runtime: node.peers.runtime().clone() };
        write(&shared, &mut chunks).and_then(|()| Ok(chunks.send()?)).map_err(as_problem)
    };
    let node = node.clone();
    let writing = actix_web::rt::spawn(async move { node.off_thread(Work::Download, job).await? });
    let outcome = async { writing.await.map_err(|_| Refusal::Internal)? };
    let Some(first) = receiver.recv().await else {
        return outcome.await.map(|()| HttpResponse::Ok().content_type(content_type).finish());
    };
    let chunks = stream::iter([first]).chain(stream::poll_fn(move |context| receiver.poll_recv(context)));
    let failure = stream::once(outcome).filter_map(async |outcome| outcome.err().map(Err));
    Ok(HttpResponse::Ok().content_type(content_type).streaming(chunks.map(Ok).chain(failure)))
}
