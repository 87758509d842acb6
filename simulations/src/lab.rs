//! Machines, and the network and the clock between them. Everything happens on the caller's
//! thread: while one node waits for a reply, others may run, crash or be cut off.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use cluster::{Fallible, Options, Pending, Replica, World};
use parking_lot::Mutex;
use protocol::{NodeId, Refusal, Reply, Request, Stage, decode, encode, key_hash, mix};

use crate::disk::{Handle, Platter};

pub struct Machine {
    pub options: Options,
    pub platter: Arc<Mutex<Platter>>,
    pub replica: Option<Arc<Replica>>,
    /// Machines reach each other only on the same side.
    pub side: u8,
    pub paused: bool,
    pub sent: u64,
}

/// Runs whatever else should happen while a message is on its way.
pub type Interlude = Box<dyn Fn(&Arc<Lab>) + Send + Sync>;

pub struct Lab {
    pub state: Mutex<State>,
    interlude: Interlude,
}

pub struct State {
    pub rng: fastrand::Rng,
    pub now: i64,
    pub machines: Vec<Machine>,
    /// The chance of each kind of network fault.
    pub fault_rate: f64,
    /// Requests that will arrive late, or again.
    pub in_flight: Vec<(usize, Vec<u8>)>,
    /// A hash of every message, to show that a seed replays exactly.
    pub trace: u64,
    running: BTreeSet<(u64, usize)>,
    /// How many exchanges are waiting beneath the present step.
    pub depth: usize,
}

/// One life of one machine.
struct Port(Weak<Lab>, usize, u64);

impl Lab {
    pub fn new(seed: u64, now: i64, interlude: Interlude) -> Arc<Self> {
        let (rng, running) = (fastrand::Rng::with_seed(seed), BTreeSet::new());
        let state =
            State { rng, now, machines: vec![], fault_rate: 0.0, in_flight: vec![], trace: 0, running, depth: 0 };
        Arc::new(Self { state: state.into(), interlude })
    }

    pub fn below(&self, limit: usize) -> usize {
        self.state.lock().rng.usize(..limit)
    }

    pub fn size(&self) -> usize {
        self.state.lock().machines.len()
    }

    /// None while the machine is down or paused.
    pub fn replica(&self, machine: usize) -> Option<Arc<Replica>> {
        let machine = &self.state.lock().machines[machine];
        machine.replica.clone().filter(|_| !machine.paused)
    }

    pub fn replicas(&self) -> Vec<Arc<Replica>> {
        (0..self.size()).filter_map(|machine| self.replica(machine)).collect()
    }

    pub fn add(self: &Arc<Self>, options: Options) -> usize {
        let number = self.size();
        let id = format!("{number}-{:x}", self.state.lock().rng.u32(..));
        let options = Options { id: id.as_str().into(), name: id, grace: i64::MAX, ..options };
        self.state.lock().machines.push(Machine {
            options,
            platter: Arc::default(),
            replica: None,
            side: 0,
            paused: false,
            sent: 0,
        });
        self.start(number);
        number
    }

    pub fn start(self: &Arc<Self>, number: usize) {
        let mut state = self.state.lock();
        let boot = state.rng.u64(..);
        let machine = &mut state.machines[number];
        if machine.replica.is_none() {
            machine.options.boot = boot;
            let (options, disk) = (machine.options.clone(), Arc::new(Handle::new(&machine.platter)));
            drop(state);
            let replica = Replica::open(options, disk, Arc::new(Port(Arc::downgrade(self), number, boot)));
            self.state.lock().machines[number].replica = replica.ok().map(Arc::new);
        }
    }

    pub fn crash(&self, number: usize) {
        let State { machines, rng, .. } = &mut *self.state.lock();
        machines[number].replica = None;
        machines[number].platter.lock().crash(rng);
    }

    /// A machine's failure detector learns the truth.
    pub fn detect(&self, number: usize) {
        let state = self.state.lock();
        let up =
            state.machines.iter().filter(|m| m.replica.is_some() && !m.paused && m.side == state.machines[number].side);
        let up: Vec<_> = up.map(|machine| machine.options.id.clone()).collect();
        drop(state);
        self.replica(number).inspect(|replica| replica.set_up(up));
    }

    pub fn run(&self, number: usize, stage: Stage) {
        let Some(replica) = self.replica(number) else { return };
        let key = (self.state.lock().machines[number].options.boot, stage as usize);
        if self.state.lock().running.insert(key) {
            // A failed pass is tried again later, as on a real node.
            let _ = replica.run(stage);
            self.state.lock().running.remove(&key);
        }
    }

    pub fn tick(&self, milliseconds: i64) {
        self.state.lock().now += milliseconds;
        self.replicas().iter().for_each(|replica| replica.beat());
    }

    pub fn deliver(&self, to: usize, request: &[u8]) -> Option<Vec<u8>> {
        let reply = encode(&self.replica(to)?.handle(decode(request).expect("a request decodes")));
        let mut state = self.state.lock();
        state.trace = mix(state.trace ^ key_hash(request)) ^ key_hash(&reply);
        Some(reply)
    }

    fn befalls(&self) -> bool {
        let mut state = self.state.lock();
        state.rng.f64() < state.fault_rate
    }

    fn meanwhile(self: &Arc<Self>) {
        if self.befalls() && self.state.lock().depth < 2 {
            self.state.lock().depth += 1;
            (self.interlude)(self);
            self.state.lock().depth -= 1;
        }
    }
}

impl Port {
    fn lab(&self) -> Arc<Lab> {
        self.0.upgrade().expect("the lab outlives its machines")
    }

    fn exchange(&self, to: &NodeId, request: Vec<u8>) -> Option<Fallible<Reply>> {
        let lab = self.lab();
        lab.meanwhile();
        let to: usize = to.split('-').next()?.parse().ok()?;
        {
            let machines = &mut lab.state.lock().machines;
            let (side, from) = (machines[to].side, &mut machines[self.1]);
            from.sent += 1;
            (from.replica.is_some() && from.options.boot == self.2 && from.side == side).then_some(())?;
        }
        if lab.befalls() {
            lab.state.lock().in_flight.push((to, request.clone()));
        }
        let reply = (!lab.befalls()).then(|| lab.deliver(to, &request))??;
        lab.meanwhile();
        (!lab.befalls()).then(|| decode(&reply).expect("a reply decodes"))
    }
}

impl World for Port {
    fn now(&self) -> i64 {
        self.lab().state.lock().now
    }

    /// Lasts longer than asked, so that a hopeless wait takes few turns.
    fn sleep(&self, milliseconds: u64) {
        let lab = self.lab();
        lab.tick((milliseconds as i64 * 50).min(2500));
        for (number, stage) in (0..lab.size()).flat_map(|number| Stage::ALL.map(|stage| (number, stage))) {
            if lab.replica(number).is_some_and(|replica| replica.is_awaited(stage)) {
                lab.run(number, stage);
            }
        }
    }

    fn send(&self, to: &NodeId, request: Request) -> Pending {
        let reply = self.exchange(to, encode(&request));
        Box::new(|| reply.unwrap_or_else(|| Err(Refusal::Unavailable("no answer".into()))))
    }

    fn wake(&self, _: Stage) {}
}
