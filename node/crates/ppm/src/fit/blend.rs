//! Fits the blend. Its slopes are found backward: the smoothings are noted as they are applied, and then gone through
//! in reverse, so that all slopes together cost about as much as two scores.

use super::cases::StepCase;
use super::optimise::Stage;
use super::turn::Turn;
use crate::counts::subtree::{ORIGIN_ORDER, OWN_ORDER};
use crate::next::blend::{Blend, farness};
use crate::next::evidence::{Choice, Evidence, Layer};
use crate::weights::group::WeightGroup;
use crate::weights::set::{BlendWeights, EndWeights};
use crate::weights::smoothing::{Smoothing, Smoothings};

pub(super) struct BlendStage<'a>(pub Vec<&'a StepCase>);

impl<'a> BlendStage<'a> {
    pub fn turns(&self, weights: &BlendWeights) -> impl Iterator<Item = Turn<'a>> {
        let smoothings = Smoothings::new(weights, &EndWeights::default());
        let mut scratch = Vec::new();
        self.0.iter().map(move |case| Turn::blended(case, &Blend { weights, smoothings: &smoothings }, &mut scratch))
    }
}

impl Stage for BlendStage<'_> {
    type Group = BlendWeights;

    fn scores(&self, weights: &BlendWeights) -> Vec<f64> {
        self.turns(weights).map(|turn| turn.score()).collect()
    }

    fn slopes(&self, weights: &BlendWeights) -> Vec<BlendWeights> {
        let smoothings = Smoothings::new(weights, &EndWeights::default());
        let blend = Blend { weights, smoothings: &smoothings };
        let mut tape = Tape::default();
        self.turns(weights).map(|turn| tape.slopes(&blend, &turn)).collect()
    }
}

/// One smoothing, from one estimate to another. An estimate is named by where it begins on the tape.
struct Step<'a> {
    layer: Layer,
    /// From 0, for order 1.
    order: usize,
    smoothing: Smoothing,
    counts: &'a [u32],
    from: usize,
    to: usize,
}

/// An estimate that is refined by the vehicle's own counts, or by the origin's.
struct Refinement {
    layer: Layer,
    base: usize,
    refined: usize,
}

/// An estimate has a place for each edge among the choices, and a last one for all others.
#[derive(Default)]
struct Tape<'a> {
    width: usize,
    estimates: Vec<f64>,
    /// The slope of the log-likelihood by each number of the estimates.
    pulls: Vec<f64>,
    steps: Vec<Step<'a>>,
    refinements: Vec<Refinement>,
}

impl<'a> Tape<'a> {
    fn slopes(&mut self, blend: &Blend, turn: &Turn<'a>) -> BlendWeights {
        let evidence = &turn.case.evidence;
        let last = self.record(blend, evidence);
        let mut slopes = BlendWeights::zero();
        self.pull_on_scores(blend.weights, turn, last, &mut slopes);
        while let Some(step) = self.steps.pop() {
            self.pull_through(&step, &mut slopes);
        }
        if evidence.on_roads {
            self.pull_on_prior(evidence, &mut slopes);
        }
        slopes
    }

    /// Makes the estimates as `Blend::next` does, and gives the last of all vehicles. The first is the prior.
    fn record(&mut self, blend: &Blend, evidence: &'a Evidence) -> usize {
        self.width = evidence.choices.len();
        self.estimates.resize(self.width, 0.0);
        self.refinements.clear();
        blend.fill_prior(evidence, evidence.others_total(), &mut self.estimates);
        let Smoothings { own, origin, .. } = *blend.smoothings;
        let mut shared = 0;
        for (order, counts) in evidence.layer(Layer::Everyone).enumerate() {
            let before = shared;
            shared = self.smooth(Layer::Everyone, order, blend.smoothings.shared[order], &counts[1..], shared);
            for (layer, longest, smoothing) in [(Layer::Own, OWN_ORDER, own), (Layer::Origin, ORIGIN_ORDER, origin)] {
                if longest.min(evidence.order) == order + 1 {
                    let refine = |from, counts: &'a [u32]| self.smooth(layer, order, smoothing, &counts[1..], from);
                    let refined = evidence.layer(layer).fold(shared, refine);
                    self.refinements.push(Refinement { layer, base: shared, refined });
                }
            }
            if shared == before && order >= OWN_ORDER {
                break;
            }
        }
        self.pulls.clear();
        self.pulls.resize(self.estimates.len(), 0.0);
        shared
    }

