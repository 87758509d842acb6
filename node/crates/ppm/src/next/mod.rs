//! Which edge comes next.

pub(crate) mod blend;
pub(crate) mod evidence;
pub(crate) mod gather;
pub(crate) mod predict;
pub(crate) mod votes;
