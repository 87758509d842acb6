//! Adds trips to a model and takes them back, at a cost that follows the edges that they touch.

use std::io::{self, Read, Write};
use std::sync::Arc;

use foldhash::HashMap;
use protocol::PartitionSet;
use serde_bytes::ByteBuf;

use super::flush::{Duties, flush_while};
use super::part::SummaryPart;
use super::staged::{Spot, Staged};
use crate::base::symbols::{BOUNDARY, Symbol, Symbols, Tag};
use crate::counts::subtree::Subtree;
use crate::model::Model;
use crate::model::shared::Shape;
use crate::trips::arrivals::Arrival;
use crate::trips::packed;
use crate::trips::past::{Head, TripNumber};
use crate::trips::register::Register;
use crate::trips::sample::Sampler;
use crate::trips::trip::Trip;
use crate::trips::uses::Uses;
use crate::weights::Weights;

/// How much memory there is to count in.
pub struct Room<'a> {
    /// For the trips of one flush.
    pub step_bytes: u64,
    pub is_left: &'a dyn Fn() -> bool,
}

impl Room<'_> {
    pub const ENDLESS: Room<'static> = Room { step_bytes: u64::MAX, is_left: &|| true };
}

pub struct ModelBuilder {
    model: Model,
    /// Those whose edges it counts, and those whose summaries it keeps true.
    partitions: PartitionSet,
    summed: PartitionSet,
    register: Register,
    vehicle_names: HashMap<Tag, Arc<str>>,
    vehicle_uses: Uses,
    /// Of the ids that are not on the roads.
    name_uses: Uses,
    sampler: Sampler,
    buffers: Buffers,
}

/// What waits for a flush, and memory that is used again.
#[derive(Default)]
struct Buffers {
    staged: Staged,
    arrivals: Vec<Arrival>,
    spots: Vec<Spot>,
    path: Vec<u8>,
}

impl ModelBuilder {
    /// Changes whenever [`Self::save`] writes, or trips are counted, in another way.
    pub const SNAPSHOT_VERSION: u32 = 4;

