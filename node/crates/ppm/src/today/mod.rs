//! What is so today and not usually: traffic, a driver's pace, and closed roads. None of it is in a model.

pub(crate) mod conditions;
pub(crate) mod own_pace;
pub(crate) mod present;
pub(crate) mod recent;
pub(crate) mod traffic;
