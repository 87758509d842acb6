//! Fits the blend's weights by leave-one-trip-out likelihood on a sample of the learned trips.

use std::sync::Arc;

use foldhash::HashMap;
use protocol::{key_hash, mix};
use serde::{Deserialize, Serialize};

use crate::blend::Blend;
use crate::evidence::Layer;
use crate::weights::{WEIGHTS, WeightSet};
use crate::{BOUNDARY, Evidence, Model, Query, Symbol, Trip, Trips, Weights};

/// How many trips the weights are fitted on: those of the lowest rank.
const SAMPLE_TRIPS: usize = 800;
/// How many steps of each are scored, evenly spread.
const STEPS: usize = 24;
/// Longer trips are cut to this many edges.
const LONGEST: usize = 4096;
const ROUNDS: usize = 12;
/// The precision of the Gaussian prior that holds a weight near its default until data moves it.
const STIFFNESS: f64 = 0.5;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SampleTrip {
    /// A hash of the rest, so that a cluster and one process choose the same sample.
    pub rank: u64,
    pub vehicle: Option<Arc<str>>,
    pub edges: Vec<String>,
}

impl SampleTrip {
    /// Brings `sample` up to date with all the trips of one vehicle, those taken back included.
    pub fn draw(sample: &mut Vec<Self>, learned: &[Trips]) {
        let mut copies: HashMap<u64, (i64, &Trips, &Trip)> = HashMap::default();
        for trips in learned {
            let hashes: Vec<u64> = trips.names.iter().map(|name| key_hash(name.as_bytes())).collect();
            let seed = key_hash(trips.vehicle.as_deref().unwrap_or_default().as_bytes());
            for trip in &trips.trips {
                let hash = trip.edges.iter().fold(seed, |hash, &edge| mix(hash ^ hashes[edge as usize]));
                copies.entry(hash).or_insert((0, trips, trip)).0 += i64::from(trip.weight);
            }
        }
        let bar = sample.get(SAMPLE_TRIPS - 1).map_or(u64::MAX, |last| last.rank);
        let ranks =
            copies.iter().flat_map(|(hash, found)| (0..found.0).map(move |copy| (mix(hash ^ copy as u64), found)));
        let mut lowest: Vec<_> = ranks.filter(|(rank, _)| *rank < bar).collect();
        lowest.sort_unstable_by_key(|(rank, _)| *rank);
        sample.extend(lowest.into_iter().take(SAMPLE_TRIPS).map(|(rank, (_, trips, trip))| {
            let names: Vec<&str> = trips.names.iter().collect();
            let edges = trip.edges.iter().map(|&edge| names[edge as usize].to_owned()).collect();
            Self { rank, vehicle: trips.vehicle.clone(), edges }
        }));
        Self::trim(sample);
    }

    /// Keeps the lowest ranks.
    pub fn trim(sample: &mut Vec<Self>) {
        sample.sort_unstable();
        sample.truncate(SAMPLE_TRIPS);
    }
}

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

fn log_likelihoods(weights: &WeightSet, cases: &[Case]) -> Vec<f64> {
    let (blend, mut shares, mut scratch) = (Blend::new(weights), Vec::new(), Vec::new());
    let score = |case: &Case| {
        let end = blend.end(&case.evidence);
        if case.truth == Some(0) {
            return end.max(1e-9).ln();
        }
        shares.resize(case.evidence.choices.len(), 0.0);
        let per_count = blend.next(&case.evidence, &mut shares, &mut scratch);
        // An edge that only this trip drove is scored as if it had one count.
        let share = case.truth.map(|row| shares[row]).filter(|&share| share > 0.0).unwrap_or(per_count);
        ((1.0 - end) * share).max(1e-12).ln()
    };
    cases.iter().map(score).collect()
}

pub fn fit(mut cases: Vec<Case>) -> Weights {
    cases.sort_by_key(|case| case.place);
    let personal = maximise(&Vec::from_iter(cases.iter().filter(|case| case.evidence.knows_vehicle).cloned()));
    cases.iter_mut().for_each(|case| case.evidence.drop_own_counts());
    Weights { personal, anonymous: maximise(&cases) }
}

/// Damped Newton steps, with the outer product of the cases' gradients for the curvature (Berndt et al. 1974).
fn maximise(cases: &[Case]) -> WeightSet {
    const NUDGE: f64 = 1e-4;
    let defaults = WeightSet::default();
    let posterior = |weights: &WeightSet, scores: &[f64]| {
        let strain: f64 = weights.0.iter().zip(defaults.0).map(|(w, default)| (w - default).powi(2)).sum();
        scores.iter().sum::<f64>() - 0.5 * STIFFNESS * strain
    };
    let (mut weights, mut scores) = (defaults, log_likelihoods(&defaults, cases));
    for _ in 0..ROUNDS {
        let slopes: [Vec<f64>; WEIGHTS] = std::array::from_fn(|at| {
            let mut nudged = weights;
            nudged.0[at] += NUDGE;
            log_likelihoods(&nudged, cases).iter().zip(&scores).map(|(new, old)| (new - old) / NUDGE).collect()
        });
        let gradient =
            std::array::from_fn(|i| slopes[i].iter().sum::<f64>() - STIFFNESS * (weights.0[i] - defaults.0[i]));
        let step = solve(&slopes, &gradient);
        let before = posterior(&weights, &scores);
        let tries = [1.0, 0.5, 0.2, 0.05].into_iter().map(|length| {
            let moved = WeightSet(std::array::from_fn(|i| weights.0[i] + (length * step[i]).clamp(-2.0, 2.0)));
            (moved, log_likelihoods(&moved, cases))
        });
        let Some(better) = tries.into_iter().find(|(moved, scores)| posterior(moved, scores) > before) else { break };
        (weights, scores) = better;
        if posterior(&weights, &scores) < before + 2.0 {
            break;
        }
    }
    WeightSet(weights.0.map(|weight| (weight * 1e3).round() / 1e3))
}

/// Gauss-Seidel on the curvature, which is positive definite.
fn solve(slopes: &[Vec<f64>; WEIGHTS], gradient: &[f64; WEIGHTS]) -> [f64; WEIGHTS] {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(x, y)| x * y).sum::<f64>();
    let curvature = slopes.each_ref().map(|a| slopes.each_ref().map(|b| dot(a, b)));
    let mut step = [0.0; WEIGHTS];
    for i in (0..WEIGHTS).cycle().take(500 * WEIGHTS) {
        step[i] += (gradient[i] - dot(&curvature[i], &step) - STIFFNESS * step[i]) / (curvature[i][i] + STIFFNESS);
    }
    step
}
