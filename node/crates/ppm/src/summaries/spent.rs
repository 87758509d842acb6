//! The time that trips spent on one edge. All sums are whole numbers, so they do not depend on the order of changes.

pub const HOURS: usize = 168;
const HOUR_MILLISECONDS: i64 = 3_600_000;
/// 1970 began on a Thursday.
const FIRST_HOUR: i64 = 3 * 24;
/// A free cab cruises, so any other visit counts as so many of its own.
const FULL_WEIGHT: i64 = 32;

/// From 0, for Monday's first. The time is local.
#[inline]
pub(crate) fn hour_of_week(milliseconds: i64) -> u8 {
    (milliseconds.div_euclid(HOUR_MILLISECONDS) + FIRST_HOUR).rem_euclid(HOURS as i64) as u8
}

/// 0 in an even week and 1 in an odd one. What shows in both halves of the weeks is not the work of one day.
pub(crate) fn half_of(milliseconds: i64) -> u8 {
    (milliseconds.div_euclid(HOURS as i64 * HOUR_MILLISECONDS) & 1) as u8
}

pub(crate) fn visit_weight(is_cruising: bool) -> i64 {
    if is_cruising { 1 } else { FULL_WEIGHT }
}

/// On the whole of an edge.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct TimeSpent {
    pub tenths: i64,
    pub visits: i64,
}

impl TimeSpent {
    /// A negative `weight` takes a visit back.
    pub fn add(&mut self, tenths: u32, weight: i64) {
        self.tenths += weight * i64::from(tenths);
        self.visits += weight;
    }

    pub fn plus(self, other: Self) -> Self {
        Self { tenths: self.tenths + other.tenths, visits: self.visits + other.visits }
    }

    pub fn minus(self, other: Self) -> Self {
        Self { tenths: self.tenths - other.tenths, visits: self.visits - other.visits }
    }

    pub fn mean_tenths(self) -> Option<f64> {
        (self.visits > 0).then(|| self.tenths as f64 / self.visits as f64)
    }

    pub fn mean_seconds(self) -> Option<f64> {
        Some(self.mean_tenths()? / 10.0)
    }
}

/// In all hours.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct EdgeTime {
    /// Each visit by its [`visit_weight`].
    pub weighted: TimeSpent,
    /// Of free cabs alone.
    pub cruising: TimeSpent,
}

impl EdgeTime {
    pub fn plus(self, other: Self) -> Self {
        Self { weighted: self.weighted.plus(other.weighted), cruising: self.cruising.plus(other.cruising) }
    }

    fn full_visits(self) -> i64 {
        (self.weighted.visits - self.cruising.visits) / FULL_WEIGHT
    }

    pub fn trips(self) -> i64 {
        self.full_visits() + self.cruising.visits
    }

    /// How many visits of equal weight would give as sure a mean (Kish 1965).
    pub fn worth(self) -> f64 {
        let squares = self.full_visits() * FULL_WEIGHT * FULL_WEIGHT + self.cruising.visits;
        (self.weighted.visits.max(0) as f64).powi(2) / squares.max(1) as f64
    }

    /// What one unit of weight is worth, in such visits.
    pub fn unit(self) -> f64 {
        self.worth() / self.weighted.visits.max(1) as f64
    }
}

/// The weighted time in one hour of the week. There are millions, so it is packed.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C, packed)]
pub(crate) struct HourTime {
    pub hour: u8,
    pub visits: i32,
    pub tenths: i64,
    /// The part of those that is of odd weeks. They wrap round.
    pub odd_visits: u16,
    pub odd_tenths: u32,
}

impl HourTime {
    pub fn new(hour: u8, [even, odd]: [TimeSpent; 2]) -> Self {
        let TimeSpent { tenths, visits } = even.plus(odd);
        Self { hour, visits: visits as i32, tenths, odd_visits: odd.visits as u16, odd_tenths: odd.tenths as u32 }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            hour: self.hour,
            visits: self.visits + other.visits,
            tenths: self.tenths + other.tenths,
            odd_visits: self.odd_visits.wrapping_add(other.odd_visits),
            odd_tenths: self.odd_tenths.wrapping_add(other.odd_tenths),
        }
    }

    pub fn spent(self) -> TimeSpent {
        TimeSpent { tenths: self.tenths, visits: self.visits.into() }
    }

    /// Of even weeks and of odd ones. Where the sums may have wrapped round, thousands of visits are split evenly.
    pub fn halves(self) -> [TimeSpent; 2] {
        let whole = self.spent();
        let odd = if u16::try_from(whole.visits).is_ok() && u32::try_from(whole.tenths).is_ok() {
            TimeSpent { tenths: self.odd_tenths.into(), visits: self.odd_visits.into() }
        } else {
            TimeSpent { tenths: whole.tenths / 2, visits: whole.visits / 2 }
        };
        [whole.minus(odd), odd]
    }
}
