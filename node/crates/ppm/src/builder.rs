//! Adds trips to a model and takes them back, at a cost that follows the edges that they touch.

use std::io::{self, Read, Write};
use std::sync::Arc;

use foldhash::HashMap;
use protocol::{Partition, PartitionSet, key_hash, mix};

use crate::model::Journey;
use crate::sample::Sampler;
use crate::staged::{Staged, StagedTrip};
use crate::subtree::TimeSpent;
use crate::trie::Tag;
use crate::uses::Uses;
use crate::{BOUNDARY, Model, Shape, Symbol, Symbols, Weights, count};

#[derive(Clone, Copy)]
pub struct Trip<'a> {
    pub vehicle: Option<&'a str>,
    /// At least one.
    pub edges: &'a [Symbol],
    /// Tenths of a second on each edge; empty where unknown.
    pub tenths: &'a [u32],
}

/// What the staged trips do to one symbol.
#[derive(Clone, Copy, Default)]
struct Pending {
    /// The [`key_hash`] of its name; zero until that is needed.
    hash: u64,
    total: i64,
    time: TimeSpent,
    is_listed: bool,
}

pub struct ModelBuilder {
    model: Model,
    /// Those whose edges it counts.
    partitions: PartitionSet,
    journey_numbers: HashMap<Journey, u32>,
    journey_uses: Uses,
    vehicle_names: HashMap<Tag, Arc<str>>,
    vehicle_uses: Uses,
    /// Of the ids that are not on the roads.
    name_uses: Uses,
    sampler: Sampler,
    staged: Staged,
    /// By symbol, and the symbols that have something pending.
    pending: Vec<Pending>,
    listed: Vec<Symbol>,
}

impl ModelBuilder {
    /// Changes whenever [`Self::save`] writes, or trips are counted, in another way.
    pub const SNAPSHOT_VERSION: u32 = 1;

    pub fn new(shape: Shape, symbols: Symbols, partitions: PartitionSet) -> Self {
        Self {
            partitions,
            journey_numbers: HashMap::default(),
            journey_uses: Uses::default(),
            vehicle_names: HashMap::default(),
            vehicle_uses: Uses::default(),
            name_uses: Uses::starting_at(symbols.off_roads().len()),
            sampler: Sampler::default(),
            staged: Staged::default(),
            pending: Vec::new(),
            listed: Vec::new(),
            model: Model::new(shape, symbols),
        }
    }

