//! The blend's strengths and discounts for each order, worked out once from the weights.

use protocol::MAX_ORDER;

use super::set::{BlendWeights, EndWeights, WeightSet};

/// How much one context's counts yield to the shorter context's estimate.
#[derive(Clone, Copy)]
pub(crate) struct Smoothing {
    pub strength: f64,
    pub discount: f64,
}

impl Smoothing {
    fn new(log_strength: f64, discount_logit: f64) -> Self {
        Self { strength: log_strength.exp(), discount: 1.0 / (1.0 + (-discount_logit).exp()) }
    }

    /// `estimate` is one longer than `counts`: the last place is for all edges that are not among the choices.
    pub fn apply(self, counts: &[u32], estimate: &mut [f64]) -> bool {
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

pub(crate) struct Smoothings {
    /// From order 1 up, like `end_strengths`.
    pub shared: [Smoothing; MAX_ORDER],
    pub own: Smoothing,
    pub origin: Smoothing,
    pub end_strengths: [f64; MAX_ORDER],
    pub end_own_strength: f64,
}

impl Smoothings {
    pub fn new(blend: &BlendWeights, end: &EndWeights) -> Self {
        let shared = |at: usize| match at {
            0 => Smoothing::new(blend.first_strength, blend.first_discount),
            _ => Smoothing::new(blend.strength + blend.strength_growth * (at as f64).ln(), blend.discount),
        };
        let end_strength = |at: usize| (end.strength + end.strength_growth * (at as f64).ln_1p()).exp();
        Self {
            shared: std::array::from_fn(shared),
            own: Smoothing::new(blend.own_strength, blend.own_discount),
            origin: Smoothing::new(blend.origin_strength, blend.origin_discount),
            end_strengths: std::array::from_fn(end_strength),
            end_own_strength: end.own_strength.exp(),
        }
    }
}

/// A set of weights, ready for queries.
pub(crate) struct Prepared {
    pub weights: WeightSet,
    pub smoothings: Smoothings,
}

impl Prepared {
    pub fn new(weights: WeightSet) -> Self {
        Self { smoothings: Smoothings::new(&weights.blend, &weights.end), weights }
    }
}
