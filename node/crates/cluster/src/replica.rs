//! A node's state, and what it may answer for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use ppm::{Model, Symbols};
use protocol::{
    Kind, MemberState, NodeId, PARTITIONS, Partition, PartitionSet, Refusal, RowKey, Stage, WantedSettings,
};
use traces::Fix;

use crate::learn::Learned;
use crate::passes::Passes;
use crate::store::Store;
use crate::tally::Ledger;
use crate::view::shape;
use crate::{Disk, Fallible, Holding, Maps, Stop, View, World, membership};

/// A node that has not run for this many milliseconds may have been given up for dead.
const PAUSE: i64 = 3000;

/// A rule that the simulator can switch off, to show that its checks notice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Safeguard {
    /// A batch is counted once, however many nodes offer it.
    Deduplication,
    /// A partition is dropped only when its new replicas hold it.
    HandOff,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub id: NodeId,
    /// Never used before, by any node: batch ids count up from it.
    pub boot: u64,
    pub name: String,
    pub addresses: Vec<String>,
    pub version: String,
    pub wanted: WantedSettings,
    /// Whether the node was told of a cluster, and so is not founding one.
    pub joins: bool,
    pub expect_nodes: usize,
    /// No cluster is formed before this time, so that discovery can find one.
    pub listen_until: i64,
    /// Milliseconds after which a member that is down is removed.
    pub grace: i64,
    /// Fewer bytes of frames than this are counted again at a restart, and not kept in a snapshot.
    pub snapshot_bytes: u64,
    pub without: Option<Safeguard>,
}

/// Who is up, and what that lets this node answer for.
#[derive(Clone, Default)]
pub(crate) struct Standing {
    /// Includes this node.
    pub up: Arc<BTreeSet<NodeId>>,
    /// Raised whenever the ring or `up` changes, and after a pause.
    pub epoch: u64,
    /// The partitions whose rows have been caught up on, and the epoch of the last full repair.
    pub synced: PartitionSet,
    pub repaired_in: u64,
    /// The partitions whose counts have been caught up on.
    pub ready: PartitionSet,
}

pub struct Replica {
    pub(crate) options: Options,
    pub(crate) world: Arc<dyn World>,
    pub(crate) store: Store,
    /// Held while rows or the table change, so that no write lands under a ring that has been replaced.
    pub(crate) writing: Mutex<()>,
    pub(crate) view: RwLock<Arc<View>>,
    pub(crate) standing: RwLock<Standing>,
    pub(crate) maps: RwLock<Arc<Maps>>,
    pub(crate) model: RwLock<Model>,
    pub(crate) ledger: Mutex<Ledger>,
    pub(crate) learned: Mutex<Learned>,
    pub(crate) passes: Mutex<Passes>,
    pub(crate) down_since: Mutex<BTreeMap<NodeId, i64>>,
    pub(crate) refused: Mutex<Option<Stop>>,
    pub(crate) batches_written: AtomicU64,
    heartbeat: AtomicI64,
}

impl Replica {
    pub fn open(options: Options, disk: Arc<dyn Disk>, world: Arc<dyn World>) -> Fallible<Self> {
        let view = View::new(membership::stored_table(&options, &*disk, world.now())?, &options.id, None);
        let replica = Self {
            store: Store::open(disk)?,
            writing: Mutex::default(),
            model: Model::new(shape(view.settings), Symbols::default()).into(),
            view: Arc::new(view).into(),
            standing: Standing { up: Arc::new([options.id.clone()].into()), epoch: 1, ..Standing::default() }.into(),
            maps: RwLock::default(),
            ledger: Mutex::default(),
            learned: Mutex::default(),
            passes: Passes::new(world.now()).into(),
            down_since: Mutex::default(),
            refused: Mutex::default(),
            batches_written: AtomicU64::new(0),
            heartbeat: world.now().into(),
            options,
            world,
        };
        replica.tend_membership()?;
        Ok(replica)
    }

    pub fn id(&self) -> &NodeId {
        &self.options.id
    }

    pub fn view(&self) -> Arc<View> {
        self.view.read().clone()
    }

    pub fn maps(&self) -> Arc<Maps> {
        self.maps.read().clone()
    }

    pub(crate) fn standing(&self) -> Standing {
        self.standing.read().clone()
    }

    pub fn up(&self) -> Arc<BTreeSet<NodeId>> {
        self.standing.read().up.clone()
    }

    /// Takes the failure detector's word on which other nodes are up.
    pub fn set_up(&self, others: impl IntoIterator<Item = NodeId>) {
        let up: BTreeSet<_> = others.into_iter().chain([self.id().clone()]).collect();
        if *self.up() != up {
            self.standing.write().up = up.into();
            self.shift(false);
        }
    }