    /// Gives the new estimate; with no counts, the same.
    fn smooth(&mut self, layer: Layer, order: usize, smoothing: Smoothing, counts: &'a [u32], from: usize) -> usize {
        let to = self.estimates.len();
        self.estimates.extend_from_within(from..from + self.width);
        if !smoothing.apply(counts, &mut self.estimates[to..]) {
            self.estimates.truncate(to);
            return from;
        }
        self.steps.push(Step { layer, order, smoothing, counts, from, to });
        to
    }

    fn pull_on_scores(&mut self, weights: &BlendWeights, turn: &Turn, last: usize, slopes: &mut BlendWeights) {
        let Self { width, estimates, pulls, refinements, .. } = self;
        let evidence = &turn.case.evidence;
        let far = farness(evidence);
        for (row, pull) in turn.pulls() {
            let place = row.checked_sub(1).unwrap_or(*width - 1);
            let away = f64::from(evidence.choices[row].manoeuvre.away);
            slopes.away_near += pull * away * (1.0 - far);
            slopes.away_far += pull * away * far;
            slopes.shared_power += pull * estimates[last + place].ln();
            pulls[last + place] += pull * weights.shared_power / estimates[last + place];
            for Refinement { layer, base, refined } in refinements.iter().filter(|each| each.base != each.refined) {
                let (power, slope) = match layer {
                    Layer::Own => (weights.own_power, &mut slopes.own_power),
                    _ => (weights.origin_power, &mut slopes.origin_power),
                };
                let ratio = estimates[refined + place] / estimates[base + place];
                if ratio.is_finite() {
                    *slope += pull * ratio.ln();
                    pulls[refined + place] += pull * power / estimates[refined + place];
                    pulls[base + place] -= pull * power / estimates[base + place];
                }
            }
        }
    }

    fn pull_through(&mut self, step: &Step, slopes: &mut BlendWeights) {
        let Smoothing { strength, discount } = step.smoothing;
        let unit = 1.0 / (step.counts.iter().copied().map(f64::from).sum::<f64>() + strength);
        let distinct = step.counts.iter().filter(|&&count| count > 0).count() as f64;
        let mut by_strength = 0.0;
        let mut by_discount = 0.0;
        for place in 0..self.width {
            let pull = self.pulls[step.to + place];
            let before = self.estimates[step.from + place];
            let was_seen = step.counts.get(place).is_some_and(|&count| count > 0);
            by_strength += pull * unit * (before - self.estimates[step.to + place]);
            by_discount += pull * unit * (distinct * before - f64::from(was_seen));
            self.pulls[step.from + place] += pull * unit * (strength + discount * distinct);
        }
        // The weights are a logarithm and a logit.
        by_strength *= strength;
        by_discount *= discount * (1.0 - discount);
        let (of_strength, of_discount) = match (step.layer, step.order) {
            (Layer::Own, _) => (&mut slopes.own_strength, &mut slopes.own_discount),
            (Layer::Origin, _) => (&mut slopes.origin_strength, &mut slopes.origin_discount),
            (Layer::Everyone, 0) => (&mut slopes.first_strength, &mut slopes.first_discount),
            (Layer::Everyone, order) => {
                slopes.strength_growth += by_strength * (order as f64).ln();
                (&mut slopes.strength, &mut slopes.discount)
            }
        };
        *of_strength += by_strength;
        *of_discount += by_discount;
    }

    fn pull_on_prior(&self, evidence: &Evidence, slopes: &mut BlendWeights) {
        let prior = &self.estimates[..self.width];
        let mean_pull: f64 = prior.iter().zip(&self.pulls).map(|(share, pull)| share * pull).sum();
        for (place, Choice { manoeuvre, total, .. }) in evidence.choices[1..].iter().enumerate() {
            let pull = prior[place] * (self.pulls[place] - mean_pull);
            if manoeuvre.reverses {
                slopes.bend += pull;
                slopes.reverse += pull;
            } else {
                slopes.bend += pull * manoeuvre.turn().abs();
                slopes.right += pull * manoeuvre.turn();
            }
            slopes.class_drop += pull * f64::from(manoeuvre.class_drop);
            slopes.popularity += pull * total.ln_1p();
        }
    }
}
