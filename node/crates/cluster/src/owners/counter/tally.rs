//! A model in the making, and the step from a changed batch to changed counts.

use ppm::{ModelBuilder, Shape, Symbols};
use protocol::{Digest, PartitionSet, VehicleId, key_hash};

use super::halt::{is_memory_full, with_room};
use super::trips::TripReader;
use crate::records::batch::{Batch, Line};
use crate::records::maps::{Countable, Maps};
use crate::runtime::replica::Replica;

pub(super) struct Tally {
    pub builder: ModelBuilder,
    reader: TripReader,
    pub countable: Countable,
    /// Of its shape, and of the map and rules.
    pub layout: Digest,
    /// How many batches it cannot count, since they were learned with another map.
    pub stale_batches: usize,
    /// Of the paths that were added or taken back since this was last set to zero.
    pub changed_bytes: u64,
    /// Whether it has given up its counts at the memory limit. It then takes no more.
    pub is_halted: bool,
}

pub(super) fn layout(shape: Shape, maps: &Maps) -> Digest {
    let clocks = key_hash(shape.clocks.name().as_bytes());
    maps.map_and_rules().then(shape.order as u64).then(shape.paper.into()).then(clocks)
}

impl Tally {
    pub fn new(shape: Shape, maps: &Maps, partitions: PartitionSet) -> Self {
        Self::around(ModelBuilder::new(shape, Symbols::new(maps.roads.clone()), partitions), maps)
    }

    pub fn around(builder: ModelBuilder, maps: &Maps) -> Self {
        let layout = layout(builder.model().shape(), maps);
        let reader = TripReader::new(builder.model().symbols());
        Self {
            builder,
            reader,
            countable: maps.countable(),
            layout,
            stale_batches: 0,
            changed_bytes: 0,
            is_halted: false,
        }
    }

    /// Takes back the trips that only `before` counts, and adds those that only `after` does.
    pub fn replace(&mut self, vehicle: &VehicleId, before: Option<&Batch>, after: Option<&Batch>) {
        if self.is_halted {
            return;
        }
        let is_stale = |batch: Option<&Batch>| batch.is_some_and(|batch| !self.countable.has(batch));
        self.stale_batches = self.stale_batches + usize::from(is_stale(after)) - usize::from(is_stale(before));
        let before = before.filter(|batch| self.countable.has(batch));
        let after = after.filter(|batch| self.countable.has(batch));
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
        if self.countable.has(batch) {
            for (_, line) in batch.counted() {
                self.reader.read(vehicle, line, &mut self.builder, ModelBuilder::offer_to_sample);
            }
        }
    }

    /// To be called between batches, so that no model has half of a change.
    pub fn flush_if_full(&mut self, replica: &Replica) {
        if with_room(replica, |room| self.builder.is_full_for(room)) {
            self.flush(replica);
        }
    }

    pub fn flush(&mut self, replica: &Replica) {
        let has_counted = with_room(replica, |room| self.builder.flush_within(room));
        if !has_counted || !self.is_halted && is_memory_full(replica) {
            self.halt();
        }
    }

    pub fn halt(&mut self) {
        let model = self.builder.model();
        self.builder =
            ModelBuilder::new(model.shape(), Symbols::new(model.symbols().roads().cloned()), PartitionSet::NONE);
        self.stale_batches = 0;
        self.changed_bytes = 0;
        self.is_halted = true;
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
