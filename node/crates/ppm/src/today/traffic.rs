//! How the fleet has lately driven each edge, and each square of the map.

use std::sync::Arc;

use foldhash::HashMap;
use roads::{Bounds, Class, EdgeIndex, Plane, Point, Roads};
use serde::{Deserialize, Serialize};

use super::recent::{Driving, Recent};
use crate::base::pages::Pages;

const SQUARE_METRES: f32 = 700.0;
/// A node that catches up gets the sums of so many edges at a time.
const PAGE_EDGES: usize = 100_000;

pub(super) type Lately = Recent<1200>;

/// Some of an edge, driven at a time in Unix milliseconds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TimedVisit(pub EdgeIndex, pub i64, pub Driving);

/// East, north, and a kind of road: each direction of a motorway is a kind of its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Square(i16, i16, u8);

#[derive(Clone)]
pub(super) struct Grid {
    pub roads: Arc<Roads>,
    plane: Plane,
}

impl Grid {
    pub fn square_of(&self, index: EdgeIndex) -> Square {
        let edge = self.roads.edge(index);
        let [x, y] = self.plane.place(edge.end);
        let mut kind = 0;
        if edge.class == Class::Motorway {
            let [from_x, from_y] = self.plane.place(self.roads.start(index));
            let [east, north] = [x - from_x, y - from_y];
            kind = 1 + 2 * u8::from(east + north > 0.0) + u8::from(east > north);
        }
        Square((x / SQUARE_METRES).floor() as i16, (y / SQUARE_METRES).floor() as i16, kind)
    }
}

pub struct Traffic {
    pub(super) grid: Grid,
    pub(super) edges: Pages<Lately>,
    pub(super) squares: HashMap<Square, Lately>,
}

/// Some of one node's sums, for another.
#[derive(Default, Serialize, Deserialize)]
pub struct TrafficPage {
    numbering: u64,
    edges: Vec<(EdgeIndex, Lately)>,
    squares: Vec<(Square, Lately)>,
    /// The edge to go on from. None on the last page.
    pub next: Option<EdgeIndex>,
}

impl Traffic {
    pub fn new(roads: Arc<Roads>) -> Self {
        let Bounds { west, south, east, north } = roads.bounds();
        let middle = Point::from_degrees((south + north) / 2.0, (west + east) / 2.0).unwrap_or_default();
        Self { grid: Grid { roads, plane: Plane::at(middle) }, edges: Pages::default(), squares: HashMap::default() }
    }

    pub fn is_of(&self, roads: &Roads) -> bool {
        self.grid.roads.numbering() == roads.numbering()
    }

    fn has(&self, edge: EdgeIndex) -> bool {
        (edge as usize) < self.grid.roads.edges().len()
    }

    pub fn add(&mut self, TimedVisit(edge, time, driving): TimedVisit) {
        if self.has(edge) {
            self.edges.get_mut(edge).add(driving, time);
            self.squares.entry(self.grid.square_of(edge)).or_default().add(driving, time);
        }
    }

    pub fn page_from(&self, first: EdgeIndex) -> TrafficPage {
        let known = self.edges.iter().skip(first as usize).filter(|(_, sum)| **sum != Lately::default());
        let mut edges: Vec<_> = known.map(|(edge, sum)| (edge, *sum)).take(PAGE_EDGES + 1).collect();
        let next = edges.get(PAGE_EDGES).map(|(edge, _)| *edge);
        edges.truncate(PAGE_EDGES);
        let squares = if first == 0 { self.squares.clone().into_iter().collect() } else { Vec::new() };
        TrafficPage { numbering: self.grid.roads.numbering(), edges, squares, next }
    }

    /// It is safe to repeat.
    pub fn catch_up(&mut self, page: TrafficPage) {
        if page.numbering != self.grid.roads.numbering() {
            return;
        }
        for (edge, sum) in page.edges {
            if self.has(edge) {
                self.edges.get_mut(edge).catch_up(sum);
            }
        }
        for (square, sum) in page.squares {
            self.squares.entry(square).or_default().catch_up(sum);
        }
    }
}
