//! Fits the blend's weights by leave-one-trip-out likelihood on a sample of the learned trips.

use serde::{Deserialize, Serialize};

use crate::blend::Blend;
use crate::evidence::Layer;
use crate::weights::WeightSet;
use crate::{BOUNDARY, Evidence, Model, Query, SampleTrip, Symbol, Weights};

/// How many steps of each trip are scored, evenly spread.
const STEPS: usize = 24;
/// Longer trips are cut to this many edges.
const LONGEST: usize = 4096;
const ROUNDS: usize = 12;
/// The precision of the Gaussian prior that holds a weight near its default until data moves it.
const STIFFNESS: f64 = 0.5;

/// One step of a sampled trip, as the model would see it had it never learned that trip.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Case {
    /// The trip and the step.
    place: (usize, usize),
    evidence: Evidence,
    /// The row of what came next; none for an edge that is not among the choices.
    truth: Option<usize>,
}

impl Model {
    /// The cases at the edges that are `owned`.
    pub fn cases(&self, sample: &[SampleTrip], owned: impl Fn(&str) -> bool) -> Vec<Case> {
        let mut cases = Vec::new();
        for (number, trip) in sample.iter().enumerate() {
            let edges: Vec<Symbol> = trip.edges.iter().map(|edge| self.symbols.find(edge)).collect();
            let stride = edges.len().min(LONGEST).div_ceil(STEPS).max(1);
            let steps = (trip.rank as usize % stride..edges.len().min(LONGEST)).step_by(stride);
            for at in steps.filter(|&at| owned(&trip.edges[at])) {
                let query = Query { history: &edges[..=at], from_start: true, vehicle: trip.vehicle.as_deref() };
                let mut evidence = Evidence::default();
                self.gather(&query, true, &mut evidence);
                leave_out(&edges, at, &mut evidence);
                let truth = evidence.row(edges.get(at + 1).copied().unwrap_or(BOUNDARY));
                cases.push(Case { place: (number, at), evidence, truth });
            }
        }
        cases
    }
}

/// Takes out of the evidence all that the trip itself put there, also on its other passes over the edge.
fn leave_out(edges: &[Symbol], at: usize, evidence: &mut Evidence) {
    let context = |at: usize| edges[..=at].iter().rev().chain([&BOUNDARY]);
    let rows = evidence.choices.len();
    for pass in (0..edges.len()).filter(|&pass| edges[pass] == edges[at]) {
        let Some(row) = evidence.row(edges.get(pass + 1).copied().unwrap_or(BOUNDARY)) else { continue };
        let shared = context(at).zip(context(pass)).take(evidence.order).take_while(|(a, b)| a == b).count();
        evidence.choices[row].total = (evidence.choices[row].total - 1.0).max(0.0);
        evidence.edge_total -= f64::from(row > 0);
        for layer in [Layer::Everyone, Layer::Own, Layer::Origin] {
            for column in evidence.columns(layer).take(shared) {
                evidence.counts[column * rows + row] = evidence.counts[column * rows + row].saturating_sub(1);
            }
        }
    }
}

/// The log-likelihood of each case's ending or going on.
fn score_ends(weights: &WeightSet, cases: &[&Case]) -> Vec<f64> {
    let blend = Blend::new(weights);
    let score = |case: &&Case| {
        let end = blend.end(&case.evidence);
        if case.truth == Some(0) { end } else { 1.0 - end }.max(1e-9).ln()
    };
    cases.iter().map(score).collect()
}

/// The log-likelihood of each case's next edge, given that the trip goes on.
fn score_turns(weights: &WeightSet, cases: &[&Case]) -> Vec<f64> {
    let blend = Blend::new(weights);
    let mut shares = Vec::new();
    let mut scratch = Vec::new();
    let score = |case: &&Case| {
        shares.resize(case.evidence.choices.len(), 0.0);
        let per_count = blend.next(&case.evidence, &mut shares, &mut scratch);
        // An edge that only this trip drove is scored as if it had one count.
        let share = case.truth.map(|row| shares[row]).filter(|&share| share > 0.0).unwrap_or(per_count);
        share.max(1e-12).ln()
    };
    cases.iter().map(score).collect()
}

pub fn fit(mut cases: Vec<Case>) -> Weights {
    cases.sort_by_key(|case| case.place);
    let known: Vec<Case> = cases.iter().filter(|case| case.evidence.knows_vehicle).cloned().collect();
    cases.iter_mut().for_each(|case| case.evidence.drop_own_counts());
    let anonymous = fit_set(&cases, WeightSet::default(), |name| !name.contains("own_"));
    // The two sets are much alike, so the second needs few steps from the first.
    let personal = if known.is_empty() { WeightSet::default() } else { fit_set(&known, anonymous, |_| true) };
    Weights { personal, anonymous }
}

/// The chance of ending and the choice of a turn share no weight, so each is fitted alone, on the cases that bear on it.
fn fit_set(cases: &[Case], start: WeightSet, is_used: impl Fn(&str) -> bool) -> WeightSet {
    let all: Vec<&Case> = cases.iter().collect();
    let turns: Vec<&Case> = cases.iter().filter(|case| case.truth != Some(0) && case.evidence.has_choice()).collect();
    let of_ends = WeightSet::places(|name| is_used(name) && name.starts_with("end_"));
    let of_turns = WeightSet::places(|name| is_used(name) && !name.starts_with("end_"));
    let weights = maximise(start, &of_ends, |weights| score_ends(weights, &all));
    let weights = maximise(weights, &of_turns, |weights| score_turns(weights, &turns));
    WeightSet(weights.0.map(|weight| (weight * 1e3).round() / 1e3))
}

/// Moves the weights at the places `free` by damped Newton steps, with the outer product of the cases' gradients for
/// the curvature (Berndt et al. 1974).
fn maximise(mut weights: WeightSet, free: &[usize], score: impl Fn(&WeightSet) -> Vec<f64>) -> WeightSet {
    const NUDGE: f64 = 1e-4;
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
    weights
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
