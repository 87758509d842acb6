//! The blend's free parameters. They are stored by name, so a later version may add some.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Each name, with the value that it has before there is data. Any real number is allowed:
/// strengths are logarithms and discounts are logits.
const DEFAULTS: [(&str, f64); 22] = [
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
        self.0[DEFAULTS.iter().position(|(known, _)| *known == name).expect("the blend names only listed weights")]
    }
}

/// Where a vehicle's own counts carry its habits, long shared contexts add little; without them, they are what
/// tells drivers apart. So one set cannot serve both kinds of query.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "BTreeMap<String, f64>", into = "BTreeMap<String, f64>")]
pub struct Weights {
    pub(crate) personal: WeightSet,
    pub(crate) anonymous: WeightSet,
}

impl From<BTreeMap<String, f64>> for Weights {
    fn from(named: BTreeMap<String, f64>) -> Self {
        let find = |prefix: &str, name: &str| Some(named.get(&format!("{prefix}{name}"))?.clamp(-20.0, 20.0));
        let set = |prefix| WeightSet(DEFAULTS.map(|(name, default)| find(prefix, name).unwrap_or(default)));
        Self { personal: set(""), anonymous: set(ANONYMOUS) }
    }
}

impl From<Weights> for BTreeMap<String, f64> {
    fn from(weights: Weights) -> Self {
        let named = |prefix, set: WeightSet| DEFAULTS.map(|(name, _)| format!("{prefix}{name}")).into_iter().zip(set.0);
        named("", weights.personal).chain(named(ANONYMOUS, weights.anonymous)).collect()
    }
}
