//! The rest of a trip, whole.

use serde::{Deserialize, Serialize};

use crate::cover::{Cover, best_routes};
use crate::{Goal, Model, Preference, Query, Stop, Symbol, TravelTime, Way};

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

impl Model {
    fn names(&self, edges: &[Symbol]) -> Vec<String> {
        edges.iter().map(|&edge| self.symbols.name(edge).into_owned()).collect()
    }

    /// The likeliest, for no vehicle in particular. Each side is one edge, or the two directions of one road.
    pub fn way(&self, starts: &[Stop], stops: &[Stop]) -> Option<Way> {
        self.goal(&[starts.first()?.edge], stops.to_vec(), None).way_from(starts, Preference::Likeliest)
    }

    /// At most `top` routes of at most `steps` edges. Empty where no learned trip goes on from the history.
    pub fn routes(&self, query: &Query, top: usize, steps: usize) -> Vec<Route> {
        let route = |Cover { edges, probability, is_complete }| Route {
            edges: self.names(&edges),
            probability,
            is_complete,
            time: self.time_along(&edges, query.at),
        };
        best_routes(&self.outcomes(query, None), top, steps).into_iter().map(route).collect()
    }
}

impl Goal<'_> {
    /// From the end of an edge, which is left at the time `at`. None where there is no way.
    pub fn route(&self, from: Symbol, at: Option<i64>, steps: usize) -> Option<Route> {
        let model = self.model;
        // A vehicle on the destination's edge has arrived, wherever on it the destination is.
        let start = Stop { edge: from, share: if self.is_reached_on(from) { 0.0 } else { 1.0 } };
        let way = self.way_from(&[start], Preference::Likeliest)?;
        let is_complete = way.edges.len() - 1 <= steps;
        let driven = if is_complete { &way.edges[..] } else { &way.edges[..=steps] };
        let time = if is_complete {
            model.timer(at).total(way.stretches().skip(1)).map(|seconds| model.time_to_place(seconds))
        } else {
            model.time_along(&driven[1..], at)
        };
        Some(Route { edges: model.names(&driven[1..]), probability: self.probability(driven), is_complete, time })
    }
}
