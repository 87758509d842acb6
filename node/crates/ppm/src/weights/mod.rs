//! The model's free parameters. They are stored by name, so a later version may add some.

pub(crate) mod group;
pub(crate) mod set;
pub(crate) mod smoothing;
pub(crate) mod spread;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use self::set::WeightSet;
use self::spread::{Spread, Spreads};

const ANONYMOUS: &str = "anonymous_";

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
            named.extend(set.keyed().into_iter().map(|(key, value)| (format!("{prefix}{key}"), value)));
        }
        let Spreads { on_route, to_place, cruising } = &mut self.spreads;
        for (prefix, spread) in [("route", on_route), ("place", to_place), ("cruising", cruising)] {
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
