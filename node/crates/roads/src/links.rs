//! How the edges hang together: which lead onto each, and which can all reach each other.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use crate::EdgeIndex;

pub(crate) struct Links {
    /// For each edge, where its part of `earlier` begins.
    starts: Vec<u32>,
    earlier: Vec<EdgeIndex>,
    in_main_part: Vec<bool>,
}

impl Links {
    /// Each of the `turns` is from one edge onto another.
    pub fn new(edges: usize, mut turns: Vec<(EdgeIndex, EdgeIndex)>) -> Self {
        let parts = kosaraju_scc(&DiGraph::<(), ()>::from_edges(&turns));
        let mut in_main_part = vec![false; edges];
        for edge in parts.into_iter().max_by_key(Vec::len).unwrap_or_default() {
            in_main_part[edge.index()] = true;
        }
        turns.sort_unstable_by_key(|&(from, onto)| (onto, from));
        let start = |edge| turns.partition_point(|&(_, onto)| onto < edge) as u32;
        let starts = (0..=edges as EdgeIndex).map(start).collect();
        Self { starts, earlier: turns.into_iter().map(|(from, _)| from).collect(), in_main_part }
    }

    pub fn before(&self, edge: EdgeIndex) -> &[EdgeIndex] {
        &self.earlier[self.starts[edge as usize] as usize..self.starts[edge as usize + 1] as usize]
    }

    pub fn is_in_main_part(&self, edge: EdgeIndex) -> bool {
        self.in_main_part[edge as usize]
    }
}
