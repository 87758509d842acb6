//! Whole routes: to a known destination, or as trips usually go on.

pub(crate) mod cost;
pub(crate) mod goal;
pub(crate) mod matrix;
pub(crate) mod path;
pub(crate) mod route;
pub(crate) mod search;
pub(crate) mod steering;
pub(crate) mod walk;
