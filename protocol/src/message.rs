//! The replication protocol. Every request is safe to repeat, delay or reorder.
//! The types are flat: a recursive one would escape the decoder's depth limit.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::{ClusterTable, NodeId, Partition, PartitionSet, Row, RowKey, Settings, WantedSettings};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    /// Merges cluster tables, unless one side names settings that the other's would override.
    Meet {
        table: ClusterTable,
        wanted: WantedSettings,
    },
    Survey,
    /// A survey, with what the node has still to do.
    Report,
    /// Stores rows durably, if the receiver has the same ring.
    Put {
        ring: u64,
        rows: Vec<Row>,
        /// From a live feed, so that a vehicle's last trip may not be over.
        live: bool,
    },
    /// Asks for the keys and digests of the rows of some partitions.
    List {
        partitions: PartitionSet,
        batches_only: bool,
    },
    /// Asks for rows. The reply may stop short of the last key to stay small.
    Fetch {
        keys: Vec<RowKey>,
    },
    /// Asks for the part of each batch that falls to some partitions of the trie.
    Shuffle {
        keys: Vec<RowKey>,
        partitions: PartitionSet,
        settings: Settings,
    },
    /// Asks for one piece of a road map or a zone set.
    File {
        id: String,
        piece: u32,
    },
    /// Asks whether a pass numbered `pass` or later has finished; with none, starts one.
    Hurry {
        stage: Stage,
        pass: Option<u64>,
    },
    /// Asks for the learned trips with the lowest ranks.
    Sample {
        partitions: PartitionSet,
    },
    /// Asks for the counts behind those steps of a sample that fall to some partitions.
    Evidence {
        sample: ByteBuf,
        partitions: PartitionSet,
    },
    /// Asks what became of some vehicles' fixes.
    Account {
        vehicles: Vec<Arc<str>>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reply {
    Table(ClusterTable),
    Survey(Box<Survey>),
    Report(Box<Report>),
    Stored,
    Keys(Vec<(RowKey, u64)>),
    /// One value for each of the first keys asked for; none where the row is gone.
    Values(Vec<Option<ByteBuf>>),
    Bytes(ByteBuf),
    Pass {
        pass: u64,
        finished: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    #[error("the nodes disagree on who is a member")]
    OtherRing,
    #[error("{0}")]
    OtherSettings(String),
    #[error("the store failed: {0}")]
    Disk(String),
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Invalid(String),
    #[error("too much work is queued")]
    Busy,
}

/// The background passes, in the order in which data flows through them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    Repair,
    Learn,
    Count,
    Fit,
}

impl Stage {
    pub const ALL: [Self; 4] = [Self::Repair, Self::Learn, Self::Count, Self::Fit];
}

/// Sums of the digests of one partition's rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartitionDigest(pub Partition, pub u64, pub u64);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Survey {
    pub table: u64,
    pub ring: u64,
    /// For each partition that has rows here, in order: all rows, and the batches alone.
    pub digests: Vec<PartitionDigest>,
    /// Whether the node answers for all that it holds under this ring.
    pub caught_up: bool,
    /// The members that it has seen down for longer than the grace period.
    pub overdue: Vec<NodeId>,
}

impl Survey {
    pub fn rows(&self, partition: Partition) -> u64 {
        self.find(partition).map_or(0, |digest| digest.1)
    }

    pub fn batches(&self, partition: Partition) -> u64 {
        self.find(partition).map_or(0, |digest| digest.2)
    }

    fn find(&self, partition: Partition) -> Option<&PartitionDigest> {
        self.digests.get(self.digests.binary_search_by_key(&partition, |digest| digest.0).ok()?)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Backlog {
    pub vehicles_to_learn: usize,
    pub partitions_to_fetch: usize,
    pub partitions_to_hand_off: usize,
    pub files_to_fetch: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub survey: Survey,
    pub backlog: Backlog,
    /// The sum of the digests of the batches that this node has counted.
    pub counted: u64,
    /// Whether it answers with weights that were fitted on just those.
    pub fitted: bool,
    pub vehicles: u64,
    pub fixes: u64,
    pub fix_bytes: u64,
    pub stored_bytes: u64,
    pub entries: u64,
    pub model_bytes: u64,
    /// Bytes of rows fetched by repair, and of counts fetched from other nodes, since the start.
    pub repaired_bytes: u64,
    pub shuffled_bytes: u64,
    /// The last failure of a background pass that has not succeeded since.
    pub trouble: Option<String>,
}
