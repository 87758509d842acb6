//! Times that take no search through an edge's hours.

use crate::base::symbols::Symbol;
use crate::model::Model;
use crate::model::shared::Shared;
use crate::summaries::classes::{MeanTime, least_seconds};
use crate::summaries::week::{TimeSpent, hour_of_week};
use crate::weights::spread::TravelTime;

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
        self.shared.summaries.of(edge).map_or(0, |summary| summary.time.visits as u64)
    }

    /// For an edge that was never timed: as its class of road is driven, or off the roads the mean of all edges.
    pub(super) fn guessed_seconds(self, edge: Symbol) -> Option<f64> {
        match self.shared.symbols.road(edge) {
            Some(road) => Some(self.shared.summaries.classes.seconds(road).max(least_seconds(road)).into()),
            None => self.shared.summaries.week.all.mean_seconds(),
        }
    }

    /// The mean, had these been an edge's visits.
    pub(super) fn seconds_of(self, edge: Symbol, spent: TimeSpent) -> Option<f64> {
        let mean = MeanTime::new(spent, self.shared.symbols.road(edge));
        mean.map(|mean| mean.seconds(&self.shared.summaries.classes).into()).or_else(|| self.guessed_seconds(edge))
    }

    /// From the edges' means and the pace of all roads, which is far quicker than a `Timer`.
    pub(crate) fn rough_seconds(self, edges: &[Symbol], start: Option<i64>) -> Option<f64> {
        let pace = start.map_or(1.0, |start| self.shared.paces[usize::from(hour_of_week(start))]);
        Some(f64::from(pace) * edges.iter().try_fold(0.0, |sum, &edge| Some(sum + self.seconds(edge)?))?)
    }

    /// For a vehicle that is bound for a place, where the likeliest route's edges add up to `seconds`.
    pub fn to_place(self, seconds: f64) -> TravelTime {
        self.shared.spreads.to_place.around(seconds)
    }
}
