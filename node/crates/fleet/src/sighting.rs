//! Where one vehicle is, and the roads that led there.

use std::sync::Arc;

use roads::{EdgeIndex, Plane, Roads};
use serde::{Deserialize, Serialize};
use traces::{Fix, TripRules};

/// The open trip is matched again each time the vehicle has moved this many metres, from this many fixes.
const SPACING: f32 = 35.0;
const TAIL: usize = 4;
const TRAIL_EDGES: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub vehicle: Arc<str>,
    /// Raised when a replay starts the vehicle over from an earlier time.
    pub take: u32,
    pub fix: Fix,
    /// When the fix arrived, in Unix milliseconds.
    pub heard: i64,
    tail: Vec<Fix>,
    /// The trip's latest matched edges, oldest first; empty off the roads.
    pub trail: Vec<EdgeIndex>,
}

impl Sighting {
    pub fn first(vehicle: Arc<str>, take: u32, fix: Fix, heard: i64) -> Self {
        Self { vehicle, take, fix, heard, tail: vec![fix], trail: Vec::new() }
    }

    pub fn supersedes(&self, other: &Self) -> bool {
        (self.take, self.fix) > (other.take, other.fix)
    }

    /// Takes a fix, unless it is older than the present one.
    pub fn advance(&mut self, fix: Fix, heard: i64, roads: Option<&Roads>) {
        if fix <= self.fix {
            return;
        }
        if fix.seconds_since(&self.fix) > TripRules::default().gap {
            self.tail.clear();
            self.trail.clear();
        }
        (self.fix, self.heard) = (fix, heard);
        if self.trail.is_empty() || self.tail.last().is_none_or(|last| Plane::at(last.at).distance(fix.at) >= SPACING) {
            self.tail.drain(..self.tail.len().saturating_sub(TAIL - 1));
            self.tail.push(fix);
            let piece = roads.and_then(|roads| matching::pieces(roads, &self.tail).pop());
            let edges: Vec<_> =
                piece.iter().filter(|piece| piece.fixes.end == self.tail.len()).flat_map(|p| p.edges()).collect();
            let overlap = self.trail.iter().rposition(|edge| Some(edge) == edges.first());
            self.trail.truncate(overlap.unwrap_or(0));
            self.trail.extend(edges);
            self.trail.drain(..self.trail.len().saturating_sub(TRAIL_EDGES));
        }
    }
}
