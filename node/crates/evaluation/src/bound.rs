//! Scores with the destination known: the route, each turn on the way, and the time.

use ppm::{Goal, Method, Model, Prediction, Predictor, Preference, Stop, Symbol, Timer, TravelTime};
use rayon::prelude::*;
use serde::Serialize;

use crate::mean::Mean;
use crate::routes::Routes;
use crate::trip::Trip;

const PREFERENCES: [Preference; 3] = [Preference::Likeliest, Preference::Fastest, Preference::Shortest];

/// Each turn takes a search, so only one step in so many is scored.
const STEP_STRIDE: usize = 5;

#[derive(Clone, Default, Serialize)]
pub struct RouteScores {
    /// From the trip's first edge, and from its middle.
    pub whole: Routes,
    pub from_half: Routes,
}

#[derive(Clone, Default, Serialize)]
pub struct Bound {
    pub likeliest: RouteScores,
    /// By learned times.
    pub fastest: RouteScores,
    pub shortest: RouteScores,
    /// How often there is a way.
    pub arrives: Mean,
    pub top1_forks: Mean,
    /// Mean absolute errors of a whole trip's time, from its origin and destination: with its hour, and with none.
    pub time_seconds: Mean,
    pub all_hours_seconds: Mean,
    /// The same up to the last edge, of which a trip drives an unknown part.
    pub to_last_edge_seconds: Mean,
    pub within_interval: Mean,
}

/// What was predicted of one trip.
struct Answers {
    /// By preference: from the first edge, and from the middle.
    routes: [[Vec<Symbol>; 2]; 3],
    /// Whether the best edge was right, at each fork that is scored.
    forks: Vec<bool>,
    time: Option<TravelTime>,
    all_hours_time: Option<TravelTime>,
    time_to_last_edge: Option<TravelTime>,
}

fn answers(model: &Model, number: usize, trip: &Trip) -> Answers {
    let goal = Goal::new(model, &trip.edges, vec![Stop::end_of(trip.last_edge())], trip.vehicle.as_deref());
    let route = |preference, at: usize| {
        let way = goal.path_from(&[Stop::end_of(trip.edges[at])], preference);
        way.map_or(Vec::new(), |way| way.edges[1..].to_vec())
    };
    let routes = PREFERENCES.map(|preference| [0, trip.halfway()].map(|at| route(preference, at)));
    let time = |edges: &[Symbol], at| {
        Timer::new(model, at).cruising(trip.occupied == Some(false)).until_end_of(edges.iter().copied())
    };
    let likeliest = &routes[0][0];
    let start = trip.query(0).at;
    let mut prediction = Prediction::default();
    let mut best = Vec::new();
    let mut forks = Vec::new();
    for at in (number % STEP_STRIDE..trip.edges.len() - 1).step_by(STEP_STRIDE) {
        let query = trip.query(at);
        Predictor::new(model).predict(&query, Method::Blend, &mut prediction);
        if prediction.evidence.is_fork() {
            goal.steer(&query, &goal.edges_from(trip.edges[at]), &mut prediction);
            prediction.top(model, 1, &mut best);
            forks.push(best.first().is_some_and(|first| first.0 == trip.edges[at + 1]));
        }
    }
    Answers {
        forks,
        time: time(likeliest, start),
        all_hours_time: time(likeliest, None),
        time_to_last_edge: likeliest.split_last().and_then(|(_, before)| time(before, start)),
        routes,
    }
}

impl Bound {
    pub(crate) fn score(model: &Model, trips: &[&Trip]) -> Self {
        let all: Vec<Answers> =
            trips.par_iter().enumerate().map(|(number, trip)| answers(model, number, trip)).collect();
        let mut scores = Self::default();
        for (trip, answers) in trips.iter().zip(all) {
            let by_preference = [&mut scores.likeliest, &mut scores.fastest, &mut scores.shortest];
            for (ways, [whole, from_half]) in by_preference.into_iter().zip(&answers.routes) {
                ways.whole.add(whole, &trip.edges[1..]);
                ways.from_half.add(from_half, &trip.edges[trip.halfway() + 1..]);
            }
            let arrives = !answers.routes[0][0].is_empty() || trip.edges[0] == trip.last_edge();
            scores.arrives.note(Some(arrives));
            scores
                .top1_forks
                .add(answers.forks.iter().filter(|&&is_right| is_right).count() as f64, answers.forks.len() as f64);
            let error = |time: Option<TravelTime>, took: Option<f64>| Some((time?.seconds - took?).abs());
            let took = trip.seconds_left(0).filter(|_| arrives);
            scores.time_seconds.note(error(answers.time, took));
            scores.all_hours_seconds.note(error(answers.all_hours_time, took));
            scores.to_last_edge_seconds.note(error(answers.time_to_last_edge, trip.seconds(1..trip.edges.len() - 1)));
            scores
                .within_interval
                .note(answers.time.zip(took).map(|(time, took)| (time.low..=time.high).contains(&took)));
        }
        scores
    }
}
