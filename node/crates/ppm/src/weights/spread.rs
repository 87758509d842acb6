//! How far true times fall from learned ones, as a ratio that narrows for longer drives.

use serde::{Deserialize, Serialize};

use crate::base::rounding::rounded_weight;

/// A spread's figures are for a drive of so many seconds.
const USUAL_SECONDS: f64 = 300.0;
const SHORTEST_SECONDS: f64 = 10.0;
/// A fitted spread is pulled toward the default as by so many drives.
const PULL_DRIVES: f64 = 8.0;

/// In seconds. Four true times in five lie between `low` and `high`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TravelTime {
    pub seconds: f64,
    pub low: f64,
    pub high: f64,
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
}

/// One drive's learned and true seconds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Timing(pub f64, pub f64);

impl Timing {
    fn error(self) -> f64 {
        (self.1.max(1.0) / self.0.max(1.0)).ln()
    }
}

fn length(seconds: f64) -> f64 {
    (seconds.max(SHORTEST_SECONDS) / USUAL_SECONDS).ln()
}

impl Spread {
    fn width(self, seconds: f64) -> f64 {
        (-self.narrowing * length(seconds)).exp()
    }

    pub fn around(self, learned: f64) -> TravelTime {
        let scaled = |point: f64| learned * (point * self.width(learned)).exp();
        TravelTime { seconds: scaled(self.middle), low: scaled(self.low), high: scaled(self.high) }
    }

    pub fn fit(timings: &[Timing]) -> Self {
        let default = Self::default();
        if timings.is_empty() {
            return default;
        }
        let trust = timings.len() as f64 / (timings.len() as f64 + PULL_DRIVES);
        let narrowing = rounded_weight(narrowing(timings, default.narrowing));
        let widths = Self { narrowing, ..default };
        let mut errors: Vec<f64> = timings.iter().map(|timing| timing.error() / widths.width(timing.0)).collect();
        errors.sort_by(f64::total_cmp);
        let point = |share: f64, default: f64| {
            let found = errors[(share * errors.len() as f64) as usize];
            rounded_weight(trust * found + (1.0 - trust) * default)
        };
        Self { low: point(0.1, default.low), middle: point(0.5, 0.0), high: point(0.9, default.high), narrowing }
    }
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
        let mut drive = |learned: f64| Timing(learned, learned * ((rng.f64() - 0.3) * 8.0 / learned.sqrt()).exp());
        let spread = Spread::fit(&Vec::from_iter((0..4000).map(|number| drive([60.0, 1500.0][number % 2]))));
        for learned in [60.0, 1500.0] {
            let TravelTime { low, high, .. } = spread.around(learned);
            let inside = (0..2000).filter(|_| (low..high).contains(&drive(learned).1)).count();
            assert!((1450..1750).contains(&inside), "{inside} of 2000 at {learned} s");
        }
    }
}
