//! A quad-tree whose leaves keep the original edges that touch them, under a grid that skips its top levels.
//!
//! Nothing is clipped and cell borders are exact binary fractions, so the answer is that of the original polygon.

use std::ops::Range;

use crate::crossing::{self, Edge};
use crate::{Lookup, Position};

/// The smallest cells in a degree: each is about 3 cm.
pub(crate) const STEPS: f64 = (1 << 22) as f64;
/// Marks a cell that is the first of four in `Index::cells`. Any other is a place in `Index::leaves`.
pub(crate) const BRANCH: u32 = 1 << 31;

/// One polygon as one cell sees it. With no edges, it covers the cell.
#[derive(Clone)]
pub(crate) struct Clip {
    pub zone: u32,
    /// Whether the cell's lowest corner is inside.
    pub inside: bool,
    pub edges: Range<u32>,
}

#[derive(Default)]
pub struct Index {
    pub(crate) vertices: Vec<Position>,
    /// Each is the place of an edge's first vertex.
    pub(crate) edges: Vec<u32>,
    pub(crate) clips: Vec<Clip>,
    /// Leaf 0 is in no zone, and leaf `n`, up to `zones`, is wholly in zone `n - 1` and no other.
    pub(crate) leaves: Vec<Leaf>,
    pub(crate) zones: u32,
    pub(crate) cells: Vec<u32>,
    /// Row by row; each cell is `1 << grid_level` steps wide.
    pub(crate) grid: Vec<u32>,
    pub(crate) grid_level: u32,
    pub(crate) grid_size: [u64; 2],
    /// The root's lowest corner, in steps.
    pub(crate) origin: [i64; 2],
}

/// A range of `Index::clips`, for a cell that is `1 << level` steps wide.
#[derive(Default)]
pub(crate) struct Leaf {
    pub start: u32,
    pub end: u32,
    pub level: u32,
}

/// Rounds down, several times as fast as `floor` and a cast. What is huge or not a number comes out beyond any grid.
pub(crate) fn steps(degrees: f64) -> i64 {
    /// A sum with this has no fraction, and its low bits count in ones.
    const WHOLE: f64 = (3u64 << 51) as f64;
    let (scaled, rounded) = (degrees * STEPS, degrees * STEPS + WHOLE);
    let rounded_up = (scaled + 0.0 - (rounded - WHOLE)).to_bits() >> 63;
    rounded.to_bits().wrapping_sub(WHOLE.to_bits() + rounded_up) as i64
}

impl Index {
    pub(crate) fn edge(&self, first_vertex: u32) -> Edge {
        [self.vertices[first_vertex as usize], self.vertices[first_vertex as usize + 1]]
    }

    pub(crate) fn position(&self, cell: [u64; 2]) -> Position {
        [0, 1].map(|axis| (self.origin[axis] + cell[axis] as i64) as f64 / STEPS)
    }

    fn edges_of(&self, clip: &Clip) -> impl Iterator<Item = Edge> + Clone {
        self.edges[clip.edges.start as usize..clip.edges.end as usize].iter().map(|&first| self.edge(first))
    }

    /// Steps from the root's corner.
    fn place(&self, point: Position) -> [u64; 2] {
        [0, 1].map(|axis| steps(point[axis]).wrapping_sub(self.origin[axis]) as u64)
    }

    fn grid_cell(&self, place: [u64; 2]) -> u32 {
        let [column, row] = place.map(|at| at >> self.grid_level);
        let inside = (column < self.grid_size[0]) & (row < self.grid_size[1]);
        if inside { self.grid[(row * self.grid_size[0] + column) as usize] } else { 0 }
    }

    /// The quarter of a branch, `1 << level` steps wide, that holds a place.
    fn quarter(&self, branch: u32, [x, y]: [u64; 2], level: u32) -> u32 {
        self.cells[(branch ^ BRANCH) as usize + (2 * (y >> level & 1) + (x >> level & 1)) as usize]
    }

