//! Instants and days on the calendar, and which of them are erased.

use std::collections::BTreeSet;
use std::ops::{Add, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};

const DAY_MILLISECONDS: i64 = 86_400_000;

/// Unix milliseconds. A negative one stands for data that has no time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Time(pub i64);

impl Time {
    pub const UNTIMED: Self = Self(-1);
    /// Later than any data.
    pub const NEVER: Self = Self(i64::MAX);

    pub fn is_timed(self) -> bool {
        self.0 >= 0
    }

    pub fn day(self) -> Day {
        let number = self.0.div_euclid(DAY_MILLISECONDS);
        Day(number.clamp(i32::MIN.into(), i32::MAX.into()) as i32)
    }

    /// The next millisecond.
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, later: Duration) -> Self {
        Self(self.0.saturating_add(later.as_millis() as i64))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, earlier: Duration) -> Self {
        Self(self.0.saturating_sub(earlier.as_millis() as i64))
    }
}

/// A UTC day, counted from 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Day(pub i32);

impl Day {
    pub fn plus(self, days: i32) -> Self {
        Self(self.0.saturating_add(days))
    }

    pub fn span(self) -> Span {
        let first = i64::from(self.0) * DAY_MILLISECONDS;
        Span { first: Time(first), last: Time(first + DAY_MILLISECONDS - 1) }
    }
}

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    pub first: Time,
    pub last: Time,
}

impl Span {
    pub const ALWAYS: Self = Self { first: Time(i64::MIN), last: Time::NEVER };

    pub fn instant(time: Time) -> Self {
        Self { first: time, last: time }
    }

    pub fn contains(self, time: Time) -> bool {
        self.first <= time && time <= self.last
    }

    pub fn covers(self, other: Self) -> bool {
        self.first <= other.first && other.last <= self.last
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }

    /// The shortest span that covers both.
    pub fn joined(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }

    pub fn widened(self, margin: Duration) -> Self {
        Self { first: self.first - margin, last: self.last + margin }
    }

    pub fn days(self) -> impl Iterator<Item = Day> {
        (self.first.day().0..=self.last.day().0).map(Day)
    }
}

/// The times of one vehicle's data that are erased, and refused from then on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Erasure {
    /// All that has an earlier time.
    pub before: Time,
    /// Also all that has no time.
    pub untimed: bool,
    /// Also these days. They lay far ahead when the vehicle was forgotten, so `before` does not reach them.
    pub days_ahead: BTreeSet<Day>,
}

impl Erasure {
    pub fn erases(&self, time: Time) -> bool {
        if time.is_timed() { time < self.before || self.days_ahead.contains(&time.day()) } else { self.untimed }
    }

    pub fn erases_all_of(&self, day: Day) -> bool {
        self.erases(day.span().last)
    }

    /// Erases also what `other` does.
    pub fn extend(&mut self, other: &Self) {
        self.before = self.before.max(other.before);
        self.untimed |= other.untimed;
        self.days_ahead.extend(&other.days_ahead);
    }
}
