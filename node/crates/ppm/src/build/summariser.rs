//! Sums trips into the edges' summaries. Every node does this for every trip, so it sets the limit of scaling out.
//!
//! Visits are noted one after another, sorted by edge, and then summed an edge at a time in tables that stay in the cache.

use roads::{Plane, Point};

use crate::base::symbols::{BOUNDARY, Symbol, Symbols};
use crate::summaries::summary::{ANY_HEADING, Change, HEADINGS, Heading, Summaries, TurnSum, heading};
use crate::summaries::week::{HOURS, HourTime, TimeSpent, hour_of_week};
use crate::trips::past::{PastTrips, TripNumber};
use crate::trips::trip::Trip;

/// Visits take far more memory than their sums, so no more than these wait.
const MOST_VISITS: usize = 3 << 20;
/// Fewer are sorted by comparing, since counting them takes a pass over all symbols.
const FEW_VISITS: usize = 4096;
/// In place of an hour: for a visit that was timed on a trip with no start, and for one that was not timed.
const NO_HOUR: u8 = HOURS as u8;
const NOT_TIMED: u8 = NO_HOUR + 1;
/// An edge with more ways on than these is off the roads, where there are no headings.
const TABLED_TURNS: usize = 12;

/// One trip on one edge.
#[derive(Clone, Copy, Default)]
struct Visit {
    edge: Symbol,
    next: Symbol,
    /// On its last edge, which is never timed, the trip's number.
    tenths_or_trip: u32,
    hour: u8,
    heading: Heading,
    weight: i8,
}

#[derive(Default)]
pub(crate) struct Summariser {
    visits: Vec<Visit>,
    sorted: Vec<Visit>,
    /// By symbol: the end of each edge of the roads that has several ways on.
    forks: Vec<Option<Point>>,
}

impl Summariser {
    pub fn new(symbols: &Symbols) -> Self {
        let fork = |symbol| {
            let (roads, edge) = symbols.on_roads(symbol)?;
            (roads.turns(edge).len() > 1).then(|| roads.edge(edge).end)
        };
        Self { forks: (0..symbols.count() as Symbol).map(fork).collect(), ..Self::default() }
    }

    /// A `weight` of -1 takes the trip back.
    pub fn add(&mut self, trip: Trip, number: TripNumber, weight: i8, symbols: &Symbols) {
        let last = trip.edges[trip.edges.len() - 1];
        let destination = symbols.position(last).map(Plane::at);
        let mut time = trip.start_second().map(|second| 1000 * i64::from(second.get()));
        for (at, &[edge, next]) in trip.edges.array_windows().enumerate() {
            let tenths = trip.tenths.get(at).copied();
            // A trip's first and last edges are driven only in part.
            let hour = if tenths.is_some() && at > 0 { time.map_or(NO_HOUR, hour_of_week) } else { NOT_TIMED };
            let fork = self.forks.get(edge as usize).copied().flatten();
            let heading = destination.as_ref().zip(fork).map_or(ANY_HEADING, |(to, from)| heading(to, from));
            let tenths = tenths.unwrap_or(0);
            time = time.map(|time| time + 100 * i64::from(tenths));
            self.visits.push(Visit { edge, next, tenths_or_trip: tenths, hour, heading, weight });
        }
        let arrival = Visit { edge: last, next: BOUNDARY, tenths_or_trip: number, weight, ..Visit::default() };
        self.visits.push(arrival);
    }

    pub fn is_full(&self) -> bool {
        self.visits.len() > MOST_VISITS
    }

    pub fn flush(&mut self, summaries: &mut Summaries, past: &PastTrips, symbols: &Symbols) {
        self.sort_by_edge(symbols.count());
        let mut sums = Sums::default();
        for visits in self.sorted.chunk_by(|a, b| a.edge == b.edge) {
            summaries.apply(visits[0].edge, sums.of(visits), past);
        }
        self.visits.clear();
    }

    /// Gives back the memory that flushes in a row use again.
    pub fn shrink(&mut self) {
        self.visits = Vec::new();
        self.sorted = Vec::new();
    }

    fn sort_by_edge(&mut self, symbols: usize) {
        if self.visits.len() < FEW_VISITS {
            self.sorted.clone_from(&self.visits);
            return self.sorted.sort_by_key(|visit| visit.edge);
        }
        let mut places = vec![0u32; symbols + 1];
        for visit in &self.visits {
            places[visit.edge as usize + 1] += 1;
        }
        for edge in 1..places.len() {
            places[edge] += places[edge - 1];
        }
        self.sorted.resize(self.visits.len(), Visit::default());
        for visit in &self.visits {
            let place = &mut places[visit.edge as usize];
            self.sorted[*place as usize] = *visit;
            *place += 1;
        }
    }
}

/// Memory that is used again for each edge. The tables are all zero between edges.
struct Sums {
    /// Each way on that has been met, with its counts by heading.
    turns: Vec<(Symbol, [i32; HEADINGS])>,
    hours: [TimeSpent; NOT_TIMED as usize + 1],
    change: Change,
}

impl Default for Sums {
    fn default() -> Self {
        Self { turns: Vec::new(), hours: [TimeSpent::default(); _], change: Change::default() }
    }
}

impl Sums {
    /// The visits are of one edge.
    fn of(&mut self, visits: &[Visit]) -> &Change {
        self.change.turns.clear();
        self.change.arrived.clear();
        self.change.withdrawn.clear();
        for visit in visits {
            if visit.next != BOUNDARY {
                self.hours[usize::from(visit.hour)].add(visit.tenths_or_trip, visit.weight.into());
                self.add_turn(visit);
            } else if visit.weight > 0 {
                self.change.arrived.push(visit.tenths_or_trip);
            } else {
                self.change.withdrawn.push(visit.tenths_or_trip);
            }
        }
        self.change.withdrawn.sort_unstable();
        self.list_turns();
        self.list_hours();
        &self.change
    }

    fn add_turn(&mut self, &Visit { next, heading, weight, .. }: &Visit) {
        let row = self.turns.iter().position(|(known, _)| *known == next).unwrap_or(self.turns.len());
        if row == TABLED_TURNS {
            self.change.turns.push(((ANY_HEADING, next), weight.into()));
            if heading != ANY_HEADING {
                self.change.turns.push(((heading, next), weight.into()));
            }
            return;
        }
        if row == self.turns.len() {
            self.turns.push((next, [0; HEADINGS]));
        }
        self.turns[row].1[usize::from(heading)] += i32::from(weight);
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
        self.change.time = TimeSpent::default();
        for (hour, spent) in (0..).zip(&mut self.hours) {
            let TimeSpent { tenths, visits } = std::mem::take(spent);
            if hour == NOT_TIMED || (tenths == 0 && visits == 0) {
                continue;
            }
            self.change.time.tenths += tenths;
            self.change.time.visits += visits;
            if hour != NO_HOUR {
                self.change.hours.push(HourTime { hour, visits: visits as i32, tenths });
            }
        }
    }
}
