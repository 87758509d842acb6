//! Works out a vehicle's crossings around some times, from as few stored fixes as give the same as all would.
//!
//! It reads outward until, on each side, it has a fix at which the vehicle is clear of every border, or there are no more.

use std::time::Duration;

use fleet::{Crossing, Whereabouts};
use protocol::{Span, Time};
use traces::Fix;
use zones::Index;

use super::reconcile::{Sources, WatchedSet};
use crate::records::Fallible;
use crate::records::coverage::Coverage;

const FIRST_MARGIN: Duration = Duration::from_secs(240);
const WIDENING: u32 = 8;
/// A fix bears on what is made of so many after it, wherever they lie.
const FIXES_AFFECTED: usize = 2;

pub(super) struct Rechecked {
    /// It has all crossings of these times. They end with `Time::NEVER` where it has read the last covered fix.
    pub times: Span,
    pub crossings: Vec<Crossing>,
    /// After the last fix that it looked at.
    pub end: Option<Whereabouts>,
    pub fixes_read: usize,
}

/// None where nothing is covered for the set.
pub(super) fn recheck(
    sources: &Sources,
    set: &WatchedSet,
    coverage: &Coverage,
    changed: Span,
) -> Fallible<Option<Rechecked>> {
    let Some(covered) = coverage.spans(set.key).reduce(Span::joined) else { return Ok(None) };
    let mut margin = FIRST_MARGIN;
    loop {
        let window = changed.widened(margin);
        let mut fixes =
            sources.fixes(Span { first: window.first.max(covered.first), last: window.last.min(covered.last) })?;
        fixes.retain(|fix| coverage.covers(set.key, Time(fix.time)));
        fixes.dedup_by_key(|fix| fix.time);
        let pass = Pass::over(&fixes, changed, &set.zones.index);
        let has_start = pass.settled_before.is_some() || window.first <= covered.first;
        let has_end = pass.settled_after.is_some() || window.last >= covered.last;
        if has_start && has_end {
            return Ok(Some(pass.finish(&fixes, sources.may_have_lost_fixes())));
        }
        margin *= WIDENING;
    }
}

/// One walk over the fixes of a window.
struct Pass {
    crossings: Vec<Crossing>,
    end: Option<Whereabouts>,
    /// The times of the first fix at which it was settled, before the change; and of the first such after the change.
    settled_before: Option<Time>,
    settled_after: Option<Time>,
}

impl Pass {
    fn over(fixes: &[Fix], changed: Span, zones: &Index) -> Self {
        let mut pass = Self { crossings: Vec::new(), end: None, settled_before: None, settled_after: None };
        let first_unaffected = fixes.partition_point(|fix| Time(fix.time) <= changed.last) + FIXES_AFFECTED;
        for (number, &fix) in fixes.iter().enumerate() {
            let whereabouts = pass.end.get_or_insert_with(|| Whereabouts::new(fix, zones));
            pass.crossings.extend(whereabouts.advance(fix, zones));
            let time = Time(fix.time);
            if pass.settled_before.is_none() && time < changed.first && whereabouts.is_settled(zones) {
                pass.settled_before = Some(time);
            }
            if number >= first_unaffected && whereabouts.is_settled(zones) {
                pass.settled_after = Some(time);
                break;
            }
        }
        pass
    }

    /// Where earlier fixes may have been erased, the crossings that those led to are left as they were told.
    fn finish(mut self, fixes: &[Fix], may_have_lost_fixes: bool) -> Rechecked {
        let first_fix = fixes.first().map_or(Time::NEVER, |fix| Time(fix.time));
        let start = if may_have_lost_fixes { first_fix } else { Time(i64::MIN) };
        let first = self.settled_before.unwrap_or(start).next();
        let times = Span { first, last: self.settled_after.unwrap_or(Time::NEVER) };
        self.crossings.retain(|crossing| times.contains(Time(crossing.fix.time)));
        Rechecked { times, crossings: self.crossings, end: self.end, fixes_read: fixes.len() }
    }
}
