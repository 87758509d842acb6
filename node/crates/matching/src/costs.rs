//! What the matcher believes. Route costs are in metres of the best kind of road; scores are in nats.
//!
//! docs/matching.md says how the numbers were chosen. A change to any needs a new [`crate::VERSION`].

use roads::{Edge, Turn};

/// Roads further from a fix than this many metres are not candidates, unless none is nearer.
pub const RADIUS: f32 = 50.0;
pub const WIDE_RADIUS: f32 = 150.0;
/// Nor are roads that score this much worse than the nearest.
pub const WORST_CANDIDATE: f32 = 9.0;
/// The most that a fix's nearest road scores: far from every road, the map is as likely wrong as the fix.
pub const OFF_ROAD: f32 = 7.0;
/// The score of calling a fix an outlier.
pub const SKIP: f32 = 11.0;
/// The score of a fix on a road in a tunnel, where few receivers get one.
pub const IN_TUNNEL: f32 = 1.5;
/// Turning round at a junction.
pub const U_TURN: f32 = 90.0;
/// What the search expects a metre of straight line to cost. Above one it is quicker, and hardly ever wrong.
pub const EXPECTED_PER_METRE: f32 = 1.15;

/// States this many nats behind the best are dropped. Close fixes share their
/// error, so a dense trace may favour the wrong one of two roads for a long time.
pub fn beam(seconds: f32) -> f32 {
    2.0 + 17.0 / (1.0 + (seconds / 15.0).powi(2))
}

/// Turning round between two junctions. A tracker that reports every few seconds shows the turn itself.
pub fn mid_edge_u_turn(reporting_seconds: f32) -> f32 {
    if reporting_seconds <= 5.0 { 70.0 } else { 135.0 }
}

pub fn per_metre(edge: &Edge) -> f32 {
    1.0 + 0.04 * f32::from(edge.class as u8)
}

pub fn turn(turn: &Turn) -> f32 {
    const RIGHT_ANGLE: f32 = 25.0;
    if turn.reverses { U_TURN } else { RIGHT_ANGLE / (90.0 * 90.0) * f32::from(turn.angle).powi(2) }
}

/// The score of a fix `distance` metres from its road: Gaussian near it, with a heavier tail.
pub fn emission(distance: f32, noise: f32) -> f32 {
    const KNEE: f32 = 2.5;
    let z = distance / noise;
    if z < KNEE { 0.5 * z * z } else { KNEE * (z - 0.5 * KNEE) }
}

/// The metres of detour that cost one nat. The longer a step, the less direct it tends to be.
pub fn metres_per_nat(seconds: f32, straight: f32) -> f32 {
    10.0 + 0.2 * seconds.min(120.0) + 0.05 * straight
}

/// The longest route that a step may take, in metres.
pub fn reach(seconds: f32, straight: f32) -> f32 {
    const TOP_SPEED: f32 = 40.0;
    // Over a long silence, only a fairly direct road explains where the vehicle turned up.
    let longest = if seconds > traces::SILENCE { 1.7 * straight + 500.0 } else { 3.0 * straight + 1000.0 };
    (TOP_SPEED * seconds).min(longest).max(1.5 * straight) + 100.0
}
