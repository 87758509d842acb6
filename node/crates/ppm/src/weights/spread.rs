//! How far true times fall from learned ones, as a ratio that narrows for longer drives.

use serde::{Deserialize, Serialize};

use crate::base::rounding::rounded_weight;

/// A spread's figures are for a drive of so many seconds.
const USUAL_SECONDS: f64 = 300.0;
const SHORTEST_SECONDS: f64 = 10.0;
/// A fitted spread is pulled toward the default as by so many drives.
const PULL_DRIVES: f64 = 8.0;
/// An interval is wider by so much where no trip has timed any of the roads.
const DOUBT_WIDENING: f64 = 1.0;
/// What today's traffic adds to a time may be off by this share, four times in five.
const TRAFFIC_ERROR: f64 = 0.85;
/// With no trips at all, a drive takes from so many times its time at the speed limits, to so many.
const AT_LIMITS: [f64; 2] = [0.8, 2.8];

/// The sums over a drive's edges.
#[derive(Clone, Copy, Default)]
pub(crate) struct Drive {
    pub seconds: f64,
    pub usual_seconds: f64,
    /// From 0 where many trips have timed all of it, to 1 where none has timed any.
    pub doubt: f64,
    /// Whether no trip has timed most of it.
    pub is_from_limits: bool,
    pub has_no_trips: bool,
}

/// In seconds. Four true times in five lie between `low` and `high`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TravelTime {
    pub seconds: f64,
    pub low: f64,
    pub high: f64,
    /// Without today's traffic, and the driver's own pace.
    pub usual_seconds: f64,
    pub is_from_limits: bool,
}

/// The 10%, 50% and 90% points of the logarithm of the ratio, and the power of the time by which they shrink.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Spread {
    pub low: f64,
    pub middle: f64,
    pub high: f64,
    pub narrowing: f64,
}

impl Default for Spread {
    fn default() -> Self {
        Self { low: -0.35, middle: 0.0, high: 0.35, narrowing: 0.3 }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Spreads {
    /// For a vehicle that keeps to a route, and for one that takes its own way to a place.
    pub on_route: Spread,
    pub to_place: Spread,
    /// For a free cab that is bound nowhere.
    pub cruising: Spread,
}

/// One drive's learned and true seconds, and its doubt.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Timing(pub f64, pub f64, pub f64);

impl Timing {
    pub fn new(drive: Drive, took: f64) -> Self {
        Self(drive.seconds, took, drive.doubt)
    }

    fn error(self) -> f64 {
        (self.1.max(1.0) / self.0.max(1.0)).ln()
    }
}

fn widening(doubt: f64) -> f64 {
    1.0 + DOUBT_WIDENING * doubt
}

fn length(seconds: f64) -> f64 {
    (seconds.max(SHORTEST_SECONDS) / USUAL_SECONDS).ln()
}

impl Spread {
    fn width(self, seconds: f64) -> f64 {
        (-self.narrowing * length(seconds)).exp()
    }

    pub fn median(self, learned: f64) -> f64 {
        learned * (self.middle * self.width(learned)).exp()
    }

    pub fn around(self, drive: Drive) -> TravelTime {
        let seconds = self.median(drive.seconds);
        let by_traffic = TRAFFIC_ERROR * (drive.seconds.max(1.0) / drive.usual_seconds.max(1.0)).ln();
        let factor = |point: f64| {
            let usually = (point - self.middle) * self.width(drive.seconds) * widening(drive.doubt);
            usually.hypot(by_traffic).copysign(usually).exp()
        };
        let [low, high] = if drive.has_no_trips { AT_LIMITS } else { [self.low, self.high].map(factor) };
        let usual_seconds = self.median(drive.usual_seconds);
        TravelTime {
            seconds,
            low: low * seconds,
            high: high * seconds,
            usual_seconds,
            is_from_limits: drive.is_from_limits,
        }
    }

    pub fn fit(timings: &[Timing]) -> Self {
        let default = Self::default();
        if timings.is_empty() {
            return default;
        }
        let trust = timings.len() as f64 / (timings.len() as f64 + PULL_DRIVES);
        let narrowing = rounded_weight(narrowing(timings, default.narrowing));
        let widths = Self { narrowing, ..default };
        let errors: Vec<f64> = timings.iter().map(|timing| timing.error() / widths.width(timing.0)).collect();
        let pulled = |found: f64, default: f64| trust * found + (1.0 - trust) * default;
        let middle = pulled(point(errors.clone(), 0.5), default.middle);
        let offsets: Vec<f64> =
            errors.iter().zip(timings).map(|(error, timing)| (error - middle) / widening(timing.2)).collect();
        let low = middle + pulled(point(offsets.clone(), 0.1), default.low);
        let high = middle + pulled(point(offsets, 0.9), default.high);
        Self { low: rounded_weight(low), middle: rounded_weight(middle), high: rounded_weight(high), narrowing }
    }
}

/// The value below which one more would fall with this chance. There is at least one.
fn point(mut values: Vec<f64>, chance: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    let rank = (chance * (values.len() + 1) as f64).round() as usize;
    values[rank.clamp(1, values.len()) - 1]
}

/// By ridge regression of the logarithm of the error's size on that of the time.
fn narrowing(timings: &[Timing], default: f64) -> f64 {
    const LEAST_ERROR: f64 = 0.002;
    let mean_length = timings.iter().map(|timing| length(timing.0)).sum::<f64>() / timings.len() as f64;
    let mut covariance = -default * PULL_DRIVES;
    let mut variance = PULL_DRIVES;
    for timing in timings {
        let offset = length(timing.0) - mean_length;
        covariance += offset * (timing.error().abs() + LEAST_ERROR).ln();
        variance += offset * offset;
    }
    (-covariance / variance).clamp(0.0, 0.6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_holds_four_in_five_of_short_drives_and_of_long_ones() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut drive = |learned: f64| Timing(learned, learned * ((rng.f64() - 0.3) * 8.0 / learned.sqrt()).exp(), 0.0);
        let spread = Spread::fit(&Vec::from_iter((0..4000).map(|number| drive([60.0, 1500.0][number % 2]))));
        for learned in [60.0, 1500.0] {
            let TravelTime { low, high, .. } =
                spread.around(Drive { seconds: learned, usual_seconds: learned, ..Drive::default() });
            let inside = (0..2000).filter(|_| (low..high).contains(&drive(learned).1)).count();
            assert!((1450..1750).contains(&inside), "{inside} of 2000 at {learned} s");
        }
    }
}
