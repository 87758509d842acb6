//! The replication protocol. Every request is safe to repeat, delay or reorder.
//! The types are flat: a recursive one would escape the decoder's depth limit.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::report::{Account, Amount, Report, Settlement, Survey};
use crate::{
    ClusterTable, Digest, Erasure, EventCursor, NodeId, PartitionSet, Refusal, RingId, Row, RowKey, Run, VehicleId,
    WantedSettings,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    /// Exchanges cluster tables.
    Meet(Greeting),
    Survey,
    /// A survey, with what the node has still to do.
    Report,
    /// Stores rows durably, if the receiver has the same ring.
    Put {
        ring: RingId,
        rows: Vec<Row>,
        origin: Origin,
    },
    /// Asks for the digest of each vehicle of some partitions.
    ListVehicles {
        ring: RingId,
        partitions: PartitionSet,
        scope: Scope,
        /// It is refused if the list may lack a row because of damage in any other partition.
        known_damage: PartitionSet,
    },
    /// Asks for the digest of each row of some vehicles.
    ListRows {
        ring: RingId,
        vehicles: Vec<VehicleId>,
        scope: Scope,
        known_damage: PartitionSet,
    },
    /// Asks for rows. The reply may stop short of the last key to stay small.
    Fetch {
        keys: Vec<RowKey>,
    },
    /// Tells of batches, or of what has changed in them, to be counted.
    Count {
        rows: Vec<Row>,
    },
    /// Asks the owner of some edges for their summaries. It is refused as busy while that is still counting.
    Summaries(SummaryWish),
    /// Asks for some drives to be matched, each packed, if the receiver has the same map and rules.
    Match {
        map_and_rules: Digest,
        drives: Vec<ByteBuf>,
    },
    /// Asks for one piece of a road map or a zone set.
    File {
        id: String,
        piece: u32,
    },
    /// Is answered once the node has done one stage for all that was written before.
    Finish(Stage),
    /// Asks for the counts behind those steps of a sample that fall to some partitions.
    Evidence {
        sample: ByteBuf,
        partitions: PartitionSet,
    },
    /// Asks what is stored of some vehicles.
    Account {
        vehicles: Vec<VehicleId>,
    },
    /// Asks how much an erasure would take: of some vehicles, or with none of all in some partitions.
    Measure {
        erasure: Erasure,
        partitions: PartitionSet,
        vehicles: Option<Vec<VehicleId>>,
    },
    /// Asks for the first so many events of each run that a cursor has not read.
    Events {
        ring: RingId,
        after: EventCursor,
        most: usize,
    },
}

/// What one node has of the log of events.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogPart {
    /// Those of which it has every acknowledged row.
    pub synced: PartitionSet,
    /// Each run, with the highest number that it has of it.
    pub runs: Vec<(Run, u64)>,
    /// Each holds one event. Those of one run are in order.
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SummaryWish {
    /// The digest of the model's shape, and of the map and the rules.
    pub layout: Digest,
    pub partitions: PartitionSet,
    /// The digest of each batch that the sender has counted, in eight bytes, little-endian.
    pub batches: ByteBuf,
    /// The sender would rather wait than get summaries of fewer trips than this.
    pub least_trips: u64,
}

/// Of the batches that both nodes have counted in the same version.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summaries {
    pub bytes: ByteBuf,
    /// The asker's batches that they are not of, which it must add.
    pub lacking: Vec<Digest>,
}

/// How a node introduces itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Greeting {
    pub from: NodeId,
    pub table: ClusterTable,
    /// The settings that it was started with.
    pub wanted: WantedSettings,
    /// Whether it was told of a cluster to join.
    pub joins: bool,
}

/// Where rows come from, which tells the Learner when to look at them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Origin {
    /// A feed, whose vehicles' trips may not be over.
    Live,
    File,
    Learner(NodeId),
    Teller(NodeId),
    /// Another replica, by repair or hand-off.
    Copy,
}

/// What a digest covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scope {
    /// All that is stored, which replicas agree on.
    Rows,
    /// The trips of the batches, which every node counts.
    Trips,
}

/// The steps from a write to an answer, in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    Repair,
    /// For the partitions that the sender takes the receiver to lead.
    Learn(PartitionSet),
    Count(Settlement),
    Fit,
    Scrub,
}

/// The reply to a request that has nothing to tell.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Done;

macro_rules! replies {
    ($($(#[$doc:meta])* $variant:ident($content:ty),)*) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub enum Reply {
            $($(#[$doc])* $variant($content),)*
        }

        $(
            impl From<$content> for Reply {
                fn from(content: $content) -> Self {
                    Self::$variant(content)
                }
            }

            impl TryFrom<Reply> for $content {
                type Error = Refusal;

                fn try_from(reply: Reply) -> Result<Self, Refusal> {
                    match reply {
                        Reply::$variant(content) => Ok(content),
                        _ => Err(Refusal::Invalid("a peer gave the wrong kind of reply".into())),
                    }
                }
            }
        )*
    };
}

replies! {
    Done(Done),
    Greeting(Greeting),
    Survey(Survey),
    Report(Box<Report>),
    Vehicles(Vec<(VehicleId, Digest)>),
    Rows(Vec<(RowKey, Digest)>),
    /// One value for each of the first keys asked for; none where the row is gone or damaged.
    Values(Vec<Option<ByteBuf>>),
    Bytes(ByteBuf),
    Account(Account),
    Amount(Amount),
    Summaries(Summaries),
    Log(LogPart),
}
