//! Everything that a model knows about one history.

use roads::Plane;
use serde::{Deserialize, Serialize};

use crate::model::{ORIGIN_ORDER, OWN_ORDER, origin_tag};
use crate::{BOUNDARY, Model, Symbol, trie};

#[derive(Clone, Copy, Debug, Default)]
pub struct Query<'a> {
    /// Oldest first.
    pub history: &'a [Symbol],
    pub from_start: bool,
    pub vehicle: Option<&'a str>,
}

impl Query<'_> {
    /// The edge whose owner answers; none where any node can.
    pub(crate) fn key(&self) -> Option<Symbol> {
        self.history.last().copied().or(self.from_start.then_some(BOUNDARY))
    }

    /// The context before its key, newest first.
    fn older(&self) -> impl Iterator<Item = Symbol> {
        let start = (self.from_start && !self.history.is_empty()).then_some(BOUNDARY);
        self.history.iter().rev().skip(1).copied().chain(start)
    }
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

    pub(crate) fn drop_own_counts(&mut self) {
        let (columns, rows) = (self.columns(Layer::Own), self.choices.len());
        self.counts[columns.start * rows..columns.end * rows].fill(0);
    }

    fn read(&mut self, layer: Layer, trie: &[u32], query: &Query) {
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

impl Model {
    /// Fills `evidence`. Only the blend needs the `personal` layers.
    pub fn gather(&self, query: &Query, personal: bool, evidence: &mut Evidence) {
        let key = query.key();
        let subtree = key.and_then(|key| self.subtree(key));
        let everyone = subtree.map_or(&[][..], |subtree| &subtree.everyone);
        let choice = |symbol, way| Choice { symbol, total: self.total(symbol) as f64, way };
        evidence.choices.clear();
        evidence.choices.push(choice(BOUNDARY, Way::default()));
        let on_roads = key.and_then(|key| self.symbols.on_roads(key));
        (evidence.order, evidence.edge_total) = (self.shape.order, self.edge_total as f64);
        (evidence.on_roads, evidence.travelled) = (on_roads.is_some(), 0.0);
        if let Some((roads, edge)) = on_roads {
            let here = roads.edge(edge);
            let first = self.symbols.on_roads(query.history[0]).filter(|_| personal);
            let origin = first.map(|(_, first)| Plane::at(roads.start(first)));
            evidence.travelled = origin.map_or(0.0, |origin| origin.distance(here.end));
            evidence.choices.extend(roads.turns(edge).iter().map(|turn| {
                let onward = roads.edge(turn.to);
                let gained = origin.map_or(0.0, |origin| origin.distance(onward.end) - evidence.travelled);
                let class_drop = f32::from(onward.class as u8) - f32::from(here.class as u8);
                let away = gained / onward.length.max(1.0);
                choice(turn.to + 1, Way { angle: turn.angle.into(), reverses: turn.reverses, class_drop, away })
            }));
        } else {
            let seen = trie::children(everyone).map(|next| next.symbol).filter(|&next| next != BOUNDARY);
            evidence.choices.extend(seen.map(|next| choice(next, Way::default())));
        }
        evidence.counts.clear();
        evidence.counts.resize(evidence.choices.len() * (self.shape.order + OWN_ORDER + ORIGIN_ORDER), 0);
        evidence.read(Layer::Everyone, everyone, query);
        let vehicle = query.vehicle.filter(|_| personal).and_then(|name| self.vehicles.get(name));
        let own =
            |key: Option<Symbol>| Some(self.subtree(key?)?.by_vehicle.trie(*vehicle?)).filter(|trie| !trie.is_empty());
        let own_here = own(key);
        evidence.read(Layer::Own, own_here.unwrap_or_default(), query);
        // A node may still have the name of a forgotten vehicle, but all nodes agree on the trips' starts.
        evidence.knows_vehicle = own_here.is_some() || own(Some(BOUNDARY)).is_some();
        let Some(subtree) = subtree.filter(|_| personal) else { return };
        if let Some(&origin) = query.history.first().filter(|_| query.from_start && evidence.has_choice()) {
            let here = on_roads.map(|(roads, edge)| Plane::at(roads.edge(edge).end));
            let tag = origin_tag(origin, self.symbols.position(origin), here.as_ref());
            evidence.read(Layer::Origin, subtree.by_origin.trie(tag), query);
        }
    }
}
