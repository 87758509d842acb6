//! The trips that weights are fitted on: those of the lowest rank, where a rank is a hash of the trip.
//! So a cluster and one process choose the same sample, in whatever order the trips came and went.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use protocol::mix;
use serde::{Deserialize, Serialize};

use crate::Symbol;

pub(crate) const SAMPLE_TRIPS: usize = 800;
/// More are kept, so that trips which are taken back seldom leave too few.
const KEPT_TRIPS: usize = 2 * SAMPLE_TRIPS;

/// `Edge` is an edge's id, or its symbol within one model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SampleTrip<Edge = String> {
    pub rank: u64,
    pub vehicle: Option<Arc<str>>,
    pub edges: Vec<Edge>,
}

/// By rank.
pub(crate) type Lowest = Arc<BTreeMap<u64, Arc<SampleTrip<Symbol>>>>;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Sampler {
    /// How many counted trips have each hash. Each copy has a rank of its own.
    copies: HashMap<u64, u32>,
    /// Every trip that ranks below this is kept; none while all trips are.
    bar: Option<u64>,
    pub lowest: Lowest,
}

impl Sampler {
    /// `hash` is of the vehicle and the edges.
    pub fn add(&mut self, hash: u64, vehicle: Option<&str>, edges: &[Symbol]) {
        let copies = self.copies.entry(hash).or_default();
        let rank = mix(hash ^ u64::from(*copies));
        *copies += 1;
        if self.bar.is_some_and(|bar| rank >= bar) {
            return;
        }
        let lowest = Arc::make_mut(&mut self.lowest);
        lowest.insert(rank, SampleTrip { rank, vehicle: vehicle.map(Into::into), edges: edges.to_vec() }.into());
        if lowest.len() > KEPT_TRIPS {
            self.bar = lowest.pop_last().map(|(rank, _)| rank);
        }
    }

    pub fn remove(&mut self, hash: u64) {
        let Some(copies) = self.copies.get_mut(&hash) else { return };
        *copies -= 1;
        let rank = mix(hash ^ u64::from(*copies));
        if *copies == 0 {
            self.copies.remove(&hash);
        }
        if self.lowest.contains_key(&rank) {
            Arc::make_mut(&mut self.lowest).remove(&rank);
        }
    }

    /// Whether trips that were passed over now belong in the sample.
    pub fn is_short(&self) -> bool {
        self.bar.is_some() && self.lowest.len() < SAMPLE_TRIPS
    }

    pub fn bytes(&self) -> usize {
        self.copies.len() * size_of::<(u64, u32)>()
    }
}
