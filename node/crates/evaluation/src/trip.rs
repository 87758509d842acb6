//! A trip to train or to test on.

use std::sync::Arc;

use ppm::{Query, Symbol};
use traces::Fix;

pub struct Trip {
    /// Distinct among the trips of one vehicle.
    pub id: String,
    pub vehicle: Option<Arc<str>>,
    /// Unix milliseconds. Negative for a track that had no times.
    pub start: Option<i64>,
    pub occupied: Option<bool>,
    pub edges: Vec<Symbol>,
    /// Tenths of a second on each edge; empty where unknown.
    pub tenths: Vec<u32>,
    /// Empty for a trip that was given as edges.
    pub fixes: Vec<Fix>,
}

impl Trip {
    /// Of a vehicle that is at the end of the edge at this place, with all that is known of it.
    pub(crate) fn query(&self, at: usize) -> Query<'_> {
        let elapsed: i64 = self.tenths.iter().take(at + 1).map(|&tenths| 100 * i64::from(tenths)).sum();
        Query {
            history: &self.edges[..=at],
            from_start: true,
            vehicle: self.vehicle.as_deref(),
            at: self.start.filter(|&start| start >= 0).map(|start| start + elapsed),
            ..Query::default()
        }
    }

    /// The same, and whether it is a fare.
    pub(crate) fn query_with_occupancy(&self, at: usize) -> Query<'_> {
        Query { occupied: self.occupied, ..self.query(at) }
    }

    /// None for a trip with no time.
    pub fn began(&self) -> Option<i64> {
        self.start.filter(|&start| start >= 0)
    }

    pub(crate) fn ended(&self) -> Option<i64> {
        self.query(self.edges.len() - 1).at
    }

    pub(crate) fn counted(&self) -> ppm::Trip<'_> {
        let Self { vehicle, start, occupied, edges, tenths, .. } = self;
        ppm::Trip { turns: None, vehicle: vehicle.as_deref(), edges, tenths, start: *start, occupied: *occupied }
    }

    pub(crate) fn halfway(&self) -> usize {
        (self.edges.len() - 1) / 2
    }

    pub(crate) fn last_edge(&self) -> Symbol {
        self.edges[self.edges.len() - 1]
    }

    /// The true seconds on some of its edges, if it has times.
    pub(crate) fn seconds(&self, edges: std::ops::Range<usize>) -> Option<f64> {
        let tenths = self.tenths.get(edges).filter(|_| !self.tenths.is_empty())?;
        Some(tenths.iter().copied().map(f64::from).sum::<f64>() / 10.0)
    }

    /// From the end of the edge at this place to the end of the trip.
    pub(crate) fn seconds_left(&self, at: usize) -> Option<f64> {
        self.seconds(at + 1..self.edges.len())
    }
}
