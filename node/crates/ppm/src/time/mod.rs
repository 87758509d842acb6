//! How long edges and drives take.

pub(crate) mod timer;
pub(crate) mod times;
mod usual;
