//! How many vehicles will be free in each zone some minutes from now.
//!
//! Each vehicle is expected to do what vehicles did from the same place, heading and occupancy at this time of day on
//! earlier days. That covers fares that end, fares that begin, cruising, and the ends of shifts.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use traces::Fix;
use traces::time::DAY;
use zones::Index;

use crate::situation::Situation;

const MINUTE: i64 = 60_000;
/// Each day is looked at from so long before this time of day to so long after it, in such steps.
const REACH: i64 = 75 * MINUTE;
const STEP: i64 = 3 * MINUTE;
/// A moment of today, or of the same weekday, counts so many times. Counts are whole numbers, so nodes' parts add up exactly.
const SAME_DAY_WEIGHT: u64 = 3;
/// Squares are 2 to these powers of ten-millionths of a degree each way: 1.5 km, and 360 m, from north to south.
const WIDE_BITS: u32 = 17;
const NARROW_BITS: u32 = 15;
/// Each estimate is pulled toward the one before it as by so many moments.
const PULL_MOMENTS: f64 = 8.0;
/// Silent vehicles seldom turn up, so the estimate of that is pulled toward none as by so many moments.
const PULL_START_MOMENTS: f64 = 500.0;

/// From when, and how far ahead.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Horizon {
    /// Unix milliseconds.
    pub now: i64,
    pub ahead_seconds: u32,
    pub stale_seconds: u32,
    /// How many vehicles are reporting.
    pub fleet: u64,
}

/// The moments of one day that are looked at, in Unix milliseconds.
pub struct Window {
    first: i64,
    last: i64,
    weight: u64,
}

impl Horizon {
    pub const DAYS: usize = 28;

    fn ahead(&self) -> i64 {
        1000 * i64::from(self.ahead_seconds)
    }

    /// None reaches past now.
    pub fn windows(&self) -> impl Iterator<Item = Window> {
        (0..=Self::DAYS as i64).map(|days| Window {
            first: self.now - days * DAY - REACH,
            last: (self.now - days * DAY + REACH).min(self.now - self.ahead()),
            weight: if days % 7 == 0 { SAME_DAY_WEIGHT } else { 1 },
        })
    }

    /// The first and the last time of the fixes that a window needs.
    pub fn needs(&self, window: &Window) -> [i64; 2] {
        [window.first - 2000 * i64::from(self.stale_seconds), window.last + self.ahead()]
    }
}

/// Vehicles in one of these are taken to be alike.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Kind {
    square_bits: u32,
    square: [i32; 2],
    is_free: bool,
    quarter: Option<u8>,
}

