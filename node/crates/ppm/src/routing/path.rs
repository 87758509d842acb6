//! A path between two places on edges.

use roads::{Place, Roads, Snap};

use super::cost::{Cost, Preference};
use super::rules::Rules;
use crate::base::symbols::{Symbol, Symbols};
use crate::time::timer::Stretch;

/// A vehicle that has passed a place by no more metres is there.
const OVERSHOOT_METRES: f64 = 15.0;

/// A place on an edge, as a share of its length.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stop {
    pub edge: Symbol,
    pub share: f64,
    /// On a road that is only about as near, which will do where it saves a detour.
    pub is_spare: bool,
}

impl Stop {
    pub fn end_of(edge: Symbol) -> Self {
        Self { edge, share: 1.0, is_spare: false }
    }

    pub fn at(roads: &Roads, snap: Snap) -> Self {
        let share = snap.offset / roads.edge(snap.edge).length.max(f32::MIN_POSITIVE);
        Self { edge: Symbols::of_edge(snap.edge), share: share.clamp(0.0, 1.0).into(), is_spare: false }
    }

    /// The same place in the other direction, if the road has one.
    pub fn reversed(self, roads: &Roads) -> Option<Self> {
        let twin = roads.edge(Symbols::edge_of(self.edge)).twin?;
        Some(Self { edge: Symbols::of_edge(twin), share: 1.0 - self.share, ..self })
    }

    /// The nearest come first.
    pub fn all_of(roads: &Roads, place: &Place) -> Vec<Self> {
        let sides = place.sides.iter().map(|&side| Self::at(roads, side));
        let spares = place.spares.iter().map(|&side| Self { is_spare: true, ..Self::at(roads, side) });
        sides.chain(spares).collect()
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

    /// The cheapest where a start and a stop are on one edge, with its cost.
    pub(crate) fn along_one_edge(
        rules: Rules,
        preference: Preference,
        starts: &[Stop],
        stops: &[Stop],
    ) -> Option<(Cost, Self)> {
        let between = |start: &Stop, stop: &Stop| {
            let road = rules.model.symbols().on_roads(start.edge);
            let length = road.map_or(f64::MAX, |(roads, edge)| roads.edge(edge).length.into());
            let overshoot = (start.share - stop.share) * length;
            let to = stop.share.max(start.share);
            if overshoot > OVERSHOOT_METRES || !rules.may_drive(start.edge, start.share..to) {
                return None;
            }
            let stop = Stop { is_spare: stop.is_spare || overshoot > 0.0, ..*stop };
            let driving = preference.edge_cost(rules, start.edge, to - start.share);
            let cost = preference.spare_cost(start) + driving + preference.spare_cost(&stop);
            Some((cost, Self { edges: vec![start.edge], from: start.share, to }))
        };
        let on_one_edge = |start: &Stop| between(start, stops.iter().find(|stop| stop.edge == start.edge)?);
        starts.iter().filter_map(on_one_edge).min_by_key(|(cost, _)| *cost)
    }

    /// Where it begins and where it ends.
    pub fn ends(&self) -> [Stop; 2] {
        let first = Stop { share: self.from, ..Stop::end_of(self.edges[0]) };
        let last = Stop { share: self.to, ..Stop::end_of(self.edges[self.edges.len() - 1]) };
        [first, last]
    }

    pub fn stretches(&self) -> impl Iterator<Item = Stretch> {
        self.edges.iter().enumerate().map(|(at, &edge)| {
            let from = if at == 0 { self.from } else { 0.0 };
            let to = if at + 1 == self.edges.len() { self.to } else { 1.0 };
            Stretch { edge, share: to - from }
        })
    }
}
