//! How the roads hang together, which tells a real part of the map from a scrap.
//!
//! A *land* is a set of roads that touch, whatever gates and one-way streets there are. Its *core* is where every edge can be reached from
//! every other. The rest of it lies behind gates, or is one-way and cut off by the border of the extract.

use foldhash::HashMap;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use petgraph::unionfind::UnionFind;

use crate::{Class, EdgeIndex, Roads, Usage};

/// So many edges that all reach each other are a core, whatever else their land holds.
const LARGE_EDGES: usize = 1000;
/// A smaller core holds more than this share of its land. A land with no such core is taken whole.
const CORE_SHARE: f32 = 1.0 / 3.0;
/// A land is real if it has so many edges and metres of streets, in both directions together, or else this share of the largest land's.
const REAL_EDGES: usize = 50;
const REAL_METRES: f32 = 4000.0;
const REAL_SHARE: f32 = 0.25;

/// Each list has an item for each edge.
pub(crate) struct Parts {
    lands: Vec<u32>,
    is_on_real_land: Vec<bool>,
    is_in_core: Vec<bool>,
}

#[derive(Clone, Copy, Default)]
struct Land {
    metres: f32,
    street_edges: usize,
    street_metres: f32,
    core_metres: f32,
}

fn all_edges(roads: &Roads) -> impl Iterator<Item = EdgeIndex> + use<> {
    0..roads.edges().len() as EdgeIndex
}

/// For each edge, a number that stands for its land. A closed road joins nothing, and belongs to the land that it leads to.
fn lands(roads: &Roads) -> Vec<u32> {
    // A node is known by the first edge that leaves it.
    let junction = |node: i64| {
        let leaving = roads.keys.partition_point(|key| key[0] < node);
        roads.keys.get(leaving).is_some_and(|key| key[0] == node).then_some(leaving as u32)
    };
    let mut sets = UnionFind::new(roads.edges().len());
    let mut ends = Vec::new();
    for (edge, &[first, _, last]) in roads.edges().iter().zip(&roads.keys) {
        let start = junction(first).expect("this edge leaves it");
        let end = junction(last).unwrap_or(start);
        if edge.usage != Usage::Closed {
            sets.union(start, end);
        }
        ends.push(end);
    }
    ends.into_iter().map(|end| sets.find_mut(end)).collect()
}

/// The sets of two or more edges that all reach each other.
fn circles(roads: &Roads) -> Vec<Vec<EdgeIndex>> {
    let onward = |edge| roads.turns(edge).iter().map(move |turn| (edge, turn.to));
    let passable = all_edges(roads).filter(|&edge| roads.edge(edge).is_passable());
    let sets = kosaraju_scc(&DiGraph::<(), ()>::from_edges(passable.flat_map(onward)));
    let sets = sets.into_iter().filter(|set| set.len() > 1);
    sets.map(|set| set.into_iter().map(|node| node.index() as EdgeIndex).collect()).collect()
}

impl Parts {
    pub fn new(roads: &Roads) -> Self {
        let lands = lands(roads);
        let mut sizes = HashMap::<u32, Land>::default();
        for (edge, land) in roads.edges().iter().zip(&lands) {
            let size = sizes.entry(*land).or_default();
            size.metres += edge.length;
            if edge.usage == Usage::Open && edge.class != Class::Service {
                size.street_edges += 1;
                size.street_metres += edge.length;
            }
        }
        let mut is_in_core = vec![false; lands.len()];
        for circle in circles(roads) {
            let size = sizes.entry(lands[circle[0] as usize]).or_default();
            let metres: f32 = circle.iter().map(|&edge| roads.edge(edge).length).sum();
            if circle.len() >= LARGE_EDGES || metres > CORE_SHARE * size.metres {
                size.core_metres += metres;
                circle.iter().for_each(|&edge| is_in_core[edge as usize] = true);
            }
        }
        let largest = sizes.values().map(|size| size.street_metres).fold(0.0, f32::max);
        let is_real = |land: &u32| {
            let size = sizes[land];
            let is_large = size.street_edges >= REAL_EDGES && size.street_metres >= REAL_METRES;
            is_large || size.street_metres >= REAL_SHARE * largest
        };
        for (is_in_core, land) in is_in_core.iter_mut().zip(&lands) {
            *is_in_core |= sizes[land].core_metres == 0.0;
        }
        Self { is_on_real_land: lands.iter().map(is_real).collect(), is_in_core, lands }
    }

    pub fn is_on_real_land(&self, edge: EdgeIndex) -> bool {
        self.is_on_real_land[edge as usize]
    }

    /// Whether it is in the core of a real land.
    pub fn is_sound(&self, edge: EdgeIndex) -> bool {
        self.is_on_real_land(edge) && self.is_in_core[edge as usize]
    }

    pub fn are_on_one_land(&self, a: EdgeIndex, b: EdgeIndex) -> bool {
        self.lands[a as usize] == self.lands[b as usize]
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.lands[..]) + 2 * self.is_in_core.len()
    }
}
