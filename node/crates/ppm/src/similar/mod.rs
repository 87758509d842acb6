//! How the past trips that are most like the present one went on.

pub(crate) mod cover;
pub(crate) mod endings;
pub(crate) mod outcomes;
pub(crate) mod outsets;
pub(crate) mod places;
