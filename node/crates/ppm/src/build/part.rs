//! The summaries of some partitions on their way from their owner to another node.

use protocol::PartitionSet;

use super::flush::{Duties, flush};
use super::staged::Staged;
use crate::base::symbols::{Symbol, Symbols};
use crate::model::Model;
use crate::summaries::{Summaries, wire};
use crate::trips::trip::Trip;

/// Trips can be added to it and taken out, until it is of the same trips as the model that is to get it.
#[derive(Clone)]
pub struct SummaryPart {
    /// It has no trie and no trips.
    model: Model,
    partitions: PartitionSet,
}

impl SummaryPart {
    /// Of no trips. It knows the edges that the model does.
    pub fn empty(like: &Model, partitions: PartitionSet) -> Self {
        Self { model: Model::new(like.shape(), like.symbols().clone()), partitions }
    }

    /// The model has summed those partitions. It is cheap, and shares the model's memory.
    pub(super) fn of(model: &Model, partitions: PartitionSet) -> Self {
        let mut part = Self::empty(model, partitions);
        part.model.shared.summaries = model.shared.summaries.clone();
        part
    }

    /// None unless it has all of these partitions.
    pub fn narrowed(&self, partitions: PartitionSet) -> Option<Self> {
        self.partitions.covers(&partitions).then(|| Self { model: self.model.clone(), partitions })
    }

    pub fn partitions(&self) -> PartitionSet {
        self.partitions
    }

    pub fn symbols(&self) -> &Symbols {
        self.model.symbols()
    }

    /// `trips` calls its argument with each. A `weight` of -1 takes them out. Their edges are among its symbols.
    pub fn change<T>(&mut self, weight: i32, trips: impl FnOnce(&mut dyn FnMut(Trip)) -> T) -> T {
        let duties = Duties { counted: PartitionSet::NONE, summed: self.partitions, counts_starts: false };
        let width = duties.width();
        let mut staged = Staged::default();
        let mut room = Vec::new();
        let outcome = trips(&mut |trip| {
            staged.add(trip, 0, None, weight, &self.model.shared);
            if staged.is_full(width) {
                flush(&mut self.model, &mut staged, duties, &mut room);
            }
        });
        flush(&mut self.model, &mut staged, duties, &mut room);
        outcome
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (edge, summary) in self.model.shared.summaries.iter() {
            if self.holds(edge) {
                wire::write(edge, summary, self.symbols(), &mut bytes);
            }
        }
        bytes
    }

    /// None if the bytes are malformed, or name an edge that the model does not know.
    pub fn from_bytes(like: &Model, partitions: PartitionSet, mut bytes: &[u8]) -> Option<Self> {
        let mut part = Self::empty(like, partitions);
        while !bytes.is_empty() {
            let (edge, summary) = wire::read(&mut bytes, like.symbols())?;
            part.model.shared.summaries.set(edge, summary.into(), like.symbols());
        }
        Some(part)
    }

    fn holds(&self, edge: Symbol) -> bool {
        self.partitions == PartitionSet::ALL || self.partitions.contains(self.symbols().partition(edge))
    }

    /// Replaces those of its partitions.
    pub(super) fn put_into(&self, summaries: &mut Summaries) {
        let ours = &self.model.shared.summaries;
        let unknown = summaries.iter().map(|(edge, _)| edge).filter(|&edge| ours.of(edge).is_none());
        let gone: Vec<Symbol> = unknown.filter(|&edge| self.holds(edge)).collect();
        for edge in gone {
            summaries.set(edge, Default::default(), self.symbols());
        }
        for (edge, summary) in ours.iter() {
            summaries.set(edge, summary.clone(), self.symbols());
        }
    }
}
