//! The trips that ended on each edge. They are numbers of this node's own, so each node lists all of them itself.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::past::{PastTrips, TripNumber};
use crate::base::pages::Pages;
use crate::base::symbols::Symbol;

/// A trip that ended on an edge, or is taken back.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Arrival {
    pub edge: Symbol,
    pub number: TripNumber,
    pub is_taken_back: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Arrivals(Pages<Option<Arc<[TripNumber]>>>);

impl Arrivals {
    /// By rank.
    pub fn on(&self, edge: Symbol) -> &[TripNumber] {
        self.0.get(edge).and_then(Option::as_deref).unwrap_or_default()
    }

    pub fn change(&mut self, changes: &mut [Arrival], past: &PastTrips) {
        changes.sort_unstable();
        let mut ranked = Vec::new();
        for same in changes.chunk_by(|a, b| a.edge == b.edge) {
            let edge = same[0].edge;
            let taken_back: Vec<TripNumber> =
                same.iter().filter(|one| one.is_taken_back).map(|one| one.number).collect();
            let all = self.on(edge).iter().copied().chain(same.iter().map(|one| one.number));
            let kept = all.filter(|number| taken_back.binary_search(number).is_err());
            ranked.clear();
            ranked.extend(kept.map(|number| (past.rank(number), number)));
            // This sort merges, so those that were in order cost little.
            ranked.sort_by_key(|&(rank, _)| rank);
            *self.0.get_mut(edge) = (!ranked.is_empty()).then(|| ranked.iter().map(|&(_, number)| number).collect());
        }
    }

    pub fn bytes(&self) -> usize {
        let lists = self.0.iter().filter_map(|(_, list)| list.as_deref());
        self.0.bytes() + lists.map(size_of_val).sum::<usize>()
    }
}
