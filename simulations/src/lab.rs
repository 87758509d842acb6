//! Machines, and the network and the clocks between them. Everything happens on the caller's
//! thread: while one node waits for a reply, others may run, crash or be cut off.

use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use cluster::testing::{MemoryDisk, Stepped};
use cluster::{Fallible, Options, Replica, Responder, Role};
use parking_lot::Mutex;
use protocol::{Reply, Request, Run, Time};

use crate::port::Port;
use crate::slow::{self, HeldCall, Sickness};

/// The longest step of time that no node takes for a pause.
pub const LONGEST_TICK: Duration = Duration::from_millis(2500);

/// One run of the program on a machine.
#[derive(Clone)]
pub struct Process {
    pub replica: Arc<Replica>,
    pub owners: Arc<Stepped>,
}

pub struct Machine {
    pub options: Options,
    pub disk: MemoryDisk,
    pub process: Option<Process>,
    /// Counts its starts.
    pub life: u64,
    pub is_paused: bool,
    /// With the uptime at which it began.
    pub sickness: Option<(Sickness, Duration)>,
    /// Whether it began as a cluster of its own.
    pub is_stranger: bool,
    /// How far its wall clock is ahead, in milliseconds.
    pub skew: i64,
    pub sent: u64,
}

impl Machine {
    pub fn has(&self, sickness: Sickness) -> bool {
        self.sickness.is_some_and(|(own, _)| own == sickness)
    }
}

/// Runs whatever else should happen while a message is on its way.
pub type Interlude = Box<dyn Fn(&Arc<Lab>) + Send + Sync>;

pub struct Lab {
    pub state: Mutex<State>,
    interlude: Interlude,
}

pub struct State {
    pub rng: fastrand::Rng,
    pub now: Time,
    pub uptime: Duration,
    pub machines: Vec<Machine>,
    /// Nothing gets from the first machine of a pair to the second.
    pub cuts: BTreeSet<(usize, usize)>,
    /// The chance of each kind of network fault.
    pub fault_rate: f64,
    /// Requests that will arrive late, or again.
    pub in_flight: Vec<(usize, Vec<u8>)>,
    /// Calls over a slow link or to a slow disk, and how many waits for such calls lie beneath the present step.
    pub held: Vec<HeldCall>,
    pub waits: usize,
    /// The uptime at which every sickness ends, so that a wait for a sick node fails its check and does not last for ever.
    pub cure: Option<Duration>,
    /// A hash of every message, to show that a seed replays exactly.
    pub trace: u64,
    /// How many exchanges are waiting beneath the present step.
    pub depth: usize,
}

impl Lab {
    pub fn new(seed: u64, now: Time, interlude: Interlude) -> Arc<Self> {
        let state = State {
            rng: fastrand::Rng::with_seed(seed),
            now,
            uptime: Duration::ZERO,
            machines: Vec::new(),
            cuts: BTreeSet::new(),
            fault_rate: 0.0,
            in_flight: Vec::new(),
            held: Vec::new(),
            waits: 0,
            cure: None,
            trace: 0,
            depth: 0,
        };
        Arc::new(Self { state: state.into(), interlude })
    }

    pub fn below(&self, limit: usize) -> usize {
        self.state.lock().rng.usize(..limit)
    }

    pub fn now(&self) -> Time {
        self.state.lock().now
    }

    pub fn uptime(&self) -> Duration {
        self.state.lock().uptime
    }

    /// Whether nothing waits beneath the present step.
    pub fn is_at_top(&self) -> bool {
        let state = self.state.lock();
        state.depth == 0 && state.waits == 0
    }

    pub fn machines(&self) -> std::ops::Range<usize> {
        0..self.state.lock().machines.len()
    }

    pub fn disk(&self, machine: usize) -> MemoryDisk {
        self.state.lock().machines[machine].disk.clone()
    }

    /// None while the machine is down or paused.
    pub fn process(&self, machine: usize) -> Option<Process> {
        let machine = &self.state.lock().machines[machine];
        if machine.is_paused { None } else { machine.process.clone() }
    }

    pub fn replica(&self, machine: usize) -> Option<Arc<Replica>> {
        Some(self.process(machine)?.replica)
    }

    pub fn replicas(&self) -> Vec<Arc<Replica>> {
        self.machines().filter_map(|machine| self.replica(machine)).collect()
    }

    pub fn add(self: &Arc<Self>, options: Options) -> usize {
        let number = self.machines().end;
        let name = format!("{number}-{:x}", self.state.lock().rng.u32(..));
        let options = Options { id: name.as_str().into(), name, ..options };
        let disk = MemoryDisk::default();
        let machine = Machine {
            options,
            disk,
            process: None,
            life: 0,
            is_paused: false,
            sickness: None,
            is_stranger: false,
            skew: 0,
            sent: 0,
        };
        self.state.lock().machines.push(machine);
        self.start(number);
        number
    }

    /// Does nothing if it runs. With a full disk it may fail to start.
    pub fn start(self: &Arc<Self>, number: usize) {
        let mut state = self.state.lock();
        let machine = &mut state.machines[number];
        if machine.process.is_some() {
            return;
        }
        machine.life += 1;
        let owners = Arc::new(Stepped::default());
        let port =
            Port { lab: Arc::downgrade(self), owners: Arc::downgrade(&owners), machine: number, life: machine.life };
        let port = Arc::new(port);
        let options = Options { run: Run((number as u64) << 32 | machine.life), ..machine.options.clone() };
        let disk = Arc::new(machine.disk.reopened());
        drop(state);
        if let Ok((replica, staff)) = cluster::open(options, disk, port.clone()) {
            owners.start(staff, port);
            self.state.lock().machines[number].process = Some(Process { replica, owners });
        }
    }

