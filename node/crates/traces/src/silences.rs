//! Whether a trip goes on through a silence, by how the vehicle reports and how it moved on either side.

use crate::Fix;
use crate::rules::{SILENCE, STAY_RADIUS, is_silence, metres};

/// How often a vehicle reports is judged from so many seconds on either side, and from at least so many steps.
const AROUND_SECONDS: f32 = 3600.0;
const FEWEST_STEPS: usize = 2;
/// A silence of up to so many usual steps is a missed report.
const MISSED_STEPS: f32 = 2.5;
/// In metres a second, as the crow flies: the least for a sparse tracker's vehicle to be under way, and for any to be driving.
const UNDER_WAY: f32 = 1.0;
const DRIVING: f32 = 5.0;
/// Speed before and after is taken over so many seconds. Through the silence the vehicle keeps this share of the lesser.
const SPEED_SECONDS: f32 = 30.0;
const KEPT_SPEED: f32 = 0.5;

/// The stretches of sorted fixes between the silences that end a trip.
pub(crate) fn unbroken(fixes: &[Fix]) -> Vec<&[Fix]> {
    let mut stretches = Vec::new();
    let mut start = 0;
    for after in 1..fixes.len() {
        if is_silence(fixes[after - 1].time, fixes[after].time) && !drives_through(fixes, after) {
            stretches.push(&fixes[start..after]);
            start = after;
        }
    }
    stretches.push(&fixes[start..]);
    stretches
}

/// The silence is just before the fix at `after`.
fn drives_through(fixes: &[Fix], after: usize) -> bool {
    let (earlier, later) = fixes.split_at(after);
    let last = &earlier[after - 1];
    let seconds = later[0].seconds_since(last);
    let speed = metres(last, &later[0]) / seconds;
    // Such a step is left whole, to be found as a stay.
    if metres(last, &later[0]) <= STAY_RADIUS {
        return true;
    }
    if usual_step(fixes, after).is_some_and(|usual| seconds <= MISSED_STEPS * usual) {
        return speed >= UNDER_WAY;
    }
    let around = speed_from(earlier.iter().rev()).min(speed_from(later.iter()));
    around >= DRIVING && speed >= DRIVING.max(KEPT_SPEED * around)
}

/// The median seconds of the other steps around.
fn usual_step(fixes: &[Fix], after: usize) -> Option<f32> {
    let first = fixes.partition_point(|fix| fixes[after - 1].seconds_since(fix) > AROUND_SECONDS);
    let end = fixes.partition_point(|fix| fix.seconds_since(&fixes[after]) <= AROUND_SECONDS);
    let others = (first + 1..end).filter(|&at| at != after);
    let mut steps: Vec<f32> = others.map(|at| fixes[at].seconds_since(&fixes[at - 1])).collect();
    let middle = steps.len() / 2;
    (steps.len() >= FEWEST_STEPS).then(|| *steps.select_nth_unstable_by(middle, f32::total_cmp).1)
}

/// From the first of some fixes, forward or backward in time. Zero where none is near enough in time to tell.
fn speed_from<'a>(mut fixes: impl Iterator<Item = &'a Fix>) -> f32 {
    let Some(first) = fixes.next() else { return 0.0 };
    let mut speed = 0.0;
    for fix in fixes.take_while(|fix| fix.seconds_since(first).abs() <= SILENCE) {
        let seconds = fix.seconds_since(first).abs();
        speed = metres(first, fix) / seconds.max(1.0);
        if seconds >= SPEED_SECONDS {
            break;
        }
    }
    speed
}
