//! The rest of a trip, whole.

use serde::{Deserialize, Serialize};

use super::goal::Goal;
use super::path::Path;
use crate::base::symbols::Symbol;
use crate::model::Model;
use crate::model::query::Query;
use crate::similar::cover::{Cover, best_routes};
use crate::similar::outcomes::{Outcome, SimilarTrips};
use crate::time::timer::{Stretch, Timer};
use crate::today::conditions::Conditions;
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

/// Drops those that went on by a road that is closed. If all did, they are cut short before it.
fn keep_open(outcomes: &mut Vec<Outcome>, conditions: &Conditions) {
    let open_edges = |outcome: &Outcome| outcome.rest.iter().take_while(|&&edge| !conditions.is_closed(edge)).count();
    let is_open = |outcome: &Outcome| open_edges(outcome) == outcome.rest.len();
    if outcomes.iter().any(|outcome| is_open(outcome) && !outcome.rest.is_empty()) {
        outcomes.retain(is_open);
    }
    for outcome in outcomes {
        outcome.rest = &outcome.rest[..open_edges(outcome)];
    }
}

impl Route {
    /// How similar trips went on: at most `top` routes of at most `steps` edges. Empty where no learned trip goes on
    /// from the history.
    pub fn of_similar_trips(model: &Model, query: &Query, top: usize, steps: usize) -> Vec<Self> {
        let route = |Cover { edges, probability, is_complete }| Self {
            edges: names(model, &edges),
            probability,
            is_complete,
            time: Timer::of(model, query).along(&edges),
        };
        let mut room = Vec::new();
        let mut outcomes = SimilarTrips::new(model).outcomes(query, None, &mut room);
        if query.conditions.closed.is_some() {
            keep_open(&mut outcomes, query.conditions);
        }
        best_routes(&outcomes, top, steps).into_iter().map(route).collect()
    }
}

impl Goal<'_> {
    /// The rest of a `path`, at the time `at`. The vehicle is on an edge with this stretch of it to go, or on none yet.
    pub fn route(&self, on: Option<Stretch>, path: &Path, at: Option<i64>, steps: usize) -> Route {
        let model = self.model;
        // From a scrap of road, the path begins on another edge.
        let on = on.filter(|on| on.edge == path.edges[0]);
        let behind = usize::from(on.is_some());
        let is_complete = path.edges.len() - behind <= steps;
        let driven = if is_complete { &path.edges[..] } else { &path.edges[..behind + steps] };
        let mut timer = Timer::new(model, at).under(self.conditions);
        let time = if is_complete {
            timer.until_end_of(on.into_iter().chain(path.stretches().skip(behind)))
        } else {
            timer.along(&driven[behind..])
        };
        Route { edges: names(model, &driven[behind..]), probability: self.probability(driven), is_complete, time }
    }
}
