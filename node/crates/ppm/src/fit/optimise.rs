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

/// Moves the weights by damped Newton steps, with the outer product of the cases' gradients for the curvature
/// (Berndt et al. 1974).
pub(super) fn maximise<G: WeightGroup>(mut group: G, free: Free, score: impl Fn(&G) -> Vec<f64>) -> G {
    let is_free = |&at: &usize| free == Free::All || !G::FIELDS[at].is_personal;
    let free: Vec<usize> = (0..G::FIELDS.len()).filter(is_free).collect();
    let start = group.values();
    let mut set = |values: &[f64]| {
        group.values_mut().into_iter().zip(values).for_each(|(field, value)| *field = *value);
        group
    };
    let best = climb(start, &G::default().values(), &free, &mut |values| score(&set(values)));
    set(&best)
}

fn climb(
    mut weights: Vec<f64>,
    defaults: &[f64],
    free: &[usize],
    score: &mut dyn FnMut(&[f64]) -> Vec<f64>,
) -> Vec<f64> {
    const NUDGE: f64 = 1e-3;
    let posterior = |weights: &[f64], scores: &[f64]| {
        let strain: f64 = weights.iter().zip(defaults).map(|(w, default)| (w - default).powi(2)).sum();
        scores.iter().sum::<f64>() - 0.5 * STIFFNESS * strain
    };
    let mut scores = score(&weights);
    for _ in 0..ROUNDS {
        let slopes_by = |&at: &usize| {
            let mut nudged = weights.clone();
            nudged[at] += NUDGE;
            score(&nudged).iter().zip(&scores).map(|(new, old)| (new - old) / NUDGE).collect()
        };
        let slopes: Vec<Vec<f64>> = free.iter().map(slopes_by).collect();
        let pull =
            |(&at, slopes): (&usize, &Vec<f64>)| slopes.iter().sum::<f64>() - STIFFNESS * (weights[at] - defaults[at]);
        let gradient: Vec<f64> = free.iter().zip(&slopes).map(pull).collect();
        let step = solve(&slopes, &gradient);
        let before = posterior(&weights, &scores);
        let mut tries = [1.0, 0.5, 0.2, 0.05].into_iter().map(|length| {
            let mut moved = weights.clone();
            free.iter().zip(&step).for_each(|(&at, step)| moved[at] += (length * step).clamp(-2.0, 2.0));
            let scores = score(&moved);
            (moved, scores)
        });
        let Some(better) = tries.find(|(moved, scores)| posterior(moved, scores) > before) else { break };
        (weights, scores) = better;
        if posterior(&weights, &scores) < before + 2.0 {
            break;
        }
    }
    weights.into_iter().map(rounded_weight).collect()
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
