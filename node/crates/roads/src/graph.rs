//! The road graph, in flat arrays.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::OnceLock;

use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, RTree};

use crate::forks::Forks;
use crate::grid::{Grid, Snap};
use crate::lanes::Lanes;
use crate::parts::Parts;
use crate::{Bounds, Class, Plane, Point, TurnGraph, Usage};

/// An edge's place in one [`Roads`]. Its id, from [`Roads::id`], is what lasts.
pub type EdgeIndex = u32;

/// One direction of a road between two junctions.
#[derive(Clone, Debug)]
pub struct Edge {
    /// In metres.
    pub length: f32,
    pub end: Point,
    /// The same road in the other direction.
    pub twin: Option<EdgeIndex>,
    pub class: Class,
    /// In km/h.
    pub speed_limit: u8,
    /// The same for judging a trace: a ramp that states none is as fast as its road.
    pub lenient_limit: u8,
    pub usage: Usage,
    pub is_toll: bool,
    pub is_tunnel: bool,
    pub(crate) has_locked_gate: bool,
    pub(crate) backward: bool,
    pub(crate) name: u32,
    pub(crate) shape: Range<u32>,
    pub(crate) turns: Range<u32>,
}

impl Edge {
    pub fn seconds_at_limit(&self) -> f32 {
        self.length * 3.6 / f32::from(self.speed_limit)
    }

    /// Whether a route may drive all of it.
    pub fn is_passable(&self) -> bool {
        self.usage != Usage::Closed && !self.has_locked_gate
    }
}

/// A legal way on from the end of an edge.
#[derive(Clone, Copy, Debug)]
pub struct Turn {
    pub to: EdgeIndex,
    /// The change of heading in degrees, positive to the right.
    pub angle: i16,
    /// Back along the same road.
    pub reverses: bool,
}

/// The first node, the second (0 where that is the last) and the last.
pub(crate) type EdgeKey = [i64; 3];

type RoadBox = GeomWithData<Rectangle<[f64; 2]>, EdgeIndex>;

pub struct Roads {
    /// Sorted, and parallel to `edges`.
    pub(crate) keys: Vec<EdgeKey>,
    pub(crate) edges: Vec<Edge>,
    pub(crate) turns: Vec<Turn>,
    /// The nodes of all shapes, with their positions and their metres along the shape.
    pub(crate) nodes: Vec<i64>,
    pub(crate) points: Vec<Point>,
    pub(crate) offsets: Vec<f32>,
    pub(crate) names: Vec<String>,
    pub(crate) bounds: Bounds,
    pub(crate) grid: Grid,
    pub(crate) lanes: Lanes,
    pub(crate) has_marks: bool,
    /// Sorted.
    pub(crate) barring_cars: Vec<EdgeIndex>,
    /// Sorted node ids.
    pub(crate) locked_gates: Vec<i64>,
    pub(crate) numbering: u64,
    pub(crate) forks: OnceLock<Forks>,
    pub(crate) turn_graph: OnceLock<TurnGraph>,
    pub(crate) parts: OnceLock<Parts>,
    pub(crate) tree: OnceLock<RTree<RoadBox>>,
}

impl Roads {
    /// Differs between two maps unless each number stands for the same edge in both.
    pub fn numbering(&self) -> u64 {
        self.numbering
    }

    pub fn edges(&self) -> &[Edge] {
        &self.edges
    }

    #[inline]
    pub fn edge(&self, edge: EdgeIndex) -> &Edge {
        &self.edges[edge as usize]
    }

    #[inline]
    pub fn lanes(&self) -> &Lanes {
        &self.lanes
    }

    /// False for a map that an earlier release read, and that so lacks tolls, locked gates and more.
    pub fn has_marks(&self) -> bool {
        self.has_marks
    }

    /// False for an edge that only taxis may drive, or that is said to be narrower than a car.
    pub fn is_for_cars(&self, edge: EdgeIndex) -> bool {
        self.edge(edge).usage != Usage::Closed && self.barring_cars.binary_search(&edge).is_err()
    }

    pub(crate) fn is_locked_gate(&self, node: i64) -> bool {
        self.locked_gates.binary_search(&node).is_ok()
    }

