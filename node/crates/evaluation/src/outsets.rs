//! Scores before a trip has begun: where it ends, from its place, its time and its vehicle.

use foldhash::HashMap;
use ppm::{End, Endings, Model, Outset};
use rayon::prelude::*;
use roads::{Plane, Point};
use serde::Serialize;

use crate::calibration::Calibration;
use crate::mean::{Estimate, Mean};
use crate::trip::Trip;

const RIGHT_METRES: f64 = 1000.0;
/// The plain rule weighs a trip by half if it began so many metres or hours away, and gathers ends within so many metres.
const RULE_METRES: f32 = 500.0;
const RULE_HOURS: f32 = 2.0;
const RULE_PLACE_METRES: f32 = 500.0;
/// It looks at so many of the heaviest.
const RULE_TRIPS: usize = 200;

#[derive(Clone, Default, Serialize)]
pub struct Outsets {
    /// How often the first place is within a kilometre of the end.
    pub first_within_km: Mean,
    /// The same by a plain rule: the densest end of the vehicle's own trips, weighted by how near they began and by the time of day.
    pub plain_rule_within_km: Mean,
    /// The mean of the first less the second, plus 1 so that it is not negative.
    #[serde(skip)]
    lead: Mean,
    /// In how many more trips the model is right than the rule, as a share of all.
    pub lead_over_plain_rule: Option<Estimate>,
    pub calibration_error: Option<Estimate>,
}

/// Where a trip on the roads began, and where it ended.
fn ends(model: &Model, trip: &Trip) -> Option<[Point; 2]> {
    let began = trip.fixes.first().map(|fix| fix.at).or(model.symbols().position(trip.edges[0]))?;
    Some([began, model.symbols().position(trip.last_edge())?])
}

fn by_plain_rule(model: &Model, own: &[&Trip], from: Point, at: Option<i64>) -> Option<Point> {
    let plane = Plane::at(from);
    let weighed = |trip: &&Trip| {
        let [began, ended] = ends(model, trip)?;
        let in_day = at.zip(trip.began()).map_or(0, |(ours, theirs)| (ours - theirs).rem_euclid(traces::time::DAY));
        let hours = in_day.min(traces::time::DAY - in_day) as f32 / 3_600_000.0;
        let by_place = 1.0 + (plane.distance(began) / RULE_METRES).powi(2);
        let by_clock = 1.0 + (hours / RULE_HOURS).powi(2);
        Some((ended, 1.0 / by_place / by_clock))
    };
    let mut all: Vec<(Point, f32)> = own.iter().filter_map(weighed).collect();
    all.sort_by(|a, b| b.1.total_cmp(&a.1));
    all.truncate(RULE_TRIPS);
    let density = |centre: Point| {
        let plane = Plane::at(centre);
        all.iter().filter(|(end, _)| plane.distance(*end) <= RULE_PLACE_METRES).map(|(_, weight)| weight).sum::<f32>()
    };
    all.iter().rev().map(|&(end, _)| (end, density(end))).max_by(|a, b| a.1.total_cmp(&b.1)).map(|(end, _)| end)
}

impl Outsets {
    /// Neither method is told whether a trip is a fare.
    pub(crate) fn score(model: &Model, training: &[&Trip], trips: &[&Trip]) -> Self {
        let mut by_vehicle = HashMap::<_, Vec<&Trip>>::default();
        for &trip in training {
            by_vehicle.entry(&trip.vehicle).or_default().push(trip);
        }
        let guess = |trip: &&Trip| {
            let [from, end] = ends(model, trip)?;
            let outset = Outset { from, at: trip.began(), vehicle: trip.vehicle.as_deref(), occupied: None };
            let own = by_vehicle.get(&trip.vehicle).map_or(&[][..], Vec::as_slice);
            let truth = End(trip.last_edge(), Some(end));
            Some((truth, Endings::of_outset(model, &outset).places(5), by_plain_rule(model, own, from, outset.at)))
        };
        let guesses: Vec<_> = trips.par_iter().filter_map(guess).collect();
        let mut scores = Self::default();
        let mut calibration = Calibration::default();
        for (truth, places, by_rule) in guesses {
            let is_near = |guess: Option<Point>| {
                guess.zip(truth.1).is_some_and(|(guess, end)| guess.haversine(end) <= RIGHT_METRES)
            };
            let is_right = is_near(places.first().and_then(|place| model.symbols().position(place.edge)));
            scores.first_within_km.note(Some(is_right));
            scores.plain_rule_within_km.note(Some(is_near(by_rule)));
            scores.lead.note(Some(1.0 + f64::from(is_right) - f64::from(is_near(by_rule))));
            let right = places.iter().position(|place| truth.is_near(End::of(model.symbols(), place.edge)));
            calibration.add_trip(places.iter().enumerate().map(|(at, place)| (place.probability, Some(at) == right)));
        }
        let less_one =
            |Estimate { value, low, high }| Estimate { value: value - 1.0, low: low - 1.0, high: high - 1.0 };
        scores.lead_over_plain_rule = scores.lead.estimate().map(less_one);
        scores.calibration_error = calibration.error();
        scores
    }
}
