//! The part of a model that is the same on every node, and whose size follows the map.

use std::sync::Arc;

use crate::base::clocks::Clocks;
use crate::base::symbols::Symbols;
use crate::summaries::Summaries;
use crate::summaries::week::Paces;
use crate::weights::Weights;
use crate::weights::set::WeightSet;
use crate::weights::smoothing::Prepared;
use crate::weights::spread::Spreads;

/// What is counted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub order: usize,
    /// Only full windows of `order` + 1 edges, along all their prefixes.
    pub paper: bool,
    /// Whose hours times are summed by.
    pub clocks: Clocks,
}

impl Shape {
    /// With every order up to this, and hours in UTC.
    pub fn of_order(order: usize) -> Self {
        Self { order, paper: false, clocks: Clocks::default() }
    }
}

#[derive(Clone)]
pub(crate) struct Shared {
    pub shape: Shape,
    pub symbols: Symbols,
    pub summaries: Summaries,
    pub paces: Arc<Paces>,
    pub spreads: Spreads,
    personal: Arc<Prepared>,
    anonymous: Arc<Prepared>,
}

impl Shared {
    pub fn new(shape: Shape, symbols: Symbols) -> Self {
        let defaults = Arc::new(Prepared::new(WeightSet::default()));
        Self {
            shape,
            symbols,
            summaries: Summaries::default(),
            paces: Arc::default(),
            spreads: Spreads::default(),
            personal: defaults.clone(),
            anonymous: defaults,
        }
    }

    pub fn set_weights(&mut self, weights: &Weights) {
        self.personal = Prepared::new(weights.personal).into();
        self.anonymous = Prepared::new(weights.anonymous).into();
        self.spreads = weights.spreads;
    }

    /// For a query whose vehicle has learned trips, or for any other.
    pub fn weights(&self, knows_vehicle: bool) -> &Prepared {
        if knows_vehicle { &self.personal } else { &self.anonymous }
    }
}
