//! Time spent on roads by the hour of the week. Hours are in UTC.

pub const HOURS: usize = 168;
const HOUR_MILLISECONDS: i64 = 3_600_000;
/// 1970 began on a Thursday.
const FIRST_HOUR: i64 = 3 * 24;
/// An hour's pace is pulled toward that of its time of day, and that toward the week's, as by so many trips.
const PULL_TRIPS: f64 = 3.0;

/// From 0, for Monday's first.
#[inline]
pub(crate) fn hour_of_week(milliseconds: i64) -> u8 {
    (milliseconds.div_euclid(HOUR_MILLISECONDS) + FIRST_HOUR).rem_euclid(HOURS as i64) as u8
}

/// The time that trips spent on the whole of an edge.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct TimeSpent {
    pub tenths: i64,
    pub visits: i64,
}

impl TimeSpent {
    /// A `weight` of -1 takes a visit back.
    pub fn add(&mut self, tenths: u32, weight: i64) {
        self.tenths += weight * i64::from(tenths);
        self.visits += weight;
    }

    pub fn mean_seconds(self) -> Option<f64> {
        (self.visits > 0).then(|| self.tenths as f64 / 10.0 / self.visits as f64)
    }
}

/// The time spent on one edge in one hour of the week. There are millions, so it is packed.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C, packed)]
pub(crate) struct HourTime {
    pub hour: u8,
    pub visits: i32,
    pub tenths: i64,
}

#[derive(Clone, Copy, Default)]
struct HourSum {
    spent: TimeSpent,
    /// What the same visits would have taken at their edges' means.
    usual_tenths: i64,
}

/// The sums over all edges. They are whole numbers, so they do not depend on the order of changes.
#[derive(Clone)]
pub(crate) struct Week {
    hours: Vec<HourSum>,
    pub all: TimeSpent,
}

impl Default for Week {
    fn default() -> Self {
        Self { hours: vec![HourSum::default(); HOURS], all: TimeSpent::default() }
    }
}

impl Week {
    /// Adds one edge's times, or with a `sign` of -1 takes them out.
    pub fn add_edge(&mut self, all: TimeSpent, hours: &[HourTime], sign: i64) {
        self.all.tenths += sign * all.tenths;
        self.all.visits += sign * all.visits;
        let mean_tenths = all.tenths as f64 / all.visits.max(1) as f64;
        for spent in hours {
            let sum = &mut self.hours[usize::from(spent.hour)];
            sum.spent.tenths += sign * spent.tenths;
            sum.spent.visits += sign * i64::from(spent.visits);
            sum.usual_tenths += sign * (mean_tenths * f64::from(spent.visits) + 0.5) as i64;
        }
    }

    /// For each hour, how many times as long as usual the roads take.
    pub fn paces(&self, trips: i64) -> [f32; HOURS] {
        let pull = (PULL_TRIPS * self.all.tenths as f64 / trips.max(1) as f64).max(1.0);
        let pulled = |hours: &mut dyn Iterator<Item = &HourSum>, toward: f64| {
            let mut spent = pull * toward;
            let mut usual = pull;
            for hour in hours {
                spent += hour.spent.tenths as f64;
                usual += hour.usual_tenths as f64;
            }
            spent / usual
        };
        std::array::from_fn(|hour| {
            let of_any_day = pulled(&mut self.hours.iter().skip(hour % 24).step_by(24), 1.0);
            pulled(&mut std::iter::once(&self.hours[hour]), of_any_day) as f32
        })
    }
}
