//! Answers other nodes' replication requests, off the network thread.

use std::sync::Arc;

use actix::{Actor, Addr, Handler, Message, SyncArbiter, SyncContext};
use cluster::Fallible;
use protocol::{Refusal, Reply, Request, decode, encode};
use tokio::sync::Semaphore;

use super::Vital;
use crate::node::Node;
use crate::priority::Priority;
use crate::usage::thread_seconds;

/// Requests that may wait in each mailbox. More are refused as busy.
const MAILBOX: usize = 256;

struct Storekeeper(Arc<Node>);

#[derive(Message)]
#[rtype(result = "Vec<u8>")]
struct Serve(Request, &'static str);

impl Actor for Storekeeper {
    type Context = SyncContext<Self>;

    fn started(&mut self, _: &mut Self::Context) {
        Priority::Bulk.adopt();
    }
}

impl Handler<Serve> for Storekeeper {
    type Result = Vec<u8>;

    fn handle(&mut self, Serve(request, stage): Serve, _: &mut Self::Context) -> Vec<u8> {
        let (_vital, start) = (Vital, thread_seconds());
        let reply = encode(&self.0.replica.handle(request));
        self.0.meter.charge(stage, thread_seconds() - start);
        reply
    }
}

/// Three desks, so that neither a survey nor a write waits behind bulk reads.
#[derive(Clone)]
pub struct Storekeepers([(Addr<Storekeeper>, Arc<Semaphore>); 3]);

impl Storekeepers {
    pub fn start(node: &Arc<Node>) -> Self {
        Self([1, 1, node.settings.threads.max(2)].map(|threads| {
            let node = node.clone();
            (SyncArbiter::start(threads, move || Storekeeper(node.clone())), Semaphore::new(MAILBOX).into())
        }))
    }

    pub async fn serve(&self, request: &[u8]) -> Vec<u8> {
        self.try_serve(request).await.unwrap_or_else(|refusal| encode(&Fallible::<Reply>::Err(refusal)))
    }

    async fn try_serve(&self, request: &[u8]) -> Fallible<Vec<u8>> {
        let request = decode(request).map_err(|cause| Refusal::Invalid(cause.to_string()))?;
        let (desk, stage) = match request {
            Request::Survey | Request::Hurry { .. } => (0, "repair"),
            Request::Put { .. } | Request::Meet { .. } => (1, "store"),
            Request::Shuffle { .. } => (2, "shuffle"),
            Request::Sample { .. } | Request::Evidence { .. } => (2, "fit"),
            _ => (2, "repair"),
        };
        let (storekeeper, room) = &self.0[desk];
        let _place = room.try_acquire().map_err(|_| Refusal::Busy)?;
        storekeeper.send(Serve(request, stage)).await.map_err(|_| Refusal::Unavailable("the node is stopping".into()))
    }
}
