//! Counts trips into a model, and takes them back.

pub(crate) mod builder;
pub(crate) mod count;
pub(crate) mod flush;
pub(crate) mod part;
pub(crate) mod staged;
pub(crate) mod summariser;
pub(crate) mod visits;
