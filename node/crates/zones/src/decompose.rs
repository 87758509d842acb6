//! Cuts a polygon into the quadrants of its box until the pieces are small.

use crate::zone::add_hole;
use crate::zone::extent;
use crate::{Polygon, Position};

/// The corner of a box with one vertex in it already takes eight.
pub const FEWEST_VERTICES: usize = 10;
/// Only edges that all meet in one point are still too many after so many cuts.
const DEEPEST: u32 = 40;

/// Pieces of fewer than `max_vertices` vertices, closing ones included.
pub fn decompose(polygon: &Polygon, max_vertices: usize) -> Vec<Polygon> {
    let (mut pieces, mut pending) = (Vec::new(), vec![(polygon.clone(), 0)]);
    while let Some((piece, depth)) = pending.pop() {
        if depth == DEEPEST || piece.iter().map(Vec::len).sum::<usize>() < max_vertices {
            pieces.push(piece);
            continue;
        }
        let [x, y] = [0, 1].map(|axis| middle(&piece, axis));
        let quadrants = cut(piece, 0, x).into_iter().flat_map(|half| cut(half, 1, y));
        pending.extend(quadrants.map(|quadrant| (quadrant, depth + 1)));
    }
    pieces
}

/// The middle of the box, or a little beside it where a vertex lies there.
fn middle(polygon: &Polygon, axis: usize) -> f64 {
    let [low, high] = extent(polygon.iter().flatten()).map(|corner| corner[axis]);
    let at = |nudge: u32| low + (high - low) * (0.5 + f64::from(nudge) * 1.3e-4);
    let clear = |cut: &f64| polygon.iter().flatten().all(|vertex| (vertex[axis] - cut).abs() > (high - low) * 1e-9);
    (0..64).map(at).find(clear).unwrap_or(at(0))
}

/// The parts on both sides of a line.
fn cut(polygon: Polygon, axis: usize, line: f64) -> Vec<Polygon> {
    let is_high = |vertex: &Position| vertex[axis] > line;
    // Each chain runs from one crossing of the line to the next.
    let (mut chains, mut whole): (Vec<Vec<Position>>, Polygon) = Default::default();
    for ring in polygon {
        let Some(first) = ring.array_windows().position(|[a, b]| is_high(a) != is_high(b)) else {
            whole.push(ring);
            continue;
        };
        let mut chain = Vec::new();
        for &[a, b] in ring.array_windows().cycle().skip(first).take(ring.len()) {
            if is_high(&a) != is_high(&b) {
                let mut crossing = [line; 2];
                crossing[1 - axis] = a[1 - axis] + (line - a[axis]) / (b[axis] - a[axis]) * (b[1 - axis] - a[1 - axis]);
                chain.push(crossing);
                chains.extend(Some(std::mem::replace(&mut chain, vec![crossing])).filter(|done| done.len() > 1));
            }
            chain.push(b);
        }
    }
    if chains.is_empty() {
        return vec![whole];
    }
    let (high, low) = chains.into_iter().partition(|chain: &Vec<Position>| is_high(&chain[1]));
    let mut parts: Vec<Polygon> =
        [low, high].into_iter().flat_map(|side| join(side, 1 - axis)).map(|shell| vec![shell]).collect();
    whole.into_iter().for_each(|hole| add_hole(&mut parts, hole));
    parts
}

/// Closes the chains of one side into rings. Along the line, the interior lies
/// between the first crossing and the second, the third and the fourth, and so on.
fn join(mut chains: Vec<Vec<Position>>, along: usize) -> Vec<Vec<Position>> {
    // End 2c is the first vertex of chain c, and 2c + 1 its last.
    let place = |end: &usize| chains[end / 2][(end % 2) * (chains[end / 2].len() - 1)][along];
    let mut ends: Vec<usize> = (0..2 * chains.len()).collect();
    ends.sort_by(|a, b| place(a).total_cmp(&place(b)));
    let mut partner = ends.clone();
    ends.chunks_exact(2).for_each(|pair| (partner[pair[0]], partner[pair[1]]) = (pair[1], pair[0]));
    let mut rings = Vec::new();
    for first in 0..chains.len() {
        let (mut ring, mut end) = (Vec::new(), 2 * first);
        while !chains[end / 2].is_empty() {
            let chain = chains[end / 2].drain(..);
            if end % 2 == 0 {
                ring.extend(chain)
            } else {
                ring.extend(chain.rev())
            }
            end = partner[end ^ 1];
        }
        ring.extend(ring.first().copied());
        ring.dedup();
        rings.extend((ring.len() > 3).then_some(ring));
    }
    rings
}
