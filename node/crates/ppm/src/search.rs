//! The best way to a known destination, by A*.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::cost::{Cost, Preference, Turns, units};
use crate::goal::{Goal, Stop};
use crate::way::Way;
use crate::{BOUNDARY, Symbol};

#[derive(Clone, Copy, Default)]
struct Label {
    /// The search that wrote this; others' labels are void.
    round: u32,
    /// The edge before it, or the boundary.
    previous: Symbol,
    /// From the start to the end of the edge. Zero once it is settled.
    cost: Cost,
}

#[derive(Default)]
struct Frontier {
    labels: Vec<Label>,
    round: u32,
    queue: BinaryHeap<Reverse<(Cost, Symbol)>>,
}

thread_local! {
    /// As large as the map, so each thread keeps one.
    static FRONTIER: RefCell<Frontier> = RefCell::default();
}

impl Frontier {
    fn restart(&mut self, symbols: usize) {
        if self.round == u32::MAX {
            *self = Self::default();
        }
        self.labels.resize(self.labels.len().max(symbols), Label::default());
        self.round += 1;
        self.queue.clear();
    }

    fn would_improve(&self, edge: Symbol, cost: Cost) -> bool {
        self.labels.get(edge as usize).is_some_and(|label| label.round != self.round || cost < label.cost)
    }

    /// `cost` is above zero, and `ahead` is what the rest of the way is expected to cost.
    fn offer(&mut self, edge: Symbol, cost: Cost, ahead: Cost, previous: Symbol) {
        if self.would_improve(edge, cost) {
            self.labels[edge as usize] = Label { round: self.round, previous, cost };
            self.queue.push(Reverse((cost + ahead, edge)));
        }
    }

    /// The next edge with its cost, unless no way through it is expected to cost less than `limit`.
    fn settle(&mut self, limit: Cost) -> Option<(Symbol, Cost)> {
        loop {
            let Reverse((_, edge)) = self.queue.pop().filter(|Reverse((expected, _))| *expected < limit)?;
            let cost = std::mem::take(&mut self.labels[edge as usize].cost);
            if cost > 0 {
                return Some((edge, cost));
            }
        }
    }

    /// The edges up to one that is settled, in order.
    fn way_to(&self, edge: Symbol) -> Vec<Symbol> {
        let before =
            |edge: &Symbol| Some(self.labels[*edge as usize].previous).filter(|&previous| previous != BOUNDARY);
        let mut edges: Vec<Symbol> = std::iter::successors(Some(edge), before).collect();
        edges.reverse();
        edges
    }
}

impl Goal<'_> {
    /// From any of the `starts`: one edge, or the two directions of one road. None where there is no way.
    pub fn way_from(&self, starts: &[Stop], preference: Preference) -> Option<Way> {
        Way::along_one_edge(starts, &self.stops).or_else(|| {
            let edges = FRONTIER.with_borrow_mut(|frontier| self.search(starts, preference, frontier))?;
            Way::new(edges, starts, &self.stops)
        })
    }

    fn search(&self, starts: &[Stop], preference: Preference, frontier: &mut Frontier) -> Option<Vec<Symbol>> {
        let model = self.model;
        let nats_a_metre = preference.nats_a_metre_ahead();
        let ahead = |edge: Symbol| {
            let metres = self.plane.zip(model.symbols.position(edge)).map(|(goal, at)| goal.distance(at));
            units(nats_a_metre * metres.unwrap_or(0.0))
        };
        frontier.restart(model.symbols.count());
        for &Stop { edge, share } in starts {
            frontier.offer(edge, 1 + preference.edge_cost(model, edge, 1.0 - share), ahead(edge), BOUNDARY);
        }
        let mut turns = Turns::default();
        let mut best_cost = Cost::MAX;
        let mut last_turn = None;
        while let Some((edge, cost)) = frontier.settle(best_cost) {
            turns.fill(self, edge, preference);
            for (next, turn_cost) in turns.iter() {
                let entered = cost + turn_cost;
                if let Some(stop) = self.stops.iter().find(|stop| stop.edge == next) {
                    let whole = entered + preference.edge_cost(model, next, stop.share);
                    if whole < best_cost {
                        best_cost = whole;
                        last_turn = Some((edge, next));
                    }
                } else if frontier.would_improve(next, entered) {
                    frontier.offer(next, entered + preference.edge_cost(model, next, 1.0), ahead(next), edge);
                }
            }
        }
        let (edge, last) = last_turn?;
        Some([frontier.way_to(edge), vec![last]].concat())
    }
}
