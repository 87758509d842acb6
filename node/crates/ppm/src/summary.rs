//! What every node holds of every edge, since a search for a route cannot ask an owner at each step: its turns, by
//! where the trip was bound, its times by the hour, and the trips that ended on it.

use std::sync::Arc;

use roads::{Plane, Point};
use serde::{Deserialize, Serialize};

use crate::pages::Pages;
use crate::past::{PastTrips, TripNumber};
use crate::sample::Trip;
use crate::week::{HOURS, HourTime, TimeSpent, Week, hour_of_week};
use crate::{BOUNDARY, Symbol, Symbols};

/// Where a destination lies from an edge's end: one of 16 directions at one of 6 distances.
pub(crate) type Heading = u8;
/// Stands for all trips, wherever they were bound.
pub(crate) const ANY_HEADING: Heading = 0;
const NO_HOUR: u8 = HOURS as u8;
/// Visits take far more memory than their sums, so no more than these wait.
const MOST_VISITS: usize = 2 << 20;

pub(crate) fn heading(destination: &Plane, from: Point) -> Heading {
    const TAN_22_5: f32 = 0.414_213_57;
    let [x, y] = destination.place(from);
    let squared = x * x + y * y;
    let count = |tests: &[bool]| tests.iter().copied().map(u8::from).sum::<u8>();
    let band = count(&[250.0f32, 500.0, 1000.0, 2000.0, 4000.0].map(|metres| squared > metres * metres));
    let slope = count(&[y.abs() > TAN_22_5 * x.abs(), y.abs() > x.abs(), TAN_22_5 * y.abs() > x.abs()]);
    1 + (band << 4 | slope << 2 | u8::from(x < 0.0) << 1 | u8::from(y < 0.0))
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Summary {
    /// Sorted, like the next two.
    turns: Vec<((Heading, Symbol), i32)>,
    pub hours: Vec<HourTime>,
    /// By rank.
    pub arrivals: Vec<TripNumber>,
    pub time: TimeSpent,
}

impl Summary {
    /// Each next edge, with its count.
    pub fn turns(&self, heading: Heading) -> impl Iterator<Item = (Symbol, i32)> {
        let first = if heading == ANY_HEADING { 0 } else { self.turns.partition_point(|(key, _)| key.0 < heading) };
        let own = self.turns[first..].iter().take_while(move |(key, _)| key.0 == heading);
        own.map(|&((_, next), count)| (next, count))
    }

    fn add(&mut self, visit: &Visit) {
        if visit.next != BOUNDARY {
            entry(&mut self.turns, ((ANY_HEADING, visit.next), 0), |turn| turn.0).1 += i32::from(visit.weight);
        }
        if visit.heading != ANY_HEADING {
            entry(&mut self.turns, ((visit.heading, visit.next), 0), |turn| turn.0).1 += i32::from(visit.weight);
        }
        if visit.is_timed {
            self.time.add(visit.tenths, visit.weight.into());
        }
        if visit.hour != NO_HOUR {
            let new = HourTime { hour: visit.hour, visits: 0, tenths: 0 };
            let spent = entry(&mut self.hours, new, |spent| spent.hour);
            spent.visits += i32::from(visit.weight);
            spent.tenths += i64::from(visit.weight) * i64::from(visit.tenths);
        }
    }

    fn change_arrivals(&mut self, changes: &Changes, past: &PastTrips) {
        if changes.arrived.is_empty() && changes.withdrawn.is_empty() {
            return;
        }
        let rank = |number: &TripNumber| past.get(*number).rank;
        // A stable sort merges the new ones into the run that is sorted already.
        self.arrivals.extend(&changes.arrived);
        self.arrivals.retain(|number| changes.withdrawn.binary_search(number).is_err());
        self.arrivals.sort_by_key(rank);
    }

    fn tidy(&mut self) {
        self.turns.retain(|(_, count)| *count != 0);
        self.hours.retain(|spent| spent.visits != 0);
        self.turns.shrink_to_fit();
        self.hours.shrink_to_fit();
        self.arrivals.shrink_to_fit();
    }

    fn bytes(&self) -> usize {
        size_of::<Self>()
            + size_of_val(&self.turns[..])
            + size_of_val(&self.hours[..])
            + size_of_val(&self.arrivals[..])
    }
}

/// The item with the key of `new`, which is inserted if there is none.
fn entry<Item, Key: Ord>(sorted: &mut Vec<Item>, new: Item, key: impl Fn(&Item) -> Key) -> &mut Item {
    let at = sorted.binary_search_by_key(&key(&new), &key).unwrap_or_else(|at| {
        sorted.insert(at, new);
        at
    });
    &mut sorted[at]
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Summaries {
    edges: Pages<Option<Arc<Summary>>>,
    briefs: Pages<Brief>,
    pub week: Arc<Week>,
}

/// What a search reads of every edge that it meets, kept apart so that it stays in the cache.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Brief {
    pub mean_seconds: Option<f32>,
    pub arrivals: u32,
}

impl Summaries {
    pub fn of(&self, edge: Symbol) -> Option<&Summary> {
        self.edges.get(edge)?.as_deref()
    }

    pub fn brief(&self, edge: Symbol) -> Brief {
        self.briefs.get(edge).copied().unwrap_or_default()
    }

    pub fn bytes(&self) -> usize {
        let summaries = self.edges.iter().filter_map(|(_, summary)| summary.as_ref());
        self.edges.bytes() + self.briefs.bytes() + summaries.map(|summary| summary.bytes()).sum::<usize>()
    }
}

/// One trip on one edge. It is small, since summing waits mostly for memory.
#[derive(Clone, Copy)]
struct Visit {
    next: Symbol,
    tenths: u32,
    is_timed: bool,
    hour: u8,
    heading: Heading,
    weight: i8,
}

#[derive(Clone, Default)]
struct Changes {
    visits: Vec<Visit>,
    arrived: Vec<TripNumber>,
    withdrawn: Vec<TripNumber>,
}

/// Gathers visits by edge, and then sums each edge's at once.
#[derive(Default)]
pub(crate) struct Summariser {
    by_edge: Vec<Changes>,
    changed_edges: Vec<Symbol>,
    visits: usize,
}

impl Summariser {
    /// A `weight` of -1 takes the trip back.
    pub fn add(&mut self, trip: Trip, number: TripNumber, weight: i8, symbols: &Symbols) {
        self.by_edge.resize(self.by_edge.len().max(symbols.count()), Changes::default());
        let last = trip.edges.len() - 1;
        let destination = symbols.position(trip.edges[last]).map(Plane::at);
        let mut time = trip.start_second().map(|second| 1000 * i64::from(second.get()));
        for (at, &edge) in trip.edges.iter().enumerate() {
            let tenths = trip.tenths.get(at).copied();
            // A trip's first and last edges are driven only in part.
            let is_timed = tenths.is_some() && 0 < at && at < last;
            let mut visit = Visit {
                next: trip.edges.get(at + 1).copied().unwrap_or(BOUNDARY),
                tenths: tenths.unwrap_or(0),
                is_timed,
                hour: time.filter(|_| is_timed).map_or(NO_HOUR, hour_of_week),
                heading: ANY_HEADING,
                weight,
            };
            if let (Some(destination), Some((roads, index))) = (&destination, symbols.on_roads(edge))
                && at < last
                && roads.turns(index).len() > 1
            {
                visit.heading = heading(destination, roads.edge(index).end);
            }
            time = time.map(|time| time + 100 * i64::from(visit.tenths));
            let visits = &mut self.by_edge[edge as usize].visits;
            if visits.is_empty() {
                self.changed_edges.push(edge);
            }
            visits.push(visit);
        }
        let end = &mut self.by_edge[trip.edges[last] as usize];
        if weight > 0 {
            end.arrived.push(number)
        } else {
            end.withdrawn.push(number)
        }
        self.visits += trip.edges.len();
    }

    pub fn is_full(&self) -> bool {
        self.visits > MOST_VISITS
    }

    pub fn flush(&mut self, summaries: &mut Summaries, past: &PastTrips) {
        self.visits = 0;
        for edge in std::mem::take(&mut self.changed_edges) {
            let mut changes = std::mem::take(&mut self.by_edge[edge as usize]);
            changes.withdrawn.sort_unstable();
            let slot = summaries.edges.get_mut(edge);
            let mut summary = slot.take().map(Arc::unwrap_or_clone).unwrap_or_default();
            let week = Arc::make_mut(&mut summaries.week);
            week.add_edge(summary.time, &summary.hours, -1);
            changes.visits.iter().for_each(|visit| summary.add(visit));
            summary.change_arrivals(&changes, past);
            summary.tidy();
            week.add_edge(summary.time, &summary.hours, 1);
            let mean_seconds = summary.time.mean_seconds().map(|seconds| seconds as f32);
            *summaries.briefs.get_mut(edge) = Brief { mean_seconds, arrivals: summary.arrivals.len() as u32 };
            let is_used = !summary.turns.is_empty() || !summary.arrivals.is_empty();
            *slot = is_used.then(|| summary.into());
        }
    }
}
