//! What the handlers of a running node's requests share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use cluster::{Fallible, NamedZones, Replica, Responder};
use fleet::Sighting;
use protocol::{Done, PartitionSet, Refusal, Row};
use roads::Roads;
use tokio::sync::oneshot;

use crate::clock::now;
use crate::closures::ClosedRoads;
use crate::credentials::Credentials;
use crate::hierarchies::Hierarchies;
use crate::intake::Rejections;
use crate::jobs::{Jobs, Work};
use crate::live::Live;
use crate::net::Peers;
use crate::problem::Outcome;
use crate::rollups::Rollups;
use crate::settings::Settings;
use crate::usage::Meter;

pub struct Node {
    /// As at the start.
    pub settings: Settings,
    pub credentials: Credentials,
    pub replica: Arc<Replica>,
    pub peers: Peers,
    pub live: Live,
    pub hierarchies: Hierarchies,
    pub closed_roads: ClosedRoads,
    pub rollups: Rollups,
    pub rejections: Rejections,
    pub meter: Arc<Meter>,
    pub draining: AtomicBool,
    pub jobs: Jobs,
}

impl Node {
    /// To be called within the actors' system.
    pub fn new(settings: Settings, credentials: Credentials, replica: Arc<Replica>, peers: Peers) -> Self {
        Self {
            credentials,
            jobs: Jobs::new(peers.runtime().clone(), settings.threads),
            hierarchies: Hierarchies::new(replica.memory_limit()),
            live: Live::start(replica.clone(), peers.clone(), &settings),
            settings,
            closed_roads: ClosedRoads::default(),
            replica,
            peers,
            rollups: Rollups::default(),
            rejections: Rejections::default(),
            meter: Arc::default(),
            draining: AtomicBool::new(false),
        }
    }

    pub async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl FnOnce(&Self) -> Outcome<T> + Send + 'static,
    ) -> Outcome<T> {
        self.off_thread(Work::Blocking, job).await?
    }

    pub async fn compute<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl FnOnce(&Self) -> Outcome<T> + Send + 'static,
    ) -> Outcome<T> {
        self.off_thread(Work::Computation, job).await?
    }

    pub async fn off_thread<T: Send + 'static>(
        self: &Arc<Self>,
        work: Work,
        job: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Fallible<T> {
        let node = self.clone();
        self.jobs.run(work, move || job(&node)).await
    }

    /// Hands a small live write to the Dispatcher. No thread waits for it.
    pub async fn dispatch(&self, rows: Vec<Row>) -> Fallible<Done> {
        let (sender, stored) = oneshot::channel();
        self.replica.dispatch(rows, Responder::new(move |outcome| _ = sender.send(outcome)));
        stored.await.map_err(|_| Refusal::Internal)?
    }

    /// Fails unless all that is `wanted` is among the partitions that this node `has`.
    pub fn check_covers(&self, has: PartitionSet, wanted: PartitionSet) -> Fallible<()> {
        wanted.without(&has).iter().next().map_or(Ok(()), |partition| Err(self.replica.unserved(partition)))
    }

    pub fn zones(&self, name: &str) -> Fallible<Arc<NamedZones>> {
        let view = self.replica.view();
        let Some(file) = view.zones.get(name) else {
            return Err(if view.formed { Refusal::NoSuchZones { name: name.into() } } else { Refusal::NotFormed });
        };
        let maps = self.replica.maps();
        maps.zones.get(name).filter(|zones| zones.version == file.id).cloned().ok_or(Refusal::ZonesNotFetched)
    }

    pub fn roads(&self) -> Fallible<Arc<Roads>> {
        let is_named = self.replica.view().roads.is_some();
        self.replica.maps().roads.clone().ok_or(if is_named { Refusal::RoadsNotFetched } else { Refusal::NoRoads })
    }

    /// The vehicles that are not stale, in the order of their ids.
    pub fn reporting(&self) -> Vec<Arc<Sighting>> {
        let staleness = self.live.staleness();
        let board = self.live.board();
        let mut reporting: Vec<_> = board.all().filter(|seen| !staleness.is_stale(seen)).cloned().collect();
        drop(board);
        reporting.sort_unstable_by(|a, b| a.vehicle.cmp(&b.vehicle));
        reporting
    }

    /// What time it is for the fleet, by its newest fixes. A replay counts only while no real vehicle is reporting.
    pub fn fleet_time(&self) -> i64 {
        let is_replayed = self.live.is_only_replay();
        self.live.clock(is_replayed).map_or(now().0, |time| time.min(now().0))
    }

    /// What `now` stands for in a query: the clock's time, unless only a replay is running.
    pub fn present(&self) -> i64 {
        if self.live.is_only_replay() { self.fleet_time() } else { now().0 }
    }

    /// The same for one vehicle.
    pub fn present_of(&self, seen: &Sighting) -> i64 {
        if seen.is_replayed { self.live.replay_clock().unwrap_or(seen.fix.time) } else { now().0 }
    }
}
