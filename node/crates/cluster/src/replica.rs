//! What the owners of one node share: its options, its disk, its world, and what each of them has published.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use arc_swap::ArcSwap;
use ppm::{Model, Symbols};
use protocol::{
    ClusterTable, Done, MemberState, NodeId, Partition, PartitionSet, Refusal, Span, VehicleId, WantedSettings,
};
use traces::Fix;

use crate::disk::{Change, Disk};
use crate::files::Maps;
use crate::mail::{Mail, ToMembership, ToWriter};
use crate::presence::{Presence, Stop};
use crate::published::{Fitting, Learning, Repairing, Scrubbing, Served, Stored};
use crate::store::{Catalog, Reader};
use crate::view::View;
use crate::world::{Fallible, Responder, World};

/// A node that has not run for so long may have been given up for dead.
const PAUSE: Duration = Duration::from_secs(3);

/// A rule that the simulator can switch off, to show that its checks notice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Safeguard {
    /// A batch is counted once, however many nodes offer it.
    Deduplication,
    /// A partition is dropped only when its new replicas hold it.
    HandOff,
    /// A node whose disk takes no writes stops leading and answering.
    SteppingDown,
    /// A node that was paused or cut off catches up before it answers.
    CatchingUp,
    /// Data expires by the clock of a majority.
    MajorityClock,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub id: NodeId,
    pub name: String,
    pub addresses: Vec<String>,
    pub version: String,
    pub wanted: WantedSettings,
    /// Whether the node was told of a cluster, and so is not founding one.
    pub joins: bool,
    pub expect_nodes: usize,
    /// No cluster is formed before this uptime, so that discovery can find one.
    pub listen_until: Duration,
    /// A member that is down for so long is removed.
    pub grace: Duration,
    /// Fewer bytes of batches than this are counted again at a restart, and not kept in a snapshot.
    pub snapshot_bytes: u64,
    /// A large round of matching is shared with other nodes in parts of about so many fixes.
    pub shared_fixes: usize,
    pub without: Option<Safeguard>,
}

pub struct Replica {
    pub(crate) options: Options,
    pub(crate) world: Arc<dyn World>,
    pub(crate) disk: Arc<dyn Disk>,
    /// Membership's, with the uptime in milliseconds at which it last ran.
    pub(crate) view: ArcSwap<View>,
    pub(crate) presence: ArcSwap<Presence>,
    pub(crate) heartbeat: AtomicU64,
    pub(crate) stored: ArcSwap<Stored>,
    /// The Repairer's.
    pub(crate) maps: ArcSwap<Maps>,
    pub(crate) repairing: ArcSwap<Repairing>,
    pub(crate) learning: ArcSwap<Learning>,
    pub(crate) served: ArcSwap<Served>,
    pub(crate) fitting: ArcSwap<Fitting>,
    pub(crate) scrubbing: ArcSwap<Scrubbing>,
}

impl Replica {
    pub(crate) fn new(options: Options, disk: Arc<dyn Disk>, world: Arc<dyn World>, table: ClusterTable) -> Self {
        let view = View::new(table, &options.id, None);
        Self {
            served: ArcSwap::from_pointee(Served::new(Model::new(view.shape(), Symbols::default()))),
            view: ArcSwap::from_pointee(view),
            presence: ArcSwap::default(),
            heartbeat: AtomicU64::new(world.uptime().as_millis() as u64),
            stored: ArcSwap::default(),
            maps: ArcSwap::default(),
            repairing: ArcSwap::default(),
            learning: ArcSwap::default(),
            fitting: ArcSwap::default(),
            scrubbing: ArcSwap::default(),
            options,
            world,
            disk,
        }
    }

    pub fn id(&self) -> &NodeId {
        &self.options.id
    }

    pub fn view(&self) -> Arc<View> {
        self.view.load_full()
    }

    pub fn presence(&self) -> Arc<Presence> {
        self.presence.load_full()
    }

    pub fn maps(&self) -> Arc<Maps> {
        self.maps.load_full()
    }

    pub fn catalog(&self) -> Catalog {
        self.stored.load().catalog.clone()
    }

    /// Why this node's disk takes no writes.
    pub fn stepped_down(&self) -> Option<Refusal> {
        let cause = self.stored.load().stepped_down.clone()?;
        Some(Refusal::SteppedDown { node: self.options.name.clone(), cause })
    }

