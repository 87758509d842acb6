//! What a search for a way adds up, in whole numbers, so that a sum does not depend on its order.

use protocol::{key_hash, mix};

use super::goal::{Exits, Goal, LAYERS};
use crate::base::symbols::Symbol;
use crate::model::Model;
use crate::time::times::Times;

/// A second and a metre on the way cost as much as a turn that is less likely by so many nats.
const NATS_A_SECOND: f32 = 0.01;
const NATS_A_METRE: f32 = 0.002;
/// In comparing with the fastest way, no edge is taken to be driven faster than this many metres a second.
const TOP_SPEED: f32 = 35.0;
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
    /// For comparison.
    Fastest,
    Shortest,
}

impl Preference {
    /// Of driving a share of an edge.
    pub(crate) fn edge_cost(self, model: &Model, edge: Symbol, share: f64) -> Cost {
        let (metres, hash) = match model.symbols().on_roads(edge) {
            Some((roads, index)) => (roads.edge(index).length, mix(edge.into())),
            None => (0.0, key_hash(model.symbols().name(edge).as_bytes())),
        };
        let seconds = || Times::new(model).seconds(edge).map_or(0.0, |seconds| seconds as f32);
        let nats = match self {
            Self::Likeliest => NATS_A_SECOND * seconds() + NATS_A_METRE * metres,
            Self::Fastest => NATS_A_SECOND * seconds().max(metres / TOP_SPEED),
            Self::Shortest => NATS_A_METRE * metres,
        };
        units(nats * share as f32) + hash % JITTER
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
    costs: Vec<Cost>,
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
            costs.extend(exits.counts.iter().map(|exit| units(-chances(exit)[LAYERS - 1].ln())));
        }
        costs.resize(exits.next.len(), 0);
    }

    pub fn iter(&self) -> impl Iterator<Item = (Symbol, Cost)> {
        self.exits.next.iter().copied().zip(self.costs.iter().copied())
    }
}
