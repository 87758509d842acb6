//! Whether things that are given a chance happen that often.

use crate::mean::{Estimate, Z};

const BINS: usize = 10;
/// Calibration error is not a mean, so its interval comes from leaving out each of so many groups of trips.
const FOLDS: usize = 20;

#[derive(Clone, Copy, Default)]
struct Bin {
    guesses: f64,
    chances: f64,
    hits: f64,
}

#[derive(Default)]
pub(crate) struct Calibration {
    folds: [[Bin; BINS]; FOLDS],
    trips: usize,
}

impl Calibration {
    /// Each guess is a chance, and whether it came true.
    pub fn add_trip(&mut self, guesses: impl IntoIterator<Item = (f64, bool)>) {
        for (chance, is_right) in guesses {
            let bin = &mut self.folds[self.trips % FOLDS][((chance * BINS as f64) as usize).min(BINS - 1)];
            bin.guesses += 1.0;
            bin.chances += chance;
            bin.hits += f64::from(is_right);
        }
        self.trips += 1;
    }

    fn bins(&self, left_out: Option<usize>) -> [Bin; BINS] {
        let mut sums = [Bin::default(); BINS];
        for fold in (0..FOLDS).filter(|&fold| Some(fold) != left_out) {
            for (sum, bin) in sums.iter_mut().zip(self.folds[fold]) {
                sum.guesses += bin.guesses;
                sum.chances += bin.chances;
                sum.hits += bin.hits;
            }
        }
        sums
    }

    /// The mean gap between chance and frequency, over the bins.
    pub fn error(&self) -> Option<Estimate> {
        let error = |left_out| {
            let bins = self.bins(left_out);
            bins.iter().map(|bin| (bin.chances - bin.hits).abs()).sum::<f64>()
                / bins.iter().map(|bin| bin.guesses).sum::<f64>()
        };
        let value = error(None);
        let margin = Z * (0..FOLDS).map(|fold| (error(Some(fold)) - value).powi(2)).sum::<f64>().sqrt();
        value.is_finite().then_some(Estimate { value, low: (value - margin).max(0.0), high: (value + margin).min(1.0) })
    }

    /// For each bin that has guesses: their mean chance, and how often they came true.
    pub fn curve(&self) -> Vec<[f64; 2]> {
        let filled = self.bins(None).into_iter().filter(|bin| bin.guesses > 0.0);
        filled.map(|bin| [bin.chances / bin.guesses, bin.hits / bin.guesses]).collect()
    }
}
