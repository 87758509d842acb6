//! A model in the making, and the step from a changed batch to changed counts.

use ppm::{ModelBuilder, Shape, Symbols};
use protocol::{Digest, PartitionSet, VehicleId};

use super::trips::TripReader;
use crate::records::batch::{Batch, Line};
use crate::records::maps::Maps;

pub(super) struct Tally {
    pub builder: ModelBuilder,
    reader: TripReader,
    /// Of the map and the rules whose batches it counts.
    pub map_and_rules: Digest,
    /// Of its shape, and of the map and rules.
    pub layout: Digest,
    /// How many batches it cannot count, since they were learned with another map or other rules.
    pub stale_batches: usize,
    /// Of the paths that were added or taken back since this was last set to zero.
    pub changed_bytes: u64,
}

pub(super) fn layout(shape: Shape, maps: &Maps) -> Digest {
    maps.map_and_rules().then(shape.order as u64).then(shape.paper.into())
}

impl Tally {
    pub fn new(shape: Shape, maps: &Maps, partitions: PartitionSet) -> Self {
        Self::around(ModelBuilder::new(shape, Symbols::new(maps.roads.clone()), partitions), maps)
    }

    pub fn around(builder: ModelBuilder, maps: &Maps) -> Self {
        let layout = layout(builder.model().shape(), maps);
        let reader = TripReader::new(builder.model().symbols());
        Self { builder, reader, map_and_rules: maps.map_and_rules(), layout, stale_batches: 0, changed_bytes: 0 }
    }

    /// Takes back the trips that only `before` counts, and adds those that only `after` does.
    pub fn replace(&mut self, vehicle: &VehicleId, before: Option<&Batch>, after: Option<&Batch>) {
        let is_stale = |batch: Option<&Batch>| batch.is_some_and(|batch| batch.map_and_rules() != self.map_and_rules);
        self.stale_batches = self.stale_batches + usize::from(is_stale(after)) - usize::from(is_stale(before));
        let before = before.filter(|batch| batch.map_and_rules() == self.map_and_rules);
        let after = after.filter(|batch| batch.map_and_rules() == self.map_and_rules);
        for line in only_in(before, after) {
            self.changed_bytes += line.path.len() as u64;
            self.reader.read(vehicle, line, &mut self.builder, ModelBuilder::take_back);
        }
        for line in only_in(after, before) {
            self.changed_bytes += line.path.len() as u64;
            self.reader.read(vehicle, line, &mut self.builder, ModelBuilder::add);
        }
    }

    /// Offers every trip of a batch that it has counted to the sample.
    pub fn offer(&mut self, vehicle: &VehicleId, batch: &Batch) {
        if batch.map_and_rules() == self.map_and_rules {
            for (_, line) in batch.counted() {
                self.reader.read(vehicle, line, &mut self.builder, ModelBuilder::offer_to_sample);
            }
        }
    }

    /// To be called between batches, so that no model has half of a change.
    pub fn flush_if_full(&mut self) {
        if self.builder.is_full() {
            self.builder.flush();
        }
    }
}

/// The lines that one batch counts, and the other does not count with the same path.
fn only_in<'a>(batch: Option<&'a Batch>, other: Option<&'a Batch>) -> impl Iterator<Item = &'a Line> {
    let is_shared = move |source: Digest, line: &Line| {
        other.and_then(|other| other.lines.get(&source)).is_some_and(|same| same.is_counted() && same.path == line.path)
    };
    let counted = batch.into_iter().flat_map(Batch::counted);
    counted.filter(move |(source, line)| !is_shared(*source, line)).map(|(_, line)| line)
}
