//! The real world, as a replica sees it.

use std::sync::Arc;
use std::time::Duration;

use cluster::{Pending, World};
use protocol::{NodeId, Refusal, Request, Stage, decode, encode};

use super::{Lane, Peers};
use crate::actors::Alarms;

pub struct Wire {
    pub peers: Peers,
    pub alarms: Arc<Alarms>,
}

impl World for Wire {
    fn now(&self) -> i64 {
        crate::node::now()
    }

    fn sleep(&self, milliseconds: u64) {
        std::thread::sleep(Duration::from_millis(milliseconds));
    }

    /// A wait also ends when the peer is found to be down.
    fn send(&self, to: &NodeId, request: Request) -> Pending {
        let patience = Duration::from_secs(match request {
            Request::Survey | Request::Hurry { .. } | Request::Report => 5,
            Request::Put { .. } | Request::Meet { .. } => 15,
            _ => 120,
        });
        let (peers, to, body) = (self.peers.clone(), to.clone(), encode(&request));
        let call = self.peers.runtime().spawn(async move { peers.call(&to, Lane::Store, body, patience).await });
        Box::new(|| {
            let reply = futures::executor::block_on(call)
                .map_err(|_| Refusal::Unavailable("the node is stopping".into()))??;
            decode(&reply).map_err(|cause| Refusal::Invalid(cause.to_string()))?
        })
    }

    fn wake(&self, stage: Stage) {
        self.alarms.ring(stage);
    }
}
