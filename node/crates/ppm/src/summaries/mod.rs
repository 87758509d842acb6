//! What every node holds of every edge.

pub(crate) mod summary;
pub(crate) mod totals;
pub(crate) mod week;
