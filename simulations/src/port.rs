//! The world as one process sees it.

use std::sync::{Arc, Weak};
use std::time::Duration;

use cluster::testing::Stepped;
use cluster::{Fallible, Poll, Responder, Role, World};
use protocol::{NodeId, Refusal, Reply, Request, Time, decode_reply, encode_reply, key_hash, mix};

use crate::lab::{LONGEST_TICK, Lab};
use crate::slow::{self, Call};

pub struct Port {
    pub lab: Weak<Lab>,
    pub owners: Weak<Stepped>,
    pub machine: usize,
    pub life: u64,
}

impl Port {
    fn lab(&self) -> Arc<Lab> {
        self.lab.upgrade().expect("the lab outlives its machines")
    }

    /// Both the request and the reply are really serialised.
    fn exchange(&self, to: usize, request: Vec<u8>) -> Option<Fallible<Reply>> {
        let lab = self.lab();
        lab.meanwhile();
        if !lab.connects(self.machine, self.life, to) {
            return None;
        }
        if lab.befalls() {
            lab.state.lock().in_flight.push((to, request.clone()));
        }
        if lab.befalls() {
            return None;
        }
        let life = lab.state.lock().machines[to].life;
        let reply = encode_reply(&lab.deliver(to, Request::from_bytes(&request).expect("a request decodes"))?);
        let is_sent = lab.connects(to, life, self.machine);
        let mut state = lab.state.lock();
        state.trace = mix(state.trace ^ key_hash(&request)) ^ key_hash(&reply);
        drop(state);
        lab.meanwhile();
        (is_sent && !lab.befalls()).then(|| decode_reply(&reply).expect("a reply decodes"))
    }
}

impl World for Port {
    fn now(&self) -> Time {
        let lab = self.lab();
        let state = lab.state.lock();
        Time(state.now.0 + state.machines[self.machine].skew)
    }

    fn uptime(&self) -> Duration {
        self.lab().uptime()
    }

    /// Lasts longer than asked, so that a hopeless wait takes few turns.
    fn sleep(&self, time: Duration) {
        let lab = self.lab();
        lab.tick((50 * time).min(LONGEST_TICK));
        if lab.is_at_top() {
            lab.run_all();
        }
    }

    fn send(&self, to: &NodeId, request: Request, patience: Duration, reply: Responder<Reply>) {
        let lab = self.lab();
        let unreachable = Refusal::Unreachable { node: to.to_string() };
        let Some(to) = to.split('-').next().and_then(|number| number.parse().ok()) else {
            return reply.answer(Err(unreachable));
        };
        lab.state.lock().machines[self.machine].sent += 1;
        let request = request.to_bytes();
        if slow::is_slow_between(&lab, self.machine, to) {
            slow::hold(&lab, Call { from: self.machine, life: self.life, to, request, patience, reply });
        } else {
            reply.answer(self.exchange(to, request).unwrap_or(Err(unreachable)));
        }
    }

    fn wake(&self, _: Role) {}

    fn wait(&self, longest: Duration, poll: &mut Poll) {
        slow::wait(&self.lab(), longest, &mut || {
            self.owners.upgrade().inspect(|owners| owners.run_awaited());
            poll(Duration::ZERO)
        });
    }

    fn resident_bytes(&self) -> u64 {
        0
    }

    fn release_memory(&self) {}
}
