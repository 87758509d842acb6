//! The PPM trie, and the predictions made from it.
//!
//! A [`ModelBuilder`] counts trips into a [`Model`], of which a copy is cheap and never changes.
//! Counts are raw; all smoothing happens at query time, on the [`Evidence`] for one history.

mod blend;
mod builder;
mod column;
mod count;
mod destination;
mod evidence;
mod fit;
mod gather;
mod model;
mod pages;
mod passages;
mod predict;
mod route;
mod sample;
mod staged;
mod subtree;
mod symbols;
mod trie;
mod uses;
mod weights;

pub use builder::{ModelBuilder, Trip};
pub use destination::{Ending, Place};
pub use evidence::{Evidence, Query};
pub use fit::{Case, fit};
pub use model::{Model, Shape};
pub use predict::Prediction;
pub use protocol::Method;
pub use route::{Route, Walk};
pub use sample::SampleTrip;
pub use symbols::{BOUNDARY, Symbol, Symbols};
pub use weights::Weights;