    pub fn new(shape: Shape, symbols: Symbols, partitions: PartitionSet) -> Self {
        Self {
            partitions,
            summed: PartitionSet::ALL,
            register: Register::default(),
            vehicle_names: HashMap::default(),
            vehicle_uses: Uses::default(),
            name_uses: Uses::starting_at(symbols.off_roads().count()),
            sampler: Sampler::default(),
            buffers: Buffers::default(),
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

    /// To be queried only after a flush, and while all partitions are [`Self::summed`].
    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn set_weights(&mut self, weights: &Weights) {
        self.model.set_weights(weights);
    }

    /// The symbol of an id that a trip is about to use.
    pub fn symbol(&mut self, id: &str) -> Symbol {
        match self.model.symbols().known(id) {
            Some(symbol) => symbol,
            None => self.model.shared.symbols.set_off_roads(self.name_uses.allocate(), Some(id)),
        }
    }

    pub fn add(&mut self, trip: Trip) {
        let hash = self.pack(trip);
        let entry = self.register.add(hash, &self.model.trips.past);
        let head = Head::new(trip.vehicle.map(|name| self.vehicle_tag(name)), trip.edges[0], trip.start_second());
        self.model.trips.past.insert(entry.number, head, entry.rank, &self.buffers.path);
        self.sampler.add(entry.rank, trip);
        self.change(trip, entry.number, 1);
    }

    /// Does nothing unless the trip was added.
    pub fn take_back(&mut self, trip: Trip) {
        let hash = self.pack(trip);
        let Some(entry) = self.register.remove(hash, &self.model.trips.past) else { return };
        self.sampler.remove(entry.rank);
        self.change(trip, entry.number, -1);
    }

    /// Counts the partitions that are gained from the trips that it holds, and drops the counts of those that are lost.
    /// Nothing may be staged. It says false, and is of no more use, if it stopped because there was no room.
    #[must_use]
    pub fn set_partitions(&mut self, partitions: PartitionSet, room: &Room) -> bool {
        if !partitions.covers(&self.partitions) {
            for edge in self.model.owned.edges().collect::<Vec<_>>() {
                if !partitions.contains(self.model.symbols().partition(edge)) {
                    self.model.owned.set(edge, Subtree::default());
                }
            }
        }
        let gained = partitions.without(&self.partitions);
        self.partitions = partitions;
        let duties = Duties { counted: gained, summed: PartitionSet::NONE, counts_starts: false };
        gained.is_empty() || self.count_past_trips(duties, room)
    }

    fn count_past_trips(&mut self, duties: Duties, room: &Room) -> bool {
        let Buffers { staged, spots, .. } = &mut self.buffers;
        let past = self.model.trips.past.clone();
        let mut edges = Vec::new();
        for number in past.numbers() {
            edges.clear();
            let trip = Trip { edges: past.unpack(number, self.model.symbols(), &mut edges), ..Trip::default() };
            staged.add(trip, number, past.head(number).vehicle(), 1, &self.model.shared);
            let is_step = staged.bytes_to_count(self.model.shape().order) > room.step_bytes;
            let is_full = is_step || staged.is_full(duties.width());
            if is_full && !flush_while(&mut self.model, staged, duties, spots, room.is_left) {
                return false;
            }
        }
        flush_while(&mut self.model, staged, duties, spots, room.is_left)
    }

    /// The partitions whose summaries are true after a flush.
    pub fn summed(&self) -> PartitionSet {
        self.summed
    }

    /// From now on, the summaries of all other partitions fall behind, until it adopts them.
    pub fn sum_only(&mut self, partitions: PartitionSet) {
        self.summed = self.summed.and(&partitions);
    }

    /// Those that are true. Nothing may be staged.
    pub fn summaries(&self) -> SummaryPart {
        SummaryPart::of(&self.model, self.summed)
    }

    /// They are of the trips that it has counted. Nothing may be staged.
    pub fn adopt(&mut self, part: &SummaryPart) {
        part.put_into(&mut self.model.shared.summaries);
        self.summed = self.summed.or(&part.partitions());
        self.update_paces();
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
        let hash = self.pack(trip);
        self.sampler.add(self.register.offer(hash), trip);
    }

    fn duties(&self) -> Duties {
        Duties { counted: self.partitions, summed: self.summed, counts_starts: true }
    }

    /// Whether it is time to flush.
    pub fn is_full(&self) -> bool {
        self.buffers.staged.is_full(self.duties().width())
    }

    pub fn is_full_for(&self, room: &Room) -> bool {
        self.is_full() || self.buffers.staged.bytes_to_count(self.model.shape().order) > room.step_bytes
    }

    /// Counts what is staged into the model.
    pub fn flush(&mut self) {
        _ = self.flush_within(&Room::ENDLESS);
    }

    /// It says false, and is of no more use, if it stopped because there was no room.
    #[must_use]
    pub fn flush_within(&mut self, room: &Room) -> bool {
        let duties = self.duties();
        let Buffers { staged, arrivals, spots, .. } = &mut self.buffers;
        if !flush_while(&mut self.model, staged, duties, spots, room.is_left) {
            return false;
        }
        let trips = &mut self.model.trips;
        trips.arrivals.change(arrivals, &trips.past);
        arrivals.clear();
        trips.sample = self.sampler.lowest.clone();
        trips.register_bytes = self.register.bytes();
        let ends = if self.model.shared.shape.paper { 0 } else { trips.count };
        let totals = &mut self.model.shared.summaries.totals;
        totals.add(BOUNDARY, ends - totals.of(BOUNDARY));
        self.release_numbers();
        self.update_paces();
        true
    }

    /// Gives back the memory that flushes in a row use again. Nothing may be staged.
    pub fn shrink(&mut self) {
        self.buffers = Buffers::default();
    }

    fn update_paces(&mut self) {
        self.model.shared.paces = self.model.shared.summaries.week.paces(self.model.trips.count).into();
    }

    fn release_numbers(&mut self) {
        for number in self.register.release() {
            self.model.trips.past.remove(number);
        }
        for tag in self.vehicle_uses.release() {
            if let Some(name) = self.vehicle_names.remove(&tag) {
                self.model.trips.vehicles.remove(&name);
            }
        }
        for number in self.name_uses.release() {
            let symbol = self.model.shared.symbols.set_off_roads(number, None);
            // It may be behind, and the symbol's next id may be of a partition that is summed here.
            self.model.shared.summaries.set(symbol, Arc::default(), &self.model.shared.symbols);
        }
    }

    /// Packs a trip into the buffer, and gives its hash.
    fn pack(&mut self, trip: Trip) -> u64 {
        packed::pack(trip, self.model.symbols(), &mut self.buffers.path);
        trip.hash(&self.buffers.path, self.model.symbols())
    }

    /// A `weight` of -1 takes the trip back.
    fn change(&mut self, trip: Trip, number: TripNumber, weight: i32) {
        let vehicle = self.model.trips.past.head(number).vehicle();
        self.buffers.staged.add(trip, number, vehicle, weight, &self.model.shared);
        let last_edge = trip.edges[trip.edges.len() - 1];
        self.buffers.arrivals.push(Arrival { edge: last_edge, number, is_taken_back: weight < 0 });
        if let Some(tag) = vehicle {
            self.vehicle_uses.add(tag, weight);
        }
        let symbols = self.model.symbols();
        if trip.leaves_roads(symbols) {
            for name in trip.edges.iter().filter_map(|&edge| symbols.off_roads_number(edge)) {
                self.name_uses.add(name, weight);
            }
        }
        self.model.trips.count += i64::from(weight);
    }

    fn vehicle_tag(&mut self, name: &str) -> Tag {
        if let Some(&tag) = self.model.trips.vehicles.get(name) {
            return tag;
        }
        let tag = self.vehicle_uses.allocate();
        let name: Arc<str> = name.into();
        self.vehicle_names.insert(tag, name.clone());
        self.model.trips.vehicles.insert(name, tag);
        tag
    }

    /// Writes the counts as they lie in memory. Nothing may be staged, and all partitions are summed.
    pub fn save(&self, mut out: impl Write) -> io::Result<()> {
        let Model { shared, owned, trips } = &self.model;
        let summaries = ByteBuf::from(self.summaries().to_bytes());
        let names = Vec::from_iter(shared.symbols.off_roads());
        let vehicles = Vec::from_iter(&trips.vehicles);
        let everyones = (names, summaries, vehicles, &trips.past, &trips.arrivals, trips.count);
        let numbering = (&self.register, &self.vehicle_uses, &self.name_uses, &self.sampler);
        rmp_serde::encode::write(&mut out, &(everyones, numbering, self.partitions, owned)).map_err(io::Error::other)
    }

    /// `symbols` must be new, and of the same roads as when it was saved.
    pub fn load(shape: Shape, symbols: Symbols, input: impl Read) -> io::Result<Self> {
        let mut builder = Self::new(shape, symbols, PartitionSet::NONE);
        let Model { shared, owned, trips } = &mut builder.model;
        let names: Vec<Arc<str>>;
        let summaries: ByteBuf;
        let vehicles: Vec<(Arc<str>, Tag)>;
        (
            (names, summaries, vehicles, trips.past, trips.arrivals, trips.count),
            (builder.register, builder.vehicle_uses, builder.name_uses, builder.sampler),
            builder.partitions,
            *owned,
        ) = rmp_serde::from_read(input).map_err(io::Error::other)?;
        for (number, name) in (0..).zip(&names) {
            shared.symbols.set_off_roads(number, (!name.is_empty()).then_some(name));
        }
        trips.vehicles = vehicles.into_iter().collect();
        builder.register.index(&trips.past);
        builder.vehicle_names = trips.vehicles.iter().map(|(name, tag)| (*tag, name.clone())).collect();
        let summaries = SummaryPart::from_bytes(&builder.model, PartitionSet::ALL, &summaries);
        builder.adopt(&summaries.ok_or_else(|| io::Error::other("its summaries are malformed"))?);
        builder.flush();
        Ok(builder)
    }
}
