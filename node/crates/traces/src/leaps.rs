//! Fixes that are taken for one vehicle's, and are those of several.

use std::collections::{BTreeMap, BTreeSet};

use csv::ByteRecord;

use crate::rules::{metres, reachable};
use crate::{Fix, cell};

/// So many places among a vehicle's fixes are looked at. It keeps leaping if it does at a fifth of them, and at least five.
const LOOKS: usize = 300;
const LEAST_SHARE: usize = 5;
const FEWEST_LEAPS: usize = 5;
/// A way out and straight back is a leap from so many metres, and so many metres a second.
const FAR: f32 = 400.0;
const FAST: f32 = 15.0;

fn leaps([a, b, c]: &[Fix; 3]) -> bool {
    let out = metres(a, b);
    let is_there_and_back = out > FAR && out > FAST * b.seconds_since(a) && metres(a, c) < out / 2.0;
    a.is_timed() && (is_there_and_back || (out > FAR && !reachable(a, b) && !is_tied(a, b)))
}

/// Where times are cut to the minute, one vehicle has fixes of one time that lie a minute's drive apart.
fn is_tied(a: &Fix, b: &Fix) -> bool {
    const MINUTE: i64 = 60_000;
    a.time == b.time && a.time % MINUTE == 0 && reachable(a, &Fix { time: b.time + MINUTE / 2, ..*b })
}

/// Of sorted fixes.
pub(crate) fn keeps_leaping(fixes: &[Fix]) -> bool {
    let looks = || fixes.array_windows().step_by(fixes.len() / LOOKS + 1);
    let found = looks().filter(|three| leaps(three)).count();
    found >= FEWEST_LEAPS && found * LEAST_SHARE >= looks().count()
}

/// A table's first rows and its last, which may show a column that tells vehicles apart.
#[derive(Default)]
pub(crate) struct Suspects {
    first: Vec<(Option<String>, Fix, ByteRecord)>,
}

impl Suspects {
    const ROWS: usize = 300;

    pub fn note(&mut self, vehicle: Option<&str>, fix: Fix, row: &ByteRecord) {
        if self.first.len() < Self::ROWS {
            self.first.push((vehicle.map(Into::into), fix, row.clone()));
        }
    }

    /// Whether the first rows keep leaping, even when they are also told apart by a column.
    fn leap_by(&self, column: Option<usize>) -> bool {
        let mut groups = BTreeMap::<_, Vec<Fix>>::new();
        for (vehicle, fix, row) in &self.first {
            groups.entry((vehicle, cell(row, column))).or_default().push(*fix);
        }
        groups.into_values().any(|mut fixes| {
            fixes.sort();
            keeps_leaping(&fixes)
        })
    }

    /// The columns whose few values explain the leaps of the first rows. Where those rows do not leap, the vehicles may
    /// come one after another, so it gives the columns that have one value in all of them and another in the `last`.
    pub fn columns(&self, width: usize, last: &ByteRecord) -> Vec<usize> {
        let values = |column| BTreeSet::from_iter(self.first.iter().map(|(_, _, row)| cell(row, Some(column))));
        if self.leap_by(None) {
            let explains =
                |&column: &usize| 2 * values(column).len() <= self.first.len() && !self.leap_by(Some(column));
            let mut columns: Vec<usize> = (0..width).filter(explains).collect();
            columns.sort_by_key(|&column| values(column).len());
            return columns;
        }
        let changes_later = |&column: &usize| {
            let values = values(column);
            4 * values.len() <= self.first.len() && !self.first.is_empty() && {
                let runs = self.first.chunk_by(|a, b| cell(&a.2, Some(column)) == cell(&b.2, Some(column))).count();
                runs == values.len() && cell(last, Some(column)) != cell(&self.first[0].2, Some(column))
            }
        };
        (0..width).filter(changes_later).collect()
    }
}
