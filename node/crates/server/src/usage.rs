//! The CPU time and memory that this process has used.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use protocol::Memory;
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::memory;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Usage {
    /// Since the start: `total`, and its parts `store`, `repair`, `learn` (matching), `shuffle`, `count` and `fit`.
    pub cpu_seconds: BTreeMap<String, f64>,
    /// Zero where the system does not say.
    pub peak_memory_bytes: u64,
    /// The memory that it holds now.
    #[serde(default)]
    pub resident_bytes: u64,
}

/// What a node's resident memory is spent on, in bytes.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct MemoryParts {
    /// The roads.
    pub map: u64,
    /// Its share of the counts.
    pub trie: u64,
    /// Every node holds all of these two.
    pub trips: u64,
    pub summaries: u64,
    /// The keys of its rows and batches, and the store's caches.
    pub store: u64,
    /// The program, zones, live vehicles, fleet sums, work in hand, and what the allocator keeps.
    pub other: u64,
}

impl MemoryParts {
    pub fn new(Memory { map, trie, trips, summaries, store }: Memory, resident_bytes: u64) -> Self {
        let other = resident_bytes.saturating_sub(map + trie + trips + summaries + store);
        Self { map, trie, trips, summaries, store, other }
    }

    pub fn named(self) -> [(&'static str, u64); 6] {
        let Self { map, trie, trips, summaries, store, other } = self;
        [("map", map), ("trie", trie), ("trips", trips), ("summaries", summaries), ("store", store), ("other", other)]
    }
}

#[derive(Default)]
pub struct Meter(Mutex<BTreeMap<&'static str, f64>>);

fn seconds(clock: ClockId) -> f64 {
    let time = clock_gettime(clock);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

pub fn thread_seconds() -> f64 {
    seconds(ClockId::ThreadCPUTime)
}

impl Meter {
    pub fn charge(&self, stage: &'static str, seconds: f64) {
        *self.0.lock().entry(stage).or_default() += seconds;
    }

    pub fn usage(&self) -> Usage {
        let stages = self.0.lock().clone().into_iter().chain([("total", seconds(ClockId::ProcessCPUTime))]);
        Usage {
            cpu_seconds: stages.map(|(stage, seconds)| (stage.to_owned(), (seconds * 1e3).round() / 1e3)).collect(),
            peak_memory_bytes: memory::peak_bytes(),
            resident_bytes: memory::resident_bytes(),
        }
    }
}
