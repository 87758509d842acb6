//! A known destination, and the chance of each turn for a vehicle that is bound there.

use roads::{Bounds, Plane, Point, Roads, Turn};
use serde::{Deserialize, Serialize};

use super::path::Stop;
use super::rules::{Avoided, Rules};
use crate::base::rounding::rounded;
use crate::base::symbols::{Symbol, Symbols};
use crate::model::Model;
use crate::summaries::summary::{ANY_HEADING, heading};
use crate::today::conditions::Conditions;
use crate::weights::set::TurnWeights;

/// So many trips are looked at, of those that ended nearest, and so many of those vote. They are sought within each
/// radius in turn.
const MOST_ARRIVALS: usize = 600;
const MOST_VOTERS: usize = 64;
const RADII: [f32; 3] = [120.0, 300.0, 800.0];
/// A trip that ended so many metres away counts half.
const NEAR_METRES: f32 = 200.0;
/// A trip counts a quarter if its straight line passes the vehicle's origin by that, plus this share of the way to go.
const BESIDE_SHARE: f32 = 0.15;
/// One trip that ended right there has so many votes.
const VOTE_UNITS: f32 = 256.0;

/// What is known of one way on: a prior, and the counts that refine it in turn. Those are of all trips, of those bound
/// in the same direction, of those that ended near the destination, and of the vehicle's own among the last.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TurnCounts(pub f32, pub [f32; LAYERS]);

pub(crate) const LAYERS: usize = 4;

#[derive(Clone, Copy)]
pub(crate) struct Strengths(pub [f32; LAYERS]);

impl Strengths {
    pub fn new(weights: &TurnWeights) -> Self {
        let TurnWeights { first_strength, heading_strength, arrival_strength, own_strength } = *weights;
        Self([first_strength, heading_strength, arrival_strength, own_strength].map(|log| log.exp() as f32))
    }

    /// Gives a function from one of the `ways` to its chance after each layer.
    pub fn chances(self, exits: &[TurnCounts]) -> impl Fn(&TurnCounts) -> [f32; LAYERS] + use<> {
        let priors: f32 = exits.iter().map(|exit| exit.0).sum();
        let sums: [f32; LAYERS] = std::array::from_fn(|layer| exits.iter().map(|exit| exit.1[layer]).sum());
        let units: [f32; LAYERS] = std::array::from_fn(|layer| 1.0 / (sums[layer] + self.0[layer]));
        move |exit| {
            let mut chance = exit.0 / priors;
            std::array::from_fn(|layer| {
                chance = (exit.1[layer] + self.0[layer] * chance) * units[layer];
                chance
            })
        }
    }
}

/// The ways on from one edge. Reuse one to avoid allocation.
#[derive(Default)]
pub(crate) struct Exits {
    /// Sorted.
    pub next: Vec<Symbol>,
    pub counts: Vec<TurnCounts>,
}

pub struct Goal<'a> {
    pub(crate) model: &'a Model,
    /// A vehicle has arrived at any of them.
    pub(crate) stops: Vec<Stop>,
    /// What was driven before, which a restriction through a way depends on.
    pub(crate) history: Vec<Symbol>,
    pub(crate) avoided: Avoided,
    pub(crate) conditions: &'a Conditions,
    place: Option<Point>,
    pub(crate) plane: Option<Plane>,
    pub(crate) strengths: Strengths,
    /// For each edge: the votes of the trips that drove it and ended near the destination, and of the vehicle's own
    /// among them. Whole numbers add up in any order.
    arrivals: Vec<[u16; 2]>,
    /// The turns of a trip that is not to count, sorted.
    left_out: Vec<[Symbol; 2]>,
}

impl<'a> Goal<'a> {
    /// `stops` is one edge, or the sides of one place. `history` is not empty.
    pub fn new(model: &'a Model, history: &[Symbol], stops: Vec<Stop>, vehicle: Option<&str>) -> Self {
        let strengths = Strengths::new(&model.weights_for(vehicle).turn);
        Self::without_arrivals(model, stops, strengths).with_arrivals(history, vehicle, None)
    }

    pub fn under(self, conditions: &'a Conditions) -> Self {
        Self { conditions, ..self }
    }

