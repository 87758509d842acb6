//! Adds trips to a model and takes them back, at a cost that follows the edges that they touch.

use std::io::{self, Read, Write};
use std::sync::Arc;

use foldhash::HashMap;
use protocol::{Partition, PartitionSet, key_hash, mix};

use super::count;
use super::staged::{Staged, StagedTrip};
use super::summariser::Summariser;
use crate::base::symbols::{BOUNDARY, Symbol, Symbols, Tag};
use crate::counts::subtree::Subtree;
use crate::model::Model;
use crate::model::shared::Shape;
use crate::trips::past::{Head, PastTrip, TripNumber};
use crate::trips::register::Register;
use crate::trips::sample::Sampler;
use crate::trips::trip::Trip;
use crate::trips::uses::Uses;
use crate::weights::Weights;

/// What the staged trips do to one symbol.
#[derive(Clone, Copy, Default)]
struct Pending {
    /// The [`key_hash`] of its name; zero until that is needed.
    hash: u64,
    total: i64,
    is_listed: bool,
}

pub struct ModelBuilder {
    model: Model,
    /// Those whose edges it counts.
    partitions: PartitionSet,
    register: Register,
    vehicle_names: HashMap<Tag, Arc<str>>,
    vehicle_uses: Uses,
    /// Of the ids that are not on the roads.
    name_uses: Uses,
    sampler: Sampler,
    summariser: Summariser,
    staged: Staged,
    /// By symbol, and the symbols whose total is to change.
    pending: Vec<Pending>,
    listed: Vec<Symbol>,
}

impl ModelBuilder {
    /// Changes whenever [`Self::save`] writes, or trips are counted, in another way.
    pub const SNAPSHOT_VERSION: u32 = 2;

