//! The rest of a trip, whole.

use serde::{Deserialize, Serialize};

use super::cost::Preference;
use super::goal::Goal;
use super::path::Stop;
use crate::base::symbols::Symbol;
use crate::model::Model;
use crate::model::query::Query;
use crate::similar::cover::{Cover, best_routes};
use crate::similar::outcomes::SimilarTrips;
use crate::time::timer::Timer;
use crate::weights::spread::TravelTime;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Route {
    /// The predicted edges only.
    pub edges: Vec<String>,
    /// Of these turns, given that the trip lasts so long.
    pub probability: f64,
    /// False where it was cut to a number of steps.
    pub is_complete: bool,
    pub time: Option<TravelTime>,
}

fn names(model: &Model, edges: &[Symbol]) -> Vec<String> {
    edges.iter().map(|&edge| model.symbols().name(edge).into_owned()).collect()
}

impl Route {
    /// How similar trips went on: at most `top` routes of at most `steps` edges. Empty where no learned trip goes on
    /// from the history.
    pub fn of_similar_trips(model: &Model, query: &Query, top: usize, steps: usize) -> Vec<Self> {
        let route = |Cover { edges, probability, is_complete }| Self {
            edges: names(model, &edges),
            probability,
            is_complete,
            time: Timer::new(model, query.at).along(&edges),
        };
        let mut room = Vec::new();
        let outcomes = SimilarTrips::new(model).outcomes(query, None, &mut room);
        best_routes(&outcomes, top, steps).into_iter().map(route).collect()
    }
}

impl Goal<'_> {
    /// From the end of an edge, which is left at the time `at`. None where there is no way.
    pub fn route(&self, from: Symbol, at: Option<i64>, steps: usize) -> Option<Route> {
        let model = self.model;
        // A vehicle on the destination's edge has arrived, wherever on it the destination is.
        let start = Stop { edge: from, share: if self.is_reached_on(from) { 0.0 } else { 1.0 } };
        let path = self.path_from(&[start], Preference::Likeliest)?;
        let is_complete = path.edges.len() - 1 <= steps;
        let driven = if is_complete { &path.edges[..] } else { &path.edges[..=steps] };
        let time = if is_complete {
            Timer::new(model, at).until_end_of(path.stretches().skip(1))
        } else {
            Timer::new(model, at).along(&driven[1..])
        };
        Some(Route { edges: names(model, &driven[1..]), probability: self.probability(driven), is_complete, time })
    }
}
