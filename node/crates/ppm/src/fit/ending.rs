//! Fits the chance that a trip ends here.

use super::cases::StepCase;
use super::optimise::Stage;
use crate::next::blend::Blend;
use crate::next::evidence::Layer;
use crate::weights::group::WeightGroup;
use crate::weights::set::{BlendWeights, EndWeights};
use crate::weights::smoothing::Smoothings;

const LEAST_CHANCE: f64 = 1e-9;

pub(super) struct EndStage<'a>(pub &'a [StepCase]);

impl Stage for EndStage<'_> {
    type Group = EndWeights;

    fn scores(&self, weights: &EndWeights) -> Vec<f64> {
        let unused = BlendWeights::default();
        let blend = Blend { weights: &unused, smoothings: &Smoothings::new(&unused, weights) };
        self.0.iter().map(|case| chance_of_truth(case, blend.end(&case.evidence)).max(LEAST_CHANCE).ln()).collect()
    }

    fn slopes(&self, weights: &EndWeights) -> Vec<EndWeights> {
        let smoothings = Smoothings::new(&BlendWeights::default(), weights);
        self.0.iter().map(|case| slopes(case, &smoothings)).collect()
    }
}

fn chance_of_truth(case: &StepCase, end: f64) -> f64 {
    if case.truth == Some(0) { end } else { 1.0 - end }
}

/// Follows `Blend::end`, and carries the slopes of its chance along.
fn slopes(case: &StepCase, smoothings: &Smoothings) -> EndWeights {
    let evidence = &case.evidence;
    if evidence.on_roads && evidence.choices.len() == 1 {
        return EndWeights::zero();
    }
    let ends = evidence.choices[0].total;
    let mut end = ends / (ends + evidence.edge_total).max(1.0);
    let mut slopes = [0.0; 3];
    // `signs` are the slopes of the strength's logarithm.
    let mut refine = |counts: &[u32], strength: f64, signs: [f64; 3]| {
        let unit = 1.0 / (counts.iter().copied().map(f64::from).sum::<f64>() + strength);
        let refined = (f64::from(counts[0]) + strength * end) * unit;
        slopes = std::array::from_fn(|at| strength * unit * (slopes[at] + signs[at] * (end - refined)));
        end = refined;
    };
    for (order, counts) in evidence.layer(Layer::Everyone).enumerate() {
        refine(counts, smoothings.end_strengths[order], [1.0, (order as f64).ln_1p(), 0.0]);
    }
    for counts in evidence.layer(Layer::Own) {
        refine(counts, smoothings.end_own_strength, [0.0, 0.0, 1.0]);
    }
    let chance = chance_of_truth(case, end);
    if chance <= LEAST_CHANCE {
        return EndWeights::zero();
    }
    let sign = if case.truth == Some(0) { 1.0 } else { -1.0 };
    let [strength, strength_growth, own_strength] = slopes.map(|slope| sign * slope / chance);
    EndWeights { strength, strength_growth, own_strength }
}
