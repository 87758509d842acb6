//! Sums of driving in which older visits count for less. They do not depend on the order in which visits come.

use serde::{Deserialize, Serialize};

/// A sum forgets all that is more than so many of its memories away.
const HORIZON: f32 = 4.0;

/// Some driving, by its weight.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "[f32; 3]", into = "[f32; 3]")]
pub struct Driving {
    /// Over whole edges.
    pub visits: f32,
    pub seconds: f32,
    pub usual_seconds: f32,
}

impl From<[f32; 3]> for Driving {
    fn from([visits, seconds, usual_seconds]: [f32; 3]) -> Self {
        Self { visits, seconds, usual_seconds }
    }
}

impl From<Driving> for [f32; 3] {
    fn from(driving: Driving) -> Self {
        [driving.visits, driving.seconds, driving.usual_seconds]
    }
}

impl Driving {
    pub fn times(self, factor: f32) -> Self {
        <[f32; 3]>::from(self).map(|part| factor * part).into()
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            visits: self.visits + other.visits,
            seconds: self.seconds + other.seconds,
            usual_seconds: self.usual_seconds + other.usual_seconds,
        }
    }

    /// Time taken over usual time, pulled toward another pace as by so many seconds of driving.
    pub(crate) fn pace(self, toward: f32, pull_seconds: f32) -> f32 {
        (self.seconds + pull_seconds * toward) / (self.usual_seconds + pull_seconds)
    }
}

/// Driving, as of a time in Unix milliseconds. It fades by a factor of e in `MEMORY` seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Recent<const MEMORY: u32>(Driving, i64);

impl<const MEMORY: u32> Recent<MEMORY> {
    /// What is left after so many seconds.
    pub fn fading(seconds: f32) -> f32 {
        (-seconds / MEMORY as f32).exp()
    }

    /// Beyond the horizon in the future lies only a wrong clock, or a replay that has started over.
    pub fn at(self, time: i64) -> Driving {
        let Self(driving, as_of) = self;
        let age = time.saturating_sub(as_of) as f32 / 1000.0;
        if age.abs() > HORIZON * MEMORY as f32 { Driving::default() } else { driving.times(Self::fading(age.max(0.0))) }
    }

    pub fn add(&mut self, driving: Driving, time: i64) {
        let known = self.at(time);
        let as_of = if known == Driving::default() { time } else { time.max(self.1) };
        *self = Self(known.plus(Self(driving, time).at(as_of)), as_of);
    }

    /// Takes another node's sum, if that one has heard more.
    pub fn catch_up(&mut self, other: Self) {
        let time = self.1.max(other.1);
        if other.at(time).visits > self.at(time).visits {
            *self = other;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_ignores_the_order_of_visits_and_outlives_a_wrong_clock() {
        let visit = Driving { visits: 1.0, seconds: 30.0, usual_seconds: 10.0 };
        let sum = |minutes: &[i64]| {
            let mut sum = Recent::<600>::default();
            minutes.iter().for_each(|minute| sum.add(visit, (1000 + minute) * 60_000));
            sum.at(1020 * 60_000).visits
        };
        let expected = 1.0 + (-1.0f32).exp() + (-2.0f32).exp();
        for minutes in [&[0, 10, 20][..], &[20, 0, 10], &[9000, 10, 20, 0]] {
            assert!((sum(minutes) - expected).abs() < 1e-5, "{minutes:?}");
        }
    }
}
