//! What one node has learned. It is plain data: each kind of query is a type that borrows it.

pub(crate) mod listing;
pub(crate) mod query;
pub(crate) mod shared;

use std::sync::Arc;

use roads::Roads;

use self::shared::{Shape, Shared};
use crate::base::symbols::{Symbol, Symbols};
use crate::counts::Owned;
use crate::trips::Trips;
use crate::trips::sample::{SAMPLE_TRIPS, SampleTrip};
use crate::weights::Weights;
use crate::weights::set::WeightSet;

/// A copy is cheap, and shares its memory with the original.
#[derive(Clone)]
pub struct Model {
    pub(crate) shared: Shared,
    pub(crate) owned: Owned,
    pub(crate) trips: Trips,
}

impl Model {
    pub fn new(shape: Shape, symbols: Symbols) -> Self {
        Self { shared: Shared::new(shape, symbols), owned: Owned::default(), trips: Trips::default() }
    }

    pub fn shape(&self) -> Shape {
        self.shared.shape
    }

    pub fn symbols(&self) -> &Symbols {
        &self.shared.symbols
    }

    pub fn roads(&self) -> Option<&Arc<Roads>> {
        self.symbols().roads()
    }

    pub fn set_weights(&mut self, weights: &Weights) {
        self.shared.set_weights(weights);
    }

    /// How many trips it has counted, on whatever edges.
    pub fn trips(&self) -> u64 {
        self.trips.count as u64
    }

    /// The trips to fit weights on.
    pub fn sample(&self) -> Vec<SampleTrip> {
        let sample = self.trips.sample.values().take(SAMPLE_TRIPS);
        sample.map(|trip| trip.with_edges(|&edge| self.symbols().name(edge).into_owned())).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.shared.summaries.totals.of_all_edges == 0
    }

    /// By all learned trips. Every node knows this of every edge.
    pub fn times_driven(&self, edge: Symbol) -> u64 {
        self.shared.summaries.totals.of(edge).max(0) as u64
    }

    /// The weights for queries that name this vehicle.
    pub(crate) fn weights_for(&self, vehicle: Option<&str>) -> &WeightSet {
        &self.shared.weights(self.trips.vehicle(vehicle).is_some()).weights
    }

    pub fn size(&self) -> Size {
        let (entries, trie_bytes) = self.owned.size();
        Size { entries, trie_bytes, trip_bytes: self.trips.bytes(), summary_bytes: self.shared.summaries.bytes() }
    }
}

#[derive(Clone, Copy)]
pub struct Size {
    /// The number of counts. The few very large ones count twice.
    pub entries: usize,
    pub trie_bytes: usize,
    pub trip_bytes: usize,
    pub summary_bytes: usize,
}

impl Size {
    pub fn bytes(self) -> usize {
        self.trie_bytes + self.trip_bytes + self.summary_bytes
    }
}
