//! Everything that a model knows about one history.

use serde::{Deserialize, Serialize};

use crate::base::symbols::Symbol;
use crate::counts::subtree::{ORIGIN_ORDER, OWN_ORDER};
use crate::counts::trie;
use crate::model::query::Query;

/// What the map says about one way on.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Manoeuvre {
    /// Degrees, positive to the right.
    pub angle: f32,
    pub reverses: bool,
    /// How many classes smaller the new road is.
    pub class_drop: f32,
    /// From -1 to 1: how directly it leads away from the history's first edge.
    pub away: f32,
}

impl Manoeuvre {
    /// From -1 for a left turn or sharper, to 1 for a right one.
    pub fn turn(self) -> f64 {
        f64::from(self.angle / 90.0).clamp(-1.0, 1.0)
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Choice {
    pub symbol: Symbol,
    /// Its count in the empty context.
    pub total: f64,
    pub manoeuvre: Manoeuvre,
}

/// The candidates for the next symbol, and their counts. Reuse one to avoid allocation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Evidence {
    /// Sorted by symbol, so the end of the trip is first.
    pub(crate) choices: Vec<Choice>,
    /// A column of one count for each choice: everyone's at each order, then the vehicle's own, then the origin's.
    pub(crate) counts: Vec<u32>,
    pub(crate) order: usize,
    /// Whether the choices are the legal turns. If not, any learned edge may follow.
    pub(crate) on_roads: bool,
    /// The empty context's counts of all edges.
    pub(crate) edge_total: f64,
    /// Metres from the history's first edge.
    pub(crate) travelled: f32,
    /// Whether the query names a vehicle that has learned trips.
    pub(crate) knows_vehicle: bool,
}

/// Which columns of [`Evidence::counts`].
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layer {
    Everyone,
    Own,
    Origin,
}

impl Evidence {
    pub(crate) fn columns(&self, layer: Layer) -> std::ops::Range<usize> {
        let (start, orders) = match layer {
            Layer::Everyone => (0, self.order),
            Layer::Own => (self.order, OWN_ORDER),
            Layer::Origin => (self.order + OWN_ORDER, ORIGIN_ORDER),
        };
        start..start + orders.min(self.order)
    }

    /// A layer's columns from order 1 up.
    pub(crate) fn layer(&self, layer: Layer) -> std::slice::ChunksExact<'_, u32> {
        let (columns, rows) = (self.columns(layer), self.choices.len());
        self.counts[columns.start * rows..columns.end * rows].chunks_exact(rows)
    }

    pub(crate) fn row(&self, symbol: Symbol) -> Option<usize> {
        self.choices.binary_search_by_key(&symbol, |choice| choice.symbol).ok()
    }

    /// The empty context's counts of the edges that may follow but are not among the choices.
    pub(crate) fn others_total(&self) -> f64 {
        if self.on_roads { 0.0 } else { self.edge_total - self.choices[1..].iter().map(|c| c.total).sum::<f64>() }
    }

    /// Whether more than one edge may follow.
    pub(crate) fn has_choice(&self) -> bool {
        self.choices.len() > 2 || self.others_total() != 0.0
    }

    /// Whether there are two or more ways on, U-turns aside. Off the roads, ways that were seen.
    pub fn is_fork(&self) -> bool {
        self.choices[1..].iter().filter(|choice| !choice.manoeuvre.reverses).count() > 1
    }

    /// The ways on, from the one that turns least, where the map says.
    pub fn straightest(&self) -> Vec<Symbol> {
        let mut ways: Vec<_> = self.choices[1..].iter().filter(|_| self.on_roads).collect();
        ways.sort_by_key(|choice| (choice.manoeuvre.reverses, choice.manoeuvre.angle.abs() as u32));
        ways.into_iter().map(|choice| choice.symbol).collect()
    }

    /// The counts of trips from the query's origin: for each context from the shortest, those of each next symbol.
    pub fn origin_counts(&self) -> impl Iterator<Item = impl Iterator<Item = (Symbol, u32)>> {
        self.layer(Layer::Origin).map(|counts| self.choices.iter().map(|choice| choice.symbol).zip(counts.to_vec()))
    }

    pub(crate) fn drop_own_counts(&mut self) {
        let (columns, rows) = (self.columns(Layer::Own), self.choices.len());
        self.counts[columns.start * rows..columns.end * rows].fill(0);
    }

    pub(crate) fn read(&mut self, layer: Layer, trie: &[u32], query: &Query) {
        let (columns, rows) = (self.columns(layer), self.choices.len());
        for next in trie::children(trie) {
            let Some(row) = self.row(next.symbol) else { continue };
            self.counts[columns.start * rows + row] = next.count.max(0) as u32;
            let mut below = next.below;
            for (column, symbol) in columns.clone().skip(1).zip(query.older()) {
                let found = trie::children(below).find(|entry| entry.symbol >= symbol);
                let Some(entry) = found.filter(|entry| entry.symbol == symbol) else { break };
                self.counts[column * rows + row] = entry.count.max(0) as u32;
                below = entry.below;
            }
        }
    }
}
