//! Finds the weights under which some cases are likeliest.

use crate::base::rounding::rounded_weight;
use crate::weights::group::WeightGroup;

/// Which weights of a group may move.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Free {
    All,
    /// For queries that name no vehicle.
    NotPersonal,
}

const ROUNDS: usize = 12;
/// The precision of the Gaussian prior that holds a weight near its default until data moves it.
const STIFFNESS: f64 = 0.5;

/// One group of weights, and the cases that bear on it.
pub(super) trait Stage {
    type Group: WeightGroup;

    /// The log-likelihood of each case.
    fn scores(&self, weights: &Self::Group) -> Vec<f64>;
    /// For each case, the exact slope of that by each weight.
    fn slopes(&self, weights: &Self::Group) -> Vec<Self::Group>;
}

/// Moves the weights by damped Newton steps, with the outer product of the cases' gradients for the curvature
/// (Berndt et al. 1974).
pub(super) fn maximise<S: Stage>(stage: &S, mut weights: S::Group, free: Free) -> S::Group {
    let is_free = |&at: &usize| free == Free::All || !S::Group::FIELDS[at].is_personal;
    let free: Vec<usize> = (0..S::Group::FIELDS.len()).filter(is_free).collect();
    let defaults = S::Group::default().values();
    let strains = |weights: S::Group| {
        Vec::from_iter(weights.values().iter().zip(&defaults).map(|(value, default)| value - default))
    };
    let posterior = |weights: S::Group| {
        let strain: f64 = strains(weights).iter().map(|strain| strain * strain).sum();
        stage.scores(&weights).iter().sum::<f64>() - 0.5 * STIFFNESS * strain
    };
    let mut best = posterior(weights);
    for _ in 0..ROUNDS {
        let by_case: Vec<Vec<f64>> = stage.slopes(&weights).into_iter().map(WeightGroup::values).collect();
        let step = newton_step(&by_case, &strains(weights), &free);
        let moved_by = |length: f64| {
            let mut moved = weights;
            let mut values = moved.values_mut();
            free.iter().zip(&step).for_each(|(&at, step)| *values[at] += (length * step).clamp(-2.0, 2.0));
            (moved, posterior(moved))
        };
        let before = best;
        let Some(better) = [1.0, 0.5, 0.2, 0.05].into_iter().map(moved_by).find(|(_, found)| *found > before) else {
            break;
        };
        (weights, best) = better;
        if best < before + 2.0 {
            break;
        }
    }
    weights.values_mut().into_iter().for_each(|value| *value = rounded_weight(*value));
    weights
}

/// One for each of the `free` weights. `strains` are how far all are from their defaults.
fn newton_step(by_case: &[Vec<f64>], strains: &[f64], free: &[usize]) -> Vec<f64> {
    let slopes: Vec<Vec<f64>> = free.iter().map(|&at| by_case.iter().map(|slopes| slopes[at]).collect()).collect();
    let pull = |(&at, slopes): (&usize, &Vec<f64>)| slopes.iter().sum::<f64>() - STIFFNESS * strains[at];
    let gradient: Vec<f64> = free.iter().zip(&slopes).map(pull).collect();
    solve(&slopes, &gradient)
}

/// Gauss-Seidel on the curvature, which is positive definite.
fn solve(slopes: &[Vec<f64>], gradient: &[f64]) -> Vec<f64> {
    const SWEEPS: usize = 500;
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(x, y)| x * y).sum::<f64>();
    let curvature: Vec<Vec<f64>> = slopes.iter().map(|a| slopes.iter().map(|b| dot(a, b)).collect()).collect();
    let mut step = vec![0.0; gradient.len()];
    for i in (0..SWEEPS).flat_map(|_| 0..gradient.len()) {
        step[i] += (gradient[i] - dot(&curvature[i], &step) - STIFFNESS * step[i]) / (curvature[i][i] + STIFFNESS);
    }
    step
}
