//! A model's counts as they lie in memory, to be read back by the same build with the same roads.

use std::io::{self, Read, Write};

use crate::{Model, Shape, Symbols};

impl Model {
    pub fn save(&self, mut out: impl Write) -> io::Result<()> {
        let parts = (self.symbols.off_roads(), &self.vehicles, &self.journeys, &self.totals, &self.subtrees);
        rmp_serde::encode::write(&mut out, &parts).map_err(io::Error::other)
    }

    /// `symbols` must be new.
    pub fn load(shape: Shape, symbols: Symbols, input: impl Read) -> io::Result<Self> {
        let mut model = Self::new(shape, symbols);
        let names: Vec<String>;
        (names, model.vehicles, model.journeys, model.totals, model.subtrees) =
            rmp_serde::from_read(input).map_err(io::Error::other)?;
        for name in names {
            model.symbols.intern(&name);
        }
        model.journey_numbers = model.journeys.iter().copied().zip(0..).collect();
        model.sum_totals();
        Ok(model)
    }
}
