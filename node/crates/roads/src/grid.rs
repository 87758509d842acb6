//! A hash grid of road segments: the roads near a fix in a few memory reads.

use std::ops::Range;

use foldhash::HashMap;

use crate::point::UNIT;
use crate::{EdgeIndex, Plane, Point, Roads};

/// A cell is 2^14 ten-millionths of a degree each way: 182 m north to south.
const CELL_BITS: u32 = 14;
/// A longer straight segment, about 110 km, is a mapping error or crosses the antimeridian.
const LONGEST_SEGMENT: u32 = 10_000_000;

/// The point of an edge that is nearest to a position.
#[derive(Clone, Copy, Debug)]
pub struct Snap {
    pub edge: EdgeIndex,
    /// Metres along the edge.
    pub offset: f32,
    /// Metres from the position.
    pub distance: f32,
}

#[derive(Clone, Copy)]
struct Segment {
    ends: [Point; 2],
    offsets: [f32; 2],
    edge: EdgeIndex,
}

#[derive(Default)]
pub(crate) struct Grid {
    cells: HashMap<(i32, i32), Range<u32>>,
    segments: Vec<Segment>,
}

impl Grid {
    pub fn bytes(&self) -> usize {
        self.cells.capacity() * size_of::<((i32, i32), Range<u32>)>() + size_of_val(&self.segments[..])
    }

    pub fn new(roads: &Roads) -> Self {
        let mut placed = Vec::new();
        for edge in roads.one_of_each_road() {
            for (a, b) in roads.vertices(edge).zip(roads.vertices(edge).skip(1)) {
                let segment = Segment { ends: [a.1, b.1], offsets: [a.2, b.2], edge };
                placed.extend(cells_along(a.1, b.1).map(|cell| (cell, segment)));
            }
        }
        placed.sort_unstable_by_key(|(cell, segment)| (*cell, segment.edge, segment.offsets.map(f32::to_bits)));
        placed.dedup_by_key(|(cell, segment)| (*cell, segment.edge, segment.offsets));
        let (mut cells, mut start) = (HashMap::default(), 0);
        for same in placed.chunk_by(|a, b| a.0 == b.0) {
            cells.insert(same[0].0, start..start + same.len() as u32);
            start += same.len() as u32;
        }
        Self { cells, segments: placed.into_iter().map(|(_, segment)| segment).collect() }
    }
}

fn cells_between(low: Point, high: Point) -> impl Iterator<Item = (i32, i32)> {
    let columns = low.lon >> CELL_BITS..=high.lon >> CELL_BITS;
    (low.lat >> CELL_BITS..=high.lat >> CELL_BITS).flat_map(move |row| columns.clone().map(move |column| (row, column)))
}

/// The cells under the boxes of a segment's short stretches, some more than once.
fn cells_along(a: Point, b: Point) -> impl Iterator<Item = (i32, i32)> {
    let span = a.lat.abs_diff(b.lat).max(a.lon.abs_diff(b.lon));
    let stretches = if span > LONGEST_SEGMENT { 0 } else { (span >> CELL_BITS) + 1 };
    (0..stretches).flat_map(move |i| {
        let [p, q] = [i, i + 1].map(|i| a.towards(b, i as f32 / stretches as f32));
        let low = Point { lat: p.lat.min(q.lat), lon: p.lon.min(q.lon) };
        cells_between(low, Point { lat: p.lat.max(q.lat), lon: p.lon.max(q.lon) })
    })
}

impl Roads {
    /// Fills `snaps` with one direction of each road within `radius` metres.
    ///
    /// A road that bends back past the position gives one snap for each pass.
    pub fn snap(&self, point: Point, radius: f32, snaps: &mut Vec<Snap>) {
        snaps.clear();
        let plane = Plane::at(point);
        let (north, east) = ((radius / UNIT) as i32, (radius / plane.east) as i32);
        let low = Point { lat: point.lat - north, lon: point.lon.saturating_sub(east) };
        let high = Point { lat: point.lat + north, lon: point.lon.saturating_add(east) };
        for cell in cells_between(low, high).filter_map(|cell| self.grid.cells.get(&cell)) {
            for segment in &self.grid.segments[cell.start as usize..cell.end as usize] {
                let (squared, share) = plane.project(segment.ends[0], segment.ends[1]);
                if squared > radius * radius {
                    continue;
                }
                let [from, to] = segment.offsets;
                let snap = Snap { edge: segment.edge, offset: from + share * (to - from), distance: squared.sqrt() };
                let same_pass = |other: &&mut Snap| {
                    other.edge == snap.edge
                        && (other.offset - snap.offset).abs() <= 1.5 * (other.distance + snap.distance)
                };
                match snaps.iter_mut().rev().find(same_pass) {
                    Some(other) if snap.distance < other.distance => *other = snap,
                    Some(_) => {}
                    None => snaps.push(snap),
                }
            }
        }
    }
}
