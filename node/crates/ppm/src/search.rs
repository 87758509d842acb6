//! The best way to a known destination, by A*.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use roads::{Lane, Roads};

use crate::cost::{Cost, Preference, Turns, units};
use crate::goal::{Goal, Stop};
use crate::way::Way;
use crate::{BOUNDARY, Symbol, Symbols};

/// An edge's symbol; or beyond the symbols, one of the roads' further lanes.
type Place = u32;

/// Between places, symbols and lanes.
struct Places<'a> {
    symbols: &'a Symbols,
}

impl Places<'_> {
    fn count(&self) -> usize {
        self.symbols.count() + self.symbols.roads().map_or(0, |roads| roads.lanes().further())
    }

    fn lane(&self, roads: &Roads, place: Place) -> Lane {
        place.checked_sub(self.symbols.count() as u32).map_or(place - 1, |further| roads.edges().len() as u32 + further)
    }

    fn of_lane(&self, roads: &Roads, lane: Lane) -> Place {
        lane.checked_sub(roads.edges().len() as u32).map_or(lane + 1, |further| self.symbols.count() as u32 + further)
    }

    fn edge(&self, place: Place) -> Symbol {
        match self.symbols.roads().filter(|_| place as usize >= self.symbols.count()) {
            Some(roads) => Symbols::of_edge(roads.lanes().edge(self.lane(roads, place))),
            None => place,
        }
    }

    /// None where the turn is banned.
    fn turn(&self, from: Place, onto: Symbol) -> Option<Place> {
        let Some((roads, onto)) = self.symbols.on_roads(self.edge(from)).and(self.symbols.on_roads(onto)) else {
            return Some(onto);
        };
        Some(self.of_lane(roads, roads.lanes().turn(self.lane(roads, from), onto)?))
    }

    /// Of a vehicle that is on an edge, which may be part of its history.
    fn after(&self, history: &[Symbol], edge: Symbol) -> Place {
        let driven = history.iter().rposition(|&driven| driven == edge).map(|at| &history[..=at]);
        let lane = driven.and_then(|driven| self.symbols.lane_after(driven));
        self.symbols.roads().zip(lane).map_or(edge, |(roads, lane)| self.of_lane(roads, lane))
    }
}

#[derive(Clone, Copy, Default)]
struct Label {
    /// The search that wrote this; others' labels are void.
    round: u32,
    /// The place before it, or the boundary.
    previous: Place,
    /// From the start to the end of the edge. Zero once it is settled.
    cost: Cost,
}

#[derive(Default)]
struct Frontier {
    labels: Vec<Label>,
    round: u32,
    queue: BinaryHeap<Reverse<(Cost, Place)>>,
}

thread_local! {
    /// As large as the map, so each thread keeps one.
    static FRONTIER: RefCell<Frontier> = RefCell::default();
}

impl Frontier {
    fn restart(&mut self, places: usize) {
        if self.round == u32::MAX {
            *self = Self::default();
        }
        self.labels.resize(self.labels.len().max(places), Label::default());
        self.round += 1;
        self.queue.clear();
    }

    fn would_improve(&self, place: Place, cost: Cost) -> bool {
        self.labels.get(place as usize).is_some_and(|label| label.round != self.round || cost < label.cost)
    }

    /// `cost` is above zero, and `ahead` is what the rest of the way is expected to cost.
    fn offer(&mut self, place: Place, cost: Cost, ahead: Cost, previous: Place) {
        if self.would_improve(place, cost) {
            self.labels[place as usize] = Label { round: self.round, previous, cost };
            self.queue.push(Reverse((cost + ahead, place)));
        }
    }

    /// The next place with its cost, unless no way through it is expected to cost less than `limit`.
    fn settle(&mut self, limit: Cost) -> Option<(Place, Cost)> {
        loop {
            let Reverse((_, place)) = self.queue.pop().filter(|Reverse((expected, _))| *expected < limit)?;
            let cost = std::mem::take(&mut self.labels[place as usize].cost);
            if cost > 0 {
                return Some((place, cost));
            }
        }
    }

    /// The places up to one that is settled, in order.
    fn way_to(&self, place: Place) -> Vec<Place> {
        let before =
            |place: &Place| Some(self.labels[*place as usize].previous).filter(|&previous| previous != BOUNDARY);
        let mut places: Vec<Place> = std::iter::successors(Some(place), before).collect();
        places.reverse();
        places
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
        let places = Places { symbols: &model.symbols };
        frontier.restart(places.count());
        for &Stop { edge, share } in starts {
            frontier.offer(
                places.after(&self.history, edge),
                1 + preference.edge_cost(model, edge, 1.0 - share),
                ahead(edge),
                BOUNDARY,
            );
        }
        let mut turns = Turns::default();
        let mut best_cost = Cost::MAX;
        let mut last_turn = None;
        while let Some((place, cost)) = frontier.settle(best_cost) {
            turns.fill(self, places.edge(place), preference);
            for (next, turn_cost) in turns.iter() {
                let Some(next_place) = places.turn(place, next) else { continue };
                let entered = cost + turn_cost;
                if let Some(stop) = self.stops.iter().find(|stop| stop.edge == next) {
                    let whole = entered + preference.edge_cost(model, next, stop.share);
                    if whole < best_cost {
                        best_cost = whole;
                        last_turn = Some((place, next));
                    }
                } else if frontier.would_improve(next_place, entered) {
                    frontier.offer(next_place, entered + preference.edge_cost(model, next, 1.0), ahead(next), place);
                }
            }
        }
        let (place, last) = last_turn?;
        Some(frontier.way_to(place).into_iter().map(|place| places.edge(place)).chain([last]).collect())
    }
}
