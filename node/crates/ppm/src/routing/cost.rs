//! What a search for a way adds up, in whole numbers, so that a sum does not depend on its order.

use protocol::{Prefer, key_hash, mix};
use roads::{HIGHEST_LIMIT, Turn};

use super::goal::{Exits, Goal, LAYERS};
use super::path::Stop;
use super::rules::Rules;
use crate::base::symbols::Symbol;
use crate::time::times::Times;

/// A second and a metre on the way cost as much as a turn that is less likely by so many nats.
const NATS_A_SECOND: f32 = 0.01;
const NATS_A_METRE: f32 = 0.002;
/// In metres a second.
const TOP_SPEED: f32 = HIGHEST_LIMIT as f32 / 3.6;
/// In choosing the fastest way, turning round counts as so many seconds, and a right angle as so many.
const REVERSING_SECONDS: f32 = 40.0;
const CORNER_SECONDS: f32 = 0.2;
const UNITS_A_NAT: f32 = (1 << 30) as f32;
/// Each edge costs up to so many units more, by its hash, so that no two ways tie.
const JITTER: u64 = 1 << 18;

pub(crate) type Cost = u64;

pub(crate) fn units(nats: f32) -> Cost {
    (nats.clamp(0.0, 1e4) * UNITS_A_NAT) as i64 as Cost
}

#[derive(Clone, Copy, PartialEq)]
pub enum Preference {
    /// The way that drivers take.
    Likeliest,
    Fastest,
    /// For comparison.
    Shortest,
}

impl From<Prefer> for Preference {
    fn from(prefer: Prefer) -> Self {
        match prefer {
            Prefer::Likeliest => Self::Likeliest,
            Prefer::Fastest => Self::Fastest,
        }
    }
}

impl Preference {
    /// Of driving a share of an edge.
    pub(crate) fn edge_cost(self, rules: Rules, edge: Symbol, share: f64) -> Cost {
        let model = rules.model;
        let (metres, pace, hash) = match model.symbols().on_roads(edge) {
            Some((roads, index)) => (roads.edge(index).length, rules.conditions.pace_at_start(index), mix(edge.into())),
            None => (0.0, 1.0, key_hash(model.symbols().name(edge).as_bytes())),
        };
        let seconds = || Times::new(model).seconds(edge).map_or(0.0, |seconds| pace * seconds as f32);
        let nats = match self {
            Self::Likeliest => NATS_A_SECOND * seconds() + NATS_A_METRE * metres,
            Self::Fastest => NATS_A_SECOND * seconds(),
            Self::Shortest => NATS_A_METRE * metres,
        };
        units(nats * share as f32) + hash % JITTER
    }

    /// Of beginning or ending on a road that is only about as near: less than going round a block, and more than a corner.
    pub(crate) fn spare_cost(self, stop: &Stop) -> Cost {
        match self {
            _ if !stop.is_spare => 0,
            Self::Likeliest => units(3.0),
            Self::Fastest | Self::Shortest => units(0.2),
        }
    }

    /// From a start to the end of its edge.
    pub(crate) fn leaving_cost(self, rules: Rules, start: &Stop) -> Cost {
        self.spare_cost(start) + self.edge_cost(rules, start.edge, 1.0 - start.share)
    }

    /// From the beginning of a stop's edge.
    pub(crate) fn arriving_cost(self, rules: Rules, stop: &Stop) -> Cost {
        self.spare_cost(stop) + self.edge_cost(rules, stop.edge, stop.share)
    }

    /// The likeliest way has the turn's chance in its place.
    fn turning_cost(self, turn: &Turn) -> Cost {
        match self {
            Self::Fastest if turn.reverses => units(NATS_A_SECOND * REVERSING_SECONDS),
            Self::Fastest => units(NATS_A_SECOND * CORNER_SECONDS * f32::from(turn.angle.abs()) / 90.0),
            Self::Likeliest | Self::Shortest => 0,
        }
    }

    /// What each metre to the destination, as the crow flies, is expected to cost. For the likeliest way that includes
    /// some turns, so the search may now and then miss the very best; it then reads a fraction of the edges.
    pub(crate) fn nats_a_metre_ahead(self) -> f32 {
        const OF_TURNS: f32 = 0.0012;
        match self {
            Self::Likeliest => NATS_A_METRE + OF_TURNS,
            Self::Fastest => NATS_A_SECOND / TOP_SPEED,
            Self::Shortest => NATS_A_METRE,
        }
    }
}

/// The ways on from one edge, with the cost of each turn. Reuse one to avoid allocation.
#[derive(Default)]
pub(crate) struct TurnCosts {
    exits: Exits,
    /// None for a turn that a route may not suggest.
    costs: Vec<Option<Cost>>,
}

impl TurnCosts {
    pub fn fill(&mut self, goal: &Goal, edge: Symbol, preference: Preference) {
        let Self { exits, costs } = self;
        costs.clear();
        if preference == Preference::Likeliest {
            goal.exits(edge, exits);
        } else {
            goal.legal_exits(edge, exits);
        }
        if preference == Preference::Likeliest && exits.next.len() > 1 {
            let chances = goal.strengths.chances(&exits.counts);
            costs.extend(exits.counts.iter().map(|exit| Some(units(-chances(exit)[LAYERS - 1].ln()))));
        }
        costs.resize(exits.next.len(), Some(0));
        let Some((roads, from)) = goal.model.symbols().on_roads(edge) else { return };
        for (cost, turn) in costs.iter_mut().zip(roads.turns(from)) {
            let by_rules = goal.rules().turn_cost(roads, from, turn);
            *cost =
                cost.zip(by_rules).map(|(by_chance, by_rules)| by_chance + by_rules + preference.turning_cost(turn));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Symbol, Cost)> {
        self.exits.next.iter().zip(&self.costs).filter_map(|(&next, &cost)| Some((next, cost?)))
    }
}