    /// Reads a leaf's first and last edge, so that all of it is likely to be in the cache.
    fn warm(&self, leaf: u32) {
        let leaf = &self.leaves[leaf as usize];
        let ends =
            [self.clips[leaf.start as usize].edges.start, self.clips[leaf.end as usize - 1].edges.end.wrapping_sub(1)];
        std::hint::black_box(
            ends.map(|at| self.edges.get(at as usize).map_or(0.0, |&first| self.vertices[first as usize][0])),
        );
    }

    fn search_leaf(&self, leaf: u32, point: Position, mut found: impl FnMut(u32)) {
        let (leaf, mut last) = (&self.leaves[leaf as usize], None);
        let corner = self.position(self.place(point).map(|at| at >> leaf.level << leaf.level));
        for clip in &self.clips[leaf.start as usize..leaf.end as usize] {
            if last != Some(clip.zone) && crossing::cover(self.edges_of(clip), corner, clip.inside, point) {
                last = Some(clip.zone);
                found(clip.zone);
            }
        }
    }

    /// The zones in which a polygon crosses itself, in order.
    pub fn self_intersecting(&self) -> Vec<u32> {
        /// Keeps the search linear where many edges meet in one cell.
        const NEIGHBOURS: usize = 32;
        let crossed = |clip: &&Clip| {
            let edges = self.edges_of(clip);
            edges
                .clone()
                .enumerate()
                .any(|(at, one)| edges.clone().skip(at + 1).take(NEIGHBOURS).any(|other| crossing::cross(one, other)))
        };
        let zones: std::collections::BTreeSet<_> = self.clips.iter().filter(crossed).map(|clip| clip.zone).collect();
        zones.into_iter().collect()
    }

    pub fn bytes(&self) -> usize {
        let words = self.edges.len() + self.cells.len() + self.grid.len() + 3 * self.leaves.len();
        4 * words + size_of_val(&self.vertices[..]) + size_of_val(&self.clips[..])
    }
}

impl Lookup for Index {
    #[inline]
    fn find(&self, point: Position, zones: &mut Vec<u32>) {
        zones.clear();
        let place = self.place(point);
        let (mut cell, mut level) = (self.grid_cell(place), self.grid_level);
        while cell & BRANCH != 0 {
            level -= 1;
            cell = self.quarter(cell, place, level);
        }
        match cell {
            0 => {}
            leaf if leaf <= self.zones => zones.push(leaf - 1),
            leaf => self.search_leaf(leaf, point, |zone| zones.push(zone)),
        }
    }

    /// All points go down a level together, so that their cache misses overlap.
    fn find_all(&self, points: &[Position], first: u32) -> Vec<(u32, u32)> {
        let mut cells: Vec<_> = points.iter().map(|&point| self.grid_cell(self.place(point))).collect();
        let mut hard: Vec<_> = (0..points.len()).collect();
        keep(&mut hard, |at| cells[at] > self.zones);
        let mut sinking = hard.clone();
        for level in (0..self.grid_level).rev() {
            keep(&mut sinking, |at| cells[at] & BRANCH != 0);
            sinking.iter().for_each(|&at| cells[at] = self.quarter(cells[at], self.place(points[at]), level));
        }
        keep(&mut hard, |at| cells[at] > self.zones);
        hard.iter().for_each(|&at| self.warm(cells[at]));
        let mut hits = Vec::with_capacity(points.len());
        for ((&leaf, &point), number) in cells.iter().zip(points).zip(first..) {
            if leaf <= self.zones {
                hits.push((number, leaf.wrapping_sub(1)));
                hits.truncate(hits.len() - usize::from(leaf == 0));
            } else {
                self.search_leaf(leaf, point, |zone| hits.push((number, zone)));
            }
        }
        hits
    }
}

/// `Vec::retain` with no branch to mispredict.
fn keep(items: &mut Vec<usize>, wanted: impl Fn(usize) -> bool) {
    let mut kept = 0;
    for at in 0..items.len() {
        items[kept] = items[at];
        kept += usize::from(wanted(items[at]));
    }
    items.truncate(kept);
}
