//! A model in the making, and the step from a changed batch to changed counts.

use std::sync::Arc;

use ppm::{ModelBuilder, Shape, Symbol, Symbols, Trip};
use protocol::{Digest, PartitionSet, VehicleId};
use roads::Roads;

use crate::records::batch::{Batch, Line};
use crate::records::maps::Maps;
use crate::records::path;
use crate::records::path::Edge;
use crate::records::rows::real_vehicle;

pub(super) struct Tally {
    pub builder: ModelBuilder,
    roads: Option<Arc<Roads>>,
    /// Of the map and the rules whose batches it counts.
    pub context: Digest,
    /// Of its shape and its context.
    pub layout: Digest,
    /// How many batches it cannot count, since they were learned with another map or other rules.
    pub stale_batches: usize,
}

pub(super) fn layout(shape: Shape, maps: &Maps) -> Digest {
    maps.context().then(shape.order as u64).then(shape.paper.into())
}

impl Tally {
    pub fn new(shape: Shape, maps: &Maps, partitions: PartitionSet) -> Self {
        Self::around(ModelBuilder::new(shape, Symbols::new(maps.roads.clone()), partitions), maps)
    }

    pub fn around(builder: ModelBuilder, maps: &Maps) -> Self {
        let layout = layout(builder.model().shape(), maps);
        Self { builder, roads: maps.roads.clone(), context: maps.context(), layout, stale_batches: 0 }
    }

    /// Takes back the trips that only `before` counts, and adds those that only `after` does.
    pub fn replace(&mut self, vehicle: &VehicleId, before: Option<&Batch>, after: Option<&Batch>) {
        let is_stale = |batch: Option<&Batch>| batch.is_some_and(|batch| batch.context() != self.context);
        self.stale_batches = self.stale_batches + usize::from(is_stale(after)) - usize::from(is_stale(before));
        let before = before.filter(|batch| batch.context() == self.context);
        let after = after.filter(|batch| batch.context() == self.context);
        for line in only_in(before, after) {
            self.for_each_trip(vehicle, line, ModelBuilder::take_back);
        }
        for line in only_in(after, before) {
            self.for_each_trip(vehicle, line, ModelBuilder::add);
        }
    }

    /// Offers every trip of a batch that it has counted to the sample.
    pub fn offer(&mut self, vehicle: &VehicleId, batch: &Batch) {
        if batch.context() == self.context {
            batch.counted().for_each(|(_, line)| self.for_each_trip(vehicle, line, ModelBuilder::offer_to_sample));
        }
    }

    fn for_each_trip(&mut self, vehicle: &VehicleId, line: &Line, visit: impl Fn(&mut ModelBuilder, Trip)) {
        let road_edges = self.roads.as_ref().map_or(0, |roads| roads.edges().len());
        let Some(segments) = path::decode(&line.path, road_edges) else {
            return tracing::error!(vehicle = &**vehicle, "a peer has learned a trip that is not on the map");
        };
        for segment in segments {
            let symbol = |edge: &Edge| match *edge {
                Edge::OnRoads(number) => Symbols::of_edge(number),
                Edge::Named(id) => self.builder.symbol(id),
            };
            let edges: Vec<Symbol> = segment.edges.iter().map(symbol).collect();
            let trip = Trip {
                vehicle: real_vehicle(vehicle),
                edges: &edges,
                tenths: &segment.tenths,
                start: Some(line.start.0.saturating_add(segment.delay)),
                occupied: segment.occupied,
            };
            visit(&mut self.builder, trip);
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
