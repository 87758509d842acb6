//! Costs that are the same for every destination, so that a hierarchy can hold them and a table can share its searches.

use roads::{IMPOSSIBLE, Lane, Roads, Seed};

use super::cost::{Cost, Preference, TurnCosts};
use super::goal::{Goal, LAYERS, Strengths};
use super::path::Stop;
use super::rules::Avoided;
use crate::base::symbols::{Symbol, Symbols};
use crate::model::Model;
use crate::today::conditions::Conditions;

/// A cost in 32 bits. A way of days of driving still fits.
pub(super) fn coarse(cost: Cost) -> u32 {
    (cost >> 14).min(IMPOSSIBLE.into()) as u32
}

/// Differs between two models on one map if their costs may.
#[derive(Clone, Copy, PartialEq)]
pub struct CostBasis {
    pub trips: u64,
    edges_driven: i64,
    tenths: i64,
    strengths: [f32; LAYERS],
}

impl CostBasis {
    pub fn of(model: &Model) -> Self {
        let summaries = &model.shared.summaries;
        let Strengths(strengths) = Strengths::new(&model.weights_for(None).turn);
        Self {
            trips: model.trips(),
            edges_driven: summaries.totals.of_all_edges,
            tenths: summaries.week.all.tenths,
            strengths,
        }
    }
}

pub struct SteadyCosts<'a> {
    roads: &'a Roads,
    preference: Preference,
    anywhere: Goal<'a>,
    turns: TurnCosts,
    /// For each arc of the graph of turns; zero until it is worked out.
    known: Vec<u32>,
}

impl<'a> SteadyCosts<'a> {
    /// `roads` are the model's.
    pub fn new(
        model: &'a Model,
        roads: &'a Roads,
        preference: Preference,
        avoided: Avoided,
        conditions: &'a Conditions,
    ) -> Self {
        let mut anywhere = Goal::without_arrivals(model, Vec::new(), Strengths::new(&model.weights_for(None).turn));
        anywhere.avoided = avoided;
        anywhere.conditions = conditions;
        Self { roads, preference, anywhere, turns: TurnCosts::default(), known: Vec::new() }
    }

    /// One for each arc of the graph of turns.
    pub fn of_all_arcs(mut self) -> Vec<u32> {
        for lane in 0..self.roads.turn_graph().lanes() as Lane {
            self.work_out(lane);
        }
        self.known
    }

    /// Of the turn, and of all of the edge that it leads onto.
    pub(super) fn of_arc(&mut self, tail: Lane, arc: usize) -> u32 {
        if self.known.get(arc).is_none_or(|&cost| cost == 0) {
            self.work_out(tail);
        }
        self.known[arc]
    }

    fn edge_of(&self, lane: Lane) -> Symbol {
        Symbols::of_edge(self.roads.lanes().edge(lane))
    }

    fn look_from(&mut self, lane: Lane) {
        let edge = self.edge_of(lane);
        self.turns.fill(&self.anywhere, edge, self.preference);
    }

    /// From the lane that was last looked from.
    fn turn_onto(&self, edge: Symbol) -> Option<Cost> {
        self.turns.iter().find(|(next, _)| *next == edge).map(|(_, cost)| cost)
    }

    fn work_out(&mut self, tail: Lane) {
        let graph = self.roads.turn_graph();
        self.known.resize(graph.arcs(), 0);
        self.look_from(tail);
        for arc in graph.arcs_from(tail) {
            let onto = self.edge_of(graph.head(arc));
            self.known[arc] = match self.turn_onto(onto) {
                Some(turn) if self.anywhere.rules().may_pass(onto) => {
                    coarse(turn + self.preference.edge_cost(self.anywhere.rules(), onto, 1.0)).max(1)
                }
                _ => IMPOSSIBLE,
            };
        }
    }

    /// For a vehicle that has driven `history`.
    pub(super) fn seeds_from(&self, history: &[Symbol], starts: &[Stop]) -> Vec<Seed> {
        let model = self.anywhere.model;
        let seed = |start: &Stop| {
            let lane = model.symbols().lane_on(history, start.edge)?;
            Some(Seed { lane, cost: coarse(self.preference.leaving_cost(self.anywhere.rules(), start)) })
        };
        starts.iter().filter(|start| self.anywhere.rules().may_leave(start)).filter_map(seed).collect()
    }

    /// The lanes from which one turns onto a stop's edge, each with the cost from there, and that edge.
    pub(super) fn seeds_to(&mut self, stops: &[Stop]) -> (Vec<Seed>, Vec<Symbol>) {
        let roads = self.roads;
        let rules = self.anywhere.rules();
        let mut seeds = Vec::new();
        for stop in stops.iter().filter(|stop| rules.may_reach(stop)) {
            let arriving = self.preference.arriving_cost(rules, stop);
            for lane in roads.turn_graph().before_edge(roads, Symbols::edge_of(stop.edge)) {
                self.look_from(lane);
                let seed = self.turn_onto(stop.edge).map(|turn| Seed { lane, cost: coarse(turn + arriving) });
                seeds.extend(seed.map(|seed| (seed, stop.edge)));
            }
        }
        seeds.sort_unstable_by_key(|&(seed, edge)| (seed.lane, seed.cost, edge));
        seeds.dedup_by_key(|(seed, _)| seed.lane);
        seeds.into_iter().unzip()
    }
}
