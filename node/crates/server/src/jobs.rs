//! Work that runs on threads of its own, and the room that there is for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use cluster::Fallible;
use protocol::Refusal;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use crate::priority::Priority;

/// A heavy job is given up so long after it was asked for.
const LONGEST_HEAVY: Duration = Duration::from_secs(110);
/// So many heavy jobs may run or wait. Those that wait take no thread.
const HEAVY_ROOM: usize = 32;

/// Each kind has its own room, so that two nodes can never each fill the room that the other's answer needs, and so
/// that a node that is busy can still say so.
#[derive(Clone, Copy)]
pub enum Work {
    /// Waits for other nodes.
    Blocking,
    /// Takes CPU time, or reads the disk.
    Computation,
    /// For `status` and `/metrics`.
    Check,
    /// Lasts as long as a client takes to read.
    Download,
}

impl Work {
    /// How many jobs may run or wait at once.
    fn room(self) -> Arc<Semaphore> {
        Arc::new(Semaphore::new(match self {
            Self::Blocking => 64,
            Self::Computation | Self::Check => 32,
            Self::Download => 16,
        }))
    }
}

/// Says whether a job's result is still of use. The job looks at it between its steps.
#[derive(Clone)]
pub struct Demand {
    has_ended: Arc<AtomicBool>,
    deadline: Instant,
}

impl Default for Demand {
    fn default() -> Self {
        Self { has_ended: Arc::default(), deadline: Instant::now() + LONGEST_HEAVY }
    }
}

impl Demand {
    pub fn lasts(&self) -> bool {
        !self.has_ended.load(Ordering::Relaxed) && Instant::now() < self.deadline
    }
}

/// Ends a demand when whoever waits for the result is dropped.
struct Asker(Demand);

impl Drop for Asker {
    fn drop(&mut self) {
        self.0.has_ended.store(true, Ordering::Relaxed);
    }
}

pub struct Jobs {
    runtime: Handle,
    rooms: [Arc<Semaphore>; 4],
    heavy_room: Semaphore,
    heavy_turns: Arc<Semaphore>,
}

impl Jobs {
    /// Heavy jobs take at most `threads` threads.
    pub fn new(runtime: Handle, threads: usize) -> Self {
        Self {
            runtime,
            rooms: [Work::Blocking, Work::Computation, Work::Check, Work::Download].map(Work::room),
            heavy_room: Semaphore::new(HEAVY_ROOM),
            heavy_turns: Semaphore::new(threads).into(),
        }
    }

    pub async fn run<T: Send + 'static>(&self, work: Work, job: impl FnOnce() -> T + Send + 'static) -> Fallible<T> {
        let place = self.rooms[work as usize].clone().try_acquire_owned().map_err(|_| Refusal::Busy)?;
        let running = self.runtime.spawn_blocking(move || {
            let _place = place;
            Priority::Bulk.adopt();
            job()
        });
        running.await.map_err(|_| Refusal::Internal)
    }

    /// For what may take many seconds. It waits its turn, leaves the room of small jobs alone, and stops once nobody
    /// waits for it.
    pub async fn run_heavy<T: Send + 'static>(&self, job: impl FnOnce(&Demand) -> T + Send + 'static) -> Fallible<T> {
        let _place = self.heavy_room.try_acquire().map_err(|_| Refusal::Busy)?;
        let asker = Asker(Demand::default());
        let turn = tokio::time::timeout(LONGEST_HEAVY / 2, self.heavy_turns.clone().acquire_owned()).await;
        let turn = turn.map_err(|_| Refusal::Busy)?;
        let demand = asker.0.clone();
        let running = self.runtime.spawn_blocking(move || {
            let _turn = turn;
            Priority::Bulk.adopt();
            job(&demand)
        });
        let outcome = running.await.map_err(|_| Refusal::Internal)?;
        if asker.0.lasts() { Ok(outcome) } else { Err(Refusal::TookTooLong { seconds: LONGEST_HEAVY.as_secs() }) }
    }
}
