//! Everything that a model knows about one history.

use std::num::NonZeroU32;

use protocol::{History, MAX_ORDER};
use serde::{Deserialize, Serialize};

use crate::subtree::{ORIGIN_ORDER, OWN_ORDER};
use crate::{BOUNDARY, Symbol, trie};

#[derive(Clone, Copy, Debug, Default)]
pub struct Query<'a> {
    /// Oldest first.
    pub history: &'a [Symbol],
    pub from_start: bool,
    pub vehicle: Option<&'a str>,
    /// The time at the end of the history, in Unix milliseconds.
    pub at: Option<i64>,
    pub occupied: Option<bool>,
}

/// Trips are alike for up to so many edges before the present one.
const LONGEST_MATCH: usize = 32;

impl<'a> Query<'a> {
    /// `symbols` stand for the history's edges.
    pub fn of(history: &'a History, symbols: &'a [Symbol]) -> Self {
        let History { from_start, vehicle, at, occupied, .. } = history;
        Self { history: symbols, from_start: *from_start, vehicle: vehicle.as_deref(), at: *at, occupied: *occupied }
    }

    /// The edges of a history that can matter: its origin, and the recent ones.
    pub fn essentials<Edge>(history: &[Edge]) -> impl Iterator<Item = &Edge> {
        let older = history.len().saturating_sub(LONGEST_MATCH.max(MAX_ORDER) + 1);
        history.iter().take(1).chain(history.iter().skip(older.max(1)))
    }

    /// The edge whose owner answers; none where any node can.
    pub(crate) fn key(&self) -> Option<Symbol> {
        self.history.last().copied().or(self.from_start.then_some(BOUNDARY))
    }

    /// Where in a trip the history ends, and how many edges before that the two share. Of several passes, the most alike.
    /// An empty history ends before the trip.
    pub(crate) fn place_in(&self, trip: &[Symbol]) -> Option<Meeting> {
        let Some((last, before)) = self.history.split_last() else { return Some(Meeting { driven: 0, shared: 0 }) };
        let meeting = |at: usize| {
            let pairs = before.iter().rev().zip(trip[..at].iter().rev());
            Meeting { driven: at + 1, shared: pairs.take(LONGEST_MATCH).take_while(|(a, b)| a == b).count() }
        };
        let passes = (0..trip.len()).rev().filter(|&at| trip[at] == *last);
        passes.map(meeting).max_by_key(|meeting| meeting.shared)
    }

    /// Between the query and a trip's start. With no time, the query is after all trips.
    pub(crate) fn seconds_from(&self, start: NonZeroU32) -> u64 {
        self.at.map_or(i64::MAX, |at| at / 1000).abs_diff(start.get().into())
    }

    /// From 0 for the same time of day to 1 for twelve hours apart; 0 where either time is unknown.
    pub(crate) fn clock_distance(&self, start: Option<NonZeroU32>) -> f32 {
        const DAY_SECONDS: i64 = 86_400;
        let Some((at, start)) = self.at.zip(start) else { return 0.0 };
        let apart = (at / 1000 - i64::from(start.get())).rem_euclid(DAY_SECONDS);
        apart.min(DAY_SECONDS - apart) as f32 / (DAY_SECONDS / 2) as f32
    }

    /// The context before its key, newest first.
    fn older(&self) -> impl Iterator<Item = Symbol> {
        let start = (self.from_start && !self.history.is_empty()).then_some(BOUNDARY);
        self.history.iter().rev().skip(1).copied().chain(start)
    }
}

/// Where a history meets a past trip.
#[derive(Clone, Copy)]
pub(crate) struct Meeting {
    /// How many edges of the trip lie behind.
    pub driven: usize,
    pub shared: usize,
}

/// What the map says about one way on.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Way {
    /// Degrees, positive to the right.
    pub angle: f32,
    pub reverses: bool,
    /// How many classes smaller the new road is.
    pub class_drop: f32,
    /// From -1 to 1: how directly it leads away from the history's first edge.
    pub away: f32,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Choice {
    pub symbol: Symbol,
    /// Its count in the empty context.
    pub total: f64,
    pub way: Way,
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
#[derive(Clone, Copy)]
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
        self.choices[1..].iter().filter(|choice| !choice.way.reverses).count() > 1
    }

    /// The ways on, from the one that turns least, where the map says.
    pub fn straightest(&self) -> Vec<Symbol> {
        let mut ways: Vec<_> = self.choices[1..].iter().filter(|_| self.on_roads).collect();
        ways.sort_by_key(|choice| (choice.way.reverses, choice.way.angle.abs() as u32));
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
