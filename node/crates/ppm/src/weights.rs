//! The model's free parameters. They are stored by name, so a later version may add some.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::spread::{Spread, Spreads};

/// Each name, with the value that it has before there is data. Any real number is allowed: strengths are logarithms and
/// discounts are logits. The names of one prefix are fitted together.
const DEFAULTS: [(&str, f64); 51] = [
    ("first_strength", 0.0),
    ("strength", 0.5),
    ("strength_growth", 0.5),
    ("first_discount", 0.0),
    ("discount", 0.0),
    ("own_strength", 1.5),
    ("own_discount", 0.0),
    ("origin_strength", 2.0),
    ("origin_discount", 0.0),
    ("shared_power", 1.0),
    ("own_power", 0.7),
    ("origin_power", 0.5),
    ("away_near", 0.0),
    ("away_far", 0.0),
    ("bend", -1.5),
    ("right", 0.0),
    ("reverse", -2.0),
    ("class_drop", -0.2),
    ("popularity", 0.0),
    ("end_strength", 1.0),
    ("end_strength_growth", 1.0),
    ("end_own_strength", 2.0),
    ("vote_blend_power", 1.0),
    ("vote_shared_power", 0.0),
    ("vote_shared_strength", 4.0),
    ("vote_own_power", 0.0),
    ("vote_own_strength", 4.0),
    ("vote_own_usual_power", 0.0),
    ("vote_own_usual_strength", 3.0),
    ("way_first_strength", 0.5),
    ("way_heading_strength", 1.0),
    ("way_arrival_strength", 1.0),
    ("way_own_strength", 1.5),
    ("bound_blend_power", 0.6),
    ("bound_first_power", -0.5),
    ("bound_heading_power", 0.0),
    ("bound_way_power", 0.8),
    ("bound_toward", 0.3),
    ("bound_on_route", 2.5),
    ("like_origin", -2.0),
    ("like_shared", 0.5),
    ("like_clock", 0.0),
    ("like_own", 1.0),
    ("like_own_shared", 0.0),
    ("like_own_clock", 0.0),
    ("like_own_age", 0.0),
    ("place_offset", 0.0),
    ("place_slope", 1.0),
    ("place_first", 0.0),
    ("place_support", 0.0),
    ("place_strength", 0.0),
];

const WEIGHTS: usize = DEFAULTS.len();
const ANONYMOUS: &str = "anonymous_";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct WeightSet(pub [f64; WEIGHTS]);

impl Default for WeightSet {
    fn default() -> Self {
        Self(DEFAULTS.map(|(_, value)| value))
    }
}

impl WeightSet {
    /// Of the weights whose names are chosen.
    pub fn places(is_chosen: impl Fn(&str) -> bool) -> Vec<usize> {
        (0..WEIGHTS).filter(|&at| is_chosen(DEFAULTS[at].0)).collect()
    }

    pub fn get(&self, name: &str) -> f64 {
        self.0[DEFAULTS.iter().position(|(known, _)| *known == name).expect("only listed weights are asked for")]
    }
}

/// Where a vehicle's own counts carry its habits, long shared contexts add little; without them, they are what
/// tells drivers apart. So one set cannot serve both kinds of query.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "BTreeMap<String, f64>", into = "BTreeMap<String, f64>")]
pub struct Weights {
    pub(crate) personal: WeightSet,
    pub(crate) anonymous: WeightSet,
    pub(crate) spreads: Spreads,
}

impl Weights {
    fn named(&mut self) -> Vec<(String, &mut f64)> {
        let mut named = Vec::new();
        for (prefix, set) in [("", &mut self.personal), (ANONYMOUS, &mut self.anonymous)] {
            named.extend(DEFAULTS.iter().map(|(name, _)| format!("{prefix}{name}")).zip(&mut set.0));
        }
        for (prefix, spread) in [("route", &mut self.spreads.on_route), ("place", &mut self.spreads.to_place)] {
            let Spread { low, middle, high, narrowing } = spread;
            let parts = [("low", low), ("middle", middle), ("high", high), ("narrowing", narrowing)];
            named.extend(parts.map(|(name, value)| (format!("time_{prefix}_{name}"), value)));
        }
        named
    }
}

impl From<BTreeMap<String, f64>> for Weights {
    fn from(stored: BTreeMap<String, f64>) -> Self {
        let mut weights = Self::default();
        for (name, value) in weights.named() {
            *value = stored.get(&name).map_or(*value, |stored| stored.clamp(-20.0, 20.0));
        }
        weights
    }
}

impl From<Weights> for BTreeMap<String, f64> {
    fn from(mut weights: Weights) -> Self {
        weights.named().into_iter().map(|(name, value)| (name, *value)).collect()
    }
}