    /// The model, and the partitions that it may answer for.
    pub fn model(&self) -> (Arc<Served>, PartitionSet) {
        let served = self.served.load_full();
        let presence = self.presence.load();
        let is_whole = served.whole_after == Some(presence.lapse) && !self.is_lapsing(&presence);
        let ready = if is_whole { served.partitions } else { PartitionSet::NONE };
        (served, ready)
    }

    pub fn ready(&self) -> PartitionSet {
        self.model().1
    }

    /// The partitions whose stored fixes this node may answer for.
    pub fn synced(&self) -> PartitionSet {
        let presence = self.presence.load();
        if self.is_lapsing(&presence) { PartitionSet::NONE } else { presence.synced }
    }

    /// Whether there is a lapse that Membership has yet to see.
    fn is_lapsing(&self, presence: &Presence) -> bool {
        self.was_paused() || self.stored.load().losses != presence.losses_seen
    }

    pub(crate) fn was_paused(&self) -> bool {
        let last_beat = Duration::from_millis(self.heartbeat.load(Ordering::Acquire));
        self.world.uptime() > last_beat + PAUSE && self.keeps(Safeguard::CatchingUp)
    }

    /// Whether it answers for all of its share.
    pub fn is_serving(&self) -> bool {
        self.synced().and(&self.ready()).covers(&self.view.load().share)
    }

    /// The working holders of a partition. The first leads it.
    pub fn candidates(&self, partition: Partition) -> Vec<NodeId> {
        self.presence.load().candidates(&self.view.load(), partition).cloned().collect()
    }

    /// Says why nobody can serve a partition.
    pub fn unserved(&self, partition: Partition) -> Refusal {
        self.presence.load().unserved(&self.view.load(), partition)
    }

    pub fn should_stop(&self) -> Option<Stop> {
        if let Some(refusal) = &self.presence.load().refused {
            return Some(Stop::Refused(refusal.clone()));
        }
        let has_left = self.view.load().state(self.id()) == Some(MemberState::Left);
        (has_left && self.stored.load().catalog.len() == 0).then_some(Stop::Left)
    }

    /// In order.
    pub fn fixes(&self, vehicle: &VehicleId, times: Span) -> Fallible<Vec<Fix>> {
        self.reader().fixes(&self.stored.load_full().catalog, vehicle, times)
    }

    /// Reads the Writer's rows, and tells it of any that is damaged.
    pub(crate) fn reader(&self) -> Reader<'_> {
        Reader { disk: &*self.disk, world: &*self.world }
    }

    pub(crate) fn keeps(&self, safeguard: Safeguard) -> bool {
        self.options.without != Some(safeguard)
    }

    /// For the owners other than the Writer, which steps down when any commit fails.
    pub(crate) fn commit(&self, changes: Vec<Change>, synced: bool) -> Fallible<()> {
        let outcome = self.disk.commit(changes, synced);
        if let Err(Refusal::Disk(cause)) = &outcome {
            self.world.post(Mail::Writer(ToWriter::DiskFailed(cause.clone())));
        }
        outcome
    }

    /// Sends an owner of this node a message, and waits for the answer.
    pub(crate) fn ask<T: Send + 'static>(&self, mail: impl FnOnce(Responder<T>) -> Mail) -> Fallible<T> {
        let (responder, wait) = self.promise();
        self.world.post(mail(responder));
        wait()
    }

    /// A responder, and a wait for what it is given.
    pub(crate) fn promise<T: Send + 'static>(&self) -> (Responder<T>, impl FnOnce() -> Fallible<T> + use<T>) {
        let (sender, receiver) = mpsc::sync_channel(1);
        let world = self.world.clone();
        let responder = Responder::new(move |answer| _ = sender.send(answer));
        (responder, move || receiver.recv_timeout(world.patience()).unwrap_or(Err(Refusal::Busy)))
    }

    /// Has Membership change the table, durably.
    pub(crate) fn amend(
        &self,
        files: Vec<Change>,
        amendment: impl FnOnce(&View, &mut ClusterTable) -> Fallible<()> + Send + 'static,
    ) -> Fallible<()> {
        let amendment = Box::new(amendment);
        self.ask(|done| Mail::Membership(ToMembership::Amend { amendment, files, done })).map(|Done| ())
    }
}
