//! The trips that weights are fitted on: those of the lowest rank, where a rank is a hash of the trip.
//! So a cluster and one process choose the same sample, in whatever order the trips came and went.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::trip::Trip;
use crate::base::symbols::Symbol;

pub(crate) const SAMPLE_TRIPS: usize = 1000;
/// More are kept, so that trips which are taken back seldom leave too few.
const KEPT_TRIPS: usize = 2 * SAMPLE_TRIPS;
/// Longer trips are cut to this many edges.
const LONGEST: usize = 4096;

/// `Edge` is an edge's id, or its symbol within one model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SampleTrip<Edge = String> {
    pub(crate) rank: u64,
    pub(crate) vehicle: Option<Arc<str>>,
    pub(crate) edges: Vec<Edge>,
    pub(crate) tenths: Vec<u32>,
    /// Unix seconds.
    pub(crate) start: Option<NonZeroU32>,
    pub(crate) occupied: Option<bool>,
}

impl<Edge> SampleTrip<Edge> {
    pub(crate) fn with_edges<Other>(&self, convert: impl Fn(&Edge) -> Other) -> SampleTrip<Other> {
        let edges = self.edges.iter().map(convert).collect();
        SampleTrip {
            rank: self.rank,
            vehicle: self.vehicle.clone(),
            edges,
            tenths: self.tenths.clone(),
            start: self.start,
            occupied: self.occupied,
        }
    }

    /// The Unix milliseconds after so many of its edges.
    pub(crate) fn time_after(&self, edges: usize) -> Option<i64> {
        let tenths: i64 = self.tenths.iter().take(edges).copied().map(i64::from).sum();
        Some(1000 * i64::from(self.start?.get()) + 100 * tenths)
    }
}

/// By rank.
pub(crate) type Lowest = Arc<BTreeMap<u64, Arc<SampleTrip<Symbol>>>>;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Sampler {
    /// Every trip that ranks below this is kept; none while all trips are.
    bar: Option<u64>,
    pub lowest: Lowest,
}

impl Sampler {
    pub fn add(&mut self, rank: u64, trip: Trip) {
        if self.bar.is_some_and(|bar| rank >= bar) {
            return;
        }
        let kept = SampleTrip {
            rank,
            vehicle: trip.vehicle.map(Into::into),
            edges: trip.edges.iter().copied().take(LONGEST).collect(),
            tenths: trip.tenths.iter().copied().take(LONGEST).collect(),
            start: trip.start_second(),
            occupied: trip.occupied,
        };
        let lowest = Arc::make_mut(&mut self.lowest);
        lowest.insert(rank, kept.into());
        if lowest.len() > KEPT_TRIPS {
            self.bar = lowest.pop_last().map(|(rank, _)| rank);
        }
    }

    pub fn remove(&mut self, rank: u64) {
        if self.lowest.contains_key(&rank) {
            Arc::make_mut(&mut self.lowest).remove(&rank);
        }
    }

    /// Whether trips that were passed over now belong in the sample.
    pub fn is_short(&self) -> bool {
        self.bar.is_some() && self.lowest.len() < SAMPLE_TRIPS
    }
}
