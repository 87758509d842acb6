//! The past trips through a history's last edge that are most like it, and how each went on.

use roads::Plane;
use serde::{Deserialize, Serialize};

use crate::past::TripNumber;
use crate::weights::WeightSet;
use crate::{Model, Query, Symbol};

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

/// How a past trip is like the present one. Each is multiplied by the weight of the same place in [`NAMES`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Likeness(pub [f32; 7]);

const NAMES: [&str; 7] =
    ["like_origin", "like_shared", "like_clock", "like_own", "like_own_shared", "like_own_clock", "like_own_age"];

impl Likeness {
    pub fn weights(weights: &WeightSet) -> [f64; 7] {
        NAMES.map(|name| weights.get(name))
    }

    pub fn without_own(self) -> Self {
        Self(std::array::from_fn(|at| if NAMES[at].contains("own") { 0.0 } else { self.0[at] }))
    }

    #[inline]
    pub fn weight(&self, weights: &[f64; 7]) -> f64 {
        let score: f64 = self.0.iter().zip(weights).map(|(&feature, weight)| f64::from(feature) * weight).sum();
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
        let origin = query.history.first().copied().filter(|_| query.from_start);
        let plane = origin.and_then(|origin| model.symbols.position(origin)).map(Plane::at);
        let here = query.history.last().and_then(|&edge| model.symbols.position(edge));
        let come = plane.zip(here).map_or(0.0, |(plane, here)| plane.distance(here));
        Self { model, origin, plane, near_metres: NEAR_METRES + NEAR_SHARE * come }
    }

    /// 1 for the same origin, and 2 for one that is just near.
    fn distance(&self, other: Symbol) -> f32 {
        if self.origin.is_none_or(|origin| origin == other) {
            return 1.0;
        }
        let Some((plane, at)) = self.plane.zip(self.model.symbols.position(other)) else { return ELSEWHERE };
        let [x, y] = plane.place(at);
        1.0 + (x * x + y * y) / (self.near_metres * self.near_metres)
    }
}

impl Model {
    /// In the order of their ranks. Empty where no trip drove the history's last edge.
    /// The trip of rank `left_out` is not among them.
    pub(crate) fn outcomes(&self, query: &Query, left_out: Option<u64>) -> Vec<Outcome<'_>> {
        let origins = Origins::new(self, query);
        let vehicle = self.vehicle(query.vehicle);
        let weights = Likeness::weights(self.weights_for(query.vehicle));
        let mut outcomes = Vec::new();
        for number in self.candidates(query, &origins) {
            let trip = self.past.get(number);
            let head = self.past.head(number);
            let Some(meeting) = query.place_in(&trip.edges).filter(|_| Some(trip.rank) != left_out) else { continue };
            let shared = (meeting.shared as f32).ln_1p();
            let clock = query.clock_distance(head.start).sqrt();
            let days = query.at.and(head.start).map_or(0, |start| query.seconds_from(start) / 86_400);
            let own = f32::from(head.is_by(vehicle));
            let origin = origins.distance(head.origin).ln();
            let likeness =
                Likeness([origin, shared, clock, own, own * shared, own * clock, own * (days as f32).ln_1p()]);
            let mut weight = likeness.weight(&weights);
            if query.occupied.zip(trip.occupied).is_some_and(|(ours, theirs)| ours != theirs) {
                weight *= f64::from(OTHER_OCCUPANCY);
            }
            outcomes.push(Outcome { rest: &trip.edges[meeting.driven..], end: trip.end(), weight, likeness });
        }
        let sum: f64 = outcomes.iter().map(|outcome| outcome.weight).sum();
        outcomes.iter_mut().for_each(|outcome| outcome.weight /= sum);
        outcomes
    }

    /// In the order of their ranks.
    fn candidates(&self, query: &Query, origins: &Origins) -> Vec<TripNumber> {
        let Some(subtree) = self.subtree(query.key().unwrap_or_default()) else { return Vec::new() };
        let vehicle = self.vehicle(query.vehicle);
        let distance = |number: TripNumber| {
            let head = self.past.head(number);
            origins.distance(head.origin) * (1.0 + OTHER_HOUR * query.clock_distance(head.start))
                / if head.is_by(vehicle) { OWN_NEARNESS } else { 1.0 }
        };
        // The bits of a float that is not negative sort as the float does.
        let mut found: Vec<_> = subtree.passages.iter().map(|number| (distance(number).to_bits(), number)).collect();
        if found.len() > MOST_TRIPS {
            let furthest = found.select_nth_unstable(MOST_TRIPS).1.0;
            found.retain(|&(distance, _)| distance <= furthest);
        }
        let with_rank = |(distance, number): (u32, TripNumber)| (distance, self.past.get(number).rank, number);
        let mut found: Vec<_> = found.into_iter().map(with_rank).collect();
        if found.len() > MOST_TRIPS {
            found.select_nth_unstable(MOST_TRIPS);
            found.truncate(MOST_TRIPS);
        }
        found.sort_unstable_by_key(|&(_, rank, _)| rank);
        found.into_iter().map(|(_, _, number)| number).collect()
    }

    /// The last edges of all the learned trips through an edge.
    pub fn ends_through(&self, edge: Symbol) -> impl Iterator<Item = Symbol> {
        let passages = self.subtree(edge).into_iter().flat_map(|subtree| subtree.passages.iter());
        passages.map(|number| self.past.get(number).end())
    }
}
