//! The places in a vehicle's fixes that no drive crosses, each told from the fixes around it alone.
//!
//! Trips are found between two cuts. So a new fix changes only the trips between the cuts on either side of it,
//! however long the vehicle's history is.

use roads::Plane;

use crate::Fix;
use crate::rules::{STAY, STAY_RADIUS, is_gap, is_silence, reachable};
use crate::time::DAY;

const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;
/// A change of occupancy is a cut where so many fixes on either side hold no silence and no jump.
const STEADY_FIXES: usize = 4;
/// A parked vehicle is cut at the multiples of this time.
const PARKED_PERIOD: i64 = 30 * MINUTE;
/// No cut rests on a fix that is further ahead.
const LOOK_AHEAD: i64 = 35 * MINUTE;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cut {
    /// The first fix after it.
    pub index: usize,
    /// The times of the first and the last fix that it rests on. A gap rests on none, so its `from` is the later.
    pub evidence_from: i64,
    pub evidence_to: i64,
    /// Whether it is in the middle of a stay.
    pub is_parked: bool,
}

/// `is_from_start` says that a gap, or nothing, comes before the first of the sorted `fixes`.
pub(crate) fn cuts(fixes: &[Fix], is_from_start: bool) -> Vec<Cut> {
    let mut cuts = Vec::new();
    let Some(first) = fixes.first() else { return cuts };
    // A cut just after the first fix may rest on fixes that are not here.
    let mut uncut_since = if is_from_start { first.time } else { first.time + HOUR };
    for index in 1..fixes.len() {
        let found = gap(fixes, index).or_else(|| fare(fixes, index)).or_else(|| stay(fixes, index));
        if let Some(cut) = found {
            cuts.push(cut);
            uncut_since = fixes[index].time;
        } else if let Some(midnight) = multiple_crossed(fixes, index, DAY)
            && midnight - uncut_since >= DAY
        {
            let evidence_from = midnight - DAY - HOUR;
            cuts.push(Cut { index, evidence_from, evidence_to: midnight + LOOK_AHEAD, is_parked: false });
        }
    }
    cuts
}

/// The multiple of `period` that falls in the step to a fix.
fn multiple_crossed(fixes: &[Fix], index: usize, period: i64) -> Option<i64> {
    let multiple = fixes[index].time.div_euclid(period) * period;
    (fixes[index - 1].time < multiple).then_some(multiple)
}

fn gap(fixes: &[Fix], index: usize) -> Option<Cut> {
    let before = fixes[index - 1].time;
    let after = fixes[index].time;
    is_gap(before, after).then_some(Cut { index, evidence_from: after, evidence_to: before, is_parked: false })
}

fn fare(fixes: &[Fix], index: usize) -> Option<Cut> {
    let changes = fixes[index - 1].occupied? != fixes[index].occupied?;
    if !changes || fixes[index - 1].time == fixes[index].time {
        return None;
    }
    let around = fixes.get(index.checked_sub(STEADY_FIXES)?..index + STEADY_FIXES)?;
    let is_steady =
        around.array_windows().all(|[a, b]| !is_gap(a.time, b.time) && !is_silence(a.time, b.time) && reachable(a, b));
    is_steady.then(|| resting_on(around, index, false))
}

/// The vehicle is within half of a stay's radius for two stays' time before the fix, and for one after it.
fn stay(fixes: &[Fix], index: usize) -> Option<Cut> {
    multiple_crossed(fixes, index, PARKED_PERIOD)?;
    let here = &fixes[index];
    let plane = Plane::at(here.at);
    let is_here = |fix: &Fix| fix.occupied == here.occupied && plane.distance(fix.at) <= STAY_RADIUS / 2.0;
    if !is_here(&fixes[index - 1]) {
        return None;
    }
    let first = fixes[..index].partition_point(|fix| here.seconds_since(fix) >= 2.0 * STAY).checked_sub(1)?;
    let last = index + fixes[index..].partition_point(|fix| fix.seconds_since(here) < STAY);
    let around = fixes.get(first..=last)?;
    let is_parked = around.iter().all(is_here) && around.array_windows().all(|[a, b]| !is_gap(a.time, b.time));
    is_parked.then(|| resting_on(around, index, true))
}

fn resting_on(evidence: &[Fix], index: usize, is_parked: bool) -> Cut {
    Cut { index, evidence_from: evidence[0].time, evidence_to: evidence[evidence.len() - 1].time, is_parked }
}
