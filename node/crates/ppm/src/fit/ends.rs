//! Fits what makes a past trip similar, and then the chances of the places where similar trips ended.

use super::cases::EndCase;
use super::optimise::{Free, maximise};
use crate::similar::places;
use crate::similar::places::{Calibration, End, Signs};
use crate::weights::set::{LikenessWeights, WeightSet};

/// A trip explains the true one by this power of their F1, and by so much even where they share nothing.
const SHARPNESS: i32 = 3;
const LEAST_AGREEMENT: f64 = 0.01;
/// So many places of each case are scored.
const PLACES: usize = 5;

pub(super) fn forget_vehicle(case: &mut EndCase) {
    case.outcomes.iter_mut().for_each(|(likeness, ..)| *likeness = likeness.without_own());
}

/// They add up to 1.
fn shares(case: &EndCase, weights: &LikenessWeights) -> Vec<f64> {
    let mut shares: Vec<f64> = case.outcomes.iter().map(|(likeness, ..)| likeness.weight(weights)).collect();
    let sum: f64 = shares.iter().sum();
    shares.iter_mut().for_each(|share| *share /= sum);
    shares
}

pub(super) fn fit(cases: &[EndCase], mut weights: WeightSet, free: Free) -> WeightSet {
    weights.likeness = maximise(weights.likeness, free, |weights| {
        let score = |case: &EndCase| {
            let mut all = f64::MIN_POSITIVE;
            let mut agreeing = 0.0;
            for (likeness, _, f1) in &case.outcomes {
                let weight = likeness.weight(weights);
                all += weight;
                agreeing += weight * f64::from(f1.powi(SHARPNESS));
            }
            (LEAST_AGREEMENT + agreeing / all).ln()
        };
        cases.iter().map(score).collect()
    });
    let guesses: Vec<(Signs, bool)> = cases.iter().flat_map(|case| guesses(case, &weights.likeness)).collect();
    weights.place = maximise(weights.place, free, |weights| {
        let calibration = Calibration::new(weights);
        let score = |&(signs, is_right): &(Signs, bool)| {
            let chance = calibration.chance(signs);
            if is_right { chance } else { 1.0 - chance }.max(1e-9).ln()
        };
        guesses.iter().map(score).collect()
    });
    weights
}

/// A case's places, each with whether the trip ended there and in none before it.
fn guesses(case: &EndCase, likeness: &LikenessWeights) -> Vec<(Signs, bool)> {
    let ends: Vec<End> = case.outcomes.iter().map(|&(_, end, _)| end).collect();
    let shares = shares(case, likeness);
    let groups = places::densest(&ends, &shares, PLACES);
    let right = groups.iter().position(|group| case.truth.is_near(group.centre));
    Signs::of(&groups, &shares).into_iter().enumerate().map(|(at, signs)| (signs, Some(at) == right)).collect()
}
