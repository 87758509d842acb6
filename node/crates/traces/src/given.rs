//! A trip that arrives as edges, with no GPS.

use serde::{Deserialize, Serialize};

use crate::{MAX_ID_BYTES, check_vehicle};

pub const MAX_TRIP_EDGES: usize = 1_000_000;

/// Stored as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GivenTrip {
    /// Two trips of one vehicle with one id are one trip.
    pub id: String,
    pub vehicle: Option<String>,
    /// Unix milliseconds.
    pub start: Option<i64>,
    pub edges: Vec<String>,
    /// Tenths of a second on each edge; empty where unknown.
    pub tenths: Vec<u32>,
    pub occupied: Option<bool>,
}

impl GivenTrip {
    /// The id of a vehicle's trip that states none.
    pub fn id_by_start(start: i64) -> String {
        format!("start {start}")
    }

    pub fn check(&self) -> Result<(), &'static str> {
        self.vehicle.as_deref().map(check_vehicle).transpose()?;
        if self.id.is_empty() || self.id.len() > MAX_ID_BYTES {
            return Err("trip id empty or over 256 bytes");
        }
        if self.edges.is_empty() || self.edges.len() > MAX_TRIP_EDGES {
            return Err("a trip needs from 1 to 1,000,000 edges");
        }
        if !self.tenths.is_empty() && self.tenths.len() != self.edges.len() {
            return Err("edge_seconds and edges differ in length");
        }
        self.edges.iter().try_for_each(|edge| check_edge(edge))
    }

    /// Takes the time on each edge, or failing that spreads the whole trip's time evenly.
    pub fn set_times(&mut self, edge_seconds: &[f64], end: Option<i64>) {
        self.tenths = match self.start.zip(end) {
            Some((start, end)) if edge_seconds.is_empty() && end > start => {
                vec![
                    ((end - start) / 100 / self.edges.len().max(1) as i64).min(u32::MAX.into()) as u32;
                    self.edges.len()
                ]
            }
            _ => edge_seconds.iter().map(|seconds| (seconds * 10.0).round() as u32).collect(),
        };
    }
}

pub fn check_edge(edge: &str) -> Result<(), &'static str> {
    if edge.is_empty() || edge.len() > MAX_ID_BYTES {
        return Err("edge id empty or over 256 bytes");
    }
    if edge.bytes().any(|byte| byte <= b' ' || byte == b',') {
        return Err("space, comma or control character in an edge id");
    }
    Ok(())
}
