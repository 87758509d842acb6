//! Scores from half a trip: the rest of the route, and the next edge from the GPS alone.

use ppm::{BOUNDARY, Evidence, Method, Model, Query, Route, Symbol, Walk};
use protocol::History;
use rayon::prelude::*;
use serde::Serialize;

use crate::contender::Contender;
use crate::mean::Mean;
use crate::steps::is_fork;
use crate::trip::Trip;

/// Of the methods that go one edge at a time.
const LONGEST_WALK: usize = 50;

/// Over the edges of the predicted route and of the true rest of the trip.
#[derive(Clone, Default, Serialize)]
pub struct Routes {
    pub precision: Mean,
    pub recall: Mean,
    pub f1: Mean,
}

impl Contender<'_> {
    fn route(&self, query: &Query) -> Vec<Symbol> {
        let symbols = self.model.symbols();
        let Some(method) = self.method else { return self.straight_on(query) };
        let mut routes = if method == Method::Blend {
            Route::of_similar_trips(self.model, query, 1, usize::MAX)
        } else {
            Vec::new()
        };
        if routes.is_empty() {
            let history = History {
                edges: query.history.iter().map(|&edge| symbols.name(edge).into()).collect(),
                from_start: true,
                vehicle: query.vehicle.map(Into::into),
                at: query.at,
                method,
                top: 1,
                ..History::default()
            };
            let mut walk = Walk::new(history, LONGEST_WALK);
            walk.advance(self.model, Default::default(), |_| true);
            routes = walk.routes();
        }
        routes.iter().flat_map(|route| &route.edges).map(|edge| symbols.find(edge)).collect()
    }

    fn straight_on(&self, query: &Query) -> Vec<Symbol> {
        let mut driven = query.history.to_vec();
        let mut evidence = Evidence::default();
        for _ in 0..LONGEST_WALK {
            evidence.gather(self.model, &Query { history: &driven, ..*query }, false);
            driven.extend(evidence.straightest().first().filter(|edge| !driven.contains(edge)));
        }
        driven.split_off(query.history.len())
    }
}

impl Routes {
    /// `rest` is the true one, and is not empty. An edge counts as often as both have it.
    pub(crate) fn add(&mut self, predicted: &[Symbol], rest: &[Symbol]) {
        let mut unmatched = rest.to_vec();
        for edge in predicted {
            if let Some(at) = unmatched.iter().position(|other| other == edge) {
                unmatched.swap_remove(at);
            }
        }
        let shared = (rest.len() - unmatched.len()) as f64;
        self.precision.note((!predicted.is_empty()).then_some(shared / predicted.len() as f64));
        self.recall.note(Some(shared / rest.len() as f64));
        self.f1.note(Some(2.0 * shared / (predicted.len() + rest.len()) as f64));
    }

    pub(crate) fn score(contender: Contender, trips: &[&Trip]) -> Self {
        let routes: Vec<_> =
            trips.par_iter().map(|trip| contender.route(&contender.query(trip, trip.halfway()))).collect();
        let mut scores = Self::default();
        for (route, trip) in routes.iter().zip(trips) {
            scores.add(route, &trip.edges[trip.halfway() + 1..]);
        }
        scores
    }
}

/// The first half of a trip's fixes, matched with no sight of the rest.
pub(crate) struct Prefix<'a> {
    trip: &'a Trip,
    history: Vec<Symbol>,
    /// What follows the prefix's last edge in the whole match; the boundary, which is never predicted, if that edge is not in it.
    truth: Symbol,
    fork: bool,
}

pub(crate) fn prefixes<'a>(model: &Model, trips: &[&'a Trip]) -> Vec<Prefix<'a>> {
    let prefix = |&trip: &&'a Trip| {
        let piece = matching::pieces(model.roads()?, &trip.fixes[..trip.fixes.len().div_ceil(2)]).pop()?;
        let history: Vec<Symbol> = piece.edges().map(|edge| edge + 1).collect();
        let passes = (0..trip.edges.len()).filter(|&at| history.last() == Some(&trip.edges[at]));
        let truth = passes
            .min_by_key(|at| at.abs_diff(history.len()))
            .map_or(Some(BOUNDARY), |at| trip.edges.get(at + 1).copied())?;
        let fork = is_fork(model, &Query { history: &history, ..Query::default() }, &mut Evidence::default());
        Some(Prefix { trip, history, truth, fork })
    };
    trips.par_iter().filter_map(prefix).collect()
}

#[derive(Clone, Default, Serialize)]
pub struct FromGps {
    pub top1: Mean,
    pub top1_forks: Mean,
    /// How often the prefix ends on an edge of the whole match. Where it does not, the prediction counts as wrong.
    pub on_route: Mean,
}

impl FromGps {
    pub(crate) fn score(contender: Contender, prefixes: &[Prefix]) -> Self {
        let (mut scores, mut memory) = (Self::default(), Default::default());
        for Prefix { trip, history, truth, fork } in prefixes {
            let right =
                contender.step(&Query { history, ..contender.query(trip, 0) }, *truth, &mut memory).rank == Some(0);
            scores.top1.note(Some(right));
            scores.top1_forks.note(fork.then_some(right));
            scores.on_route.note(Some(*truth != BOUNDARY));
        }
        scores
    }
}
