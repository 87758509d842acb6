//! Chooses the fixes that are worth a Viterbi step, and estimates their noise.

use roads::Plane;
use traces::Fix;

/// In metres: between kept fixes, and the error of a usual receiver.
const SPACING: f32 = 35.0;
const USUAL_NOISE: f32 = 7.0;

/// The first fix, the last, and between them those far enough from the one kept before.
/// Closer ones add jitter and time but no information.
pub fn thin(fixes: &[Fix]) -> Vec<usize> {
    let Some(first) = fixes.first() else { return Vec::new() };
    let (mut kept, mut plane) = (vec![0], Plane::at(first.at));
    for (index, fix) in fixes.iter().enumerate().skip(1) {
        if plane.distance(fix.at) >= SPACING || index == fixes.len() - 1 {
            kept.push(index);
            plane = Plane::at(fix.at);
        }
    }
    kept
}

/// The standard deviation of position error, in metres. In a dense trace, how far fixes
/// stand from the line between their neighbours shows a noisy receiver; it cannot show
/// a steady offset, so it only ever raises the estimate.
pub fn noise(fixes: &[Fix]) -> f32 {
    let dense =
        fixes.windows(3).step_by(1 + fixes.len() / 64).filter(|three| three[2].seconds_since(&three[0]) <= 10.0);
    let mut offsets: Vec<f32> = dense.map(|three| Plane::at(three[1].at).project(three[0].at, three[2].at).0).collect();
    if offsets.len() < 5 {
        return USUAL_NOISE;
    }
    let middle = offsets.len() / 2;
    offsets.select_nth_unstable_by(middle, f32::total_cmp).1.sqrt().clamp(USUAL_NOISE, 30.0)
}
