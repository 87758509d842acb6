//! What is kept in memory of one row.

use protocol::{Account, Digest, Erasure, Span, Time};

use crate::records::batch::{Batch, Generation};

/// A segment of at least so many fixes is left as it is, unless a late fix falls inside it.
pub(super) const FULL_SEGMENT: u64 = 512;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RowSummary {
    /// Of its content alone.
    pub digest: Digest,
    /// Fixes or given trips.
    pub items: u64,
    pub bytes: u64,
    /// Of all its times, and the first of them that is a real one.
    pub times: Span,
    pub first_timed: Time,
    /// Of a row of fixes: how many segments follow the last full one, and a time that none of them ends before.
    pub(super) loose_segments: u32,
    pub(super) loose_from: Time,
    pub batch: Option<BatchSummary>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct BatchSummary {
    pub generation: Generation,
    pub map_and_rules: Digest,
    pub trips: Digest,
    pub seal: Digest,
    pub account: Account,
}

impl RowSummary {
    /// Of one segment of fixes, or one given trip.
    pub(super) fn of_input(digest: Digest, items: u64, times: Span, bytes: usize) -> Self {
        let is_full = items >= FULL_SEGMENT;
        Self {
            digest,
            items,
            bytes: bytes as u64,
            times,
            first_timed: if times.first.is_timed() { times.first } else { Time::NEVER },
            loose_segments: u32::from(!is_full),
            loose_from: if is_full { times.last.next() } else { times.first },
            batch: None,
        }
    }

    pub(super) fn of_batch(digest: Digest, batch: &Batch, bytes: usize) -> Self {
        let times = batch.times().map(Span::instant).reduce(Span::joined).unwrap_or(Span::instant(batch.newest));
        let details = BatchSummary {
            generation: batch.generation(),
            map_and_rules: batch.map_and_rules(),
            trips: batch.trips_digest(),
            seal: batch.seal_basis(),
            account: batch.account(),
        };
        Self {
            first_timed: batch.times().filter(|time| time.is_timed()).min().unwrap_or(Time::NEVER),
            batch: Some(details),
            ..Self::of_input(digest, 0, times, bytes)
        }
    }

    /// Takes in a segment of the same row. Pieces of fixes come in order of time.
    pub(super) fn add(&mut self, segment: &Self) {
        self.digest += segment.digest;
        self.items += segment.items;
        self.bytes += segment.bytes;
        self.times = self.times.joined(segment.times);
        self.first_timed = self.first_timed.min(segment.first_timed);
        if segment.times.last < self.loose_from {
            return;
        }
        if segment.loose_segments == 0 {
            self.loose_segments = 0;
            self.loose_from = segment.loose_from;
        } else {
            self.loose_segments += 1;
        }
    }

    /// Gives up a segment whose fixes are about to be added again, with others.
    pub(super) fn remove(&mut self, segment: &Self) {
        self.digest -= segment.digest;
        self.items = self.items.saturating_sub(segment.items);
        self.bytes = self.bytes.saturating_sub(segment.bytes);
        if segment.times.last >= self.loose_from {
            self.loose_segments = self.loose_segments.saturating_sub(1);
        }
    }

    /// False only if the erasure leaves the row as it is.
    pub fn may_lose_to(&self, erasure: &Erasure) -> bool {
        let has_timed = self.first_timed <= self.times.last;
        let has_day_ahead =
            has_timed && erasure.days_ahead.range(self.first_timed.day()..=self.times.last.day()).next().is_some();
        (erasure.untimed && !self.times.first.is_timed()) || self.first_timed < erasure.before || has_day_ahead
    }
}