    /// With no stops, the chances are those of a vehicle that may be bound anywhere.
    pub(crate) fn without_arrivals(model: &'a Model, stops: Vec<Stop>, strengths: Strengths) -> Self {
        let place = stops.first().and_then(|stop| {
            let (roads, edge) = model.symbols().on_roads(stop.edge)?;
            Some(roads.point_at(edge, stop.share as f32 * roads.edge(edge).length))
        });
        Self {
            model,
            stops,
            history: Vec::new(),
            avoided: Avoided::default(),
            conditions: Default::default(),
            place,
            plane: place.map(Plane::at),
            strengths,
            arrivals: Vec::new(),
            left_out: Vec::new(),
        }
    }

    pub(crate) fn rules(&self) -> Rules<'a> {
        Rules { model: self.model, avoided: self.avoided, conditions: self.conditions }
    }

    /// As if the model had never counted a trip's turns.
    pub(crate) fn without(mut self, trip: &[Symbol]) -> Self {
        self.left_out = trip.array_windows().copied().collect();
        self.left_out.sort_unstable();
        self
    }

    /// Reads the trips that ended nearest and came most nearly by way of the history's origin, but not the one of rank `left_out`.
    pub(crate) fn with_arrivals(mut self, history: &[Symbol], vehicle: Option<&str>, left_out: Option<u64>) -> Self {
        let model = self.model;
        let vehicle = model.trips.vehicle(vehicle);
        self.history = history.to_vec();
        let here = model.symbols().position(history[0]).map(Plane::at).zip(self.place);
        let beside_metres = here.map_or(0.0, |(here, place)| NEAR_METRES + BESIDE_SHARE * here.distance(place));
        let mut voters = Vec::new();
        for (metres, edge) in self.ends_near() {
            let room = MOST_ARRIVALS - voters.len();
            for &number in model.trips.arrivals.on(edge).iter().take(room) {
                let origin = model.symbols().position(model.trips.past.head(number).origin);
                let beside = here.zip(origin).map_or(0.0, |((here, place), origin)| here.project(origin, place).0);
                let by_origin = 1.0 + beside / beside_metres.max(1.0).powi(2);
                let by_end = 1.0 + (metres / NEAR_METRES).powi(2);
                voters.push(((VOTE_UNITS / by_origin.powi(2) / by_end) as u16, number));
            }
        }
        voters.sort_by_key(|&(vote, _)| std::cmp::Reverse(vote));
        self.arrivals = vec![[0; 2]; model.symbols().count()];
        voters.truncate(MOST_VOTERS);
        voters.retain(|&(_, number)| Some(model.trips.past.rank(number)) != left_out);
        let (votes, numbers): (Vec<u16>, Vec<_>) = voters.into_iter().unzip();
        let mut room = Vec::new();
        let trips = model.trips.past.unpack_all(&numbers, model.symbols(), &mut room);
        for ((vote, number), edges) in votes.into_iter().zip(numbers).zip(trips) {
            let own_vote = if model.trips.past.head(number).is_by(vehicle) { vote } else { 0 };
            for &edge in &edges[1..] {
                let [all, own] = &mut self.arrivals[edge as usize];
                *all = all.saturating_add(vote);
                *own = own.saturating_add(own_vote);
            }
        }
        self
    }

    /// The edges on which trips ended, with their metres from the destination, nearest first. Its own edges lead.
    fn ends_near(&self) -> Vec<(f32, Symbol)> {
        let mut ends: Vec<(f32, Symbol)> = self.own_edges().map(|edge| (0.0, edge)).collect();
        let own = ends.len();
        let Some((roads, place)) = self.model.roads().zip(self.place) else { return ends };
        let arrivals = |edge: Symbol| self.model.trips.arrivals.on(edge).len();
        let plane = Plane::at(place);
        for radius in RADII {
            if ends.iter().map(|&(_, edge)| arrivals(edge)).sum::<usize>() >= MOST_ARRIVALS {
                break;
            }
            ends.truncate(own);
            for road in roads.within(Bounds::near(place, radius)) {
                for edge in [road].into_iter().chain(roads.edge(road).twin) {
                    let symbol = Symbols::of_edge(edge);
                    if arrivals(symbol) > 0 && !self.is_reached_on(symbol) {
                        ends.push((plane.distance(roads.edge(edge).end), symbol));
                    }
                }
            }
            ends.retain(|&(metres, _)| metres <= radius);
        }
        ends[own..].sort_unstable_by_key(|&(metres, edge)| (metres.to_bits(), edge));
        ends
    }

    /// On the roads, the legal turns. Off them, those that were seen.
    pub(crate) fn legal_exits(&self, edge: Symbol, exits: &mut Exits) {
        exits.next.clear();
        exits.counts.clear();
        if let Some((roads, edge)) = self.model.symbols().on_roads(edge) {
            exits.next.extend(roads.turns(edge).iter().map(|turn| Symbols::of_edge(turn.to)));
            exits
                .counts
                .extend(roads.turns(edge).iter().map(|turn| TurnCounts(prior(roads, edge, turn), [0.0; LAYERS])));
        } else {
            let summary = self.model.shared.summaries.of(edge);
            exits.next.extend(summary.iter().flat_map(|summary| summary.turns(ANY_HEADING)).map(|(next, _)| next));
            exits.counts.resize(exits.next.len(), TurnCounts(1.0, [0.0; LAYERS]));
        }
    }

    /// Those, with their counts.
    pub(crate) fn exits(&self, edge: Symbol, exits: &mut Exits) {
        self.legal_exits(edge, exits);
        if exits.next.len() < 2 {
            return;
        }
        let summary = self.model.shared.summaries.of(edge);
        let on_roads = self.model.symbols().on_roads(edge);
        let bound =
            on_roads.zip(self.plane.as_ref()).map(|((roads, edge), plane)| heading(plane, roads.edge(edge).end));
        for (layer, heading) in [ANY_HEADING].into_iter().chain(bound).enumerate() {
            for (next, count) in summary.iter().flat_map(|summary| summary.turns(heading)) {
                let Ok(exit) = exits.next.binary_search(&next) else { continue };
                let first_left_out = self.left_out.partition_point(|turn| *turn < [edge, next]);
                let left_out = self.left_out[first_left_out..].iter().take_while(|turn| **turn == [edge, next]).count();
                exits.counts[exit].1[layer] = (count - left_out as i32).max(0) as f32;
            }
        }
        for (&next, TurnCounts(_, counts)) in exits.next.iter().zip(&mut exits.counts) {
            // Those who drive the next edge may have come from elsewhere, so only a turn that someone took gets their votes.
            if counts[0] > 0.0
                && let Some(&[all, own]) = self.arrivals.get(next as usize)
            {
                counts[2] = (f32::from(all) / VOTE_UNITS).min(counts[0]);
                counts[3] = (f32::from(own) / VOTE_UNITS).min(counts[2]);
            }
        }
    }

    /// Of all the turns of a way.
    pub(crate) fn probability(&self, edges: &[Symbol]) -> f64 {
        let mut exits = Exits::default();
        let mut probability = 1.0;
        for &[edge, next] in edges.array_windows() {
            self.exits(edge, &mut exits);
            let chances = self.strengths.chances(&exits.counts);
            probability *=
                exits.next.binary_search(&next).map_or(0.0, |exit| chances(&exits.counts[exit])[LAYERS - 1].into());
        }
        rounded(probability).min(1.0)
    }

    fn own_edges(&self) -> impl Iterator<Item = Symbol> {
        self.stops.iter().filter(|stop| !stop.is_spare).map(|stop| stop.edge)
    }

    fn is_reached_on(&self, edge: Symbol) -> bool {
        self.own_edges().any(|own| own == edge)
    }

    /// Where a vehicle on an edge sets out: at its end. On the destination's edge it has arrived, unless it has passed the
    /// destination, being `share` of the way along.
    pub fn start_on(&self, edge: Symbol, share: f64) -> Stop {
        let is_ahead = |stop: &Stop| !stop.is_spare && stop.edge == edge && stop.share >= share;
        Stop { share: if self.stops.iter().any(is_ahead) { 0.0 } else { 1.0 }, ..Stop::end_of(edge) }
    }
}

/// With nothing learned, drivers go straight and keep to the larger road.
fn prior(roads: &Roads, edge: roads::EdgeIndex, turn: &Turn) -> f32 {
    const REVERSING: f32 = 0.02;
    const HALVING_DEGREES: f32 = 60.0;
    if turn.reverses {
        return REVERSING;
    }
    let class_drop = (roads.edge(turn.to).class as u8).saturating_sub(roads.edge(edge).class as u8);
    1.0 / (1.0 + (f32::from(turn.angle) / HALVING_DEGREES).powi(2)) / (1.0 + 0.5 * f32::from(class_drop))
}