    /// To be called several times a second.
    pub fn beat(&self) {
        if self.was_paused() {
            tracing::warn!("this node was paused; it catches up before it answers again");
            self.shift(true);
        }
        self.heartbeat.store(self.world.now(), Ordering::Release);
    }

    fn was_paused(&self) -> bool {
        self.world.now() - self.heartbeat.load(Ordering::Acquire) > PAUSE
    }

    /// Begins a new epoch, and gives up the partitions in which this node could now miss a write.
    pub(crate) fn shift(&self, paused: bool) {
        let mut standing = self.standing.write();
        let (view, up) = (self.view(), standing.up.clone());
        let readable = PartitionSet::matching(|p| !paused && view.ring.can_read(p, |id| up.contains(id)));
        let kept = readable.and(&view.share);
        // The other side of a split may go on learning trips, and those may cross any edge.
        let is_minority = 2 * view.present().filter(|id| up.contains(*id)).count() < view.present().count();
        let is_cut_off = is_minority && readable.len() < PARTITIONS;
        standing.synced = standing.synced.and(&kept);
        standing.ready = if is_cut_off { PartitionSet::default() } else { standing.ready.and(&kept) };
        standing.epoch += 1;
        drop(standing);
        [Stage::Repair, Stage::Count].into_iter().for_each(|stage| self.world.wake(stage));
    }

    /// The model, and the partitions that it may answer for.
    pub fn model(&self) -> (RwLockReadGuard<'_, Model>, PartitionSet) {
        let model = self.model.read();
        (model, self.ready())
    }

    pub fn ready(&self) -> PartitionSet {
        if self.was_paused() { PartitionSet::default() } else { self.standing.read().ready }
    }

    /// The partitions whose stored fixes this node may answer for.
    pub fn synced(&self) -> PartitionSet {
        if self.was_paused() { PartitionSet::default() } else { self.standing.read().synced }
    }

    /// Whether it answers for all of its share.
    pub fn is_serving(&self) -> bool {
        self.synced().and(&self.ready()).covers(&self.view().share)
    }

    /// Whether it has also compared itself with everyone who is up now.
    pub fn is_caught_up(&self) -> bool {
        let standing = self.standing();
        standing.repaired_in == standing.epoch && self.is_serving()
    }

    /// The holders of a partition that are up, those that have long had it first. The first leads it.
    pub fn candidates(&self, partition: Partition) -> Vec<NodeId> {
        candidates(&self.view(), &self.up(), partition).cloned().collect()
    }

    /// The partitions that each node leads. Fails where one has no holder up.
    pub fn leaders(&self) -> Fallible<BTreeMap<NodeId, PartitionSet>> {
        let (view, up, mut leaders) = (self.view(), self.up(), BTreeMap::<_, PartitionSet>::new());
        for partition in Partition::all() {
            let leader = candidates(&view, &up, partition).next().ok_or_else(|| self.unserved(partition))?;
            leaders.entry(leader.clone()).or_default().insert(partition);
        }
        Ok(leaders)
    }

    pub fn led(&self) -> PartitionSet {
        let (view, up) = (self.view(), self.up());
        PartitionSet::matching(|partition| candidates(&view, &up, partition).next() == Some(self.id()))
    }

    /// Says why nobody can serve a partition.
    pub fn unserved(&self, partition: Partition) -> Refusal {
        let (view, up) = (self.view(), self.up());
        let (holders, down) = (view.ring.holders(partition), |id: &&NodeId| !up.contains(*id));
        let names =
            |nodes: &mut dyn Iterator<Item = &NodeId>| nodes.map(|id| view.name(id)).collect::<Vec<_>>().join(", ");
        Refusal::Unavailable(match names(&mut view.present().filter(down)) {
            _ if !view.formed => {
                "the cluster is still waiting for its first nodes to meet; see --expect-nodes and --join".into()
            }
            down if down.is_empty() => {
                format!("its replicas are unreachable or catching up: {}", names(&mut { holders }))
            }
            down => format!("too few replicas are up; down: {down}"),
        })
    }

    pub fn holdings(&self, partitions: PartitionSet) -> Vec<Holding> {
        self.store.holdings(partitions)
    }

    /// In order.
    pub fn fixes(&self, vehicle: &str) -> Fallible<Vec<Fix>> {
        self.store.fixes(&RowKey::prefix(vehicle, Kind::Fixes))
    }

    pub fn latest_fix(&self, vehicle: &Arc<str>) -> Fallible<Option<Fix>> {
        self.store.latest_fix(vehicle)
    }
}

fn candidates<'a>(view: &'a View, up: &'a BTreeSet<NodeId>, partition: Partition) -> impl Iterator<Item = &'a NodeId> {
    let joining = view.ring.holders(partition).filter(|id| view.state(id) == Some(MemberState::Joining));
    view.ring.old(partition).chain(joining).filter(|id| up.contains(*id))
}
