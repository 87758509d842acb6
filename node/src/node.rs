//! What the parts of a running node share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use cluster::Replica;
use fleet::Board;
use parking_lot::RwLock;
use tokio::sync::Semaphore;

use crate::net::Peers;
use crate::priority::Priority;
use crate::problem::{Outcome, Problem};
use crate::query::Rollups;
use crate::settings::Settings;
use crate::usage::Meter;

/// How many jobs may run or wait at once: those that wait for other nodes, and those that only compute.
/// They are apart so that two nodes can never each fill the room that the other's answer needs.
const ERRANDS: usize = 64;
const COMPUTATIONS: usize = 32;

pub struct Node {
    pub settings: Settings,
    pub replica: Replica,
    pub peers: Peers,
    pub board: RwLock<Board>,
    pub rollups: Rollups,
    pub meter: Meter,
    pub draining: AtomicBool,
    errands: Arc<Semaphore>,
    computations: Arc<Semaphore>,
}

/// Unix milliseconds.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

impl Node {
    pub fn new(settings: Settings, replica: Replica, peers: Peers) -> Self {
        Self {
            settings,
            replica,
            peers,
            board: RwLock::default(),
            rollups: Rollups::default(),
            meter: Meter::default(),
            draining: AtomicBool::new(false),
            errands: Semaphore::new(ERRANDS).into(),
            computations: Semaphore::new(COMPUTATIONS).into(),
        }
    }

    /// Runs work that waits for other nodes on a thread of its own.
    pub async fn errand<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Outcome<T> + Send + 'static,
    ) -> Outcome<T> {
        self.off_thread(&self.errands, work).await
    }

    /// Runs work that takes CPU time or reads the disk on a thread of its own.
    pub async fn compute<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Outcome<T> + Send + 'static,
    ) -> Outcome<T> {
        self.off_thread(&self.computations, work).await
    }

    async fn off_thread<T: Send + 'static>(
        self: &Arc<Self>,
        room: &Arc<Semaphore>,
        work: impl FnOnce(&Self) -> Outcome<T> + Send + 'static,
    ) -> Outcome<T> {
        let (node, permit) = (self.clone(), room.clone().try_acquire_owned().map_err(|_| Problem::busy())?);
        let job = self.peers.runtime().spawn_blocking(move || {
            let _permit = permit;
            Priority::Bulk.adopt();
            work(&node)
        });
        job.await
            .unwrap_or_else(|_| Err(Problem::new(500, "internal", "the request met a fault in the node; see its log")))
    }
}
