//! One long-lived stream to each peer for each lane, with many requests in flight on it.
//!
//! A frame is a four-byte length, an eight-byte number and a body; a reply has its request's number.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures::io::BufReader;
use futures::stream::FuturesUnordered;
use futures::{AsyncRead, AsyncReadExt, AsyncWriteExt, FutureExt, StreamExt};
use libp2p::{Stream, StreamProtocol};
use libp2p_stream::Control;
use parking_lot::{Mutex, RwLock};
use protocol::{MAX_FRAME, NodeId, Refusal};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::task::AbortHandle;
use tokio::time::timeout;

use crate::vital::Vital;

/// Requests that may wait to be sent on one link, and that may be served at once from one.
const QUEUE: usize = 1024;
/// Frames are gathered into writes of about this many bytes.
const WRITE_BYTES: usize = 64 << 10;

/// Apart, so that bulk transfers delay neither queries nor failure detection.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lane {
    Store,
    Query,
    Swim,
    /// Only to tell a node of that version why it is refused.
    StoreVersion1,
}

impl Lane {
    fn protocol(self) -> StreamProtocol {
        StreamProtocol::new(match self {
            Self::Store => "/wayahead/store/3",
            Self::Query => "/wayahead/query/3",
            Self::Swim => "/wayahead/swim/1",
            Self::StoreVersion1 => "/wayahead/store/1",
        })
    }
}

type Waiter = oneshot::Sender<Vec<u8>>;

struct Letter {
    body: Vec<u8>,
    /// None where no reply is wanted.
    waiter: Option<Waiter>,
}

struct Link {
    queue: mpsc::Sender<Letter>,
    task: AbortHandle,
}

#[derive(Clone)]
pub struct Peers {
    control: Arc<Control>,
    runtime: Handle,
    links: Arc<RwLock<HashMap<(NodeId, Lane), Link>>>,
    /// The peers that share no version of the protocols with this node, and how they differ.
    mismatches: Arc<RwLock<HashMap<NodeId, String>>>,
    sent: Arc<AtomicU64>,
}

impl Peers {
    pub fn new(control: Control, runtime: Handle) -> Self {
        Self {
            control: control.into(),
            runtime,
            links: Arc::default(),
            mismatches: Arc::default(),
            sent: Arc::default(),
        }
    }

    /// How many messages were sent, replies aside.
    pub fn sent(&self) -> u64 {
        self.sent.load(Ordering::Relaxed)
    }

    pub fn runtime(&self) -> &Handle {
        &self.runtime
    }

    pub fn mismatch(&self, peer: &NodeId) -> Option<String> {
        self.mismatches.read().get(peer).cloned()
    }

    pub(super) fn set_mismatch(&self, peer: NodeId, mismatch: Option<String>) {
        match mismatch {
            Some(mismatch) => self.mismatches.write().insert(peer, mismatch),
            None => self.mismatches.write().remove(&peer),
        };
    }

    /// The request is queued at once, so that two calls arrive in the order in which they were made.
    pub fn call(
        &self,
        peer: &NodeId,
        lane: Lane,
        body: Vec<u8>,
        patience: Duration,
    ) -> impl Future<Output = Result<Vec<u8>, Refusal>> + use<> {
        let (waiter, reply) = oneshot::channel();
        let posted = self.post(peer, lane, Letter { body, waiter: Some(waiter) });
        let peer = peer.clone();
        async move {
            posted?;
            timeout(patience, reply).await.ok().and_then(Result::ok).ok_or_else(|| unreachable(&peer))
        }
    }

    /// The message may be lost.
    pub fn send(&self, peer: &NodeId, lane: Lane, body: Vec<u8>) {
        let _ = self.post(peer, lane, Letter { body, waiter: None });
    }

    fn post(&self, peer: &NodeId, lane: Lane, letter: Letter) -> Result<(), Refusal> {
        self.sent.fetch_add(1, Ordering::Relaxed);
        let key = (peer.clone(), lane);
        let open = self.links.read().get(&key).map(|link| link.queue.clone()).filter(|queue| !queue.is_closed());
        let queue = open.unwrap_or_else(|| self.open_link(key));
        queue.try_send(letter).map_err(|_| if queue.is_closed() { unreachable(peer) } else { Refusal::Busy })
    }

    /// Unless another thread just has: every link must be where [`Self::cut`] finds it.
    fn open_link(&self, key: (NodeId, Lane)) -> mpsc::Sender<Letter> {
        let mut links = self.links.write();
        if let Some(link) = links.get(&key).filter(|link| !link.queue.is_closed()) {
            return link.queue.clone();
        }
        let (queue, letters) = mpsc::channel(QUEUE);
        let task = self.runtime.spawn(carry(Control::clone(&self.control), key.0.clone(), key.1, letters));
        links.insert(key, Link { queue: queue.clone(), task: task.abort_handle() });
        queue
    }

    /// Fails all that waits for a peer.
    pub fn cut(&self, peer: &NodeId) {
        for (_, link) in self.links.write().extract_if(|(other, _), _| other == peer) {
            link.task.abort();
        }
    }

