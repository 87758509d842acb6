//! How well the fixes bear out a matched route.

use roads::{Plane, Roads};
use traces::Fix;

use crate::piece::{Anchor, Visit};

/// A fix so many metres from its road is about half as close as one on it.
const CLOSE_METRES: f32 = 25.0;
/// On a grid of streets, a way is at most this much longer than the straight line.
const GRID_DETOUR: f32 = 1.42;
/// A further detour is doubted beyond so many metres, and so many more for each second that it had.
const DOUBTED_METRES: f32 = 30.0;
const DOUBTED_METRES_A_SECOND: f32 = 0.5;
/// A tracker is silent when a step takes so many seconds, and so many times as long as its usual one.
const SILENT_SECONDS: f32 = 45.0;
const SILENT_STEPS: f32 = 8.0;
/// No car drives this many times the speed limit, and so many metres a second besides.
const SPEEDING: f32 = 1.5;
const SPEEDING_SLACK: f32 = 10.0;
/// What is left of a step's support if no tunnel explains its silence, or if it is too fast for its road.
const UNEXPLAINED: f32 = 0.45;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Support {
    /// From 0 to 1: how near the placed fixes are to the route.
    pub closeness: f32,
    /// From 0 to 1: the square of the share of the route's length that its fixes bear out.
    pub confidence: f32,
}

/// The road between two placed fixes.
#[derive(Default)]
struct Stretch {
    metres: f32,
    tunnel_metres: f32,
    /// The least time in which a car can drive it.
    least_seconds: f32,
}

fn stretch(roads: &Roads, visits: &[Visit], from: &Anchor, to: &Anchor) -> Stretch {
    let mut stretch = Stretch::default();
    for (at, visit) in visits.iter().enumerate().take(to.place.visit + 1).skip(from.place.visit) {
        let start = if at == from.place.visit { from.place.offset } else { visit.from };
        let end = if at == to.place.visit { to.place.offset } else { visit.to };
        let metres = (end - start).max(0.0);
        let edge = roads.edge(visit.edge);
        stretch.metres += metres;
        stretch.tunnel_metres += if edge.is_tunnel { metres } else { 0.0 };
        stretch.least_seconds += metres / (SPEEDING * f32::from(edge.lenient_limit) / 3.6 + SPEEDING_SLACK);
    }
    stretch
}

fn closeness(anchor: &Anchor) -> f32 {
    (-0.5 * (anchor.place.distance / CLOSE_METRES).powi(2)).exp()
}

/// The median of a sample of the steps.
fn usual_seconds(fixes: &[Fix]) -> f32 {
    let mut steps: Vec<f32> =
        fixes.windows(2).step_by(1 + fixes.len() / 64).map(|pair| pair[1].seconds_since(&pair[0])).collect();
    steps.sort_by(f32::total_cmp);
    steps.get(steps.len() / 2).copied().unwrap_or_default()
}

/// There are two `anchors` or more.
pub(crate) fn support(roads: &Roads, fixes: &[Fix], visits: &[Visit], anchors: &[Anchor]) -> Support {
    let is_timed = fixes[0].is_timed();
    let silence = SILENT_SECONDS.max(SILENT_STEPS * usual_seconds(fixes));
    let mut supported = 0.0;
    let mut all = 0.0;
    for [from, to] in anchors.array_windows() {
        let road = stretch(roads, visits, from, to);
        let seconds = fixes[to.fix].seconds_since(&fixes[from.fix]);
        let straight = Plane::at(fixes[from.fix].at).distance(fixes[to.fix].at);
        let detour =
            (road.metres - GRID_DETOUR * straight).max(0.0) / (DOUBTED_METRES + DOUBTED_METRES_A_SECOND * seconds);
        let mut share = (closeness(from) + closeness(to)) / (2.0 + f32::from(to.outliers_before));
        share *= (-0.5 * detour * detour).exp();
        let is_silent = seconds > silence
            && fixes[from.fix..=to.fix].windows(2).any(|pair| pair[1].seconds_since(&pair[0]) > silence);
        let is_unexplained = is_silent && 2.0 * road.tunnel_metres < road.metres;
        if is_timed && (is_unexplained || seconds + 1.0 < road.least_seconds) {
            share *= UNEXPLAINED;
        }
        // The extra metre gives a vehicle that stands a confidence too.
        supported += share * (road.metres + 1.0);
        all += road.metres + 1.0;
    }
    Support {
        closeness: anchors.iter().map(closeness).sum::<f32>() / anchors.len() as f32,
        confidence: (supported / all).powi(2),
    }
}
