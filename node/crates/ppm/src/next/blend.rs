//! The default model; docs/model.md has the formulas.
//!
//! All orders are interpolated with discounts over a prior. The vehicle's own
//! counts and those of trips from the same origin then each scale the result
//! by how far they differ from everyone's at the same order.

use super::evidence::{Evidence, Layer};
use crate::counts::subtree::{ORIGIN_ORDER, OWN_ORDER};
use crate::weights::set::BlendWeights;
use crate::weights::smoothing::Smoothings;

/// At this many metres from the origin, the near and the far weight of moving away count equally.
const NEAR_METRES: f32 = 1000.0;

/// From 0 at the origin toward 1.
pub(crate) fn farness(evidence: &Evidence) -> f64 {
    f64::from(evidence.travelled / (evidence.travelled + NEAR_METRES))
}

pub(crate) struct Blend<'a> {
    pub weights: &'a BlendWeights,
    pub smoothings: &'a Smoothings,
}

impl Blend<'_> {
    /// The chance that the trip ends.
    pub fn end(&self, evidence: &Evidence) -> f64 {
        if evidence.on_roads && evidence.choices.len() == 1 {
            return 1.0;
        }
        let ends = evidence.choices[0].total;
        let refine = |chance: f64, (counts, strength): (&[u32], &f64)| {
            (f64::from(counts[0]) + strength * chance) / (counts.iter().copied().map(f64::from).sum::<f64>() + strength)
        };
        let shared = evidence.layer(Layer::Everyone).zip(&self.smoothings.end_strengths);
        let own = evidence.layer(Layer::Own).zip(std::iter::repeat(&self.smoothings.end_own_strength));
        shared.chain(own).fold(ends / (ends + evidence.edge_total).max(1.0), refine)
    }

    /// Fills `shares` for the choices, and gives the probability of any other edge for each of its counts.
    pub fn next(&self, evidence: &Evidence, shares: &mut [f64], scratch: &mut Vec<f64>) -> f64 {
        let (width, others) = (evidence.choices.len(), evidence.others_total());
        if !evidence.has_choice() {
            shares[1..].fill(1.0);
            return 0.0;
        }
        scratch.clear();
        scratch.resize(4 * width, 0.0);
        let mut parts = scratch.chunks_exact_mut(width);
        let [shared, base, personal, scores] = std::array::from_fn(|_| parts.next().unwrap_or_default());
        self.fill_prior(evidence, others, shared);
        for (at, counts) in evidence.layer(Layer::Everyone).enumerate() {
            let found = self.smoothings.shared[at].apply(&counts[1..], shared);
            let layers = [
                (Layer::Own, OWN_ORDER, self.smoothings.own, self.weights.own_power),
                (Layer::Origin, ORIGIN_ORDER, self.smoothings.origin, self.weights.origin_power),
            ];
            for (layer, _, smoothing, power) in layers.into_iter().filter(|layer| layer.1.min(evidence.order) == at + 1)
            {
                base.copy_from_slice(shared);
                personal.copy_from_slice(shared);
                if evidence.layer(layer).filter(|counts| smoothing.apply(&counts[1..], personal)).count() > 0 {
                    let ratios = personal.iter().zip(&*base).map(|(personal, base)| personal / base);
                    scores
                        .iter_mut()
                        .zip(ratios)
                        .filter(|(_, r)| r.is_finite())
                        .for_each(|(s, r)| *s += power * r.ln());
                }
            }
            if !found && at >= OWN_ORDER {
                break;
            }
        }
        let far = farness(evidence);
        let away = self.weights.away_near * (1.0 - far) + self.weights.away_far * far;
        scores
            .iter_mut()
            .zip(&evidence.choices[1..])
            .for_each(|(score, c)| *score += away * f64::from(c.manoeuvre.away));
        for (score, &share) in scores.iter_mut().zip(&*shared) {
            *score = if share > 0.0 {
                (*score + self.weights.shared_power * share.ln()).clamp(-600.0, 600.0).exp()
            } else {
                0.0
            };
        }
        let sum = scores.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        shares[1..].iter_mut().zip(&*scores).for_each(|(share, score)| *share = score / sum);
        scores[width - 1] / sum / others.max(1.0)
    }

    pub fn fill_prior(&self, evidence: &Evidence, others: f64, prior: &mut [f64]) {
        let BlendWeights { bend, right, reverse, class_drop, popularity, .. } = *self.weights;
        for (share, choice) in prior.iter_mut().zip(&evidence.choices[1..]) {
            let turn = choice.manoeuvre.turn();
            let shape = if choice.manoeuvre.reverses { bend + reverse } else { bend * turn.abs() + right * turn };
            let score =
                || shape + class_drop * f64::from(choice.manoeuvre.class_drop) + popularity * choice.total.ln_1p();
            *share = if evidence.on_roads { score().exp() } else { choice.total };
        }
        prior[prior.len() - 1] = others;
        let sum = prior.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        prior.iter_mut().for_each(|share| *share /= sum);
    }
}
