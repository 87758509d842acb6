//! A trip, as it is given to a model.

use std::num::NonZeroU32;

use crate::base::symbols::Symbol;

#[derive(Clone, Copy, Default)]
pub struct Trip<'a> {
    pub vehicle: Option<&'a str>,
    /// At least one.
    pub edges: &'a [Symbol],
    /// Tenths of a second on each edge; empty where unknown.
    pub tenths: &'a [u32],
    /// Unix milliseconds. A negative one stands for none.
    pub start: Option<i64>,
    pub occupied: Option<bool>,
}

impl Trip<'_> {
    /// In Unix seconds.
    pub(crate) fn start_second(&self) -> Option<NonZeroU32> {
        NonZeroU32::new(u32::try_from(self.start?.div_euclid(1000)).ok()?)
    }
}
