//! What every node holds of every edge, since a search for a route cannot ask an owner at each step: its turns, by
//! where the trip was bound, its times by the hour, and the trips that ended on it.

use std::sync::Arc;

use roads::{Plane, Point};
use serde::{Deserialize, Serialize};

use super::week::{HourTime, TimeSpent, Week};
use crate::base::pages::Pages;
use crate::base::symbols::Symbol;
use crate::trips::past::{PastTrips, TripNumber};

/// Where a destination lies from an edge's end: one of 16 directions at one of 6 distances.
pub(crate) type Heading = u8;
/// Stands for all trips, wherever they were bound.
pub(crate) const ANY_HEADING: Heading = 0;
pub(crate) const HEADINGS: usize = 1 + 6 * 16;

/// How many trips with a heading went on to an edge.
pub(crate) type TurnSum = ((Heading, Symbol), i32);

#[inline]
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
    turns: Vec<TurnSum>,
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

    /// Both lists are sorted. Whatever comes to nothing is dropped.
    fn add(&mut self, turns: &[TurnSum], hours: &[HourTime]) {
        self.turns = merged(&self.turns, turns, |turns| turns.0, |a, b| (a.0, a.1 + b.1), |turns| turns.1 != 0);
        let sum = |a: HourTime, b: HourTime| HourTime { visits: a.visits + b.visits, tenths: a.tenths + b.tenths, ..a };
        self.hours = merged(&self.hours, hours, |spent| spent.hour, sum, |spent| spent.visits != 0);
    }

    /// `withdrawn` is sorted.
    fn change_arrivals(&mut self, arrived: &[TripNumber], withdrawn: &[TripNumber], past: &PastTrips) {
        if arrived.is_empty() && withdrawn.is_empty() {
            return;
        }
        self.arrivals.extend(arrived);
        self.arrivals.retain(|number| withdrawn.binary_search(number).is_err());
        self.arrivals.sort_by_cached_key(|number| past.get(*number).rank);
        self.arrivals.shrink_to_fit();
    }

    fn bytes(&self) -> usize {
        size_of::<Self>()
            + size_of_val(&self.turns[..])
            + size_of_val(&self.hours[..])
            + size_of_val(&self.arrivals[..])
    }
}

/// Two sorted lists as one, with the items of one key summed, and only those that are `kept`.
fn merged<Item: Copy, Key: Ord>(
    mut old: &[Item],
    new: &[Item],
    key: impl Fn(&Item) -> Key,
    sum: impl Fn(Item, Item) -> Item,
    kept: impl Fn(&Item) -> bool,
) -> Vec<Item> {
    let mut all = Vec::with_capacity(old.len() + new.len());
    for &item in new {
        while let Some(&earlier) = old.first().filter(|earlier| key(earlier) < key(&item)) {
            all.push(earlier);
            old = &old[1..];
        }
        let mut item = item;
        if let Some(&same) = old.first().filter(|same| key(same) == key(&item)) {
            item = sum(same, item);
            old = &old[1..];
        }
        if kept(&item) {
            all.push(item);
        }
    }
    all.extend(old);
    all.as_slice().into()
}

/// What some trips change in one edge's summary.
#[derive(Default)]
pub(crate) struct Change {
    /// These two are sorted, and so is `withdrawn`.
    pub turns: Vec<TurnSum>,
    pub hours: Vec<HourTime>,
    pub time: TimeSpent,
    pub arrived: Vec<TripNumber>,
    pub withdrawn: Vec<TripNumber>,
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

    pub fn apply(&mut self, edge: Symbol, change: &Change, past: &PastTrips) {
        let slot = self.edges.get_mut(edge);
        let mut summary = slot.take().map(Arc::unwrap_or_clone).unwrap_or_default();
        let week = Arc::make_mut(&mut self.week);
        week.add_edge(summary.time, &summary.hours, -1);
        summary.add(&change.turns, &change.hours);
        summary.time.tenths += change.time.tenths;
        summary.time.visits += change.time.visits;
        summary.change_arrivals(&change.arrived, &change.withdrawn, past);
        week.add_edge(summary.time, &summary.hours, 1);
        let mean_seconds = summary.time.mean_seconds().map(|seconds| seconds as f32);
        *self.briefs.get_mut(edge) = Brief { mean_seconds, arrivals: summary.arrivals.len() as u32 };
        let is_used = !summary.turns.is_empty() || !summary.arrivals.is_empty();
        *slot = is_used.then(|| summary.into());
    }

    pub fn bytes(&self) -> usize {
        let summaries = self.edges.iter().filter_map(|(_, summary)| summary.as_ref());
        self.edges.bytes() + self.briefs.bytes() + summaries.map(|summary| summary.bytes()).sum::<usize>()
    }
}
