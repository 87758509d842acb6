//! Finds the weights under which some cases are likeliest.

use crate::spread::rounded;
use crate::weights::WeightSet;

/// Says of a weight's name whether it may move.
pub(super) type IsFree<'a> = &'a dyn Fn(&str) -> bool;

const ROUNDS: usize = 12;
/// The precision of the Gaussian prior that holds a weight near its default until data moves it.
const STIFFNESS: f64 = 0.5;

/// Moves the weights at the places `free` by damped Newton steps, with the outer product of the cases' gradients for
/// the curvature (Berndt et al. 1974).
pub(super) fn maximise(mut weights: WeightSet, free: &[usize], score: impl Fn(&WeightSet) -> Vec<f64>) -> WeightSet {
    const NUDGE: f64 = 1e-3;
    let defaults = WeightSet::default();
    let posterior = |weights: &WeightSet, scores: &[f64]| {
        let strain: f64 = weights.0.iter().zip(defaults.0).map(|(w, default)| (w - default).powi(2)).sum();
        scores.iter().sum::<f64>() - 0.5 * STIFFNESS * strain
    };
    let mut scores = score(&weights);
    for _ in 0..ROUNDS {
        let slopes_by = |&at: &usize| {
            let mut nudged = weights;
            nudged.0[at] += NUDGE;
            score(&nudged).iter().zip(&scores).map(|(new, old)| (new - old) / NUDGE).collect()
        };
        let slopes: Vec<Vec<f64>> = free.iter().map(slopes_by).collect();
        let pull = |(&at, slopes): (&usize, &Vec<f64>)| {
            slopes.iter().sum::<f64>() - STIFFNESS * (weights.0[at] - defaults.0[at])
        };
        let gradient: Vec<f64> = free.iter().zip(&slopes).map(pull).collect();
        let step = solve(&slopes, &gradient);
        let before = posterior(&weights, &scores);
        let mut tries = [1.0, 0.5, 0.2, 0.05].into_iter().map(|length| {
            let mut moved = weights;
            free.iter().zip(&step).for_each(|(&at, step)| moved.0[at] += (length * step).clamp(-2.0, 2.0));
            (moved, score(&moved))
        });
        let Some(better) = tries.find(|(moved, scores)| posterior(moved, scores) > before) else { break };
        (weights, scores) = better;
        if posterior(&weights, &scores) < before + 2.0 {
            break;
        }
    }
    WeightSet(weights.0.map(rounded))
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
