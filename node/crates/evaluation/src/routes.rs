//! Scores from half a trip: the rest of the route, and the next edge from the GPS alone.

use ppm::{BOUNDARY, Evidence, Model, Query, Symbol, Walk};
use rayon::prelude::*;
use serde::Serialize;

use crate::steps::is_fork;
use crate::{Mean, Predictor, Trip};

const LONGEST_ROUTE: usize = 50;

/// Over the edges of the predicted route and of the true rest of the trip.
#[derive(Clone, Default, Serialize)]
pub struct Routes {
    pub precision: Mean,
    pub recall: Mean,
    pub f1: Mean,
}

impl Predictor<'_> {
    fn route(&self, query: &Query) -> Vec<Symbol> {
        let symbols = self.model.symbols();
        let Some(method) = self.method else {
            let (mut driven, mut evidence) = (query.history.to_vec(), Evidence::default());
            for _ in 0..LONGEST_ROUTE {
                self.model.gather(&Query { history: &driven, ..*query }, false, &mut evidence);
                driven.extend(evidence.straightest().first().filter(|edge| !driven.contains(edge)));
            }
            return driven.split_off(query.history.len());
        };
        let history: Vec<String> = query.history.iter().map(|&edge| symbols.name(edge).into()).collect();
        let mut walk = Walk::new(&history, true, query.vehicle.map(Into::into), method, LONGEST_ROUTE, 1);
        walk.advance(self.model, |_| true);
        walk.routes().iter().flat_map(|route| &route.edges).map(|edge| symbols.find(edge)).collect()
    }
}

impl Routes {
    pub(crate) fn score(predictor: Predictor, trips: &[&Trip]) -> Self {
        let sizes = |trip: &&Trip| {
            let (predicted, rest) =
                (predictor.route(&trip.query(trip.halfway(), predictor.personal)), &trip.edges[trip.halfway() + 1..]);
            [predicted.iter().filter(|edge| rest.contains(edge)).count(), predicted.len(), rest.len()]
                .map(|size| size as f64)
        };
        let mut scores = Self::default();
        for [shared, predicted, rest] in trips.par_iter().map(sizes).collect::<Vec<_>>() {
            scores.precision.note((predicted > 0.0).then_some(shared / predicted));
            scores.recall.note(Some(shared / rest));
            scores.f1.note(Some(2.0 * shared / (predicted + rest)));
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
    pub(crate) fn score(predictor: Predictor, prefixes: &[Prefix]) -> Self {
        let (mut scores, mut memory) = (Self::default(), Default::default());
        for Prefix { trip, history, truth, fork } in prefixes {
            let right =
                predictor.step(&Query { history, ..trip.query(0, predictor.personal) }, *truth, &mut memory).rank
                    == Some(0);
            scores.top1.note(Some(right));
            scores.top1_forks.note(fork.then_some(right));
            scores.on_route.note(Some(*truth != BOUNDARY));
        }
        scores
    }
}
