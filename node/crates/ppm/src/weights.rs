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

pub(crate) const WEIGHTS: usize = DEFAULTS.len();

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "BTreeMap<String, f64>", into = "BTreeMap<String, f64>")]
pub struct Weights(pub(crate) [f64; WEIGHTS]);

impl Default for Weights {
    fn default() -> Self {
        Self(DEFAULTS.map(|(_, value)| value))
    }
}

impl Weights {
    pub(crate) fn get(&self, name: &str) -> f64 {
        self.0[DEFAULTS.iter().position(|(known, _)| *known == name).expect("the blend names only listed weights")]
    }
}

impl From<BTreeMap<String, f64>> for Weights {
    fn from(named: BTreeMap<String, f64>) -> Self {
        Self(DEFAULTS.map(|(name, default)| named.get(name).map_or(default, |value| value.clamp(-20.0, 20.0))))
    }
}

impl From<Weights> for BTreeMap<String, f64> {
    fn from(weights: Weights) -> Self {
        DEFAULTS.iter().zip(weights.0).map(|((name, _), value)| ((*name).to_owned(), value)).collect()
    }
}
