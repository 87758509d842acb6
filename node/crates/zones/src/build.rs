//! Builds the index from the root down.

use std::collections::HashMap;

use crate::index::{BRANCH, Clip, Leaf, steps};
use crate::zone::extent;
use crate::{Index, ZoneSet, crossing};

/// A cell with more edges is split.
const LEAF_EDGES: usize = 8;
/// The grid has at most `1 << GRID_BITS` cells each way, so that it stays in the cache.
const GRID_BITS: u32 = 9;
/// A cell with any edge is split down to this many levels below the grid, so that few points need a test.
const FINE_LEVELS: u32 = 5;
/// Clips and edges that the index may hold, however few the polygons have.
const ROOM: f64 = 4e6;

/// What one cell sees. The clips' ranges are places in `edges`.
#[derive(Default)]
struct Contents {
    clips: Vec<Clip>,
    edges: Vec<u32>,
}

impl Contents {
    fn size(&self) -> f64 {
        (self.clips.len() + self.edges.len()) as f64
    }
}

/// An edge that crosses a cut is kept on both sides. A cell is split only while either
/// allowance covers that, which bounds the index whatever the polygons are.
#[derive(Clone, Copy)]
struct Budget {
    /// How many times over the cell's contents may still be copied.
    copies: f64,
    /// The cell's share of `ROOM`.
    room: f64,
}

impl Budget {
    /// What each quarter gets, if the split is allowed.
    fn split(self, whole: &Contents, quarters: &[Contents; 4]) -> Option<Self> {
        let size: f64 = quarters.iter().map(Contents::size).sum();
        let sharers = quarters.iter().filter(|quarter| !quarter.edges.is_empty()).count();
        let copies = self.copies * whole.size() / size;
        (copies >= 1.0 || size <= self.room).then_some(Self { copies, room: self.room / sharers as f64 })
    }
}

struct Builder {
    index: Index,
    /// The leaves that have no edges, by the zones that cover them.
    plain: HashMap<Vec<u32>, u32>,
}

impl Index {
    pub fn new(set: &ZoneSet) -> Self {
        let (mut index, mut root) = (Self::default(), Contents::default());
        let mut zones: Vec<_> = set.namesakes().into_iter().zip(&set.zones).collect();
        zones.sort_by_key(|(number, _)| *number);
        for (zone, polygon) in zones.iter().flat_map(|(number, zone)| zone.polygons.iter().map(|p| (*number, p))) {
            let start = root.edges.len() as u32;
            for ring in polygon {
                root.edges.extend((index.vertices.len() as u32..).take(ring.len().saturating_sub(1)));
                index.vertices.extend(ring);
            }
            let edges = start..root.edges.len() as u32;
            root.clips.extend((!edges.is_empty()).then_some(Clip { zone, inside: false, edges }));
        }
        if root.edges.is_empty() {
            return index;
        }
        let [low, high] = extent(&index.vertices);
        index.origin = low.map(|degrees| steps(degrees) - 1);
        let size = [0, 1].map(|axis| (steps(high[axis]) - index.origin[axis]) as u64 + 1);
        let level = size[0].max(size[1]).next_power_of_two().ilog2();
        index.grid_level = level.saturating_sub(GRID_BITS);
        index.grid_size = size.map(|steps| steps.div_ceil(1 << index.grid_level));
        index.grid = vec![0; (index.grid_size[0] * index.grid_size[1]) as usize];
        index.zones = set.zones.len() as u32;
        let mut builder = Builder { index, plain: HashMap::new() };
        builder.leaf(&Contents::default(), 0);
        for zone in 0..builder.index.zones {
            builder.leaf(&Contents { clips: vec![Clip { zone, inside: true, edges: 0..0 }], edges: Vec::new() }, 0);
        }
        builder.cell(&root, [0, 0], level, Budget { copies: 12.0, room: ROOM });
        builder.index
    }
}

impl Builder {
    fn cell(&mut self, contents: &Contents, corner: [u64; 2], level: u32, budget: Budget) -> u32 {
        let (above_grid, coarse) = (level > self.index.grid_level, level + FINE_LEVELS > self.index.grid_level);
        if level > 0 && contents.edges.len() > if coarse { 0 } else { LEAF_EDGES } {
            let half = 1 << (level - 1);
            let corners = [[0, 0], [half, 0], [0, half], [half, half]].map(|[x, y]| [corner[0] + x, corner[1] + y]);
            let quarters = corners.map(|low| self.narrow(contents, corner, low, half));
            if let Some(budget) = budget.split(contents, &quarters) {
                let cells = [0, 1, 2, 3].map(|at| self.cell(&quarters[at], corners[at], level - 1, budget));
                self.index.cells.extend(cells);
                let branch = BRANCH | (self.index.cells.len() as u32 - 4);
                return if above_grid { branch } else { self.paint(branch, corner, level) };
            }
        }
        let leaf = self.leaf(contents, level);
        self.paint(leaf, corner, level)
    }

    fn narrow(&self, parent: &Contents, from: [u64; 2], corner: [u64; 2], width: u64) -> Contents {
        let [from, low, high] = [from, corner, corner.map(|at| at + width)].map(|cell| self.index.position(cell));
        let mut narrow = Contents::default();
        for clip in &parent.clips {
            let (start, mut inside) = (narrow.edges.len() as u32, clip.inside);
            for &first in &parent.edges[clip.edges.start as usize..clip.edges.end as usize] {
                let edge = self.index.edge(first);
                inside ^= from != low && crossing::separates(edge, from, low);
                narrow.edges.extend(crossing::touches(edge, low, high).then_some(first));
            }
            let edges = start..narrow.edges.len() as u32;
            narrow.clips.extend((inside || !edges.is_empty()).then_some(Clip { zone: clip.zone, inside, edges }));
        }
        narrow
    }

    fn leaf(&mut self, contents: &Contents, level: u32) -> u32 {
        let index = &mut self.index;
        let fresh = index.leaves.len() as u32;
        let zones = || contents.clips.iter().map(|clip| clip.zone).collect();
        let leaf = if contents.edges.is_empty() { *self.plain.entry(zones()).or_insert(fresh) } else { fresh };
        if leaf == fresh {
            let (start, shift) = (index.clips.len() as u32, index.edges.len() as u32);
            let moved = |clip: &Clip| Clip { edges: clip.edges.start + shift..clip.edges.end + shift, ..*clip };
            index.clips.extend(contents.clips.iter().map(moved));
            index.edges.extend(&contents.edges);
            index.leaves.push(Leaf { start, end: index.clips.len() as u32, level });
        }
        leaf
    }

    /// Points the grid cells that a cell covers at it.
    fn paint(&mut self, cell: u32, corner: [u64; 2], level: u32) -> u32 {
        let Index { grid, grid_level, grid_size, .. } = &mut self.index;
        if level >= *grid_level {
            let span = |axis: usize| {
                corner[axis] >> *grid_level..((corner[axis] + (1 << level)) >> *grid_level).min(grid_size[axis])
            };
            span(1).for_each(|row| span(0).for_each(|column| grid[(row * grid_size[0] + column) as usize] = cell));
        }
        cell
    }
}
