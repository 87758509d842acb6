//! What a client knows of a trip so far, in the symbols of one model.

use std::num::NonZeroU32;

use protocol::{History, MAX_ORDER};

use crate::base::symbols::{BOUNDARY, Symbol};
use crate::today::conditions::Conditions;

#[derive(Clone, Copy, Default)]
pub struct Query<'a> {
    /// Oldest first.
    pub history: &'a [Symbol],
    pub from_start: bool,
    pub vehicle: Option<&'a str>,
    /// The time at the end of the history, in Unix milliseconds.
    pub at: Option<i64>,
    pub occupied: Option<bool>,
    pub conditions: &'a Conditions,
}

/// Trips are alike for up to so many edges before the present one.
const LONGEST_MATCH: usize = 32;

impl<'a> Query<'a> {
    /// `symbols` stand for the history's edges.
    pub fn of(history: &'a History, symbols: &'a [Symbol], conditions: &'a Conditions) -> Self {
        let History { from_start, vehicle, at, occupied, .. } = history;
        Self {
            history: symbols,
            from_start: *from_start,
            vehicle: vehicle.as_deref(),
            at: *at,
            occupied: *occupied,
            conditions,
        }
    }

    /// The edges of a history that can matter: its origin, and the recent ones.
    pub fn essentials<Edge>(history: &[Edge]) -> impl Iterator<Item = &Edge> {
        let older = history.len().saturating_sub(LONGEST_MATCH.max(MAX_ORDER) + 1);
        history.iter().take(1).chain(history.iter().skip(older.max(1)))
    }

    /// The edge whose owner answers; none where any node can.
    pub(crate) fn key(&self) -> Option<Symbol> {
        self.history.last().copied().or(self.from_start.then_some(BOUNDARY))
    }

    /// Where in a trip the history ends, and how many edges before that the two share. Of several passes, the most alike.
    /// An empty history ends before the trip.
    pub(crate) fn meeting_with(&self, trip: &[Symbol]) -> Option<Meeting> {
        let Some((last, before)) = self.history.split_last() else { return Some(Meeting { driven: 0, shared: 0 }) };
        let meeting = |at: usize| {
            let pairs = before.iter().rev().zip(trip[..at].iter().rev());
            Meeting { driven: at + 1, shared: pairs.take(LONGEST_MATCH).take_while(|(a, b)| a == b).count() }
        };
        let passes = (0..trip.len()).rev().filter(|&at| trip[at] == *last);
        passes.map(meeting).max_by_key(|meeting| meeting.shared)
    }

    /// Between the query and a trip's start. With no time, the query is after all trips.
    pub(crate) fn seconds_from(&self, start: NonZeroU32) -> u64 {
        self.at.map_or(i64::MAX, |at| at / 1000).abs_diff(start.get().into())
    }

    /// From 0 for the same time of day to 1 for twelve hours apart; 0 where either time is unknown.
    pub(crate) fn clock_distance(&self, start: Option<NonZeroU32>) -> f32 {
        const DAY_SECONDS: i64 = 86_400;
        let Some((at, start)) = self.at.zip(start) else { return 0.0 };
        let apart = (at / 1000 - i64::from(start.get())).rem_euclid(DAY_SECONDS);
        apart.min(DAY_SECONDS - apart) as f32 / (DAY_SECONDS / 2) as f32
    }

    /// The context before its key, newest first.
    pub(crate) fn older(&self) -> impl Iterator<Item = Symbol> {
        let start = (self.from_start && !self.history.is_empty()).then_some(BOUNDARY);
        self.history.iter().rev().skip(1).copied().chain(start)
    }
}

/// Where a history meets a past trip.
#[derive(Clone, Copy)]
pub(crate) struct Meeting {
    /// How many edges of the trip lie behind.
    pub driven: usize,
    pub shared: usize,
}
