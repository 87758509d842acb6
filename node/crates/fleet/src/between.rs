//! The way between two fixes, where it is not in doubt.

use roads::Plane;
use traces::Fix;

/// Metres between the points of a way.
pub(crate) const SPACING: f32 = 15.0;
/// A step of at most so many seconds leaves no time for another way.
const BRIEF_SECONDS: f32 = 10.0;
/// Nor does one of up to so many, if it keeps the heading and nearly the speed of the step before.
const LONGEST_SECONDS: f32 = 60.0;
const WIDEST_TURN_DEGREES: f32 = 15.0;
const LEAST_SHARE_OF_SPEED: f32 = 0.8;
/// In metres a second. A slower vehicle has had time to go round a block.
const LEAST_SPEED: f32 = 5.0;

fn goes_straight_on(before: &Fix, from: &Fix, to: &Fix) -> bool {
    let plane = Plane::at(from.at);
    let speed_before = plane.distance(before.at) / from.seconds_since(before);
    let speed = plane.distance(to.at) / to.seconds_since(from);
    let is_steady = speed_before >= LEAST_SPEED && speed >= LEAST_SHARE_OF_SPEED * speed_before;
    let straightness = -(plane.bearing(to.at) - plane.bearing(before.at)).cos();
    is_steady && straightness >= WIDEST_TURN_DEGREES.to_radians().cos()
}

/// Points on the line from one fix to the next, each at a time between theirs. None where the vehicle may have gone otherwise.
pub(crate) fn way(before: Option<&Fix>, from: &Fix, to: &Fix) -> Vec<Fix> {
    let seconds = to.seconds_since(from);
    let is_sure = seconds <= BRIEF_SECONDS
        || (seconds <= LONGEST_SECONDS && before.is_some_and(|before| goes_straight_on(before, from, to)));
    if !is_sure {
        return Vec::new();
    }
    let milliseconds = to.time - from.time;
    let parts = ((Plane::at(from.at).distance(to.at) / SPACING).ceil() as i64).min(milliseconds);
    let point = |part: i64| Fix {
        time: from.time + milliseconds * part / parts,
        at: from.at.towards(to.at, part as f32 / parts as f32),
        occupied: from.occupied,
    };
    (1..parts).map(point).collect()
}
