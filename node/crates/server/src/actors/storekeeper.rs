//! Takes other nodes' replication requests. Those that read the disk or the whole catalog, or that match, go to a
//! Storekeeper, off the network thread; the others only pass through to an owner's mailbox.

use std::sync::Arc;

use actix::{Actor, Addr, Handler, Message, SyncArbiter, SyncContext};
use cluster::{Fallible, Replica, Responder};
use protocol::{Refusal, Reply, Request, Scope, encode_reply};
use tokio::sync::{Semaphore, oneshot};

use crate::priority::Priority;
use crate::usage::{Meter, thread_seconds};
use crate::vital::Vital;

/// Requests that may wait in each mailbox. More are refused as busy.
const MAILBOX: usize = 256;

struct Storekeeper {
    replica: Arc<Replica>,
    meter: Arc<Meter>,
    priority: Priority,
}

#[derive(Message)]
#[rtype(result = "()")]
struct Read {
    request: Request,
    reply: Responder<Reply>,
    /// What its CPU time is reported as.
    stage: &'static str,
}

impl Actor for Storekeeper {
    type Context = SyncContext<Self>;

    fn started(&mut self, _: &mut Self::Context) {
        self.priority.adopt();
    }
}

impl Handler<Read> for Storekeeper {
    type Result = ();

    fn handle(&mut self, Read { request, reply, stage }: Read, _: &mut Self::Context) {
        let _vital = Vital;
        let start = thread_seconds();
        cluster::serve(&self.replica, request, reply);
        self.meter.charge(stage, thread_seconds() - start);
    }
}

/// Storekeepers that share one mailbox.
struct Pool {
    address: Addr<Storekeeper>,
    room: Semaphore,
}

pub struct Storekeepers {
    replica: Arc<Replica>,
    /// Apart, so that `status` and readers of events never wait behind bulk reads.
    reports: Pool,
    reads: Pool,
    matches: Pool,
}

impl Storekeepers {
    pub fn start(replica: &Arc<Replica>, meter: &Arc<Meter>, threads: usize) -> Self {
        let pool = |threads, priority| {
            let replica = replica.clone();
            let meter = meter.clone();
            let new = move || Storekeeper { replica: replica.clone(), meter: meter.clone(), priority };
            Pool { address: SyncArbiter::start(threads, new), room: Semaphore::new(MAILBOX) }
        };
        Self {
            replica: replica.clone(),
            reports: pool(1, Priority::Bulk),
            reads: pool(threads.max(2), Priority::Bulk),
            matches: pool(threads, Priority::Background),
        }
    }

    pub async fn serve(&self, request: Vec<u8>) -> Vec<u8> {
        self.try_serve(request).await.unwrap_or_else(|refusal| encode_reply(&Err(refusal)))
    }

    async fn try_serve(&self, bytes: Vec<u8>) -> Fallible<Vec<u8>> {
        let request = Request::from_bytes(&bytes)?;
        drop(bytes);
        let (sender, encoded) = oneshot::channel();
        let reply = Responder::new(move |reply| _ = sender.send(encode_reply(&reply)));
        match self.pool_for(&request) {
            None => cluster::serve(&self.replica, request, reply),
            Some((pool, stage)) => {
                let _place = pool.room.try_acquire().map_err(|_| Refusal::Busy)?;
                pool.address.send(Read { request, reply, stage }).await.map_err(|_| Refusal::Busy)?;
            }
        }
        encoded.await.map_err(|_| Refusal::Internal)
    }

    fn pool_for(&self, request: &Request) -> Option<(&Pool, &'static str)> {
        match request {
            Request::Meet(_) | Request::Survey | Request::Put { .. } | Request::Count { .. } | Request::Finish(_) => {
                None
            }
            Request::Report => Some((&self.reports, "repair")),
            Request::Events { .. } => Some((&self.reports, "events")),
            Request::Match { .. } => Some((&self.matches, "learn")),
            Request::Summaries(_) => Some((&self.reads, "shuffle")),
            Request::Evidence { .. } => Some((&self.reads, "fit")),
            Request::ListVehicles { scope: Scope::Trips, .. } | Request::ListRows { scope: Scope::Trips, .. } => {
                Some((&self.reads, "shuffle"))
            }
            Request::Fetch { keys } if keys.iter().all(|key| key.kind.is_batch()) => Some((&self.reads, "shuffle")),
            _ => Some((&self.reads, "repair")),
        }
    }
}
