//! The best way to a known destination, by A*.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use roads::{Lane, Roads};

use super::cost::{Cost, Preference, TurnCosts, units};
use super::goal::Goal;
use super::path::{Path, Stop};
use super::rules::Rules;
use crate::base::symbols::{BOUNDARY, Symbol, Symbols};

/// An edge's symbol; or beyond the symbols, one of the roads' further lanes.
type State = u32;

/// Between states, symbols and lanes.
struct States<'a> {
    symbols: &'a Symbols,
}

impl States<'_> {
    fn count(&self) -> usize {
        self.symbols.count() + self.symbols.roads().map_or(0, |roads| roads.lanes().further())
    }

    fn lane(&self, roads: &Roads, state: State) -> Lane {
        state.checked_sub(self.symbols.count() as u32).map_or(state - 1, |further| roads.edges().len() as u32 + further)
    }

    fn of_lane(&self, roads: &Roads, lane: Lane) -> State {
        lane.checked_sub(roads.edges().len() as u32).map_or(lane + 1, |further| self.symbols.count() as u32 + further)
    }

    fn edge(&self, state: State) -> Symbol {
        match self.symbols.roads() {
            Some(roads) if state as usize >= self.symbols.count() => {
                Symbols::of_edge(roads.lanes().edge(self.lane(roads, state)))
            }
            _ => state,
        }
    }

    /// None where the turn is banned.
    fn turn(&self, from: State, onto: Symbol) -> Option<State> {
        let Some((roads, onto)) = self.symbols.on_roads(self.edge(from)).and(self.symbols.on_roads(onto)) else {
            return Some(onto);
        };
        Some(self.of_lane(roads, roads.lanes().turn(self.lane(roads, from), onto)?))
    }

    /// Of a vehicle that is on an edge, which may be part of its history.
    fn after(&self, history: &[Symbol], edge: Symbol) -> State {
        let lane = self.symbols.lane_on(history, edge);
        self.symbols.roads().zip(lane).map_or(edge, |(roads, lane)| self.of_lane(roads, lane))
    }
}

#[derive(Clone, Copy, Default)]
struct Label {
    /// The search that wrote this; others' labels are void.
    round: u32,
    /// The state before it, or the boundary.
    previous: State,
    /// From the start to the end of the edge. Zero once it is settled.
    cost: Cost,
}

#[derive(Default)]
struct Frontier {
    labels: Vec<Label>,
    round: u32,
    queue: BinaryHeap<Reverse<(Cost, State)>>,
}

thread_local! {
    /// As large as the map, so each thread keeps one.
    static FRONTIER: RefCell<Frontier> = RefCell::default();
}

impl Frontier {
    fn restart(&mut self, states: usize) {
        if self.round == u32::MAX {
            *self = Self::default();
        }
        self.labels.resize(self.labels.len().max(states), Label::default());
        self.round += 1;
        self.queue.clear();
    }

    fn would_improve(&self, state: State, cost: Cost) -> bool {
        self.labels.get(state as usize).is_some_and(|label| label.round != self.round || cost < label.cost)
    }

    /// `cost` is above zero, and `ahead` is what the rest of the way is expected to cost.
    fn offer(&mut self, state: State, cost: Cost, ahead: Cost, previous: State) {
        if self.would_improve(state, cost) {
            self.labels[state as usize] = Label { round: self.round, previous, cost };
            self.queue.push(Reverse((cost + ahead, state)));
        }
    }

    /// The next state with its cost, unless no way through it is expected to cost less than `limit`.
    fn settle(&mut self, limit: Cost) -> Option<(State, Cost)> {
        loop {
            let Reverse((_, state)) = self.queue.pop().filter(|Reverse((expected, _))| *expected < limit)?;
            let cost = std::mem::take(&mut self.labels[state as usize].cost);
            if cost > 0 {
                return Some((state, cost));
            }
        }
    }

    /// The states up to one that is settled, in order.
    fn path_to(&self, state: State) -> Vec<State> {
        let before =
            |state: &State| Some(self.labels[*state as usize].previous).filter(|&previous| previous != BOUNDARY);
        let mut states: Vec<State> = std::iter::successors(Some(state), before).collect();
        states.reverse();
        states
    }
}

impl Goal<'_> {
    /// From any of the `starts`: one edge, or the sides of one place. None where there is no way.
    pub fn path_from(&self, starts: &[Stop], preference: Preference) -> Option<Path> {
        let direct = Path::along_one_edge(self.rules(), preference, starts, &self.stops);
        let limit = direct.as_ref().map_or(Cost::MAX, |(cost, _)| *cost);
        match FRONTIER.with_borrow_mut(|frontier| self.search(starts, preference, limit, frontier)) {
            Some(edges) => Path::new(edges, starts, &self.stops),
            None => direct.map(|(_, path)| path),
        }
    }

    /// Gives a function for what the way from the end of an edge is expected to cost.
    fn outlook(&self, preference: Preference) -> impl Fn(Symbol) -> Cost {
        let rules = self.rules();
        let nats_a_metre = preference.nats_a_metre_ahead();
        let must_enter = self.stops.iter().all(|stop| rules.is_reserved(stop.edge));
        move |edge| {
            let metres = self.plane.zip(self.model.symbols().position(edge)).map(|(goal, at)| goal.distance(at));
            let entry = if must_enter && !rules.is_reserved(edge) { Rules::entry_cost() } else { 0 };
            units(nats_a_metre * metres.unwrap_or(0.0)) + entry
        }
    }

    /// The edges of the best way that makes a turn and costs less than `limit`.
    fn search(
        &self,
        starts: &[Stop],
        preference: Preference,
        limit: Cost,
        frontier: &mut Frontier,
    ) -> Option<Vec<Symbol>> {
        let model = self.model;
        let rules = self.rules();
        let ahead = self.outlook(preference);
        let states = States { symbols: model.symbols() };
        frontier.restart(states.count());
        for start in starts.iter().filter(|start| rules.may_leave(start)) {
            let cost = 1 + preference.leaving_cost(rules, start);
            frontier.offer(states.after(&self.history, start.edge), cost, ahead(start.edge), BOUNDARY);
        }
        let mut turns = TurnCosts::default();
        let mut best_cost = limit;
        let mut last_turn = None;
        while let Some((state, cost)) = frontier.settle(best_cost) {
            turns.fill(self, states.edge(state), preference);
            for (next, turn_cost) in turns.iter() {
                let Some(next_state) = states.turn(state, next) else { continue };
                let entered = cost + turn_cost;
                if let Some(stop) = self.stops.iter().find(|stop| stop.edge == next && rules.may_reach(stop)) {
                    let whole = entered + preference.arriving_cost(rules, stop);
                    if whole < best_cost {
                        best_cost = whole;
                        last_turn = Some((state, next));
                    }
                }
                if frontier.would_improve(next_state, entered) && rules.may_pass(next) {
                    frontier.offer(next_state, entered + preference.edge_cost(rules, next, 1.0), ahead(next), state);
                }
            }
        }
        let (state, last) = last_turn?;
        Some(frontier.path_to(state).into_iter().map(|state| states.edge(state)).chain([last]).collect())
    }
}
