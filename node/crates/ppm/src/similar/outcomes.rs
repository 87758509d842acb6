//! The past trips through a history's last edge that are most like it, and how each went on.

use roads::Plane;
use serde::{Deserialize, Serialize};

use crate::base::symbols::Symbol;
use crate::model::Model;
use crate::model::query::Query;
use crate::trips::past::TripNumber;
use crate::weights::set::LikenessWeights;

/// So many trips are read, of those with the nearest origins, at a like hour, and the vehicle's own.
const MOST_TRIPS: usize = 500;
/// In choosing them, an own trip counts as if its origin were so much nearer, in the measure of [`Origins::distance`].
const OWN_NEARNESS: f32 = 4.0;
/// One that began twelve hours off the time of day counts as so much further, besides.
const OTHER_HOUR: f32 = 2.0;
/// Origins are near when they are within so many metres, plus a share of the way that the vehicle has come.
const NEAR_METRES: f32 = 150.0;
const NEAR_SHARE: f32 = 0.4;
/// Off the roads, every other origin is so far.
const ELSEWHERE: f32 = 4.0;
/// What a fare counts for with a cab that is free, and the reverse.
const OTHER_OCCUPANCY: f32 = 0.02;

/// How a past trip is like the present one. Each is multiplied by the weight of the same name.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(from = "[f32; 7]", into = "[f32; 7]")]
pub(crate) struct Likeness {
    pub origin: f32,
    pub shared: f32,
    pub clock: f32,
    /// These are zero for another vehicle's trip.
    pub own: f32,
    pub own_shared: f32,
    pub own_clock: f32,
    pub own_age: f32,
}

/// With no names of fields, since a fit sends some hundred thousand.
impl From<[f32; 7]> for Likeness {
    fn from([origin, shared, clock, own, own_shared, own_clock, own_age]: [f32; 7]) -> Self {
        Self { origin, shared, clock, own, own_shared, own_clock, own_age }
    }
}

impl From<Likeness> for [f32; 7] {
    fn from(Likeness { origin, shared, clock, own, own_shared, own_clock, own_age }: Likeness) -> Self {
        [origin, shared, clock, own, own_shared, own_clock, own_age]
    }
}

impl Likeness {
    pub fn without_own(self) -> Self {
        Self { origin: self.origin, shared: self.shared, clock: self.clock, ..Self::default() }
    }

    #[inline]
    pub fn weight(&self, weights: &LikenessWeights) -> f64 {
        let score = f64::from(self.origin) * weights.origin
            + f64::from(self.shared) * weights.shared
            + f64::from(self.clock) * weights.clock
            + f64::from(self.own) * weights.own
            + f64::from(self.own_shared) * weights.own_shared
            + f64::from(self.own_clock) * weights.own_clock
            + f64::from(self.own_age) * weights.own_age;
        score.clamp(-60.0, 60.0).exp()
    }
}

/// How one past trip went on.
pub(crate) struct Outcome<'a> {
    /// Empty for one that ended here.
    pub rest: &'a [Symbol],
    pub end: Symbol,
    /// Those of one query add up to 1.
    pub weight: f64,
    pub likeness: Likeness,
}

/// Measures other trips' origins from the query's.
struct Origins<'a> {
    model: &'a Model,
    /// None where the history may begin in mid-trip.
    origin: Option<Symbol>,
    plane: Option<Plane>,
    near_metres: f32,
}

impl<'a> Origins<'a> {
    fn new(model: &'a Model, query: &Query) -> Self {
        let origin = if query.from_start { query.history.first().copied() } else { None };
        let plane = origin.and_then(|origin| model.symbols().position(origin)).map(Plane::at);
        let here = query.history.last().and_then(|&edge| model.symbols().position(edge));
        let come = plane.zip(here).map_or(0.0, |(plane, here)| plane.distance(here));
        Self { model, origin, plane, near_metres: NEAR_METRES + NEAR_SHARE * come }
    }

    /// 1 for the same origin, and 2 for one that is just near.
    fn distance(&self, other: Symbol) -> f32 {
        if self.origin.is_none_or(|origin| origin == other) {
            return 1.0;
        }
        let Some((plane, at)) = self.plane.zip(self.model.symbols().position(other)) else { return ELSEWHERE };
        let [x, y] = plane.place(at);
        1.0 + (x * x + y * y) / (self.near_metres * self.near_metres)
    }
}

