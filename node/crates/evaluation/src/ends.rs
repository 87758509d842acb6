//! Scores from half a trip: where it ends, and when.

use ppm::{End, Endings, Model, Place, Query, SimilarTrips, Symbol, Timer};
use rayon::prelude::*;
use roads::{Plane, Point};
use serde::Serialize;

use crate::calibration::Calibration;
use crate::mean::{Estimate, Mean};
use crate::trip::Trip;

/// As many as a query gets by default.
const PLACES: usize = 5;

/// Errors are mean absolute ones. Where no learned trip drove the edge, the best guess is where the vehicle is.
#[derive(Clone, Default, Serialize)]
pub struct Ends {
    /// How often the first destination is the trip's very last edge.
    pub destination_edge_top1: Mean,
    /// How often the trip ends in the first of the places, and in any of five.
    pub first_place: Mean,
    pub any_place: Mean,
    /// Of the chances of all five, and of the first alone.
    pub calibration_error: Option<Estimate>,
    pub first_calibration_error: Option<Estimate>,
    /// For each bin of chances: their mean, and how often they came true.
    pub calibration: Vec<[f64; 2]>,
    /// Of the best guess.
    pub destination_metres: Mean,
    pub where_it_is_now_metres: Mean,
    pub mean_end_metres: Mean,
    /// With the best guess's time.
    pub arrival_seconds: Mean,
    /// Over the true route.
    pub learned_times_seconds: Mean,
    pub all_hours_seconds: Mean,
    pub speed_limits_seconds: Mean,
    pub within_interval: Mean,
}

struct Guess {
    places: Vec<Place>,
    best: Option<Place>,
    mean_end_metres: Option<f64>,
}

impl Ends {
    pub(crate) fn score(model: &Model, trips: &[&Trip]) -> Self {
        let guess = |trip: &&Trip| {
            let endings = Endings::new(model, &trip.query_with_occupancy(trip.halfway()));
            Guess {
                places: endings.places(PLACES),
                best: endings.best_guess(),
                mean_end_metres: mean_end_error(model, trip),
            }
        };
        let guesses: Vec<Guess> = trips.par_iter().map(guess).collect();
        let mut scores = Self::default();
        let mut of_all = Calibration::default();
        let mut of_first = Calibration::default();
        for (trip, guess) in trips.iter().zip(&guesses) {
            let end = End::of(model.symbols(), trip.last_edge());
            let right = guess.places.iter().position(|place| end.is_near(End::of(model.symbols(), place.edge)));
            let chances = guess.places.iter().enumerate().map(|(at, place)| (place.probability, Some(at) == right));
            of_all.add_trip(chances.clone());
            of_first.add_trip(chances.take(1));
            scores.first_place.note(Some(right == Some(0)));
            scores.any_place.note(Some(right.is_some()));
            scores.add_guess(model, trip, guess);
            scores.add_times(model, trip);
        }
        scores.calibration_error = of_all.error();
        scores.first_calibration_error = of_first.error();
        scores.calibration = of_all.curve();
        scores
    }

    fn add_guess(&mut self, model: &Model, trip: &Trip, guess: &Guess) {
        let position = |edge: Symbol| model.symbols().position(edge);
        let here = position(trip.edges[trip.halfway()]);
        let miss = |guess: Option<Point>| Some(guess.or(here)?.haversine(position(trip.last_edge())?));
        self.destination_edge_top1.note(Some(guess.places.first().is_some_and(|place| place.edge == trip.last_edge())));
        self.destination_metres.note(miss(guess.best.and_then(|place| position(place.edge))));
        self.where_it_is_now_metres.note(miss(None));
        self.mean_end_metres.note(guess.mean_end_metres);
        let times = guess.best.and_then(|place| place.time).zip(trip.seconds_left(trip.halfway()));
        self.arrival_seconds.note(times.map(|(time, took)| (time.seconds - took).abs()));
    }

    fn add_times(&mut self, model: &Model, trip: &Trip) {
        let half = trip.halfway();
        let query = trip.query_with_occupancy(half);
        if let Some((time, took)) = Timer::of(model, &query).along(&trip.edges[half + 1..]).zip(trip.seconds_left(half))
        {
            self.within_interval.note(Some((time.low..=time.high).contains(&took)));
        }
        // The last edge is driven only in part, so it is left out of the true route.
        let route = half + 1..trip.edges.len() - 1;
        let Some(took) = trip.seconds(route.clone()) else { return };
        let edges = trip.edges[route].iter().copied();
        let error = |seconds: Option<f64>| seconds.map(|seconds| (seconds - took).abs());
        let at_limit =
            |edge| model.symbols().on_roads(edge).map(|(roads, edge)| f64::from(roads.edge(edge).seconds_at_limit()));
        self.learned_times_seconds.note(error(Timer::of(model, &query).total(edges.clone())));
        self.all_hours_seconds.note(error(Timer::of(model, &Query { at: None, ..query }).total(edges.clone())));
        self.speed_limits_seconds.note(error(edges.map(at_limit).sum()));
    }
}

fn mean_end_error(model: &Model, trip: &Trip) -> Option<f64> {
    let edge = trip.edges[trip.halfway()];
    let plane = Plane::at(model.symbols().position(edge)?);
    let flat = |edge: Symbol| Some(plane.place(model.symbols().position(edge)?).map(f64::from));
    let mut sum = [0.0; 2];
    let mut trips: f64 = 0.0;
    for [x, y] in SimilarTrips::new(model).ends_through(edge).filter_map(flat) {
        sum = [sum[0] + x, sum[1] + y];
        trips += 1.0;
    }
    let [x, y] = flat(trip.last_edge())?;
    Some((sum[0] / trips.max(1.0) - x).hypot(sum[1] / trips.max(1.0) - y))
}
