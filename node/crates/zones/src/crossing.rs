//! Exact predicates on one edge.
//!
//! A point that lies on an edge's line is treated as if moved right by an infinitely
//! small step and up by a smaller one still. No path then passes through a vertex,
//! so the parity of its crossings depends on its ends alone.

use robust::{Coord, orient2d};

use crate::Position;

pub type Edge = [Position; 2];

/// Positive where `point` is to the left, zero exactly on the line.
fn orientation([a, b]: Edge, point: Position) -> f64 {
    let coord = |[x, y]: Position| Coord { x, y };
    orient2d(coord(a), coord(b), coord(point))
}

fn is_left(edge @ [a, b]: Edge, point: Position) -> bool {
    match orientation(edge, point) {
        0.0 if a[1] == b[1] => b[0] > a[0],
        0.0 => b[1] < a[1],
        side => side > 0.0,
    }
}

/// Whether the edge crosses the step between two points that share their coordinate on `axis`.
#[inline(always)]
fn crosses(edge @ [a, b]: Edge, axis: usize, from: Position, to: Position) -> bool {
    (a[axis] > from[axis]) != (b[axis] > from[axis]) && is_left(edge, from) != is_left(edge, to)
}

/// Whether the edge crosses an odd number of times the path that goes up from `from`, then across to `to`.
#[inline(always)]
pub fn separates(edge: Edge, from: Position, to: Position) -> bool {
    let bend = [from[0], to[1]];
    crosses(edge, 0, from, bend) != crosses(edge, 1, bend, to)
}

pub fn holds(edge @ [a, b]: Edge, point: Position) -> bool {
    let between = |axis: usize| {
        (a[axis] <= point[axis]) == (point[axis] <= b[axis]) || point[axis] == a[axis] || point[axis] == b[axis]
    };
    between(0) && between(1) && orientation(edge, point) == 0.0
}

/// Whether the edge has a point in the closed box.
pub fn touches(edge @ [a, b]: Edge, low: Position, high: Position) -> bool {
    let apart =
        |axis: usize| a[axis] < low[axis] && b[axis] < low[axis] || a[axis] > high[axis] && b[axis] > high[axis];
    if apart(0) || apart(1) {
        return false;
    }
    if (0..2).all(|axis| low[axis] <= a[axis] && a[axis] <= high[axis]) {
        return true;
    }
    let sides = [low, [low[0], high[1]], high, [high[0], low[1]]].map(|corner| orientation(edge, corner));
    !sides.iter().all(|&side| side > 0.0) && !sides.iter().all(|&side| side < 0.0)
}

/// Whether two edges cross at a point inside both.
pub fn cross(one: Edge, other: Edge) -> bool {
    let straddles = |line: Edge, [a, b]: Edge| orientation(line, a) * orientation(line, b) < 0.0;
    straddles(one, other) && straddles(other, one)
}

/// Whether some edges cover a point, given that they are all that meet the path from `corner`.
pub fn cover(edges: impl Iterator<Item = Edge>, corner: Position, mut inside: bool, point: Position) -> bool {
    for edge in edges {
        if holds(edge, point) {
            return true;
        }
        inside ^= separates(edge, corner, point);
    }
    inside
}

/// Whether rings cover a point, by a test of every edge.
pub fn rings_cover(rings: &[Vec<Position>], point: Position) -> bool {
    let edges = rings.iter().flat_map(|ring| ring.array_windows().copied());
    let level = edges.filter(|[a, b]: &Edge| a[1].min(b[1]) <= point[1] && point[1] <= a[1].max(b[1]));
    cover(level, [-1e3, point[1]], false, point)
}
