//! What every node holds of one edge, since a search for a route cannot ask an owner at each step: its turns, by where
//! the trip was bound, and its times by the hour.

use roads::{Plane, Point};

use super::jams::{self, Jam};
use super::spent::{EdgeTime, HourTime};
use crate::base::symbols::Symbol;

/// Where a destination lies from an edge's end: one of 16 directions at one of 6 distances.
pub type Heading = u8;
/// Stands for all trips, wherever they were bound.
pub(crate) const ANY_HEADING: Heading = 0;
pub(crate) const HEADINGS: usize = 1 + 6 * 16;

/// The first of a destination that is over 250 m away.
const FIRST_FAR_HEADING: Heading = 1 + 16;

/// How many trips with a heading went on to an edge.
pub(crate) type TurnSum = ((Heading, Symbol), i32);

#[inline]
pub fn heading(destination: &Plane, from: Point) -> Heading {
    const TAN_22_5: f32 = 0.414_213_57;
    let [x, y] = destination.place(from);
    let squared = x * x + y * y;
    let count = |tests: &[bool]| tests.iter().copied().map(u8::from).sum::<u8>();
    let band = count(&[250.0f32, 500.0, 1000.0, 2000.0, 4000.0].map(|metres| squared > metres * metres));
    let slope = count(&[y.abs() > TAN_22_5 * x.abs(), y.abs() > x.abs(), TAN_22_5 * y.abs() > x.abs()]);
    1 + (band << 4 | slope << 2 | u8::from(x < 0.0) << 1 | u8::from(y < 0.0))
}

/// Of some trips. Where they are taken back, its numbers are negative.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Summary {
    /// Both lists are sorted.
    pub turns: Vec<TurnSum>,
    pub hours: Vec<HourTime>,
    pub time: EdgeTime,
    /// The edge's count in the empty context.
    pub total: i64,
    /// They follow from the times.
    pub jams: Vec<Jam>,
}

impl Summary {
    pub fn new(turns: Vec<TurnSum>, hours: Vec<HourTime>, time: EdgeTime, total: i64) -> Self {
        Self { jams: jams::find(&hours, time.unit()), turns, hours, time, total }
    }

    /// With its jams left out.
    pub fn usual_time(&self) -> EdgeTime {
        let mut time = self.time;
        time.weighted.tenths -= self.jams.iter().map(|jam| jam.tenths).sum::<i64>();
        time
    }

    /// Each next edge, with its count.
    pub fn turns(&self, heading: Heading) -> impl Iterator<Item = (Symbol, i32)> {
        let first = if heading == ANY_HEADING { 0 } else { self.turns.partition_point(|(key, _)| key.0 < heading) };
        let own = self.turns[first..].iter().take_while(move |(key, _)| key.0 == heading);
        own.map(|&((_, next), count)| (next, count))
    }

    /// How many trips went on from the edge to somewhere that is not just beyond it.
    pub fn trips_bound_further(&self) -> i32 {
        let far = self.turns.iter().filter(|((heading, _), _)| *heading >= FIRST_FAR_HEADING);
        far.map(|(_, count)| count).sum()
    }

    /// Whatever comes to nothing is dropped.
    pub fn plus(&self, other: &Self) -> Self {
        let turns = merged(&self.turns, &other.turns, |turns| turns.0, |a, b| (a.0, a.1 + b.1), |turns| turns.1 != 0);
        let hours = merged(&self.hours, &other.hours, |spent| spent.hour, HourTime::plus, |spent| spent.visits != 0);
        Self::new(turns, hours, self.time.plus(other.time), self.total + other.total)
    }

    pub fn is_empty(&self) -> bool {
        self.turns.is_empty() && self.total == 0
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.turns[..]) + size_of_val(&self.hours[..]) + size_of_val(&self.jams[..])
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
    if all.len() == all.capacity() { all } else { all.as_slice().into() }
}
