//! Edges as small numbers, and the containers that all other parts use.

pub(crate) mod clocks;
pub(crate) mod column;
pub(crate) mod pages;
pub(crate) mod rounding;
pub(crate) mod symbols;
pub(crate) mod varint;
