//! A way between two places on edges.

use crate::goal::Stop;
use crate::{Stretch, Symbol};

/// From the start's edge to the destination's, both included.
#[derive(Clone, Debug, PartialEq)]
pub struct Way {
    pub edges: Vec<Symbol>,
    /// Shares of the first and of the last edge.
    pub from: f64,
    pub to: f64,
}

impl Way {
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