    pub fn crash(&self, number: usize) {
        let mut state = self.state.lock();
        let State { machines, rng, .. } = &mut *state;
        machines[number].disk.crash(rng);
        let process = machines[number].process.take();
        drop(state);
        drop(process);
    }

    /// Cuts a machine off from some others, both ways.
    pub fn split(&self, machine: usize, others: impl Iterator<Item = usize>) {
        let pairs = others.filter(|&other| other != machine).flat_map(|other| [(machine, other), (other, machine)]);
        let pairs: Vec<_> = pairs.collect();
        self.state.lock().cuts.extend(pairs);
    }

    /// Ends every fault of a machine but a wrong clock.
    pub fn mend(self: &Arc<Self>, number: usize) {
        let mut state = self.state.lock();
        state.cuts.retain(|&(from, to)| from != number && to != number);
        state.machines[number].is_paused = false;
        state.machines[number].disk.set_full(false);
        drop(state);
        slow::set_sickness(self, number, None);
        self.start(number);
    }

    /// Whether it has met the founders. Until then it may be a cluster of its own, whose table is given up.
    pub fn is_member(&self, replica: &Replica) -> bool {
        replica.view().members.contains_key(&self.state.lock().machines[0].options.id)
    }

    /// A stranger is told only of the cluster, so it meets no other newcomer.
    pub fn can_hear(&self, listener: usize, speaker: usize) -> bool {
        let is_outside = |machine| self.replica(machine).is_some_and(|replica| !self.is_member(&replica));
        let state = self.state.lock();
        let has_stranger = state.machines[listener].is_stranger || state.machines[speaker].is_stranger;
        let has_hung_link = [listener, speaker].iter().any(|&machine| state.machines[machine].has(Sickness::HungLink));
        let is_cut = state.cuts.contains(&(speaker, listener)) || has_hung_link;
        drop(state);
        self.process(speaker).is_some() && !is_cut && !(has_stranger && is_outside(listener) && is_outside(speaker))
    }

    /// A machine's failure detector learns whom it can hear.
    pub fn detect(&self, number: usize) {
        let is_heard = |&other: &usize| self.can_hear(number, other);
        let heard = self.machines().filter(is_heard).map(|other| self.state.lock().machines[other].options.id.clone());
        if let Some(process) = self.process(number) {
            process.replica.tell_who_is_up(heard.collect());
            process.owners.run(Role::Membership);
            slow::give_up_on_unheard(self, number);
        }
    }

    pub fn run(&self, machine: usize, role: Role) {
        self.process(machine).inspect(|process| process.owners.run(role));
    }

    /// Every owner of every machine does what is due.
    pub fn run_all(&self) {
        for role in Role::ALL {
            self.machines().for_each(|machine| self.run(machine, role));
        }
    }

    /// Time passes, every failure detector learns the truth, and every owner runs.
    pub fn round(&self, time: Duration) {
        self.tick(time);
        self.machines().for_each(|machine| self.detect(machine));
        self.run_all();
    }

    /// Time passes, and nothing runs but the heartbeats.
    pub fn tick(&self, mut time: Duration) {
        while !time.is_zero() {
            let step = time.min(LONGEST_TICK);
            time -= step;
            let mut state = self.state.lock();
            state.uptime += step;
            state.now = state.now + step;
            drop(state);
            slow::update_disks(self);
            self.machines().for_each(|machine| self.run(machine, Role::Membership));
            slow::move_calls(self);
        }
    }

    /// The request waits in its owner's mailbox, with nobody to hear the reply.
    pub fn deliver_late(&self, to: usize, request: &[u8]) {
        if let Some(replica) = self.replica(to) {
            cluster::serve(&replica, Request::from_bytes(request).expect("a request decodes"), Responder::new(drop));
        }
    }

    /// None if the machine does not answer at once.
    pub fn deliver(&self, to: usize, request: Request) -> Option<Fallible<Reply>> {
        let process = self.process(to)?;
        let (sender, receiver) = mpsc::channel();
        cluster::serve(&process.replica, request, Responder::new(move |reply| _ = sender.send(reply)));
        receiver.try_recv().ok().or_else(|| {
            process.owners.run_awaited();
            receiver.try_recv().ok()
        })
    }

    pub fn befalls(&self) -> bool {
        let mut state = self.state.lock();
        state.rng.f64() < state.fault_rate
    }

    pub fn meanwhile(self: &Arc<Self>) {
        if self.befalls() && self.state.lock().depth < 2 {
            self.state.lock().depth += 1;
            (self.interlude)(self);
            self.state.lock().depth -= 1;
        }
    }

    /// Whether this life of the first machine can get a message to the second.
    pub fn connects(&self, from: usize, life: u64, to: usize) -> bool {
        let state = self.state.lock();
        let sender = &state.machines[from];
        sender.process.is_some() && sender.life == life && !sender.is_paused && !state.cuts.contains(&(from, to))
    }
}
