//! Fits what makes a past trip like one that has not begun.

use roads::Plane;

use super::cases::OutsetCase;
use super::optimise::Stage;
use crate::similar::outsets::{self, Precedent};
use crate::weights::group::WeightGroup;
use crate::weights::set::OutsetWeights;

/// A trip that ended so many metres from the true end explains it by a quarter. None explains less than so much.
const NEAR_METRES: f32 = 500.0;
const LEAST_AGREEMENT: f64 = 0.01;

pub(super) struct OutsetStage<'a> {
    cases: &'a [OutsetCase],
    /// For each precedent of each case.
    agreements: Vec<Vec<f64>>,
}

impl<'a> OutsetStage<'a> {
    pub fn new(cases: &'a [OutsetCase]) -> Self {
        let of_case = |case: &OutsetCase| {
            let truth = Plane::at(case.truth.1.unwrap_or_default());
            let agreement = |Precedent(_, end): &Precedent| {
                let metres = truth.distance(end.1.unwrap_or_default());
                f64::from(1.0 + (metres / NEAR_METRES).powi(2)).powi(-2)
            };
            case.precedents.iter().map(agreement).collect()
        };
        Self { cases, agreements: cases.iter().map(of_case).collect() }
    }
}

fn mean(shares: &[f64], agreements: &[f64]) -> f64 {
    shares.iter().zip(agreements).map(|(share, agreement)| share * agreement).sum()
}

impl Stage for OutsetStage<'_> {
    type Group = OutsetWeights;

    fn scores(&self, weights: &OutsetWeights) -> Vec<f64> {
        let score = |(case, agreements): (&OutsetCase, &Vec<f64>)| {
            (LEAST_AGREEMENT + mean(&outsets::shares(&case.precedents, weights), agreements)).ln()
        };
        self.cases.iter().zip(&self.agreements).map(score).collect()
    }

    fn slopes(&self, weights: &OutsetWeights) -> Vec<OutsetWeights> {
        let slopes = |(case, agreements): (&OutsetCase, &Vec<f64>)| {
            let shares = outsets::shares(&case.precedents, weights);
            let mean = mean(&shares, agreements);
            let mut slopes = OutsetWeights::zero();
            let mut values = slopes.values_mut();
            for ((share, agreement), Precedent(signs, _)) in shares.iter().zip(agreements).zip(&case.precedents) {
                let pull = share * (agreement - mean) / (LEAST_AGREEMENT + mean);
                for (slope, sign) in values.iter_mut().zip(signs.0) {
                    **slope += pull * f64::from(sign);
                }
            }
            slopes
        };
        self.cases.iter().zip(&self.agreements).map(slopes).collect()
    }
}
