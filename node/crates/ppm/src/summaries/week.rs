//! Time spent on all roads, by the hour of the week.

use super::spent::{HOURS, TimeSpent};
use super::summary::Summary;

/// An hour's pace is pulled toward that of its time of day, and that toward the week's, as by so many trips.
const PULL_TRIPS: f64 = 3.0;
/// Usually, one half of the weeks is at most so many times as slow in an hour as the other, or as any other day then.
const MOST_SLOWING: f64 = 1.1;

#[derive(Clone, Copy, Default)]
struct Sums {
    tenths: i64,
    /// What the same visits would have taken at their edges' means.
    at_means: i64,
}

impl Sums {
    fn plus(self, other: Self) -> Self {
        Self { tenths: self.tenths + other.tenths, at_means: self.at_means + other.at_means }
    }

    fn pace(self) -> Option<f64> {
        (self.at_means > 0).then(|| self.tenths as f64 / self.at_means as f64)
    }
}

/// For each hour, how many times as long as their means the roads take.
#[derive(Clone)]
pub(crate) struct Paces {
    /// As they were learned, and without what one bad day did.
    pub learned: [f32; HOURS],
    pub usual: [f32; HOURS],
}

impl Default for Paces {
    fn default() -> Self {
        Self { learned: [1.0; HOURS], usual: [1.0; HOURS] }
    }
}

/// The sums over all edges, with their jams left out.
#[derive(Clone)]
pub(crate) struct Week {
    /// Of even weeks and of odd ones.
    hours: Vec<[Sums; 2]>,
    pub all: TimeSpent,
    cruising: Sums,
}

impl Default for Week {
    fn default() -> Self {
        Self { hours: vec![Default::default(); HOURS], all: TimeSpent::default(), cruising: Sums::default() }
    }
}

impl Week {
    /// Adds one edge's times, or with a `sign` of -1 takes them out.
    pub fn add_edge(&mut self, summary: &Summary, sign: i64) {
        let time = summary.usual_time();
        self.all.tenths += sign * time.weighted.tenths;
        self.all.visits += sign * time.weighted.visits;
        let mean_tenths = time.weighted.mean_tenths().unwrap_or_default();
        let sums = |spent: TimeSpent| Sums {
            tenths: sign * spent.tenths,
            at_means: sign * (mean_tenths * spent.visits as f64 + 0.5) as i64,
        };
        self.cruising = self.cruising.plus(sums(time.cruising));
        for hour in &summary.hours {
            for (sum, spent) in self.hours[usize::from(hour.hour)].iter_mut().zip(hour.halves()) {
                *sum = sum.plus(sums(spent));
            }
        }
        for jam in &summary.jams {
            self.hours[usize::from(jam.hour)][usize::from(jam.half)].tenths -= sign * jam.tenths;
        }
    }

    /// Takes out one weighted visit, of an edge with this mean.
    pub fn take_out(&mut self, hour: u8, half: u8, visit: TimeSpent, mean_tenths: f64) {
        let sums = &mut self.hours[usize::from(hour)][usize::from(half)];
        sums.tenths = (sums.tenths - visit.tenths).max(0);
        sums.at_means = (sums.at_means - (mean_tenths * visit.visits as f64) as i64).max(0);
    }

    /// How many times as long as others free cabs take.
    pub fn cruising_pace(&self) -> f64 {
        self.cruising.pace().unwrap_or(1.0)
    }

    fn of_hour(&self, hour: usize) -> Sums {
        let [even, odd] = self.hours[hour];
        even.plus(odd)
    }

    fn usual_in_hour(&self, hour: usize) -> Sums {
        let other_days = (hour % 24..HOURS).step_by(24).filter(|&other| other != hour);
        let of_other_days = other_days.filter_map(|other| self.of_hour(other).pace()).reduce(f64::max);
        let capped = |half: Sums, other_half: Sums| {
            let slowest = other_half.pace().into_iter().chain(of_other_days).reduce(f64::max);
            let most = slowest.map_or(i64::MAX, |pace| (MOST_SLOWING * pace * half.at_means as f64) as i64);
            Sums { tenths: half.tenths.min(most), ..half }
        };
        let [even, odd] = self.hours[hour];
        capped(even, odd).plus(capped(odd, even))
    }

    pub fn paces(&self, trips: i64) -> Paces {
        let pull = (PULL_TRIPS * self.all.tenths as f64 / trips.max(1) as f64).max(1.0);
        Paces {
            learned: pulled_paces(std::array::from_fn(|hour| self.of_hour(hour)), pull),
            usual: pulled_paces(std::array::from_fn(|hour| self.usual_in_hour(hour)), pull),
        }
    }
}

/// `pull` is in tenths.
fn pulled_paces(hours: [Sums; HOURS], pull: f64) -> [f32; HOURS] {
    let pulled = |sums: Sums, toward: f64| (sums.tenths as f64 + pull * toward) / (sums.at_means as f64 + pull);
    let of_any_day: [Sums; 24] =
        std::array::from_fn(|clock| hours[clock..].iter().step_by(24).copied().fold(Sums::default(), Sums::plus));
    std::array::from_fn(|hour| pulled(hours[hour], pulled(of_any_day[hour % 24], 1.0)) as f32)
}