    pub fn new(shape: Shape, symbols: Symbols, partitions: PartitionSet) -> Self {
        Self {
            partitions,
            register: Register::default(),
            vehicle_names: HashMap::default(),
            vehicle_uses: Uses::default(),
            name_uses: Uses::starting_at(symbols.off_roads().len()),
            sampler: Sampler::default(),
            summariser: Summariser::new(&symbols),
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

    /// To be read only after a flush.
    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn set_weights(&mut self, weights: &Weights) {
        self.model.set_weights(weights);
    }

    /// The symbol of an id that a trip is about to use.
    pub fn symbol(&mut self, id: &str) -> Symbol {
        match self.model.shared.symbols.known(id) {
            Some(symbol) => symbol,
            None => self.model.shared.symbols.set_off_roads(self.name_uses.allocate(), Some(id)),
        }
    }

    pub fn add(&mut self, trip: Trip) {
        let hash = self.hash_of_trip(trip);
        let entry = self.register.add(hash);
        let head = Head::new(trip.vehicle.map(|name| self.vehicle_tag(name)), trip.edges[0], trip.start_second());
        let past = PastTrip { rank: entry.rank, occupied: trip.occupied, edges: trip.edges.to_vec() };
        self.model.trips.past.insert(entry.number, head, past);
        self.sampler.add(entry.rank, trip);
        self.change(trip, entry.number, 1);
    }

    /// Does nothing unless the trip was added.
    pub fn take_back(&mut self, trip: Trip) {
        let hash = self.hash_of_trip(trip);
        let Some(entry) = self.register.remove(hash) else { return };
        self.sampler.remove(entry.rank);
        self.change(trip, entry.number, -1);
    }

    /// Counts the partitions that are gained from the trips that it holds, and drops the counts of those that are lost.
    pub fn set_partitions(&mut self, partitions: PartitionSet) {
        self.flush();
        if !partitions.covers(&self.partitions) {
            for edge in self.model.owned.edges().collect::<Vec<_>>() {
                if !partitions.contains(Partition::of_hash(self.pending_mut(edge).hash)) {
                    self.model.owned.set(edge, Subtree::default());
                }
            }
        }
        let gained = partitions.without(&self.partitions);
        self.partitions = partitions;
        if gained.is_empty() {
            return;
        }
        for (number, trip) in self.model.trips.past.clone().iter() {
            trip.edges.iter().for_each(|&edge| _ = self.pending_mut(edge));
            self.stage(number, &trip.edges, 1, &gained, false);
            if self.is_full() {
                self.flush();
            }
        }
        self.flush();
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
        self.sampler.add(self.register.offer(hash), trip);
    }

    /// Whether it is time to flush.
    pub fn is_full(&self) -> bool {
        self.staged.is_full()
    }

    /// Counts what is staged into the model.
    pub fn flush(&mut self) {
        self.flush_summaries();
        self.summariser.shrink();
        let staged = std::mem::take(&mut self.staged);
        for (edge, subtree) in count::changed_subtrees(&self.model, &staged) {
            self.model.owned.set(edge, subtree);
        }
        for symbol in std::mem::take(&mut self.listed) {
            let pending = &mut self.pending[symbol as usize];
            self.model.shared.totals.add(symbol, pending.total);
            *pending = Pending { hash: pending.hash, ..Pending::default() };
        }
        self.release_numbers();
        self.model.trips.sample = self.sampler.lowest.clone();
        self.model.trips.register_bytes = self.register.bytes();
        self.model.shared.paces = self.model.shared.summaries.week.paces(self.model.trips.count).into();
    }

    fn flush_summaries(&mut self) {
        self.summariser.flush(&mut self.model.shared.summaries, &self.model.trips.past, &self.model.shared.symbols);
    }

    fn release_numbers(&mut self) {
        for number in self.register.release() {
            self.model.trips.past.remove(number);
        }
        for tag in self.vehicle_uses.release() {
            if let Some(name) = self.vehicle_names.remove(&tag) {
                Arc::make_mut(&mut self.model.trips.vehicles).remove(&name);
            }
        }
        for number in self.name_uses.release() {
            let symbol = self.model.shared.symbols.set_off_roads(number, None);
            self.pending[symbol as usize] = Pending::default();
        }
    }

    /// A `weight` of -1 takes the trip back.
    fn change(&mut self, trip: Trip, number: TripNumber, weight: i8) {
        let partitions = self.partitions;
        self.stage(number, trip.edges, weight.into(), &partitions, true);
        self.summariser.add(trip, number, weight, &self.model.shared.symbols);
        if self.summariser.is_full() {
            self.flush_summaries();
        }
        if let Some(tag) = self.model.trips.past.head(number).vehicle() {
            self.vehicle_uses.add(tag, weight.into());
        }
        for &edge in trip.edges {
            if let Some(number) = self.model.shared.symbols.off_roads_number(edge) {
                self.name_uses.add(number, weight.into());
            }
        }
        // The paper counts only the edges that begin a full window.
        let Shape { order, paper } = self.model.shared.shape;
        let predicted = if paper { trip.edges.len().saturating_sub(order) } else { trip.edges.len() };
        for &edge in &trip.edges[..predicted] {
            self.add_to_total(edge, weight);
        }
        if !paper {
            self.add_to_total(BOUNDARY, weight);
        }
        self.model.trips.count += i64::from(weight);
    }

    /// The edges' hashes must be known. Every node counts the starts of trips, whatever its partitions.
    fn stage(
        &mut self,
        number: TripNumber,
        edges: &[Symbol],
        weight: i32,
        partitions: &PartitionSet,
        with_start: bool,
    ) {
        let head = self.model.trips.past.head(number);
        let origin_at = self.model.shared.symbols.position(head.origin);
        let staged = StagedTrip { number, weight, vehicle: head.vehicle(), origin: head.origin, origin_at };
        let is_owned = |symbol: Symbol| match symbol {
            BOUNDARY => with_start,
            edge => partitions.contains(Partition::of_hash(self.pending[edge as usize].hash)),
        };
        self.staged.add(staged, edges, is_owned);
    }

    fn add_to_total(&mut self, symbol: Symbol, weight: i8) {
        let pending = self.pending_mut(symbol);
        pending.total += i64::from(weight);
        if !std::mem::replace(&mut pending.is_listed, true) {
            self.listed.push(symbol);
        }
    }

    /// With its hash.
    #[inline]
    fn pending_mut(&mut self, symbol: Symbol) -> &mut Pending {
        if self.pending.get(symbol as usize).is_none_or(|pending| pending.hash == 0) {
            self.note_hash(symbol);
        }
        &mut self.pending[symbol as usize]
    }

    #[cold]
    fn note_hash(&mut self, symbol: Symbol) {
        self.pending.resize(self.pending.len().max(symbol as usize + 1), Pending::default());
        self.pending[symbol as usize].hash = key_hash(self.model.shared.symbols.name(symbol).as_bytes());
    }

    /// Of all that a model keeps of it.
    fn hash_of_trip(&mut self, trip: Trip) -> u64 {
        let mut hash = key_hash(trip.vehicle.unwrap_or_default().as_bytes());
        hash = mix(hash ^ trip.start_second().map_or(0, |second| second.get().into()));
        hash = mix(hash ^ trip.occupied.map_or(2, u64::from));
        for (at, &edge) in trip.edges.iter().enumerate() {
            let tenths = trip.tenths.get(at).copied().map_or(u64::MAX, u64::from);
            hash = mix(hash ^ self.pending_mut(edge).hash.wrapping_add(tenths));
        }
        hash
    }

    fn vehicle_tag(&mut self, name: &str) -> Tag {
        if let Some(&tag) = self.model.trips.vehicles.get(name) {
            return tag;
        }
        let tag = self.vehicle_uses.allocate();
        let name: Arc<str> = name.into();
        self.vehicle_names.insert(tag, name.clone());
        Arc::make_mut(&mut self.model.trips.vehicles).insert(name, tag);
        tag
    }

    /// Writes the counts as they lie in memory. Nothing may be staged.
    pub fn save(&self, mut out: impl Write) -> io::Result<()> {
        let Model { shared, owned, trips } = &self.model;
        let everyones = (
            shared.symbols.off_roads(),
            &trips.vehicles,
            &trips.past,
            &shared.summaries,
            &shared.totals.by_symbol,
            shared.totals.of_all_edges,
            trips.count,
        );
        let numbering = (&self.register, &self.vehicle_uses, &self.name_uses, &self.sampler);
        rmp_serde::encode::write(&mut out, &(everyones, numbering, self.partitions, owned)).map_err(io::Error::other)
    }

    /// `symbols` must be new, and of the same roads as when it was saved.
    pub fn load(shape: Shape, symbols: Symbols, input: impl Read) -> io::Result<Self> {
        let mut builder = Self::new(shape, symbols, PartitionSet::NONE);
        let model = &mut builder.model;
        let names: Vec<Arc<str>>;
        (
            (
                names,
                model.trips.vehicles,
                model.trips.past,
                model.shared.summaries,
                model.shared.totals.by_symbol,
                model.shared.totals.of_all_edges,
                model.trips.count,
            ),
            (builder.register, builder.vehicle_uses, builder.name_uses, builder.sampler),
            builder.partitions,
            model.owned,
        ) = rmp_serde::from_read(input).map_err(io::Error::other)?;
        for (number, name) in (0..).zip(&names) {
            model.shared.symbols.set_off_roads(number, (!name.is_empty()).then_some(name));
        }
        builder.vehicle_names = model.trips.vehicles.iter().map(|(name, tag)| (*tag, name.clone())).collect();
        builder.flush();
        Ok(builder)
    }
}