/// Finds similar trips. The model must own the history's last edge.
#[derive(Clone, Copy)]
pub struct SimilarTrips<'a> {
    model: &'a Model,
}

impl<'a> SimilarTrips<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self { model }
    }

    /// In the order of their ranks. Empty where no trip drove the history's last edge.
    /// The trip of rank `left_out` is not among them.
    /// Their edges are unpacked into `room`.
    pub(crate) fn outcomes<'b>(
        &self,
        query: &Query,
        left_out: Option<u64>,
        room: &'b mut Vec<Symbol>,
    ) -> Vec<Outcome<'b>> {
        let origins = Origins::new(self.model, query);
        let vehicle = self.model.trips.vehicle(query.vehicle);
        let weights = &self.model.weights_for(query.vehicle).likeness;
        let past = &self.model.trips.past;
        let mut numbers = self.candidates(query, &origins);
        numbers.retain(|&number| left_out.is_none_or(|left_out| past.rank(number) != left_out));
        let unpacked = past.unpack_all(&numbers, self.model.symbols(), room);
        let mut outcomes = Vec::with_capacity(numbers.len());
        for (number, edges) in numbers.into_iter().zip(unpacked) {
            let head = past.head(number);
            let Some(meeting) = query.meeting_with(edges) else { continue };
            let shared = (meeting.shared as f32).ln_1p();
            let clock = query.clock_distance(head.start).sqrt();
            let days = query.at.and(head.start).map_or(0, |start| query.seconds_from(start) / 86_400);
            let own = f32::from(head.is_by(vehicle));
            let origin = origins.distance(head.origin).ln();
            let own_age = own * (days as f32).ln_1p();
            let likeness =
                Likeness { origin, shared, clock, own, own_shared: own * shared, own_clock: own * clock, own_age };
            let mut weight = likeness.weight(weights);
            if query.occupied.zip(past.occupied(number)).is_some_and(|(ours, theirs)| ours != theirs) {
                weight *= f64::from(OTHER_OCCUPANCY);
            }
            outcomes.push(Outcome { rest: &edges[meeting.driven..], end: edges[edges.len() - 1], weight, likeness });
        }
        let sum: f64 = outcomes.iter().map(|outcome| outcome.weight).sum();
        outcomes.iter_mut().for_each(|outcome| outcome.weight /= sum);
        outcomes
    }

    /// In the order of their ranks.
    fn candidates(&self, query: &Query, origins: &Origins) -> Vec<TripNumber> {
        let Some(subtree) = self.model.owned.subtree(query.key().unwrap_or_default()) else { return Vec::new() };
        let vehicle = self.model.trips.vehicle(query.vehicle);
        let distance = |number: TripNumber| {
            let head = self.model.trips.past.head(number);
            origins.distance(head.origin) * (1.0 + OTHER_HOUR * query.clock_distance(head.start))
                / if head.is_by(vehicle) { OWN_NEARNESS } else { 1.0 }
        };
        // The bits of a float that is not negative sort as the float does.
        let mut found: Vec<_> = subtree.passages.iter().map(|number| (distance(number).to_bits(), number)).collect();
        if found.len() > MOST_TRIPS {
            let furthest = found.select_nth_unstable(MOST_TRIPS).1.0;
            found.retain(|&(distance, _)| distance <= furthest);
        }
        let with_rank = |(distance, number): (u32, TripNumber)| (distance, self.model.trips.past.rank(number), number);
        let mut found: Vec<_> = found.into_iter().map(with_rank).collect();
        if found.len() > MOST_TRIPS {
            found.select_nth_unstable(MOST_TRIPS);
            found.truncate(MOST_TRIPS);
        }
        found.sort_unstable_by_key(|&(_, rank, _)| rank);
        found.into_iter().map(|(_, _, number)| number).collect()
    }

    /// The last edges of all the learned trips through an edge.
    pub fn ends_through(self, edge: Symbol) -> impl Iterator<Item = Symbol> {
        let passages = self.model.owned.subtree(edge).into_iter().flat_map(|subtree| subtree.passages.iter());
        let mut edges = Vec::new();
        passages.filter_map(move |number| {
            edges.clear();
            self.model.trips.past.unpack(number, self.model.symbols(), &mut edges).last().copied()
        })
    }
}
