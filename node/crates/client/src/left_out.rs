//! How many fixes are not learned, and why.

use std::collections::BTreeMap;
use std::fmt;

use traces::{Activity, Fix};

/// By the cause, in words.
#[derive(Default)]
pub struct LeftOut(BTreeMap<&'static str, usize>);

impl LeftOut {
    /// The fixes of each drive: what a cluster learns from. All others are noted.
    pub fn drives(&mut self, fixes: &[Fix], only_fares: bool) -> Vec<Vec<Fix>> {
        let mut drives = Vec::new();
        for trip in traces::split(fixes) {
            let cause = match trip.activity {
                Activity::Drive if !only_fares || trip.occupied() == Some(true) => {
                    drives.push(trip.fixes);
                    continue;
                }
                Activity::Drive => "in drives with no fare",
                Activity::Stay => "in stays",
                Activity::Walk => "in walks",
                Activity::Cycle => "at a bicycle's pace",
                Activity::Flight => "in flights",
                Activity::Stray => "alone or in jumps",
            };
            self.note(cause, trip.fixes.len());
        }
        drives
    }

    pub fn note(&mut self, cause: &'static str, fixes: usize) {
        if fixes > 0 {
            *self.0.entry(cause).or_default() += fixes;
        }
    }

    pub fn add(&mut self, more: Self) {
        more.0.into_iter().for_each(|(cause, fixes)| self.note(cause, fixes));
    }
}

/// One line, or nothing.
impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.0.is_empty() {
            return Ok(());
        }
        let causes: Vec<String> = self.0.iter().map(|(cause, fixes)| format!("{fixes} {cause}")).collect();
        writeln!(f, "left out of trips, {} fixes: {}", self.0.values().sum::<usize>(), causes.join(", "))
    }
}
