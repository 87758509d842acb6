//! The real world, as the owners see it.

use std::time::Duration;

use cluster::{Poll, Responder, Role, World};
use protocol::{NodeId, Reply, Request, Time, decode_reply};

use super::host::Hosts;
use crate::net::{Lane, Peers};
use crate::{clock, memory};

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

    fn send(&self, to: &NodeId, request: Request, patience: Duration, reply: Responder<Reply>) {
        let call = self.peers.call(to, Lane::Store, request.to_bytes(), patience);
        self.peers.runtime().spawn(async move { reply.answer(call.await.and_then(|bytes| decode_reply(&bytes)?)) });
    }

    fn wake(&self, role: Role) {
        self.hosts.wake(role);
    }

    fn wait(&self, longest: Duration, poll: &mut Poll) {
        poll(longest);
    }

    fn resident_bytes(&self) -> u64 {
        memory::resident_bytes()
    }

    fn release_memory(&self) {
        memory::release();
    }
}
