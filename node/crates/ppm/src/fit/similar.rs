//! Fits what makes a past trip similar, and then the chances of the places where similar trips ended.

use super::cases::{EndCase, OutsetCase};
use super::optimise::Stage;
use crate::similar::places::{Calibration, End, Scattered, Signs};
use crate::similar::{outsets, places};
use crate::weights::set::{LikenessWeights, OutsetWeights, PlaceWeights};

/// A trip explains the true one by this power of their F1, and by so much even where they share nothing.
const SHARPNESS: i32 = 3;
const LEAST_AGREEMENT: f64 = 0.01;
/// So many places of each case are scored.
const PLACES: usize = 5;

pub(super) struct LikenessStage<'a>(pub &'a [EndCase]);

/// Each outcome's share of the weight, and how well they explain the true trip in the mean.
fn weigh(case: &EndCase, weights: &LikenessWeights) -> (Vec<f64>, f64) {
    let mut shares: Vec<f64> = case.outcomes.iter().map(|(likeness, ..)| likeness.weight(weights)).collect();
    let unit = 1.0 / shares.iter().sum::<f64>();
    let mut agreement = 0.0;
    for (share, (_, _, f1)) in shares.iter_mut().zip(&case.outcomes) {
        *share *= unit;
        agreement += *share * f64::from(f1.powi(SHARPNESS));
    }
    (shares, agreement)
}

impl Stage for LikenessStage<'_> {
    type Group = LikenessWeights;

    fn scores(&self, weights: &LikenessWeights) -> Vec<f64> {
        self.0.iter().map(|case| (LEAST_AGREEMENT + weigh(case, weights).1).ln()).collect()
    }

    fn slopes(&self, weights: &LikenessWeights) -> Vec<LikenessWeights> {
        let slopes = |case: &EndCase| {
            let (shares, agreement) = weigh(case, weights);
            let mut slopes = [0.0; 7];
            for (share, &(likeness, _, f1)) in shares.iter().zip(&case.outcomes) {
                let pull = share * (f64::from(f1.powi(SHARPNESS)) - agreement);
                for (slope, sign) in slopes.iter_mut().zip(<[f32; 7]>::from(likeness)) {
                    *slope += pull * f64::from(sign);
                }
            }
            let [origin, shared, clock, own, own_shared, own_clock, own_age] =
                slopes.map(|slope| slope / (LEAST_AGREEMENT + agreement));
            LikenessWeights { origin, shared, clock, own, own_shared, own_clock, own_age }
        };
        self.0.iter().map(slopes).collect()
    }
}

/// Each place of each case, with whether the trip ended there and in none before it.
pub(super) struct PlaceStage(Vec<(Signs, bool)>);

impl PlaceStage {
    pub fn new(cases: &[EndCase], likeness: &LikenessWeights) -> Self {
        let mut stage = Self(Vec::new());
        for case in cases {
            let ends: Vec<End> = case.outcomes.iter().map(|&(_, end, _)| end).collect();
            stage.add(&ends, &weigh(case, likeness).0, case.truth, Scattered::Narrowly);
        }
        stage
    }

    pub fn of_outsets(cases: &[OutsetCase], weights: &OutsetWeights) -> Self {
        let mut stage = Self(Vec::new());
        for case in cases {
            let ends: Vec<End> = case.precedents.iter().map(|precedent| precedent.1).collect();
            stage.add(&ends, &outsets::shares(&case.precedents, weights), case.truth, Scattered::Widely);
        }
        stage
    }

    fn add(&mut self, ends: &[End], shares: &[f64], truth: End, scattered: Scattered) {
        let groups = places::densest(ends, shares, PLACES, scattered);
        let right = groups.iter().position(|group| truth.is_near(group.centre));
        let signs = Signs::of(&groups, shares).into_iter().enumerate();
        self.0.extend(signs.map(|(at, signs)| (signs, Some(at) == right)));
    }
}

impl Stage for PlaceStage {
    type Group = PlaceWeights;

    fn scores(&self, weights: &PlaceWeights) -> Vec<f64> {
        let calibration = Calibration::new(weights);
        let score = |&(signs, is_right): &(Signs, bool)| {
            let chance = calibration.chance(signs);
            if is_right { chance } else { 1.0 - chance }.max(1e-9).ln()
        };
        self.0.iter().map(score).collect()
    }

    fn slopes(&self, weights: &PlaceWeights) -> Vec<PlaceWeights> {
        let calibration = Calibration::new(weights);
        let slopes = |&(signs, is_right): &(Signs, bool)| {
            calibration.slopes(signs, f64::from(is_right) - calibration.chance(signs))
        };
        self.0.iter().map(slopes).collect()
    }
}
