//! Times that take no search through an edge's hours.

use crate::base::symbols::Symbol;
use crate::model::Model;
use crate::model::query::Query;
use crate::model::shared::Shared;
use crate::summaries::classes::{MeanTime, least_seconds};
use crate::summaries::spent::{EdgeTime, hour_of_week};
use crate::today::conditions::Conditions;

#[derive(Clone, Copy)]
pub struct Times<'a> {
    pub(super) shared: &'a Shared,
}

impl<'a> Times<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self { shared: &model.shared }
    }

    /// The mean time on an edge over all hours.
    pub fn seconds(self, edge: Symbol) -> Option<f64> {
        self.shared.summaries.mean_seconds(edge).map(f64::from).or_else(|| self.guessed_seconds(edge))
    }

    /// How many trips have been timed over the whole of an edge.
    pub fn timed_visits(self, edge: Symbol) -> u64 {
        self.shared.summaries.of(edge).map_or(0, |summary| summary.time.trips() as u64)
    }

    /// For an edge that was never timed: as its class of road is driven, or off the roads the mean of all edges.
    pub(super) fn guessed_seconds(self, edge: Symbol) -> Option<f64> {
        match self.shared.symbols.road(edge) {
            Some(road) => Some(self.shared.summaries.classes.seconds(road).max(least_seconds(road)).into()),
            None => self.shared.summaries.week.all.mean_seconds(),
        }
    }

    /// The mean, had these been an edge's visits.
    pub(super) fn seconds_of(self, edge: Symbol, spent: EdgeTime) -> Option<f64> {
        let mean = MeanTime::new(spent, self.shared.symbols.road(edge));
        mean.map(|mean| mean.seconds(&self.shared.summaries.classes).into()).or_else(|| self.guessed_seconds(edge))
    }

    /// From the edges' means, the pace of all roads and the traffic at the start, which is far quicker than a `Timer`.
    pub(crate) fn rough_seconds(self, edges: &[Symbol], query: &Query) -> Option<f64> {
        let hour = query.at.map(|start| hour_of_week(self.shared.shape.clocks.local(start)));
        let pace = hour.map_or(1.0, |hour| self.shared.paces.usual[usize::from(hour)]);
        let mut sum = 0.0;
        for &edge in edges {
            sum += self.seconds(edge)?;
        }
        Some(f64::from(pace) * sum * self.traffic_on(edges, query.conditions))
    }

    /// The mean pace on a few of some edges.
    fn traffic_on(self, edges: &[Symbol], conditions: &Conditions) -> f64 {
        const LOOKED_AT: usize = 4;
        if conditions.today.is_none() {
            return 1.0;
        }
        let some = edges.iter().step_by(edges.len().div_ceil(LOOKED_AT).max(1));
        let paces: Vec<f32> =
            some.filter_map(|&edge| Some(conditions.pace_at_start(self.shared.symbols.on_roads(edge)?.1))).collect();
        if paces.is_empty() { 1.0 } else { f64::from(paces.iter().sum::<f32>()) / paces.len() as f64 }
    }

    /// For a vehicle that is bound for a place, where the likeliest route's edges add up to `seconds`.
    pub fn to_place(self, seconds: f64) -> f64 {
        self.shared.spreads.to_place.median(seconds)
    }
}
