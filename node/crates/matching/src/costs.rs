//! What the matcher believes. Route costs are in metres of the best kind of road; scores are in nats.

use roads::{Edge, Turn};

use crate::tune;

/// Roads further from a fix than this many metres are not candidates.
pub fn radius() -> f32 {
    tune(0, 50.0)
}
/// The radius for a fix that has no road within the first.
pub fn wide_radius() -> f32 {
    tune(1, 100.0)
}
/// States this many nats behind the best are dropped.
pub fn beam(seconds: f32) -> f32 {
    tune(2, 5.0) + tune(20, 25.0) / (1.0 + (seconds / 15.0).powi(2))
}
/// The score of calling a fix an outlier.
pub fn skip() -> f32 {
    tune(3, 10.0)
}
/// Turning round, at a junction or between two.
pub fn u_turn() -> f32 {
    tune(4, 100.0)
}

/// Never below one, so that the straight line is a lower bound for the search.
pub fn per_metre(edge: &Edge) -> f32 {
    1.0 + tune(5, 0.04) * f32::from(edge.class as u8)
}

pub fn turn(turn: &Turn) -> f32 {
    let sharpness = f32::from(turn.angle) / 90.0;
    if turn.reverses { u_turn() } else { tune(6, 10.0) * sharpness * sharpness }
}

/// The score of a fix `distance` metres from its road: Gaussian near it, with a heavier tail.
pub fn emission(distance: f32, noise: f32) -> f32 {
    let (z, knee) = (distance / noise, tune(7, 2.0));
    if z < knee { 0.5 * z * z } else { knee * (z - 0.5 * knee) }
}

/// The metres of detour that cost one nat. The longer a step, the less direct it tends to be.
pub fn metres_per_nat(seconds: f32, straight: f32) -> f32 {
    tune(8, 8.0) + tune(9, 0.2) * seconds.min(120.0) + tune(10, 0.02) * straight
}

/// The longest route that a step may take, in metres.
pub fn reach(seconds: f32, straight: f32) -> f32 {
    let in_time = (tune(11, 40.0) * seconds).min(tune(12, 3.0) * straight + 1000.0);
    in_time.max(1.5 * straight) + 100.0
}
