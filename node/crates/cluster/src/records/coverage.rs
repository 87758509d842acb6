//! Which of a vehicle's stored fixes came live, and so make events. This layout is stored.
//!
//! A live write covers the minutes from its first fix to its last, for each zone set that is loaded then. So a set makes
//! events from its loading on, and a row changes once a minute however often the vehicle reports.

use std::collections::{BTreeMap, BTreeSet};

use protocol::{Day, Digest, Erasure, Kind, Row, RowKey, Span, Time, VehicleId, encode, key_hash};
use serde::{Deserialize, Serialize};

const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;
const WHOLE_HOUR: u64 = (1 << 60) - 1;

/// Stands for one version of one zone set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SetKey(u64);

impl SetKey {
    /// Every live write covers its whole hours under this key, even with no zones loaded.
    pub(crate) const LIVE: Self = Self(0);

    pub fn of(name: &str, version: &str) -> Self {
        Self(Digest(key_hash(name.as_bytes())).then(key_hash(version.as_bytes())).0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    /// By set and by hour since 1970: a bit for each minute. None is zero.
    minutes: BTreeMap<(SetKey, i64), u64>,
    /// The times of lone fixes that were dated ahead when they came. They never make an event.
    doubted: BTreeSet<Time>,
}

/// From the start of its first minute to the end of its last.
pub(crate) fn whole_minutes(times: Span) -> Span {
    let start_of = |time: Time| time.0.div_euclid(MINUTE) * MINUTE;
    Span { first: Time(start_of(times.first)), last: Time(start_of(times.last) + MINUTE - 1) }
}

/// Likewise.
pub(crate) fn whole_hours(times: Span) -> Span {
    let start_of = |time: Time| time.0.div_euclid(HOUR) * HOUR;
    Span { first: Time(start_of(times.first)), last: Time(start_of(times.last) + HOUR - 1) }
}

/// From the first to the last of some minutes of an hour.
fn span_of(hour: i64, bits: u64) -> Span {
    let first = hour * HOUR + i64::from(bits.trailing_zeros()) * MINUTE;
    let last = hour * HOUR + i64::from(bits.ilog2()) * MINUTE;
    whole_minutes(Span { first: Time(first), last: Time(last) })
}

impl Coverage {
    /// The row that says that a fix came ahead of its time. `today` is the day of its writing.
    pub fn row_of_doubt(vehicle: &VehicleId, time: Time, today: Day) -> Row {
        let coverage = Self { doubted: [time].into(), ..Self::default() };
        Row { key: RowKey::of_day(vehicle, Kind::Coverage, today), value: encode(&coverage) }
    }

    /// `times` lie within one day.
    pub(crate) fn of_write(times: Span, sets: &[SetKey]) -> Self {
        let mut coverage = Self::default();
        for minute in times.first.0 / MINUTE..=times.last.0 / MINUTE {
            coverage.minutes.insert((SetKey::LIVE, minute / 60), WHOLE_HOUR);
            for &set in sets {
                *coverage.minutes.entry((set, minute / 60)).or_default() |= 1 << (minute % 60);
            }
        }
        coverage
    }

    pub(crate) fn is_sound(&self) -> bool {
        let is_an_hour = |hour: i64| (0..i64::MAX / HOUR).contains(&hour);
        let are_minutes = |bits: u64| (1..=WHOLE_HOUR).contains(&bits);
        self.minutes.iter().all(|(&(_, hour), &bits)| is_an_hour(hour) && are_minutes(bits)) && self.times().is_some()
    }

    pub(crate) fn merge(&mut self, other: Self) {
        for (hour, bits) in other.minutes {
            *self.minutes.entry(hour).or_default() |= bits;
        }
        self.doubted.extend(other.doubted);
    }

    pub(crate) fn has_doubts(&self) -> bool {
        !self.doubted.is_empty()
    }

    pub(crate) fn doubted(&self) -> &BTreeSet<Time> {
        &self.doubted
    }

    /// Whether a fix of this time counts for a set.
    pub fn covers(&self, set: SetKey, time: Time) -> bool {
        let bits = self.minutes.get(&(set, time.0.div_euclid(HOUR)));
        let minute = time.0.rem_euclid(HOUR) / MINUTE;
        bits.is_some_and(|bits| bits >> minute & 1 == 1) && !self.doubted.contains(&time)
    }

    /// One span for each hour in which anything is covered for a set, in order.
    pub(crate) fn spans(&self, set: SetKey) -> impl Iterator<Item = Span> {
        self.minutes.range((set, 0)..=(set, i64::MAX)).map(|(&(_, hour), &bits)| span_of(hour, bits))
    }

    /// From the first time that it speaks of to the last.
    pub(crate) fn times(&self) -> Option<Span> {
        let covered = self.minutes.iter().map(|(&(_, hour), &bits)| span_of(hour, bits));
        covered.chain(self.doubted.iter().copied().map(Span::instant)).reduce(Span::joined)
    }

    /// The times of all that it says of zone sets, and that `earlier` does not.
    pub(crate) fn news(&self, earlier: &Self) -> Option<Span> {
        let mut spans: Vec<Span> = self.doubted.difference(&earlier.doubted).copied().map(Span::instant).collect();
        for (&(set, hour), bits) in &self.minutes {
            let new_bits = bits & !earlier.minutes.get(&(set, hour)).unwrap_or(&0);
            if new_bits != 0 && set != SetKey::LIVE {
                spans.push(span_of(hour, new_bits));
            }
        }
        spans.into_iter().reduce(Span::joined)
    }

    /// A minute goes with its start, so that nothing is left of a vehicle that is forgotten.
    pub(crate) fn without(mut self, erasure: &Erasure) -> Option<Self> {
        self.minutes.retain(|&(_, hour), bits| {
            if erasure.erases(Time(hour * HOUR)) {
                let is_erased = |minute: &i64| erasure.erases(Time(hour * HOUR + minute * MINUTE));
                (0..60).filter(is_erased).for_each(|minute| *bits &= !(1 << minute));
            }
            *bits != 0
        });
        self.doubted.retain(|&time| !erasure.erases(time));
        (self != Self::default()).then_some(self)
    }
}
