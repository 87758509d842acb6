//! One owner for each piece of state.

pub(crate) mod counter;
pub(crate) mod dispatcher;
pub(crate) mod fitter;
pub(crate) mod learner;
pub(crate) mod membership;
pub(crate) mod registrar;
pub(crate) mod repairer;
pub(crate) mod scrubber;
pub(crate) mod teller;
pub(crate) mod writer;
