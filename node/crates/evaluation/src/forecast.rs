//! Scores the forecast of free vehicles in each zone, at moments of the last days, each from what came before it.

use fleet::{Horizon, Moves, Situation};
use rayon::prelude::*;
use serde::Serialize;
use traces::Fix;
use traces::time::DAY;
use zones::Index;

use crate::mean::Mean;

const AHEAD_SECONDS: u32 = 600;
const STALE_SECONDS: u32 = 300;
const MOMENTS: i64 = 120;
/// "Usual" is the mean of these minutes around the same time of day, on each earlier day.
const USUAL_MINUTES: [i64; 5] = [-24, -12, 0, 12, 24];

/// Mean absolute errors of the number in one zone, ten minutes ahead.
#[derive(Clone, Default, Serialize)]
pub struct Forecast {
    pub forecast: Mean,
    pub as_now: Mean,
    /// Over all earlier days, and over those of the same weekday.
    pub usual_for_the_hour: Mean,
    pub usual_for_the_weekday_and_hour: Mean,
}

struct Fleet<'a> {
    vehicles: &'a [Vec<Fix>],
    index: &'a Index,
    zones: usize,
    first_time: i64,
}

impl Fleet<'_> {
    fn situations(&self, time: i64) -> Vec<Situation> {
        self.vehicles.iter().filter_map(|fixes| Situation::at(fixes, time, STALE_SECONDS)).collect()
    }

    fn free(&self, time: i64) -> Vec<f64> {
        fleet::free_by_zone(&self.situations(time), self.index, self.zones)
    }

    fn usual(&self, time: i64, every_days: usize) -> Vec<f64> {
        let days = (1..).skip(every_days - 1).step_by(every_days).map(|days| time - days * DAY);
        let days = days.take_while(|&then| then > self.first_time).take(Horizon::DAYS / every_days);
        let counts: Vec<_> =
            days.flat_map(|then| USUAL_MINUTES.map(|minutes| self.free(then + 60_000 * minutes))).collect();
        let mean = |zone: usize| counts.iter().map(|free| free[zone]).sum::<f64>() / counts.len().max(1) as f64;
        (0..self.zones).map(mean).collect()
    }

    /// Summed over the zones, in the order of the fields of [`Forecast`].
    fn errors(&self, now: i64) -> [f64; 4] {
        let horizon = Horizon {
            now,
            ahead_seconds: AHEAD_SECONDS,
            stale_seconds: STALE_SECONDS,
            fleet: self.vehicles.len() as u64,
        };
        let mut moves = Moves::default();
        for window in horizon.windows() {
            self.vehicles.iter().for_each(|fixes| moves.add(fixes, &window, &horizon, self.index));
        }
        let then = now + 1000 * i64::from(AHEAD_SECONDS);
        let truth = self.free(then);
        let forecast = moves.forecast(&self.situations(now), self.index, self.zones);
        let guesses = [forecast, self.free(now), self.usual(then, 1), self.usual(then, 7)];
        guesses.map(|guess| guess.iter().zip(&truth).map(|(guess, truth)| (guess - truth).abs()).sum())
    }
}

impl Forecast {
    /// Each vehicle's fixes are sorted. None where no fix has a time.
    pub fn score(vehicles: &[Vec<Fix>], index: &Index, zones: usize, test_share: f64) -> Option<Self> {
        let times = vehicles.iter().flatten().filter(|fix| fix.is_timed()).map(|fix| fix.time);
        let first_time = times.clone().min()?;
        let last_time = times.max()? - 1000 * i64::from(AHEAD_SECONDS);
        let step = ((last_time - first_time) as f64 * test_share) as i64 / MOMENTS;
        let fleet = Fleet { vehicles, index, zones, first_time };
        let errors: Vec<_> =
            (0..MOMENTS).into_par_iter().map(|moment| fleet.errors(last_time - moment * step)).collect();
        let mut means = [Mean::default(); 4];
        for errors in errors {
            means.iter_mut().zip(errors).for_each(|(mean, error)| mean.add(error, zones as f64));
        }
        let [forecast, as_now, usual_for_the_hour, usual_for_the_weekday_and_hour] = means;
        Some(Self { forecast, as_now, usual_for_the_hour, usual_for_the_weekday_and_hour })
    }
}
