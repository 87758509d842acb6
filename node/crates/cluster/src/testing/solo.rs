//! A cluster of one node, whose clocks the test moves.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use protocol::{NodeId, Origin, Refusal, Reply, Request, Run, Time};
use roads::Point;
use traces::Fix;

use super::memory::MemoryDisk;
use super::stepped::Stepped;
use crate::api::open::open;
use crate::records::Fallible;
use crate::records::rows::fix_rows;
use crate::runtime::options::Options;
use crate::runtime::replica::Replica;
use crate::runtime::responder::Responder;
use crate::runtime::role::Role;
use crate::runtime::world::{Poll, World};
use crate::sync::write::{Written, write};

const STEP: Duration = Duration::from_millis(250);
const MEMORY_LIMIT: u64 = 1 << 30;
/// Noon of a day in 2025.
const START: Time = Time(1_750_075_200_000);

struct Alone {
    owners: Weak<Stepped>,
    clocks: Mutex<Clocks>,
    resident_bytes: AtomicU64,
}

struct Clocks {
    now: Time,
    uptime: Duration,
}

impl Alone {
    fn advance(&self, time: Duration) {
        let mut clocks = self.clocks.lock();
        clocks.now = clocks.now + time;
        clocks.uptime += time;
    }
}

impl World for Alone {
    fn now(&self) -> Time {
        self.clocks.lock().now
    }

    fn uptime(&self) -> Duration {
        self.clocks.lock().uptime
    }

    fn sleep(&self, time: Duration) {
        self.advance(time);
        self.owners.upgrade().inspect(|owners| owners.run_all());
    }

    fn send(&self, to: &NodeId, _: Request, _: Duration, reply: Responder<Reply>) {
        reply.answer(Err(Refusal::Unreachable { node: to.to_string() }));
    }

    fn wake(&self, _: Role) {}

    fn wait(&self, _: Duration, poll: &mut Poll) {
        self.owners.upgrade().inspect(|owners| owners.run_awaited());
        poll(Duration::ZERO);
    }

    fn resident_bytes(&self) -> u64 {
        self.resident_bytes.load(Ordering::Relaxed)
    }

    fn release_memory(&self) {}
}

pub(crate) struct Solo {
    pub replica: Arc<Replica>,
    pub owners: Arc<Stepped>,
    pub disk: MemoryDisk,
    world: Arc<Alone>,
}

impl Solo {
    pub fn new() -> Self {
        Self::on(MemoryDisk::default(), START)
    }

    fn on(disk: MemoryDisk, now: Time) -> Self {
        let owners = Arc::new(Stepped::default());
        let clocks = Clocks { now, uptime: Duration::ZERO }.into();
        let world = Arc::new(Alone { owners: Arc::downgrade(&owners), clocks, resident_bytes: 0.into() });
        let options = Options {
            id: "solo".into(),
            run: Run(now.0 as u64),
            name: "solo".into(),
            grace: Duration::MAX,
            memory_limit: Some(MEMORY_LIMIT),
            ..Options::default()
        };
        let (replica, staff) = open(options, Arc::new(disk.clone()), world.clone()).unwrap();
        owners.start(staff, world.clone());
        let solo = Self { replica, owners, disk, world };
        solo.pass(2 * STEP);
        solo
    }

    pub fn restart(self) -> Self {
        Self::on(self.disk.clone(), self.world.now())
    }

    /// Every owner runs whenever it is due.
    pub fn pass(&self, time: Duration) {
        (0..time.as_millis() / STEP.as_millis()).for_each(|_| self.world.sleep(STEP));
    }

    /// No owner runs.
    pub fn jump(&self, time: Duration) {
        self.world.advance(time);
    }

    pub fn set_memory_full(&self, is_full: bool) {
        self.world.resident_bytes.store(if is_full { MEMORY_LIMIT } else { 0 }, Ordering::Relaxed);
    }

    pub fn set_clock(&self, now: Time) {
        self.world.clocks.lock().now = now;
    }

    pub fn write(&self, vehicle: &str, fixes: &[Fix], origin: Origin) -> Fallible<Written> {
        write(&self.replica, &fix_rows(&vehicle.into(), fixes).collect::<Vec<_>>(), origin)
    }
}

/// All at one place.
pub(crate) fn fixes_at(times: &[i64]) -> Vec<Fix> {
    times.iter().map(|&time| Fix { time, at: Point { lat: 1, lon: 1 }, occupied: None }).collect()
}
