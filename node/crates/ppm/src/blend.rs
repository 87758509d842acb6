//! The default model; docs/model.md has the formulas.
//!
//! All orders are interpolated with discounts over a prior. The vehicle's own
//! counts and those of trips from the same origin then each scale the result
//! by how far they differ from everyone's at the same order.

use protocol::MAX_ORDER;

use crate::evidence::Layer;
use crate::subtree::{ORIGIN_ORDER, OWN_ORDER};
use crate::weights::WeightSet;
use crate::{Evidence, Weights};

/// At this many metres from the origin, the near and the far weight of moving away count equally.
const NEAR_METRES: f32 = 1000.0;

/// How much one context's counts yield to the shorter context's estimate.
#[derive(Clone, Copy)]
struct Smoothing {
    strength: f64,
    discount: f64,
}

impl Smoothing {
    /// `estimate` is one longer than `counts`: the last place is for all edges that are not among the choices.
    fn apply(self, counts: &[u32], estimate: &mut [f64]) -> bool {
        let (sum, distinct) =
            counts.iter().fold((0, 0), |(sum, distinct), &n| (sum + u64::from(n), distinct + n.min(1)));
        if sum == 0 {
            return false;
        }
        let unit = 1.0 / (sum as f64 + self.strength);
        let yielded = (self.strength + self.discount * f64::from(distinct)) * unit;
        estimate.iter_mut().for_each(|share| *share *= yielded);
        estimate
            .iter_mut()
            .zip(counts)
            .for_each(|(share, &n)| *share += (f64::from(n) - self.discount).max(0.0) * unit);
        true
    }
}

pub(crate) struct Blends {
    personal: Blend,
    anonymous: Blend,
}

impl Blends {
    pub fn new(weights: &Weights) -> Self {
        Self { personal: Blend::new(&weights.personal), anonymous: Blend::new(&weights.anonymous) }
    }

    pub fn suited_to(&self, evidence: &Evidence) -> &Blend {
        if evidence.knows_vehicle { &self.personal } else { &self.anonymous }
    }
}

pub(crate) struct Blend {
    shared: [Smoothing; MAX_ORDER],
    own: Smoothing,
    origin: Smoothing,
    /// Shared, own, origin.
    powers: [f64; 3],
    /// Near, far.
    away: [f64; 2],
    /// Bend, right, reverse, class drop, popularity.
    prior: [f64; 5],
    end_strengths: [f64; MAX_ORDER],
    end_own_strength: f64,
    /// Votes are slow to gather, so they are taken only where they were found to help.
    pub takes_votes: bool,
}

impl Blend {
    pub fn new(weights: &WeightSet) -> Self {
        let get = |name: &str| weights.get(name);
        let smoothing = |strength: f64, discount: f64| Smoothing {
            strength: strength.exp(),
            discount: 1.0 / (1.0 + (-discount).exp()),
        };
        let shared = |at: usize| match at {
            0 => smoothing(get("first_strength"), get("first_discount")),
            _ => smoothing(get("strength") + get("strength_growth") * (at as f64).ln(), get("discount")),
        };
        Self {
            shared: std::array::from_fn(shared),
            own: smoothing(get("own_strength"), get("own_discount")),
            origin: smoothing(get("origin_strength"), get("origin_discount")),
            powers: ["shared_power", "own_power", "origin_power"].map(get),
            away: ["away_near", "away_far"].map(get),
            prior: ["bend", "right", "reverse", "class_drop", "popularity"].map(get),
            end_strengths: std::array::from_fn(|at| {
                (get("end_strength") + get("end_strength_growth") * (at as f64).ln_1p()).exp()
            }),
            end_own_strength: get("end_own_strength").exp(),
            takes_votes: ["vote_shared_power", "vote_own_power", "vote_own_usual_power"].map(get) != [0.0; 3],
        }
    }

    /// The chance that the trip ends.
    pub fn end(&self, evidence: &Evidence) -> f64 {
        if evidence.on_roads && evidence.choices.len() == 1 {
            return 1.0;
        }
        let ends = evidence.choices[0].total;
        let refine = |chance: f64, (counts, strength): (&[u32], &f64)| {
            (f64::from(counts[0]) + strength * chance) / (counts.iter().copied().map(f64::from).sum::<f64>() + strength)
        };
        let shared = evidence.layer(Layer::Everyone).zip(&self.end_strengths);
        let own = evidence.layer(Layer::Own).zip(std::iter::repeat(&self.end_own_strength));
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
            let found = self.shared[at].apply(&counts[1..], shared);
            let layers = [
                (Layer::Own, OWN_ORDER, self.own, self.powers[1]),
                (Layer::Origin, ORIGIN_ORDER, self.origin, self.powers[2]),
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
        let far = f64::from(evidence.travelled / (evidence.travelled + NEAR_METRES));
        let away = self.away[0] * (1.0 - far) + self.away[1] * far;
        scores.iter_mut().zip(&evidence.choices[1..]).for_each(|(score, c)| *score += away * f64::from(c.way.away));
        for (score, &share) in scores.iter_mut().zip(&*shared) {
            *score = if share > 0.0 { (*score + self.powers[0] * share.ln()).clamp(-600.0, 600.0).exp() } else { 0.0 };
        }
        let sum = scores.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        shares[1..].iter_mut().zip(&*scores).for_each(|(share, score)| *share = score / sum);
        scores[width - 1] / sum / others.max(1.0)
    }

    fn fill_prior(&self, evidence: &Evidence, others: f64, prior: &mut [f64]) {
        let [bend, right, reverse, class_drop, popularity] = self.prior;
        for (share, choice) in prior.iter_mut().zip(&evidence.choices[1..]) {
            let turn = f64::from(choice.way.angle / 90.0).clamp(-1.0, 1.0);
            let shape = if choice.way.reverses { bend + reverse } else { bend * turn.abs() + right * turn };
            let score = || shape + class_drop * f64::from(choice.way.class_drop) + popularity * choice.total.ln_1p();
            *share = if evidence.on_roads { score().exp() } else { choice.total };
        }
        prior[prior.len() - 1] = others;
        let sum = prior.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        prior.iter_mut().for_each(|share| *share /= sum);
    }
}
