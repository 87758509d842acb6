//! Where a trip probably ends, and when, from how similar trips went on.

use std::ops::Range;

use super::outcomes::SimilarTrips;
use super::outsets::{self, Outset};
use super::places;
use super::places::{Calibration, End, Group, PLACE_METRES, Scattered, Signs};
use crate::base::rounding::rounded;
use crate::base::symbols::Symbol;
use crate::model::Model;
use crate::model::query::Query;
use crate::time::timer::Timer;
use crate::time::times::Times;
use crate::weights::spread::TravelTime;

#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub edge: Symbol,
    /// In metres around the edge's end. Off the roads, 0.
    pub radius: f32,
    pub probability: f64,
    pub time: Option<TravelTime>,
}

/// How similar trips ended.
pub struct Endings<'a> {
    model: &'a Model,
    calibration: Calibration,
    scattered: Scattered,
    ends: Vec<End>,
    weights: Vec<f64>,
    query: Query<'a>,
    /// Each one's way there, as a part of `edges`, and roughly how long that takes at the query's hour.
    rests: Vec<Range<usize>>,
    edges: Vec<Symbol>,
    seconds: Vec<Option<f64>>,
}

impl<'a> Endings<'a> {
    /// The model must own the history's last edge.
    pub fn new(model: &'a Model, query: &Query<'a>) -> Self {
        let mut room = Vec::new();
        let outcomes = SimilarTrips::new(model).outcomes(query, None, &mut room);
        let times = Times::new(model);
        let mut edges = Vec::with_capacity(outcomes.iter().map(|outcome| outcome.rest.len()).sum());
        let mut rests = Vec::with_capacity(outcomes.len());
        for outcome in &outcomes {
            rests.push(edges.len()..edges.len() + outcome.rest.len());
            edges.extend(outcome.rest);
        }
        Self {
            model,
            calibration: Calibration::new(&model.weights_for(query.vehicle).place),
            scattered: Scattered::Narrowly,
            ends: outcomes.iter().map(|outcome| End::of(model.symbols(), outcome.end)).collect(),
            weights: outcomes.iter().map(|outcome| outcome.weight).collect(),
            query: *query,
            rests,
            edges,
            seconds: outcomes.iter().map(|outcome| times.rough_seconds(outcome.rest, query)).collect(),
        }
    }

    /// Of a trip that has not begun. They have no times, since the trips began elsewhere.
    pub fn of_outset(model: &'a Model, outset: &Outset) -> Self {
        let weights = model.weights_for(outset.vehicle);
        let precedents = outset.precedents(model, None);
        Self {
            model,
            calibration: Calibration::new(&weights.outset_place),
            scattered: Scattered::Widely,
            ends: precedents.iter().map(|precedent| precedent.1).collect(),
            weights: outsets::shares(&precedents, &weights.outset),
            query: Query::default(),
            rests: Vec::new(),
            edges: Vec::new(),
            seconds: vec![None; precedents.len()],
        }
    }

    /// Each one's last edge, its share of all, and the seconds until then.
    pub fn each(&self) -> impl Iterator<Item = (End, f64, Option<f64>)> {
        (0..self.ends.len()).map(|at| (self.ends[at], self.weights[at], self.seconds[at]))
    }

    /// At most `top` places of walkable size, the most probable first.
    pub fn places(&self, top: usize) -> Vec<Place> {
        // Calibration may change the order, so that `top` must not change which are looked at.
        const LEAST_LOOKED_AT: usize = 5;
        let groups = places::densest(&self.ends, &self.weights, top.max(LEAST_LOOKED_AT), self.scattered);
        let mut unspent: f64 = 1.0;
        let mut places = Vec::new();
        for (group, signs) in groups.iter().zip(Signs::of(&groups, &self.weights)) {
            let chance = self.calibration.chance(signs).min(unspent);
            unspent -= chance;
            places.push(self.place(group, if group.centre.1.is_some() { PLACE_METRES } else { 0.0 }, chance));
        }
        places.retain(|place| place.probability > 0.0);
        places.sort_by(|a, b| b.probability.total_cmp(&a.probability));
        places.truncate(top);
        places
    }

    /// The point with the least expected error, with the radius that holds half of the ends. Off the roads, the most
    /// probable edge.
    pub fn best_guess(&self) -> Option<Place> {
        match places::middle(&self.ends, &self.weights) {
            Some((group, radius)) => Some(self.place(&group, radius, group.weight)),
            None => self.places(1).pop(),
        }
    }

    /// The time to some of the ends, by their places in [`Self::each`]: that of the way whose time is their median.
    pub fn time_to(&self, members: &[usize]) -> Option<TravelTime> {
        let mut timed: Vec<(f64, usize)> = members.iter().filter_map(|&end| Some((self.seconds[end]?, end))).collect();
        timed.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut wanted = timed.iter().map(|&(_, end)| self.weights[end]).sum::<f64>() / 2.0;
        for (_, end) in timed {
            wanted -= self.weights[end];
            if wanted <= 0.0 {
                let rest = &self.edges[self.rests[end].clone()];
                return Timer::of(self.model, &self.query).until_end_of(rest.iter().copied());
            }
        }
        None
    }

    fn place(&self, group: &Group, radius: f32, chance: f64) -> Place {
        Place {
            edge: group.centre.0,
            radius,
            probability: rounded(chance).min(1.0),
            time: self.time_to(&group.members),
        }
    }
}