    /// Serves a lane's requests. An empty reply is not sent.
    pub fn accept<F>(&self, lane: Lane, serve: impl Fn(Vec<u8>) -> F + Clone + Send + 'static)
    where
        F: Future<Output = Vec<u8>> + Send + 'static,
    {
        let mut streams = Control::clone(&self.control).accept(lane.protocol()).expect("each lane is accepted once");
        self.runtime.spawn(async move {
            let _vital = Vital;
            while let Some((_, stream)) = streams.next().await {
                tokio::spawn(answer(stream, serve.clone()));
            }
        });
    }
}

fn unreachable(peer: &NodeId) -> Refusal {
    Refusal::Unreachable { node: peer.to_string() }
}

/// Each body is read into memory of its own, so that no buffer stays as large as the largest frame.
async fn read_frame(input: &mut (impl AsyncRead + Unpin)) -> Option<(u64, Vec<u8>)> {
    let mut length = [0; 4];
    input.read_exact(&mut length).await.ok()?;
    let mut number = [0; 8];
    input.read_exact(&mut number).await.ok()?;
    let length = Some(u32::from_be_bytes(length) as usize).filter(|&length| length <= MAX_FRAME)?;
    let mut body = vec![0; length.checked_sub(number.len())?];
    input.read_exact(&mut body).await.ok()?;
    Some((u64::from_be_bytes(number), body))
}

/// They end with the stream, or at a frame that is too long.
fn frames(stream: impl AsyncRead + Unpin) -> impl futures::Stream<Item = (u64, Vec<u8>)> + Unpin {
    let next = |mut input| async move { read_frame(&mut input).await.map(|frame| (frame, input)) };
    Box::pin(futures::stream::unfold(BufReader::with_capacity(WRITE_BYTES, stream), next))
}

fn push_frame(buffer: &mut Vec<u8>, number: u64, body: &[u8]) {
    buffer.extend((8 + body.len() as u32).to_be_bytes());
    buffer.extend(number.to_be_bytes());
    buffer.extend_from_slice(body);
}

/// libp2p-stream drops a stream that arrives while another is being accepted, so the far side confirms with a byte.
async fn open(control: &mut Control, peer: &NodeId, lane: Lane) -> Option<Stream> {
    for _ in 0..4 {
        let mut stream = control.open_stream(peer.parse().ok()?, lane.protocol()).await.ok()?;
        if stream.read_exact(&mut [0]).await.is_ok() {
            return Some(stream);
        }
    }
    None
}

async fn carry(mut control: Control, peer: NodeId, lane: Lane, mut letters: mpsc::Receiver<Letter>) -> Option<()> {
    let (reading, mut writing) = timeout(Duration::from_secs(5), open(&mut control, &peer, lane)).await.ok()??.split();
    let waiters = Mutex::new(foldhash::HashMap::<u64, Waiter>::default());
    let send = async {
        let mut number = 0;
        loop {
            let mut next = Some(letters.recv().await?);
            let mut buffer = Vec::new();
            while let Some(Letter { body, waiter }) = next {
                number += 1;
                push_frame(&mut buffer, number, &body);
                let mut waiters = waiters.lock();
                waiters.extend(waiter.map(|waiter| (number, waiter)));
                if number.is_multiple_of(4096) {
                    waiters.retain(|_, waiter| !waiter.is_closed());
                }
                next = (buffer.len() < WRITE_BYTES).then(|| letters.try_recv().ok()).flatten();
            }
            writing.write_all(&buffer).await.and(writing.flush().await).ok()?;
        }
    };
    let receive = async {
        let mut replies = frames(reading);
        loop {
            let (number, body) = replies.next().await?;
            waiters.lock().remove(&number).map(|waiter| waiter.send(body));
        }
    };
    tokio::select! { ended = send => ended, ended = receive => ended }
}

async fn answer<F: Future<Output = Vec<u8>>>(stream: Stream, serve: impl Fn(Vec<u8>) -> F) -> Option<()> {
    let (reading, mut writing) = stream.split();
    let mut requests = frames(reading);
    let mut serving = FuturesUnordered::new();
    // The byte that confirms the stream.
    let mut buffer = vec![1];
    loop {
        // All that is ready is gathered before one write.
        tokio::select! {
            biased;
            Some((number, reply)) = serving.next(), if buffer.len() < WRITE_BYTES => {
                let reply: Vec<u8> = reply;
                if !reply.is_empty() {
                    push_frame(&mut buffer, number, &reply);
                }
            }
            request = requests.next(), if serving.len() < QUEUE && buffer.len() < WRITE_BYTES => {
                let (number, body) = request?;
                serving.push(serve(body).map(move |reply| (number, reply)));
            }
            () = std::future::ready(()), if !buffer.is_empty() => {
                writing.write_all(&std::mem::take(&mut buffer)).await.and(writing.flush().await).ok()?;
            }
        }
    }
}
