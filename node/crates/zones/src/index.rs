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
    pub(crate) leaves: Vec<Leaf>,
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

pub(crate) fn steps(degrees: f64) -> i64 {
    let scaled = degrees * STEPS;
    // Truncation is quicker than `floor`.
    (scaled as i64).saturating_sub(((scaled as i64) as f64 > scaled).into())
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
        let [x, y] = [0, 1].map(|axis| steps(point[axis]).wrapping_sub(self.origin[axis]) as u64);
        let mut level = self.grid_level;
        if x >> level >= self.grid_size[0] || y >> level >= self.grid_size[1] || point[0].is_nan() || point[1].is_nan()
        {
            return;
        }
        let mut cell = self.grid[((y >> level) * self.grid_size[0] + (x >> level)) as usize];
        while cell & BRANCH != 0 {
            level -= 1;
            cell = self.cells[(cell ^ BRANCH) as usize + (2 * (y >> level & 1) + (x >> level & 1)) as usize];
        }
        let leaf = &self.leaves[cell as usize];
        for clip in &self.clips[leaf.start as usize..leaf.end as usize] {
            let corner = || self.position([x, y].map(|at| at >> leaf.level << leaf.level));
            let covered = clip.edges.is_empty() || crossing::cover(self.edges_of(clip), corner(), clip.inside, point);
            if covered && zones.last() != Some(&clip.zone) {
                zones.push(clip.zone);
            }
        }
    }
}
