//! What ends a trip, and what a vehicle can have driven. The values are fixed, so that trips depend on the fixes alone.

use roads::Plane;

use crate::Fix;

/// Metres a second that no road vehicle reaches.
pub(crate) const TOP_SPEED: f32 = 70.0;
/// How far GPS error alone may move a fix, in metres.
pub(crate) const JUMP_SLACK: f32 = 150.0;
/// A longer step, in seconds, ends a trip unless the fixes around it show that the trip went on.
pub const SILENCE: f32 = 300.0;
/// A longer step, in seconds, always does.
pub const GAP: f32 = 1500.0;
/// Remaining within so many metres for so many seconds ends a trip.
pub const STAY_RADIUS: f32 = 60.0;
pub const STAY: f32 = 300.0;
/// Tracks that have no times are told apart by so many milliseconds of their stand-in time.
const UNTIMED_GAP: i64 = 3_600_000;

pub(crate) fn is_silence(earlier: i64, later: i64) -> bool {
    earlier >= 0 && later - earlier > SILENCE as i64 * 1000
}

/// Whether no trip spans two times.
pub fn is_gap(earlier: i64, later: i64) -> bool {
    let step = later - earlier;
    if earlier < 0 { step >= UNTIMED_GAP } else { step > GAP as i64 * 1000 }
}

pub(crate) fn metres(a: &Fix, b: &Fix) -> f32 {
    Plane::at(a.at).distance(b.at)
}

/// Whether a road vehicle can have gone from one fix to a later one.
#[inline]
pub fn reachable(earlier: &Fix, later: &Fix) -> bool {
    let most_metres = TOP_SPEED * later.seconds_since(earlier) + JUMP_SLACK;
    let is_surely = Plane::stretched_at(earlier.at).distance(later.at) <= most_metres;
    is_surely || metres(earlier, later) <= most_metres
}
