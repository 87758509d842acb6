//! The summaries of all rows, by their keys.
//!
//! A commit copies each page of a map in which it changes a row. The model's rows and the others change in separate
//! commits, so they have separate maps, and neither commit copies the other's rows.

use imbl::OrdMap;
use protocol::{Kind, RowKey, VehicleId};

use super::summary::RowSummary;

type Map = OrdMap<RowKey, RowSummary>;

#[derive(Clone, Default)]
pub(super) struct RowIndex {
    of_model: Map,
    others: Map,
}

impl RowIndex {
    fn map(&self, kind: Kind) -> &Map {
        if kind.is_of_model() { &self.of_model } else { &self.others }
    }

    /// With no summary, removes the row. Gives the summary that it had.
    pub fn set(&mut self, key: RowKey, summary: Option<RowSummary>) -> Option<RowSummary> {
        let map = if key.kind.is_of_model() { &mut self.of_model } else { &mut self.others };
        match summary {
            Some(summary) => map.insert(key, summary),
            None => map.remove(&key),
        }
    }

    pub fn get(&self, key: &RowKey) -> Option<&RowSummary> {
        self.map(key.kind).get(key)
    }

    pub fn len(&self) -> usize {
        self.of_model.len() + self.others.len()
    }

    /// The model's rows come first.
    pub fn iter(&self) -> impl Iterator<Item = (&RowKey, &RowSummary)> {
        self.of_model.iter().chain(&self.others)
    }

    /// In the order of their keys.
    pub fn of_vehicle(&self, vehicle: &VehicleId) -> impl Iterator<Item = (&RowKey, &RowSummary)> + use<'_> {
        let first = RowKey { vehicle: vehicle.clone(), kind: Kind::Fixes, bucket: i32::MIN };
        let last = RowKey { vehicle: vehicle.clone(), kind: Kind::Destination, bucket: i32::MAX };
        let keys = first..=last;
        self.of_model.range(keys.clone()).chain(self.others.range(keys))
    }

    /// From one key to another of the same vehicle and kind, both included.
    pub fn between(&self, first: RowKey, last: RowKey) -> impl DoubleEndedIterator<Item = (&RowKey, &RowSummary)> {
        self.map(first.kind).range(first..=last)
    }
}
