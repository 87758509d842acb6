//! What has changed of one vehicle, and the events that follow.
//!
//! Fixes that come live and in order only move a [`Tracker`] on. Anything else has the crossings around it worked out
//! again from the store, and compared with the log.

use std::collections::{BTreeMap, BTreeSet};

use fleet::Whereabouts;
use protocol::{Day, Span, Time};
use traces::Fix;

use super::recheck::recheck;
use super::reconcile::{Ledger, Sources};
use crate::records::Fallible;
use crate::records::event::{Event, EventId};

/// Where a vehicle is by all its covered fixes up to one time. The log has their crossings.
pub(super) struct Tracker {
    last: Time,
    /// One for each watched set. None where no fix is covered for it.
    whereabouts: Vec<Option<Whereabouts>>,
    /// Those that may come to matter.
    withdrawn: BTreeSet<EventId>,
    doubted: BTreeSet<Time>,
}

#[derive(Default)]
pub(super) struct Job {
    /// Of ordinary live writes.
    plain: Vec<Span>,
    /// The fixes of those, in order, unless one of the writes did not bring its own.
    brought: Vec<Fix>,
    must_read: bool,
    /// Of all else, by the day on which each begins.
    doubtful: BTreeMap<Day, Span>,
}

impl Job {
    pub fn of_doubt(times: Span) -> Self {
        let mut job = Self::default();
        job.add_doubtful(times);
        job
    }

    /// `fixes` are later than any that were stored before them.
    pub fn add_plain(&mut self, times: Span, fixes: Option<Vec<Fix>>) {
        /// A vehicle that has waited for so many is rechecked.
        const MOST_PLAIN: usize = 64;
        if self.plain.len() >= MOST_PLAIN {
            return self.add_doubtful(times);
        }
        let is_in_order = self.plain.last().is_none_or(|before| before.last < times.first);
        self.plain.push(times);
        match fixes {
            Some(fixes) if is_in_order => self.brought.extend(fixes),
            _ => self.must_read = true,
        }
    }

    pub fn add_doubtful(&mut self, times: Span) {
        let of_day = self.doubtful.entry(times.first.day()).or_insert(times);
        *of_day = of_day.joined(times);
    }

    /// Of a job that has failed.
    pub fn take_over(&mut self, other: Self) {
        other.all_as_doubtful().into_values().for_each(|times| self.add_doubtful(times));
    }

    fn all_as_doubtful(&self) -> BTreeMap<Day, Span> {
        let mut all = Self { doubtful: self.doubtful.clone(), ..Self::default() };
        self.plain.iter().for_each(|&times| all.add_doubtful(times));
        all.doubtful
    }

    /// Gives the events to write, and the number of fixes that it read.
    pub fn run(&self, sources: &Sources, tracker: &mut Option<Tracker>) -> Fallible<(Vec<Event>, usize)> {
        match tracker {
            Some(tracker) if self.doubtful.is_empty() && self.plain.iter().all(|times| times.first > tracker.last) => {
                self.move_on(sources, tracker)
            }
            _ => self.look_again(sources, tracker),
        }
    }

    fn move_on(&self, sources: &Sources, tracker: &mut Tracker) -> Fallible<(Vec<Event>, usize)> {
        let Some(times) = self.plain.iter().copied().reduce(Span::joined) else { return Ok((Vec::new(), 0)) };
        let mut fixes = if self.must_read { sources.fixes(times)? } else { sources.unerased(self.brought.clone()) };
        let counts =
            |time: Time| self.plain.iter().any(|times| times.contains(time)) && !tracker.doubted.contains(&time);
        fixes.retain(|fix| counts(Time(fix.time)));
        let mut events = Vec::new();
        for &fix in &fixes {
            for (set, whereabouts) in sources.sets.iter().zip(&mut tracker.whereabouts) {
                let index = &set.zones.index;
                let crossings = whereabouts.get_or_insert_with(|| Whereabouts::new(fix, index)).advance(fix, index);
                events
                    .extend(crossings.iter().map(|crossing| set.event(sources.vehicle, crossing, &tracker.withdrawn)));
            }
            tracker.last = Time(fix.time);
        }
        Ok((events, fixes.len()))
    }

    fn look_again(&self, sources: &Sources, tracker: &mut Option<Tracker>) -> Fallible<(Vec<Event>, usize)> {
        let coverage = sources.coverage()?;
        let mut ledger = Ledger::default();
        let mut fixes_read = 0;
        let mut ends: Vec<Option<Option<Whereabouts>>> = vec![None; sources.sets.len()];
        let mut changed_until = Time(i64::MIN);
        for times in self.all_as_doubtful().into_values() {
            for (set, end) in sources.sets.iter().zip(&mut ends) {
                let Some(rechecked) = recheck(sources, set, &coverage, times)? else {
                    *end = Some(None);
                    continue;
                };
                ledger.reconcile(sources, set, &rechecked)?;
                fixes_read += rechecked.fixes_read;
                changed_until = changed_until.max(rechecked.times.last);
                if rechecked.times.last == Time::NEVER {
                    *end = Some(rechecked.end);
                }
            }
        }
        let (events, withdrawn) = ledger.finish();
        if let Some(whereabouts) = ends.into_iter().collect::<Option<Vec<_>>>() {
            let last_times = whereabouts.iter().flatten().map(|whereabouts| Time(whereabouts.last().time));
            let doubted = coverage.doubted().clone();
            *tracker = last_times.max().map(|last| Tracker { last, whereabouts, withdrawn, doubted });
        } else {
            // It still holds if the vehicle was clear of every border between the changes and its last fix.
            tracker.take_if(|tracker| changed_until > tracker.last);
        }
        Ok((events, fixes_read))
    }
}
