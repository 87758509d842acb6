//! The rest of a trip, whole.

use serde::{Deserialize, Serialize};

use super::goal::Goal;
use super::path::Path;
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
    /// The rest of a `path`, for a vehicle that leaves the edge `from` at the time `at`.
    pub fn route(&self, from: Symbol, path: &Path, at: Option<i64>, steps: usize) -> Route {
        let model = self.model;
        // From a scrap of road, the path begins on another edge.
        let behind = usize::from(path.edges[0] == from);
        let is_complete = path.edges.len() - behind <= steps;
        let driven = if is_complete { &path.edges[..] } else { &path.edges[..behind + steps] };
        let time = if is_complete {
            Timer::new(model, at).until_end_of(path.stretches().skip(behind))
        } else {
            Timer::new(model, at).along(&driven[behind..])
        };
        Route { edges: names(model, &driven[behind..]), probability: self.probability(driven), is_complete, time }
    }
}
