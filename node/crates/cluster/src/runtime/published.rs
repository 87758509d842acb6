//! What the owners let others read.

use std::sync::Arc;
use std::time::Duration;

use ppm::{Model, SummaryPart, Symbols};
use protocol::{Day, Digest, Digests, PartitionSet, Refusal, RingId, Settlement};

use super::presence::Presence;
use super::publisher::Publisher;
use crate::records::maps::{Countable, Maps};
use crate::records::view::{Erasures, View};
use crate::store::catalog::Catalog;

/// Each is handed to one owner, and there is no other.
pub(crate) struct Publishers {
    pub membership: MembershipPublishers,
    pub registrar: RegistrarPublishers,
    pub stored: Publisher<Stored>,
    pub repairer: RepairerPublishers,
    pub learning: Publisher<Learning>,
    pub served: Publisher<Served>,
    pub fitting: Publisher<Fitting>,
    pub scrubbing: Publisher<Scrubbing>,
    pub telling: Publisher<Telling>,
}

pub(crate) struct MembershipPublishers {
    pub presence: Publisher<Presence>,
    /// The uptime at which it last ran.
    pub heartbeat: Publisher<Duration>,
}

pub(crate) struct RegistrarPublishers {
    pub view: Publisher<View>,
    pub meetings: Publisher<Meetings>,
}

#[derive(Default)]
pub(crate) struct RepairerPublishers {
    pub maps: Publisher<Maps>,
    pub repairing: Publisher<Repairing>,
}

impl Publishers {
    pub fn new(view: View, uptime: Duration) -> Self {
        Self {
            served: Publisher::new(Served::new(Model::new(view.shape(), Symbols::default()))),
            membership: MembershipPublishers { presence: Publisher::default(), heartbeat: Publisher::new(uptime) },
            registrar: RegistrarPublishers { view: Publisher::new(view), meetings: Publisher::default() },
            stored: Publisher::default(),
            repairer: RepairerPublishers::default(),
            learning: Publisher::default(),
            fitting: Publisher::default(),
            scrubbing: Publisher::default(),
            telling: Publisher::default(),
        }
    }
}

/// The Registrar's: what came of meeting other nodes.
#[derive(Clone, Default)]
pub(crate) struct Meetings {
    /// Why this node must stop.
    pub refused: Option<Refusal>,
    /// What an operator should know of.
    pub notice: Option<String>,
}

/// The Writer's.
#[derive(Clone, Default)]
pub(crate) struct Stored {
    /// The ring under which it takes writes. All that it took under an earlier one is in the catalog.
    pub ring: RingId,
    pub catalog: Catalog,
    /// Those that it is carrying out, and how many rows they have yet to be applied to.
    pub erasures: Arc<Erasures>,
    pub rows_to_erase: usize,
    /// The number of its last message to the Learner, and whether that found the mailbox full.
    pub changes_told: u64,
    pub has_untold_changes: bool,
    /// How many messages it has sent the Teller, with those that found the mailbox full.
    pub touches_told: u64,
    pub touches_lost: u64,
    /// Why the disk takes no writes.
    pub stepped_down: Option<String>,
    /// Raised whenever the store may lack what other nodes have: it took no writes, or a row was damaged.
    pub losses: u64,
    /// The partitions in which it has lost a row to damage, and has yet to fetch it again.
    pub damaged: PartitionSet,
    /// Raised whenever the disk has recovered, and so may have undone commits.
    pub recoveries: u64,
    /// Since the start: fixes and trips that were erased or dropped on arrival, and rows that were damaged.
    pub erased: u64,
    pub damaged_rows: u64,
    pub last_damage: Option<String>,
    pub repaired_bytes: u64,
}

/// The Learner's.
#[derive(Clone, Default)]
pub(crate) struct Learning {
    /// The number of the Writer's last message that it has taken.
    pub changes_taken: u64,
    /// The partitions whose vehicles are on its agenda, and the map and rules by which they are learned.
    pub partitions: PartitionSet,
    pub map_and_rules: Digest,
    pub vehicles_to_learn: usize,
    /// The uptime since which the oldest change has waited.
    pub waiting_since: Option<Duration>,
    /// The last input on which learning met a fault of its own.
    pub set_aside: Option<String>,
    pub trouble: Option<String>,
}

/// The Counter's: the model that queries read.
#[derive(Clone)]
pub struct Served {
    pub model: Model,
    /// Those whose edges the model has counted.
    pub(crate) partitions: PartitionSet,
    /// The sync epoch in which the model was found whole; none while it is known to be behind.
    pub(crate) whole_in_epoch: Option<u64>,
    pub(crate) settlement: Settlement,
    /// The sum of the digests of the batches in the model, and the digest of its shape and map.
    pub(crate) counted: Digest,
    pub layout: Digest,
    /// That sum for each partition.
    pub(crate) counted_by_partition: Arc<Digests>,
    /// The digest of the table whose settings, weights and erasures are in the model.
    pub(crate) table: Digest,
    /// Those that its copies of batches are rid of.
    pub(crate) erasures: Arc<Erasures>,
    pub(crate) offer: Option<Arc<Offer>>,
    /// The number of its copies of batches, and the memory that their keys take.
    pub(crate) batches: usize,
    pub(crate) catalog_bytes: usize,
    pub(crate) shuffled_bytes: u64,
    /// Whether it has given up its model at the memory limit.
    pub is_halted: bool,
    pub(crate) trouble: Option<String>,
}

/// Summaries that other nodes may fetch. They may be newer than the model.
pub(crate) struct Offer {
    pub summaries: SummaryPart,
    /// The batches that they are of.
    pub catalog: Catalog,
    pub trips: u64,
    pub layout: Digest,
    pub countable: Countable,
}

impl Served {
    pub(crate) fn new(model: Model) -> Self {
        Self {
            model,
            partitions: PartitionSet::NONE,
            whole_in_epoch: None,
            settlement: Settlement::default(),
            counted: Digest::ZERO,
            layout: Digest::ZERO,
            counted_by_partition: Arc::default(),
            table: Digest::ZERO,
            erasures: Arc::default(),
            offer: None,
            batches: 0,
            catalog_bytes: 0,
            shuffled_bytes: 0,
            is_halted: false,
            trouble: None,
        }
    }

    /// Stands for all that weights depend on.
    pub(crate) fn basis(&self) -> Digest {
        self.counted.then(self.layout.0)
    }
}

/// The Teller's.
#[derive(Clone, Default)]
pub(crate) struct Telling {
    /// How many of the Writer's messages it has taken, or has made good.
    pub touches_taken: u64,
    pub partitions: PartitionSet,
    pub vehicles_to_tell: usize,
    /// Since the start.
    pub events: u64,
    pub trouble: Option<String>,
}

/// The Scrubber's.
#[derive(Clone, Default)]
pub(crate) struct Scrubbing {
    pub lacks_room: bool,
}

/// The Fitter's.
#[derive(Clone, Default)]
pub(crate) struct Fitting {
    pub trouble: Option<String>,
}

/// The Repairer's.
#[derive(Clone, Default)]
pub(crate) struct Repairing {
    /// By the clocks of the nodes that are up, at its last round.
    pub today: Day,
    pub trouble: Option<String>,
}
