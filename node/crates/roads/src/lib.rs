//! OpenStreetMap extracts as a directed graph of roads, cut at junctions.
//!
//! [`Extract`] is what a file says about drivable roads, and what a cluster
//! stores. [`Roads`] is the graph and the indexes that are built from it.

mod access;
mod bounded;
mod build;
mod extract;
mod forks;
mod graph;
mod grid;
mod lanes;
mod links;
mod pbf;
mod point;
mod tags;
mod through;
mod xml;

pub use bounded::BoundedXml;
pub use extract::{Extract, Restriction, RoadsError, Way};
pub use forks::Forks;
pub use graph::{Edge, EdgeIndex, Roads, Turn};
pub use grid::Snap;
pub use lanes::{Lane, Lanes};
pub use point::{Bounds, Plane, Point};
pub use tags::{Class, Direction};

/// Raised whenever the same extract could give other edges, other turns, or the same in another order. Learned trips
/// hold edges and turns by their numbers, so clusters then learn them again.
pub const VERSION: u32 = 1;