/// From the widest to the narrowest.
fn kinds(situation: &Situation) -> [Kind; 2] {
    [WIDE_BITS, NARROW_BITS].map(|bits| {
        let square = [situation.at.lat >> bits, situation.at.lon >> bits];
        Kind { square_bits: bits, square, is_free: situation.is_free, quarter: situation.quarter }
    })
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Tally {
    moments: u64,
    /// The moments after which the vehicle was free, by zone.
    free_after: BTreeMap<u32, u64>,
}

impl Tally {
    fn add(&mut self, moments: u64, zones: impl Iterator<Item = (u32, u64)>) {
        self.moments += moments;
        for (zone, weight) in zones {
            *self.free_after.entry(zone).or_default() += weight;
        }
    }

    fn merge(&mut self, other: Self) {
        self.add(other.moments, other.free_after.into_iter());
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Moves {
    by_kind: HashMap<Kind, Tally>,
    /// Of all the moments of vehicles that were reporting; and where silent ones turned up free.
    starts: Tally,
}

impl Moves {
    /// Adds what one vehicle did in a window. Its fixes are sorted.
    pub fn add(&mut self, fixes: &[Fix], window: &Window, horizon: &Horizon, index: &Index) {
        let [first, last] = horizon.needs(window);
        let fixes = &fixes[fixes.partition_point(|fix| fix.time < first)..];
        let fixes = &fixes[..fixes.partition_point(|fix| fix.time <= last)];
        if fixes.is_empty() {
            return;
        }
        let mut zones = Vec::new();
        for moment in (window.first..=window.last).step_by(STEP as usize) {
            zones.clear();
            if let Some(later) = Situation::at(fixes, moment + horizon.ahead(), horizon.stale_seconds) {
                later.free_in(index, &mut zones);
            }
            let outcome = zones.iter().map(|&zone| (zone, window.weight));
            let Some(situation) = Situation::at(fixes, moment, horizon.stale_seconds) else {
                self.starts.add(0, outcome);
                continue;
            };
            self.starts.moments += window.weight;
            for kind in kinds(&situation) {
                self.by_kind.entry(kind).or_default().add(window.weight, outcome.clone());
            }
        }
    }

    pub fn merged(mut self, other: Self) -> Self {
        other.by_kind.into_iter().for_each(|(kind, tally)| self.by_kind.entry(kind).or_default().merge(tally));
        self.starts.merge(other.starts);
        self
    }

    /// The expected number of free vehicles in each of so many zones. With no history, each vehicle stays as it is.
    pub fn forecast(&self, situations: &[Situation], index: &Index, zones: usize) -> Vec<f64> {
        let mut expected = vec![0.0; zones];
        let mut add = |tally: &Tally, share_of_each: f64| {
            for (&zone, &weight) in &tally.free_after {
                expected[zone as usize] += share_of_each * weight as f64;
            }
        };
        add(&self.starts, situations.len() as f64 / (self.starts.moments as f64 + PULL_START_MOMENTS));
        let mut found = Vec::new();
        for situation in situations {
            let mut unexplained = 1.0;
            for tally in kinds(situation).iter().rev().filter_map(|kind| self.by_kind.get(kind)) {
                let share_of_each = unexplained / (tally.moments as f64 + PULL_MOMENTS);
                add(tally, share_of_each);
                unexplained = share_of_each * PULL_MOMENTS;
            }
            situation.free_in(index, &mut found);
            add(&Tally { moments: 1, free_after: found.iter().map(|&zone| (zone, 1)).collect() }, unexplained);
        }
        expected
    }
}

#[cfg(test)]
mod tests {
    use roads::Point;

    use super::*;

    #[test]
    fn a_vehicle_is_expected_where_those_like_it_went_and_never_by_its_own_future() {
        let square = |west: f64| format!("[[[{west},1],[{0},1],[{0},2],[{west},2],[{west},1]]]", west + 1.0);
        let feature = |west| {
            format!(
                r#"{{"type":"Feature","properties":{{}},"geometry":{{"type":"Polygon","coordinates":{}}}}}"#,
                square(west)
            )
        };
        let text = format!(r#"{{"type":"FeatureCollection","features":[{},{}]}}"#, feature(1.0), feature(2.0));
        let index = Index::new(&zones::parse(text.as_bytes(), None).unwrap());
        let [west, east] = [1.5, 2.5].map(|lon| Point::from_degrees(1.5, lon).unwrap());
        // Ten minutes with a fare in the west, then ten free in the east, for ten days.
        let fix = |minute: i64| {
            let has_fare = minute % 20 < 10;
            Fix { time: minute * MINUTE, at: if has_fare { west } else { east }, occupied: Some(has_fare) }
        };
        let fixes: Vec<Fix> = (0..10 * 24 * 60).map(fix).collect();
        let forecast = |now: i64| {
            let horizon = Horizon { now, ahead_seconds: 600, stale_seconds: 300, fleet: 1 };
            let mut moves = Moves::default();
            horizon.windows().for_each(|window| moves.add(&fixes, &window, &horizon, &index));
            moves.forecast(&Vec::from_iter(Situation::at(&fixes, now, 300)), &index, 2)
        };
        assert_eq!(forecast(5 * MINUTE), [0.0, 0.0]);
        assert!(forecast(9 * DAY + 5 * MINUTE)[1] > 0.95 && forecast(9 * DAY + 15 * MINUTE)[1] < 0.05);
    }
}