    /// Whether a route may drive these metres of an edge. It may drive up to a gate, but not away from it.
    pub fn may_drive(&self, edge: EdgeIndex, metres: Range<f32>) -> bool {
        let is_in_the_way = |(node, _, offset)| metres.contains(&offset) && self.is_locked_gate(node);
        self.edge(edge).is_passable()
            || self.edge(edge).usage != Usage::Closed && !self.vertices(edge).any(is_in_the_way)
    }

    pub fn bounds(&self) -> Bounds {
        self.bounds
    }

    /// `first_last` for a straight edge and `first_second_last` for any other, in OSM node ids.
    pub fn id(&self, edge: EdgeIndex) -> String {
        let ([first, second, last], mut id, mut digits) =
            (self.keys[edge as usize], String::with_capacity(36), itoa::Buffer::new());
        for node in [first].into_iter().chain((second != 0).then_some(second)) {
            id.push_str(digits.format(node));
            id.push('_');
        }
        id + digits.format(last)
    }

    pub fn find(&self, id: &str) -> Option<EdgeIndex> {
        // Only the one spelling that `id` writes, or two ids would name one edge.
        let number = |part: &str| part.parse().ok().filter(|_| part == "0" || !part.starts_with(['0', '+']));
        let (first, rest) = id.split_once('_')?;
        let (second, last) = match rest.split_once('_') {
            Some((second, last)) => (number(second).filter(|&node| node != 0)?, last),
            None => (0, rest),
        };
        self.keys.binary_search(&[number(first)?, second, number(last)?]).ok().map(|index| index as EdgeIndex)
    }

    pub fn name(&self, edge: EdgeIndex) -> Option<&str> {
        Some(self.names[self.edge(edge).name as usize].as_str()).filter(|name| !name.is_empty())
    }

    /// Sorted by the edge that they lead to. Of these, [`Self::lanes`] may ban some to a vehicle, by where it came from.
    #[inline]
    pub fn turns(&self, edge: EdgeIndex) -> &[Turn] {
        let Range { start, end } = self.edge(edge).turns;
        &self.turns[start as usize..end as usize]
    }

    #[inline]
    pub fn forks(&self) -> &Forks {
        self.forks.get_or_init(|| Forks::new(self))
    }

    /// About the memory that it takes, with the indexes that have been built so far.
    pub fn bytes(&self) -> usize {
        let graph = size_of_val(&self.keys[..]) + size_of_val(&self.edges[..]) + size_of_val(&self.turns[..]);
        let shapes = size_of_val(&self.nodes[..]) + size_of_val(&self.points[..]) + size_of_val(&self.offsets[..]);
        let names: usize = self.names.iter().map(|name| size_of::<String>() + name.len()).sum();
        let links = self.turn_graph.get().map_or(0, TurnGraph::bytes) + self.parts.get().map_or(0, Parts::bytes);
        let tree = self.tree.get().map_or(0, |tree| tree.size() * size_of::<rstar::RTreeNode<RoadBox>>());
        graph + shapes + names + self.grid.bytes() + self.forks.get().map_or(0, Forks::bytes) + links + tree
    }

    /// These two are built on first use, since matching does not need them.
    pub fn turn_graph(&self) -> &TurnGraph {
        self.turn_graph.get_or_init(|| TurnGraph::new(self))
    }

    pub(crate) fn parts(&self) -> &Parts {
        self.parts.get_or_init(|| Parts::new(self))
    }

    /// The edge's OSM nodes in driving order, each with its position and its metres along the edge.
    pub fn vertices(&self, edge: EdgeIndex) -> impl DoubleEndedIterator<Item = (i64, Point, f32)> + Clone {
        let Edge { shape, backward, length, .. } = self.edge(edge);
        shape.clone().map(move |at| {
            let at = if *backward { shape.start + shape.end - 1 - at } else { at } as usize;
            (self.nodes[at], self.points[at], if *backward { length - self.offsets[at] } else { self.offsets[at] })
        })
    }

    pub fn start(&self, edge: EdgeIndex) -> Point {
        let Edge { shape, backward, .. } = self.edge(edge);
        self.points[if *backward { shape.end - 1 } else { shape.start } as usize]
    }

