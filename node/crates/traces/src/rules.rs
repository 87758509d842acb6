//! What ends a trip, and what a vehicle can have driven.

use roads::Plane;

use crate::Fix;

/// Metres a second that no road vehicle reaches.
pub(crate) const TOP_SPEED: f32 = 70.0;
/// How far GPS error alone may move a fix, in metres.
pub(crate) const JUMP_SLACK: f32 = 150.0;
/// Tracks that have no times are told apart by so many milliseconds of their stand-in time.
const UNTIMED_GAP: i64 = 3_600_000;

#[derive(Clone, Copy, Debug)]
pub struct TripRules {
    /// A longer silence, in seconds, ends a trip.
    pub gap: f32,
    /// Remaining within `stay_radius` metres for `stay` seconds ends a trip.
    pub stay: f32,
    pub stay_radius: f32,
}

impl Default for TripRules {
    fn default() -> Self {
        Self { gap: 300.0, stay: 300.0, stay_radius: 60.0 }
    }
}

impl TripRules {
    /// Whether a silence between two times ends a trip.
    pub fn is_gap(&self, earlier: i64, later: i64) -> bool {
        let silence = later - earlier;
        if earlier < 0 { silence >= UNTIMED_GAP } else { silence as f32 / 1000.0 > self.gap }
    }
}

pub(crate) fn metres(a: &Fix, b: &Fix) -> f32 {
    Plane::at(a.at).distance(b.at)
}

/// Whether a road vehicle can have gone from one fix to a later one.
pub fn reachable(earlier: &Fix, later: &Fix) -> bool {
    metres(earlier, later) <= TOP_SPEED * later.seconds_since(earlier) + JUMP_SLACK
}
