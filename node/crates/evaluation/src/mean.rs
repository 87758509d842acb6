//! A mean over steps, with a confidence interval over trips, since one trip's steps are not independent.

use serde::Serialize;

/// The normal quantile of a two-sided 95% interval.
pub(crate) const Z: f64 = 1.96;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

/// A ratio of sums over trips. It is written as an [`Estimate`], or as null where nothing was counted.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(into = "Option<Estimate>")]
pub struct Mean {
    trips: f64,
    sum: f64,
    count: f64,
    /// Of sum times sum, sum times count, and count times count.
    products: [f64; 3],
    /// Whether some trip's own mean is above 1. If none is, it is a share.
    exceeds_one: bool,
}

impl Mean {
    /// Adds one trip.
    pub(crate) fn add(&mut self, sum: f64, count: f64) {
        (self.trips, self.sum, self.count) = (self.trips + count.min(1.0), self.sum + sum, self.count + count);
        self.exceeds_one |= sum > count;
        self.products.iter_mut().zip([sum * sum, sum * count, count * count]).for_each(|(total, more)| *total += more);
    }

    /// Adds a trip that has one value, or none.
    pub(crate) fn note(&mut self, value: Option<impl Into<f64>>) {
        value.into_iter().for_each(|value| self.add(value.into(), 1.0));
    }

    pub fn value(&self) -> f64 {
        self.estimate().map_or(0.0, |estimate| estimate.value)
    }

    /// By the delta method. No value is below zero, so neither is the interval.
    pub fn estimate(&self) -> Option<Estimate> {
        let (value, [ss, sc, cc]) = (self.sum / self.count, self.products);
        let residual = (ss - 2.0 * value * sc + value * value * cc).max(0.0) * self.trips / (self.trips - 1.0).max(1.0);
        let margin = Z * residual.sqrt() / self.count;
        let high = if self.exceeds_one { value + margin } else { (value + margin).min(1.0) };
        (self.count > 0.0).then_some(Estimate { value, low: (value - margin).max(0.0), high })
    }
}

impl From<Mean> for Option<Estimate> {
    fn from(mean: Mean) -> Self {
        mean.estimate()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_of_a_share_stays_between_0_and_1() {
        for values in [[0.0, 0.0, 1.0], [0.0, 1.0, 1.0]] {
            let mut mean = Mean::default();
            values.into_iter().for_each(|value| mean.note(Some(value)));
            let Estimate { low, high, .. } = mean.estimate().unwrap();
            assert!(0.0 <= low && high <= 1.0 && high - low > 0.9);
        }
    }

    #[test]
    fn repeating_each_trips_step_does_not_narrow_the_interval() {
        let [once, repeated] = [1.0, 50.0].map(|steps| {
            let mut mean = Mean::default();
            (0..100).for_each(|trip| mean.add(f64::from(trip % 2) * steps, steps));
            mean.estimate().unwrap()
        });
        assert!((once.high - (0.5 + Z * (0.25f64 / 99.0).sqrt())).abs() < 1e-12);
        assert!((once.high - repeated.high).abs() < 1e-12);
    }
}