    /// The position `offset` metres along an edge.
    pub fn point_at(&self, edge: EdgeIndex, offset: f32) -> Point {
        let Edge { shape, backward, length, .. } = self.edge(edge);
        let shape = shape.start as usize..shape.end as usize;
        let (points, offsets) = (&self.points[shape.clone()], &self.offsets[shape]);
        let offset = if *backward { length - offset } else { offset };
        let next = offsets.partition_point(|&at| at < offset).clamp(1, offsets.len() - 1);
        let share = (offset - offsets[next - 1]) / (offsets[next] - offsets[next - 1]).max(1e-3);
        points[next - 1].towards(points[next], share.clamp(0.0, 1.0))
    }

    /// The `[lon, lat]` line along consecutive edges.
    pub fn line(&self, edges: impl IntoIterator<Item = EdgeIndex>) -> Vec<[f64; 2]> {
        let vertices = edges.into_iter().flat_map(|edge| self.vertices(edge));
        let mut line: Vec<_> = vertices.map(|(_, point, _)| point.lon_lat()).collect();
        line.dedup();
        line
    }

    /// One direction of each road whose box meets `bounds`.
    pub fn within(&self, bounds: Bounds) -> impl Iterator<Item = EdgeIndex> {
        let window = AABB::from_corners([bounds.west, bounds.south], [bounds.east, bounds.north]);
        self.tree().locate_in_envelope_intersecting(window).map(|road| road.data)
    }

    /// One direction of the road nearest to a point, however far, with its distance in metres.
    pub fn nearest(&self, point: Point) -> Option<(EdgeIndex, f32)> {
        self.by_distance(point).next().map(|snap| (snap.edge, snap.distance))
    }

    /// One direction of every road, nearest first.
    pub(crate) fn by_distance(&self, point: Point) -> impl Iterator<Item = Snap> {
        let plane = Plane::at(point);
        let mut boxes = self.tree().nearest_neighbor_iter_with_distance_2(point.lon_lat()).peekable();
        // The bits of a distance sort as it does.
        let mut measured = BinaryHeap::<Reverse<(u32, EdgeIndex)>>::new();
        std::iter::from_fn(move || {
            while let Some(&(road, squared_degrees)) = boxes.peek() {
                let at_least = squared_degrees.sqrt() as f32 * 1e7 * plane.east;
                if measured.peek().is_some_and(|Reverse((metres, _))| *metres < at_least.to_bits()) {
                    break;
                }
                measured.push(Reverse((self.project(road.data, &plane).distance.to_bits(), road.data)));
                boxes.next();
            }
            let Reverse((_, road)) = measured.pop()?;
            Some(self.project(road, &plane))
        })
    }

    /// The direction of travel at a place on an edge, in degrees from north.
    pub fn bearing(&self, edge: EdgeIndex, offset: f32) -> i32 {
        let radians = Plane::at(self.point_at(edge, offset - 5.0)).bearing(self.point_at(edge, offset + 5.0));
        (radians.to_degrees() as i32).rem_euclid(360)
    }

    /// The point of an edge that is nearest to a plane's origin.
    pub fn project(&self, edge: EdgeIndex, plane: &Plane) -> Snap {
        let mut best = Snap { edge, offset: 0.0, distance: f32::MAX };
        for (a, b) in self.vertices(edge).zip(self.vertices(edge).skip(1)) {
            let (squared, share) = plane.project(a.1, b.1);
            if squared.sqrt() < best.distance {
                best = Snap { edge, offset: a.2 + share * (b.2 - a.2), distance: squared.sqrt() };
            }
        }
        best
    }

    /// Built on first use, since matching needs only the grid.
    fn tree(&self) -> &RTree<RoadBox> {
        self.tree.get_or_init(|| {
            let boxed = |edge| {
                let b = Bounds::around(self.vertices(edge).map(|(_, point, _)| point));
                GeomWithData::new(Rectangle::from_corners([b.west, b.south], [b.east, b.north]), edge)
            };
            RTree::bulk_load(self.one_of_each_road().map(boxed).collect())
        })
    }

    pub(crate) fn one_of_each_road(&self) -> impl Iterator<Item = EdgeIndex> {
        (0..self.edges.len() as EdgeIndex).filter(|&edge| self.edge(edge).twin.is_none_or(|twin| edge < twin))
    }
}
