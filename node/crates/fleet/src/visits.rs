//! A vehicle's stays in zones, by the rule of its crossings.

use traces::Fix;
use zones::Lookup;

use crate::crossings::Whereabouts;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Visit {
    pub zone: u32,
    /// Unix milliseconds: of its entering, or of the fix at which it was first seen there.
    pub first: i64,
    /// Of its leaving, or of the fix at which it was last seen there.
    pub last: i64,
    pub was_seen_entering: bool,
    pub was_seen_leaving: bool,
}

impl Visit {
    fn open(zone: u32, time: i64, was_seen_entering: bool) -> Self {
        Self { zone, first: time, last: time, was_seen_entering, was_seen_leaving: false }
    }
}

/// Of sorted fixes, in the order of their beginnings.
pub fn visits(fixes: &[Fix], zones: &impl Lookup) -> Vec<Visit> {
    let fixes = &fixes[fixes.partition_point(|fix| !fix.is_timed())..];
    let Some(&first) = fixes.first() else { return Vec::new() };
    let mut whereabouts = Whereabouts::new(first, zones);
    let mut open: Vec<Visit> = Vec::new();
    let mut visits = Vec::new();
    for &fix in fixes {
        for crossing in whereabouts.advance(fix, zones) {
            if crossing.enters {
                open.push(Visit::open(crossing.zone, crossing.fix.time, true));
            } else {
                let ended = open.extract_if(.., |visit| visit.zone == crossing.zone);
                visits.extend(ended.map(|visit| Visit { last: crossing.fix.time, was_seen_leaving: true, ..visit }));
            }
        }
        if whereabouts.is_first_seen() {
            // One fix that nothing bears out is no visit.
            visits.extend(open.drain(..).filter(|visit| visit.was_seen_entering || visit.first < visit.last));
            open.extend(whereabouts.inside().iter().map(|&zone| Visit::open(zone, fix.time, false)));
        }
        for visit in &mut open {
            visit.last = fix.time;
        }
    }
    visits.extend(open);
    visits.sort_by_key(|visit| (visit.first, visit.zone));
    visits
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::crossings::tests::{Strips, fixes};

    #[test]
    fn a_visit_has_no_entering_where_it_was_first_seen_and_no_leaving_where_it_was_last() {
        let found = visits(&fixes(&[9000.0, -200.0, -100.0, 100.0, -100.0, -200.0]), &Strips);
        let expected = [(0, 1, 3, false, true), (1, 3, 4, true, true), (0, 4, 5, true, false)];
        let shown = |visit: &Visit| {
            (visit.zone, visit.first / 20_000, visit.last / 20_000, visit.was_seen_entering, visit.was_seen_leaving)
        };
        assert_eq!(Vec::from_iter(found.iter().map(shown)), expected);
    }
}
