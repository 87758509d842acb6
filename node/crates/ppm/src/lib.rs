//! The PPM trie, and the predictions made from it.
//!
//! A [`ModelBuilder`] counts trips into a [`Model`], of which a copy is cheap and never changes.
//! Counts are raw; all smoothing happens at query time.
//!
//! | Question | Begin at |
//! |---|---|
//! | The next edge | [`Model::predict`], and with a known destination [`Goal::steer`] |
//! | The rest of the trip | [`Model::routes`] and [`Model::endings`] |
//! | The way to a place | [`Model::goal`] |
//! | How long it takes | [`Model::timer`] |

mod blend;
mod builder;
mod column;
mod cost;
mod count;
mod cover;
mod destination;
mod evidence;
mod fit;
mod gather;
mod goal;
mod guide;
mod matrix;
mod model;
mod pages;
mod passages;
mod past;
mod places;
mod predict;
mod register;
mod route;
mod sample;
mod search;
mod similar;
mod spread;
mod staged;
mod subtree;
mod summariser;
mod summary;
mod symbols;
mod timer;
mod trie;
mod uses;
mod votes;
mod walk;
mod way;
mod week;
mod weights;

pub use builder::ModelBuilder;
pub use cost::Preference;
pub use destination::{Endings, Place};
pub use evidence::{Evidence, Query};
pub use fit::{Cases, fit};
pub use goal::{Goal, Stop};
pub use matrix::Matrix;
pub use model::{Model, Shape};
pub use places::End;
pub use predict::Prediction;
pub use protocol::Method;
pub use route::Route;
pub use sample::{SampleTrip, Trip};
pub use spread::TravelTime;
pub use symbols::{BOUNDARY, Symbol, Symbols};
pub use timer::{Stretch, Timer};
pub use walk::Walk;
pub use way::Way;
pub use weights::Weights;
