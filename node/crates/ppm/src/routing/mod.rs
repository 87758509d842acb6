//! Whole routes: to a known destination, or as trips usually go on.

pub(crate) mod cost;
pub(crate) mod goal;
pub(crate) mod path;
pub(crate) mod planner;
pub(crate) mod route;
pub(crate) mod rules;
pub(crate) mod search;
pub(crate) mod steady;
pub(crate) mod steering;
pub(crate) mod walk;
