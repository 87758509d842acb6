//! A path between two places on edges.

use roads::{Roads, Snap};

use crate::base::symbols::{Symbol, Symbols};
use crate::time::timer::Stretch;

/// A place on an edge, as a share of its length.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stop {
    pub edge: Symbol,
    pub share: f64,
}

impl Stop {
    pub fn end_of(edge: Symbol) -> Self {
        Self { edge, share: 1.0 }
    }

    pub fn at(roads: &Roads, snap: Snap) -> Self {
        let share = snap.offset / roads.edge(snap.edge).length.max(f32::MIN_POSITIVE);
        Self { edge: Symbols::of_edge(snap.edge), share: share.clamp(0.0, 1.0).into() }
    }

    /// A place on a road, in each direction that it may be driven.
    pub fn both_ways(roads: &Roads, snap: Snap) -> Vec<Self> {
        let stop = Self::at(roads, snap);
        let back =
            roads.edge(snap.edge).twin.map(|twin| Self { edge: Symbols::of_edge(twin), share: 1.0 - stop.share });
        [stop].into_iter().chain(back).collect()
    }
}

/// From the start's edge to the destination's, both included.
#[derive(Clone, Debug, PartialEq)]
pub struct Path {
    pub edges: Vec<Symbol>,
    /// Shares of the first and of the last edge.
    pub from: f64,
    pub to: f64,
}

impl Path {
    /// None unless the edges lead from one of the `starts` to one of the `stops`.
    pub(crate) fn new(edges: Vec<Symbol>, starts: &[Stop], stops: &[Stop]) -> Option<Self> {
        let from = starts.iter().find(|start| Some(&start.edge) == edges.first())?.share;
        let to = stops.iter().find(|stop| Some(&stop.edge) == edges.last())?.share;
        Some(Self { edges, from, to })
    }

    /// Where a start and a stop are on one edge, in that order.
    pub(crate) fn along_one_edge(starts: &[Stop], stops: &[Stop]) -> Option<Self> {
        starts.iter().find_map(|start| {
            let stop = stops.iter().find(|stop| stop.edge == start.edge && stop.share >= start.share)?;
            Some(Self { edges: vec![start.edge], from: start.share, to: stop.share })
        })
    }

    pub fn stretches(&self) -> impl Iterator<Item = Stretch> {
        self.edges.iter().enumerate().map(|(at, &edge)| {
            let from = if at == 0 { self.from } else { 0.0 };
            let to = if at + 1 == self.edges.len() { self.to } else { 1.0 };
            Stretch { edge, share: to - from }
        })
    }
}
