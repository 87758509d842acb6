//! Ways between many places on the roads.
//!
//! A few are each sought by themselves. For more, Dijkstra's search runs backward from each destination, over costs that
//! are the same for all destinations and are worked out once.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use roads::Roads;

use super::cost::{Cost, Preference, TurnCosts};
use super::goal::{Goal, Strengths};
use super::path::{Path, Stop};
use super::search::likeliest_path;
use crate::base::symbols::{BOUNDARY, Symbol, Symbols};
use crate::model::Model;

/// Up to so many ways are each sought by themselves.
const FEW_WAYS: usize = 900;
const FEW_STARTS: usize = 100;
const UNREACHED: u32 = u32::MAX;

/// A cost in fewer bits, so that more of the search stays in the cache.
fn coarse(cost: Cost) -> u32 {
    (cost >> 18) as u32
}

/// Onto an edge, from one before it.
#[derive(Clone, Copy)]
struct Step {
    from: Symbol,
    /// Of the turn, and of all of the edge.
    cost: u32,
}

#[derive(Clone, Copy)]
struct Label {
    /// From the end of the edge to the destination.
    cost: u32,
    next: Symbol,
}

pub struct Matrix<'a> {
    roads: &'a Roads,
    starts: Vec<Vec<Stop>>,
    is_small: bool,
    anywhere: Goal<'a>,
    turns: TurnCosts,
    /// For each edge that a search has reached, its part of `steps`.
    steps_onto: Vec<Option<Range<u32>>>,
    steps: Vec<Step>,
    labels: Vec<Label>,
    queue: BinaryHeap<Reverse<u64>>,
}

impl<'a> Matrix<'a> {
    /// Each start is one edge of the model's `roads`, or the two directions of one road.
    pub fn new(model: &'a Model, roads: &'a Roads, starts: Vec<Vec<Stop>>, destinations: usize) -> Self {
        Self {
            roads,
            is_small: starts.len() <= FEW_STARTS && starts.len() * destinations <= FEW_WAYS,
            starts,
            anywhere: Goal::without_arrivals(model, Vec::new(), Strengths::new(&model.weights_for(None).turn)),
            turns: TurnCosts::default(),
            steps_onto: Vec::new(),
            steps: Vec::new(),
            labels: Vec::new(),
            queue: BinaryHeap::new(),
        }
    }

    /// The way from each start; none where there is none.
    pub fn paths_to(&mut self, stops: &[Stop]) -> Vec<Option<Path>> {
        if self.is_small {
            return self.starts.iter().map(|starts| likeliest_path(self.anywhere.model, starts, stops)).collect();
        }
        self.search(stops);
        let path = |starts: &Vec<Stop>| {
            Path::along_one_edge(starts, stops).or_else(|| {
                let found = self.read(starts, stops)?;
                // A search backward cannot know where a vehicle came from, which a restriction through a way depends on.
                let is_legal = self.roads.lanes().allow(found.edges.iter().copied().map(Symbols::edge_of));
                if is_legal { Some(found) } else { likeliest_path(self.anywhere.model, starts, stops) }
            })
        };
        self.starts.iter().map(path).collect()
    }

    fn edge_cost(&self, edge: Symbol, share: f64) -> u32 {
        coarse(Preference::Likeliest.edge_cost(self.anywhere.model, edge, share))
    }

    fn steps_onto(&mut self, edge: Symbol) -> Range<u32> {
        if let Some(known) = &self.steps_onto[edge as usize] {
            return known.clone();
        }
        let first = self.steps.len() as u32;
        let edge_cost = 1 + self.edge_cost(edge, 1.0);
        for from in self.roads.before(Symbols::edge_of(edge)).iter().copied().map(Symbols::of_edge) {
            self.turns.fill(&self.anywhere, from, Preference::Likeliest);
            let turn_cost = self.turns.iter().find(|(next, _)| *next == edge).map_or(0, |(_, cost)| coarse(cost));
            self.steps.push(Step { from, cost: edge_cost + turn_cost });
        }
        self.steps_onto[edge as usize].insert(first..self.steps.len() as u32).clone()
    }

    /// Offers each edge before one whose end is `cost` from the destination, less a part that is not driven.
    fn step_back(&mut self, edge: Symbol, cost: u32, not_driven: u32) {
        for step in self.steps_onto(edge) {
            let Step { from, cost: step_cost } = self.steps[step as usize];
            let cost = cost.saturating_add(step_cost.saturating_sub(not_driven));
            if cost < self.labels[from as usize].cost {
                self.labels[from as usize] = Label { cost, next: edge };
                self.queue.push(Reverse(u64::from(cost) << 32 | u64::from(from)));
            }
        }
    }

    fn search(&mut self, stops: &[Stop]) {
        let symbols = 1 + self.roads.edges().len();
        self.steps_onto.resize(symbols, None);
        self.labels.clear();
        self.labels.resize(symbols, Label { cost: UNREACHED, next: BOUNDARY });
        self.queue.clear();
        for stop in stops {
            self.step_back(stop.edge, 0, self.edge_cost(stop.edge, 1.0 - stop.share));
        }
        let mut wanted: Vec<Symbol> = self.starts.iter().flatten().map(|start| start.edge).collect();
        while let Some(Reverse(key)) = self.queue.pop() {
            let edge = key as Symbol;
            let cost = (key >> 32) as u32;
            while wanted.pop_if(|start| self.labels[*start as usize].cost <= cost).is_some() {}
            if wanted.is_empty() {
                break;
            }
            if cost == self.labels[edge as usize].cost && stops.iter().all(|stop| stop.edge != edge) {
                self.step_back(edge, cost, 0);
            }
        }
    }

    fn read(&self, starts: &[Stop], stops: &[Stop]) -> Option<Path> {
        let reached = starts.iter().filter(|start| self.labels[start.edge as usize].cost != UNREACHED);
        let cost_from = |start: &&Stop| {
            self.labels[start.edge as usize].cost.saturating_add(self.edge_cost(start.edge, 1.0 - start.share))
        };
        let mut edge = reached.min_by_key(cost_from)?.edge;
        let mut edges = vec![edge];
        loop {
            edge = self.labels[edge as usize].next;
            edges.push(edge);
            if stops.iter().any(|stop| stop.edge == edge) {
                return Path::new(edges, starts, stops);
            }
        }
    }
}
