//! The real world, as the owners see it.

use std::sync::mpsc;
use std::time::Duration;

use cluster::{Pending, Role, World};
use protocol::{NodeId, Refusal, Request, Time, decode, encode};

use super::host::Hosts;
use crate::clock;
use crate::net::{Lane, Peers};

/// How long the work of one stage may take. A wait also ends when the peer is found to be down.
const LONGEST_WORK: Duration = Duration::from_secs(24 * 3600);

pub struct Wire {
    pub peers: Peers,
    pub hosts: Hosts,
}

impl World for Wire {
    fn now(&self) -> Time {
        clock::now()
    }

    fn uptime(&self) -> Duration {
        clock::uptime()
    }

    fn sleep(&self, time: Duration) {
        std::thread::sleep(time);
    }

    fn send(&self, to: &NodeId, request: Request) -> Pending {
        let patience = match request {
            Request::Survey | Request::Report => Duration::from_secs(5),
            Request::Put { .. } | Request::Meet(_) | Request::Count { .. } => Duration::from_secs(15),
            // It waits behind other leaders' matching, and whatever is given up on is matched twice.
            Request::Match { .. } => Duration::from_secs(60),
            Request::Finish(_) => LONGEST_WORK,
            _ => Duration::from_secs(120),
        };
        let call = self.peers.call(to, Lane::Store, encode(&request), patience);
        let (sender, reply) = mpsc::sync_channel(1);
        self.peers.runtime().spawn(async move { sender.send(call.await) });
        Box::new(move || decode(&reply.recv().map_err(|_| Refusal::Internal)??)?)
    }

    fn wake(&self, role: Role) {
        self.hosts.wake(role);
    }

    fn patience(&self) -> Duration {
        LONGEST_WORK
    }
}
