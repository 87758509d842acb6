//! What a node tells of itself.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Day, Digest, NodeId, PARTITIONS, Partition, PartitionSet, RingId, Time};

/// One digest for each partition; zero where it has nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<(Partition, Digest)>", into = "Vec<(Partition, Digest)>")]
pub struct Digests(Vec<Digest>);

impl Default for Digests {
    fn default() -> Self {
        Self(vec![Digest::ZERO; PARTITIONS])
    }
}

impl Digests {
    pub fn of(&self, partition: Partition) -> Digest {
        self.0[partition.index()]
    }

    pub fn of_mut(&mut self, partition: Partition) -> &mut Digest {
        &mut self.0[partition.index()]
    }

    pub fn sum(&self) -> Digest {
        self.0.iter().copied().sum()
    }

    /// The partitions that have something.
    pub fn filled(&self) -> PartitionSet {
        PartitionSet::matching(|partition| self.of(partition) != Digest::ZERO)
    }

    pub fn differing(&self, other: &Self) -> PartitionSet {
        PartitionSet::matching(|partition| self.of(partition) != other.of(partition))
    }
}

impl From<Vec<(Partition, Digest)>> for Digests {
    fn from(filled: Vec<(Partition, Digest)>) -> Self {
        let mut digests = Self::default();
        for (partition, digest) in filled {
            *digests.of_mut(partition) = digest;
        }
        digests
    }
}

impl From<Digests> for Vec<(Partition, Digest)> {
    fn from(digests: Digests) -> Self {
        Partition::all().zip(digests.0).filter(|(_, digest)| *digest != Digest::ZERO).collect()
    }
}

/// Numbers the times that a client waited for the model. A node that has missed one knows that it is behind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Settlement(u64);

impl Settlement {
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Survey {
    pub table: Digest,
    /// The ring under which it takes writes. All that it took under an earlier one is in the digests.
    pub ring: RingId,
    pub rows: Digests,
    pub trips: Digests,
    /// The partitions in which it may lack a write that it acknowledged, because a row was damaged.
    pub damaged: PartitionSet,
    /// The sum of the digests of the batches that it has counted.
    pub counted: Digest,
    /// Whether it has compared itself with everyone who is up, and answers for all that it holds under this ring.
    pub caught_up: bool,
    /// The members that it has seen down for longer than the grace period.
    pub overdue: Vec<NodeId>,
    pub clock: Time,
    /// The latest that its model includes.
    pub settlement: Settlement,
    /// Why its disk takes no writes.
    pub stepped_down: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Backlog {
    pub vehicles_to_learn: usize,
    pub partitions_to_fetch: usize,
    pub partitions_to_hand_off: usize,
    pub files_to_fetch: usize,
    pub rows_to_erase: usize,
    /// Whether erased bytes may still be in its files, and it has the room to rewrite them.
    pub is_scrubbing: bool,
}

/// The bytes that a node's parts take now.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Memory {
    /// The roads.
    pub map: u64,
    pub trie: u64,
    pub trips: u64,
    pub summaries: u64,
    /// The keys of its rows and batches, and the store's caches.
    pub store: u64,
}

impl Memory {
    pub fn model(self) -> u64 {
        self.trie + self.trips + self.summaries
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub survey: Survey,
    pub backlog: Backlog,
    /// The partitions for which it answers.
    pub served: PartitionSet,
    /// How long the oldest change has waited to be learned.
    pub learning_lag: Duration,
    /// Whether it answers with the cluster's weights, and those are not due to be fitted again.
    pub fitted: bool,
    pub vehicles: u64,
    pub fixes: u64,
    pub fix_bytes: u64,
    pub stored_bytes: u64,
    pub entries: u64,
    pub memory: Memory,
    /// The keys that it has in memory: of rows, and of counted batches.
    pub keys: u64,
    /// Bytes of rows fetched by repair, and of batches taken from other nodes, since the start.
    pub repaired_bytes: u64,
    pub shuffled_bytes: u64,
    /// Fixes and trips that it has erased, or dropped on arrival as erased, since the start.
    pub erased: u64,
    pub damaged_rows: u64,
    /// What an operator should know of.
    pub trouble: Option<String>,
}

/// What is stored of some vehicles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    /// Unbroken pieces of drives, and trips given as edges.
    pub trips: u64,
    /// The fixes of drives, and how many of them are near their matched route.
    pub driving_fixes: u64,
    pub matched_fixes: u64,
}

impl Account {
    pub fn add(&mut self, other: &Self) {
        self.trips += other.trips;
        self.driving_fixes += other.driving_fixes;
        self.matched_fixes += other.matched_fixes;
    }
}

/// How much an erasure takes, and what it leaves.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Amount {
    /// Those that lose something.
    pub vehicles: u64,
    pub fixes: u64,
    pub trips: u64,
    /// The time of the latest fix, or start of a given trip, that goes.
    pub latest: Time,
    /// Of vehicles that were named, the days from the cut-off on in which they keep something.
    pub days_left: BTreeSet<Day>,
}

impl Amount {
    pub fn add(&mut self, other: &Self) {
        self.vehicles += other.vehicles;
        self.fixes += other.fixes;
        self.trips += other.trips;
        self.latest = self.latest.max(other.latest);
        self.days_left.extend(&other.days_left);
    }
}
