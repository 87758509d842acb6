//! A reader's place in the log of events.
//!
//! Each run of a node numbers the events that it writes, from one. A cursor holds the numbers that were read of each
//! run. They are nearly always one range, and have a gap only where a write had not yet arrived.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Day;

/// One life of one node's process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Run(pub u64);

/// The first and the last number of each range, in order. No two touch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Numbers(Vec<[u64; 2]>);

impl Numbers {
    fn insert(&mut self, mut first: u64, mut last: u64) {
        let start = self.0.partition_point(|range| range[1].saturating_add(1) < first);
        let end = self.0.partition_point(|range| range[0] <= last.saturating_add(1));
        if start < end {
            first = first.min(self.0[start][0]);
            last = last.max(self.0[end - 1][1]);
        }
        self.0.splice(start..end, [[first, last]]);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EventCursor {
    /// All that was written before this day has been read. None before the first reading.
    pub day: Option<Day>,
    runs: BTreeMap<Run, Numbers>,
}

impl EventCursor {
    pub fn note_read(&mut self, run: Run, first: u64, last: u64) {
        self.runs.entry(run).or_default().insert(first, last);
    }

    /// The lowest number from `from` on that has not been read.
    pub fn next_unread(&self, run: Run, from: u64) -> u64 {
        let mut ranges = self.runs.get(&run).into_iter().flat_map(|numbers| &numbers.0);
        let around = ranges.find(|range| range[0] <= from && from <= range[1]);
        around.map_or(from, |range| range[1].saturating_add(1))
    }

    /// Zero where nothing of the run has been read.
    pub fn last_read(&self, run: Run) -> u64 {
        self.runs.get(&run).and_then(|numbers| numbers.0.last()).map_or(0, |range| range[1])
    }

    pub fn keep_runs(&mut self, keep: impl Fn(Run) -> bool) {
        self.runs.retain(|run, _| keep(*run));
    }
}

/// As in `20816_9f3a61c2.1-500.502-510`. Clients keep this text, so it must always be read.
impl fmt::Display for EventCursor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.day.unwrap_or_default().0)?;
        for (run, numbers) in &self.runs {
            write!(f, "_{:x}", run.0)?;
            for [first, last] in &numbers.0 {
                write!(f, ".{first}-{last}")?;
            }
        }
        Ok(())
    }
}

impl EventCursor {
    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split('_');
        let day = Day(parts.next()?.parse().ok()?);
        let mut cursor = Self { day: Some(day), runs: BTreeMap::new() };
        for part in parts {
            let (run, ranges) = part.split_once('.')?;
            let run = Run(u64::from_str_radix(run, 16).ok()?);
            for range in ranges.split('.') {
                let (first, last) = range.split_once('-')?;
                let (first, last) = (first.parse().ok()?, last.parse().ok()?);
                if first > last {
                    return None;
                }
                cursor.note_read(run, first, last);
            }
        }
        Some(cursor)
    }
}

impl FromStr for EventCursor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text).ok_or("it is not a cursor that /v1/events gave")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_in_any_order_become_one_range_and_the_text_reads_back() {
        let run = Run(0xab);
        let mut cursor = EventCursor { day: Some(Day(7)), ..EventCursor::default() };
        for (first, last) in [(9, 9), (1, 2), (5, 6), (3, 3)] {
            cursor.note_read(run, first, last);
        }
        assert_eq!(cursor.to_string(), "7_ab.1-3.5-6.9-9");
        assert_eq!([1, 4, 5, 10].map(|from| cursor.next_unread(run, from)), [4, 4, 7, 10]);
        assert_eq!(cursor.to_string().parse(), Ok(cursor.clone()));
        cursor.note_read(run, 4, 8);
        assert_eq!(cursor.to_string(), "7_ab.1-9");
        for damaged in ["", "7_ab", "7_ab.3-1", "7_xy.1-2", "yesterday"] {
            assert!(damaged.parse::<EventCursor>().is_err(), "{damaged}");
        }
    }
}
