//! The PPM trie, and the predictions made from it.
//!
//! [`Trips`] are cut into a [`Frame`] for each node, and a [`Model`] counts the
//! frames. Counts are raw and signed; all smoothing happens at query time, on
//! the [`Evidence`] for one history.

mod blend;
mod column;
mod count;
mod destination;
mod evidence;
mod fit;
mod frame;
mod model;
mod passages;
mod predict;
mod route;
mod snapshot;
mod symbols;
mod trie;
mod trips;
mod weights;

pub use count::{Admitted, Staged};
pub use destination::{Ending, Place};
pub use evidence::{Evidence, Query};
pub use fit::{Case, SampleTrip, fit};
pub use frame::Frame;
pub use model::{Model, Shape};
pub use predict::{Method, Prediction};
pub use route::{Route, Walk};
pub use symbols::{BOUNDARY, Symbol, Symbols};
pub use trips::{Trip, Trips, TripsBuilder};
pub use weights::Weights;
