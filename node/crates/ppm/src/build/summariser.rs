//! Sums one edge's visits into its summary, in tables that stay in the cache.

use super::staged::{Bucket, NO_HOUR, NOT_TIMED};
use super::visits::Visits;
use crate::base::symbols::Symbol;
use crate::model::shared::Shared;
use crate::summaries::spent::{EdgeTime, HourTime, TimeSpent, visit_weight};
use crate::summaries::summary::{ANY_HEADING, HEADINGS, Heading, Summary, TurnSum, heading};

/// An edge with more ways on than these is off the roads, where there are no headings.
const TABLED_TURNS: usize = 12;

/// Its memory is used again for each edge. The tables are all zero between edges.
pub(super) struct Summariser {
    /// Each way on that has been met, with its counts by heading.
    turns: Vec<(Symbol, [i32; HEADINGS])>,
    /// For each half of the weeks.
    hours: [[TimeSpent; 2]; NOT_TIMED as usize + 1],
    change: Summary,
}

impl Default for Summariser {
    fn default() -> Self {
        Self { turns: Vec::new(), hours: [Default::default(); _], change: Summary::default() }
    }
}

impl Summariser {
    /// The summary as it will be.
    pub fn sum(&mut self, shared: &Shared, bucket: &Bucket, visits: &Visits) -> Summary {
        let forked = shared.symbols.on_roads(bucket.edge).filter(|(roads, edge)| roads.turns(*edge).len() > 1);
        let fork = forked.map(|(roads, edge)| roads.edge(edge).end);
        // The paper counts only the edges that begin a full window.
        let least_after = if shared.shape.paper { shared.shape.order } else { 0 };
        self.change.turns.clear();
        self.change.total = 0;
        self.change.time = EdgeTime::default();
        for (visit, (spot, trip)) in bucket.spots.iter().zip(&visits.trips).enumerate() {
            if usize::from(spot.edges_after) >= least_after {
                self.change.total += i64::from(trip.weight);
            }
            if spot.edges_after > 0 {
                let weight = i64::from(trip.weight);
                let spent = &mut self.hours[usize::from(spot.hour)][usize::from(trip.half)];
                spent.add(spot.tenths, weight * visit_weight(trip.is_cruising));
                self.change
                    .time
                    .cruising
                    .add(spot.tenths, weight * i64::from(trip.is_cruising & (spot.hour != NOT_TIMED)));
                let heading = trip.destination.as_ref().zip(fork).map_or(ANY_HEADING, |(to, from)| heading(to, from));
                self.add_turn(visits.next(visit), heading, trip.weight);
            }
        }
        self.list_turns();
        self.list_hours();
        match shared.summaries.of(bucket.edge) {
            Some(old) => old.plus(&self.change),
            None => Summary::default().plus(&self.change),
        }
    }

    fn add_turn(&mut self, next: Symbol, heading: Heading, weight: i32) {
        let row = self.turns.iter().position(|(known, _)| *known == next).unwrap_or(self.turns.len());
        if row == TABLED_TURNS {
            self.change.turns.push(((ANY_HEADING, next), weight));
            if heading != ANY_HEADING {
                self.change.turns.push(((heading, next), weight));
            }
            return;
        }
        if row == self.turns.len() {
            self.turns.push((next, [0; HEADINGS]));
        }
        self.turns[row].1[usize::from(heading)] += weight;
    }

    fn list_turns(&mut self) {
        let listed = &mut self.change.turns;
        let has_untabled = !listed.is_empty();
        self.turns.sort_unstable_by_key(|(next, _)| *next);
        for (_, counts) in &mut self.turns {
            counts[usize::from(ANY_HEADING)] = counts.iter().sum();
        }
        for heading in 0..HEADINGS {
            let taken = self.turns.iter().filter(|(_, counts)| counts[heading] != 0);
            listed.extend(taken.map(|(next, counts)| ((heading as Heading, *next), counts[heading])));
        }
        self.turns.clear();
        if has_untabled {
            listed.sort_unstable();
            let sum = |same: &[TurnSum]| (same[0].0, same.iter().map(|turns| turns.1).sum());
            *listed = listed.chunk_by(|a, b| a.0 == b.0).map(sum).collect();
        }
    }

    fn list_hours(&mut self) {
        self.change.hours.clear();
        for (hour, halves) in (0..).zip(&mut self.hours) {
            let halves = std::mem::take(halves);
            if hour == NOT_TIMED || halves == [TimeSpent::default(); 2] {
                continue;
            }
            let weighted = &mut self.change.time.weighted;
            *weighted = weighted.plus(halves[0]).plus(halves[1]);
            if hour != NO_HOUR {
                self.change.hours.push(HourTime::new(hour, halves));
            }
        }
    }
}
