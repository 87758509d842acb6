//! What a route may suggest, which is less than what a trace may show.

use std::ops::Range;

use roads::{Class, Edge, EdgeIndex, Roads, Turn, Usage};

use super::cost::{Cost, units};
use super::path::Stop;
use crate::base::symbols::{Symbol, Symbols};
use crate::model::Model;
use crate::summaries::summary::ANY_HEADING;
use crate::today::conditions::Conditions;

/// Entering reserved roads costs as much as hours of driving, so a route passes through only where nothing else leads.
const ENTRY_NATS: f32 = 100.0;
/// A vehicle that is on closed roads may drive out, at this cost for each further one.
const LEAVING_NATS: f32 = 20.0;
/// So many learned trips make a reserved road an open one. One may be the matcher's mistake.
const TRIPS_THROUGH: i32 = 2;

/// The roads that a client has excluded.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Avoided {
    pub motorways: bool,
    pub tolls: bool,
}

impl Avoided {
    pub fn has(self, edge: &Edge) -> bool {
        self.motorways && edge.class == Class::Motorway || self.tolls && edge.is_toll
    }
}

/// Off the roads, all is allowed.
#[derive(Clone, Copy)]
pub(crate) struct Rules<'a> {
    pub model: &'a Model,
    pub avoided: Avoided,
    pub conditions: &'a Conditions,
}

impl Rules<'_> {
    pub fn entry_cost() -> Cost {
        units(ENTRY_NATS)
    }

    pub fn may_pass(self, edge: Symbol) -> bool {
        self.model.symbols().on_roads(edge).is_none_or(|(roads, edge)| roads.edge(edge).is_passable())
    }

    /// Between two shares of an edge's length.
    pub fn may_drive(self, edge: Symbol, shares: Range<f64>) -> bool {
        let Some((roads, edge)) = self.model.symbols().on_roads(edge) else { return true };
        let length = roads.edge(edge).length;
        roads.may_drive(edge, shares.start as f32 * length..shares.end as f32 * length)
    }

    /// From a start to the end of its edge.
    pub fn may_leave(self, start: &Stop) -> bool {
        start.share == 1.0 || self.may_drive(start.edge, start.share..1.0)
    }

    /// From the beginning of a stop's edge.
    pub fn may_reach(self, stop: &Stop) -> bool {
        self.may_drive(stop.edge, 0.0..stop.share)
    }

    /// Whether a road is only for the ends of a route, and learned trips do not drive through it either.
    pub fn is_reserved(self, edge: Symbol) -> bool {
        let Some((roads, index)) = self.model.symbols().on_roads(edge) else { return false };
        roads.edge(index).usage == Usage::EndsOnly && self.trips_through(roads, edge) < TRIPS_THROUGH
    }

    /// No more trips came onto an edge from another, and went on from it to somewhere further.
    fn trips_through(self, roads: &Roads, edge: Symbol) -> i32 {
        let summaries = &self.model.shared.summaries;
        let Some(summary) = summaries.of(edge) else { return 0 };
        let before = roads.turn_graph().before_edge(roads, Symbols::edge_of(edge));
        let before = before.filter(|&lane| roads.lanes().edge(lane) == lane);
        let turns =
            before.filter_map(|from| summaries.of(Symbols::of_edge(from))).flat_map(|from| from.turns(ANY_HEADING));
        let came: i32 = turns.filter(|&(next, _)| next == edge).map(|(_, count)| count).sum();
        came.min(summary.trips_bound_further())
    }

    /// What they add to the cost of a turn; none where they forbid it.
    pub fn turn_cost(self, roads: &Roads, from: EdgeIndex, turn: &Turn) -> Option<Cost> {
        let onto = roads.edge(turn.to);
        // Turning round into the middle of a restriction would be a way round it.
        let evades = turn.reverses && roads.turns(from).len() > 1 && roads.lanes().is_run_through(turn.to);
        if evades || onto.usage == Usage::Closed || self.avoided.has(onto) {
            return None;
        }
        if self.conditions.is_closed(Symbols::of_edge(turn.to)) {
            return self.conditions.is_closed(Symbols::of_edge(from)).then(|| units(LEAVING_NATS));
        }
        let enters = self.is_reserved(Symbols::of_edge(turn.to)) && !self.is_reserved(Symbols::of_edge(from));
        Some(if enters { Self::entry_cost() } else { 0 })
    }
}