    /// The model of some trips, with every edge.
    pub fn learn<'a>(shape: Shape, symbols: Symbols, trips: impl IntoIterator<Item = Trip<'a>>) -> Model {
        let mut builder = Self::new(shape, symbols, PartitionSet::ALL);
        for trip in trips {
            builder.add(trip);
            if builder.is_full() {
                builder.flush();
            }
        }
        builder.flush();
        builder.model
    }

    /// As of the last flush.
    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn partitions(&self) -> PartitionSet {
        self.partitions
    }

    pub fn set_weights(&mut self, weights: &Weights) {
        self.model.set_weights(weights);
    }

    /// The symbol of an id that a trip is about to use.
    pub fn symbol(&mut self, id: &str) -> Symbol {
        match self.model.symbols.known(id) {
            Some(symbol) => symbol,
            None => self.model.symbols.set_off_roads(self.name_uses.allocate(), Some(id)),
        }
    }

    pub fn add(&mut self, trip: Trip) {
        self.change(trip, 1);
        let hash = self.hash_of_trip(trip);
        self.sampler.add(hash, trip.vehicle, trip.edges);
    }

    /// The trip must have been added.
    pub fn take_back(&mut self, trip: Trip) {
        self.change(trip, -1);
        let hash = self.hash_of_trip(trip);
        self.sampler.remove(hash);
    }

    /// Counts a trip that was added before, for partitions that are about to be gained.
    pub fn add_for(&mut self, trip: Trip, gained: &PartitionSet) {
        self.stage(trip, 1, gained, false);
    }

    /// Drops the counts of all other partitions. Those of a gained one must have been made by [`Self::add_for`].
    pub fn set_partitions(&mut self, partitions: PartitionSet) {
        self.flush();
        if !partitions.covers(&self.partitions) {
            for edge in self.model.keys().skip(1).collect::<Vec<_>>() {
                if !partitions.contains(Partition::of_hash(self.pending_mut(edge).hash)) {
                    *self.model.subtrees.get_mut(edge) = None;
                }
            }
        }
        self.partitions = partitions;
    }

    /// Whether so many trips were taken back that the sample must be drawn again.
    pub fn is_sample_short(&self) -> bool {
        self.sampler.is_short()
    }

    /// To be followed by [`Self::offer_to_sample`] for every counted trip.
    pub fn clear_sample(&mut self) {
        self.sampler = Sampler::default();
    }

    pub fn offer_to_sample(&mut self, trip: Trip) {
        let hash = self.hash_of_trip(trip);
        self.sampler.add(hash, trip.vehicle, trip.edges);
    }

    /// Whether it is time to flush.
    pub fn is_full(&self) -> bool {
        self.staged.is_full()
    }

    /// Counts what is staged into the model.
    pub fn flush(&mut self) {
        let staged = std::mem::take(&mut self.staged);
        for (edge, mut subtree) in count::changed_subtrees(&self.model, &staged) {
            let time = self.pending_mut(edge).time;
            subtree.time.tenths += time.tenths;
            subtree.time.trips += time.trips;
            *self.model.subtrees.get_mut(edge) = (!subtree.is_empty()).then(|| Arc::new(subtree));
        }
        for symbol in std::mem::take(&mut self.listed) {
            let pending = &mut self.pending[symbol as usize];
            self.model.add_to_total(symbol, pending.total);
            *pending = Pending { hash: pending.hash, ..Pending::default() };
        }
        self.release_numbers();
        self.model.sample = self.sampler.lowest.clone();
        self.model.builder_bytes = self.sampler.bytes() + self.journey_numbers.len() * size_of::<(Journey, u32)>();
    }

    fn release_numbers(&mut self) {
        for number in self.journey_uses.release() {
            let journey = std::mem::take(self.model.journeys.get_mut(number));
            self.journey_numbers.remove(&journey);
        }
        for tag in self.vehicle_uses.release() {
            if let Some(name) = self.vehicle_names.remove(&tag) {
                Arc::make_mut(&mut self.model.vehicles).remove(&name);
            }
        }
        for number in self.name_uses.release() {
            let symbol = self.model.symbols.set_off_roads(number, None);
            self.pending[symbol as usize] = Pending::default();
        }
    }

    fn change(&mut self, trip: Trip, weight: i32) {
        let partitions = self.partitions;
        let staged = self.stage(trip, weight, &partitions, true);
        self.journey_uses.add(staged.journey, weight);
        if let Some(tag) = staged.vehicle {
            self.vehicle_uses.add(tag, weight);
        }
        for &edge in trip.edges {
            if let Some(number) = self.model.symbols.off_roads_number(edge) {
                self.name_uses.add(number, weight);
            }
        }
        // The paper counts only the edges that begin a full window.
        let Shape { order, paper } = self.model.shape;
        let predicted = if paper { trip.edges.len().saturating_sub(order) } else { trip.edges.len() };
        for &edge in &trip.edges[..predicted] {
            self.pending[edge as usize].total += i64::from(weight);
        }
        if !paper {
            self.pending[BOUNDARY as usize].total += i64::from(weight);
        }
        self.model.trips += i64::from(weight);
    }

    /// Every node counts the starts of trips, whatever its partitions.
    fn stage(&mut self, trip: Trip, weight: i32, partitions: &PartitionSet, with_start: bool) -> StagedTrip {
        self.list(BOUNDARY);
        for (at, &edge) in trip.edges.iter().enumerate() {
            let pending = self.list(edge);
            // A trip's first and last edges are driven only in part.
            if let Some(&tenths) = trip.tenths.get(at)
                && at > 0
                && at + 1 < trip.edges.len()
                && partitions.contains(Partition::of_hash(pending.hash))
            {
                pending.time.tenths += i64::from(weight) * i64::from(tenths);
                pending.time.trips += i64::from(weight);
            }
        }
        let vehicle = trip.vehicle.map(|name| self.vehicle_tag(name));
        let origin = trip.edges[0];
        let journey = self.journey_number(Journey { vehicle, origin, destination: trip.edges[trip.edges.len() - 1] });
        let staged = StagedTrip { journey, weight, vehicle, origin, origin_at: self.model.symbols.position(origin) };
        let is_owned = |symbol: Symbol| match symbol {
            BOUNDARY => with_start,
            edge => partitions.contains(Partition::of_hash(self.pending[edge as usize].hash)),
        };
        self.staged.add(staged, trip.edges, trip.tenths, is_owned);
        staged
    }

    fn list(&mut self, symbol: Symbol) -> &mut Pending {
        if !self.pending.get(symbol as usize).is_some_and(|pending| pending.is_listed) {
            self.pending_mut(symbol).is_listed = true;
            self.listed.push(symbol);
        }
        &mut self.pending[symbol as usize]
    }

    /// With its hash.
    fn pending_mut(&mut self, symbol: Symbol) -> &mut Pending {
        if self.pending.len() <= symbol as usize {
            self.pending.resize(symbol as usize + 1, Pending::default());
        }
        let pending = &mut self.pending[symbol as usize];
        if pending.hash == 0 {
            pending.hash = key_hash(self.model.symbols.name(symbol).as_bytes());
        }
        pending
    }

    fn hash_of_trip(&mut self, trip: Trip) -> u64 {
        let mut hash = key_hash(trip.vehicle.unwrap_or_default().as_bytes());
        for &edge in trip.edges {
            hash = mix(hash ^ self.pending_mut(edge).hash);
        }
        hash
    }

    fn vehicle_tag(&mut self, name: &str) -> Tag {
        if let Some(&tag) = self.model.vehicles.get(name) {
            return tag;
        }
        let tag = self.vehicle_uses.allocate();
        let name: Arc<str> = name.into();
        self.vehicle_names.insert(tag, name.clone());
        Arc::make_mut(&mut self.model.vehicles).insert(name, tag);
        tag
    }

    fn journey_number(&mut self, journey: Journey) -> u32 {
        *self.journey_numbers.entry(journey).or_insert_with(|| {
            let number = self.journey_uses.allocate();
            *self.model.journeys.get_mut(number) = journey;
            number
        })
    }

    /// Writes the counts as they lie in memory. Nothing may be staged.
    pub fn save(&self, mut out: impl Write) -> io::Result<()> {
        let Model { symbols, vehicles, journeys, totals, subtrees, edge_total, trips, .. } = &self.model;
        let counts = (symbols.off_roads(), vehicles, journeys, totals, subtrees, edge_total, trips);
        let numbering = (self.partitions, &self.journey_uses, &self.vehicle_uses, &self.name_uses, &self.sampler);
        rmp_serde::encode::write(&mut out, &(counts, numbering)).map_err(io::Error::other)
    }

    /// `symbols` must be new, and of the same roads as when it was saved.
    pub fn load(shape: Shape, symbols: Symbols, input: impl Read) -> io::Result<Self> {
        let mut builder = Self::new(shape, symbols, PartitionSet::NONE);
        let model = &mut builder.model;
        let names: Vec<Arc<str>>;
        (
            (names, model.vehicles, model.journeys, model.totals, model.subtrees, model.edge_total, model.trips),
            (builder.partitions, builder.journey_uses, builder.vehicle_uses, builder.name_uses, builder.sampler),
        ) = rmp_serde::from_read(input).map_err(io::Error::other)?;
        for (number, name) in (0..).zip(&names) {
            model.symbols.set_off_roads(number, (!name.is_empty()).then_some(name));
        }
        let used_journeys = model.journeys.iter().filter(|(number, _)| builder.journey_uses.is_used(*number));
        builder.journey_numbers = used_journeys.map(|(number, journey)| (*journey, number)).collect();
        builder.vehicle_names = model.vehicles.iter().map(|(name, tag)| (*tag, name.clone())).collect();
        builder.flush();
        Ok(builder)
    }
}
