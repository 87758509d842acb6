//! OpenStreetMap extracts as a directed graph of roads, cut at junctions.
//!
//! [`Extract`] is what a file says about drivable roads, and what a cluster
//! stores. [`Roads`] is the graph and the indexes that are built from it.

mod build;
mod extract;
mod graph;
mod grid;
mod pbf;
mod point;
mod tags;
mod xml;

pub use extract::{Extract, Restriction, RoadsError, Way};
pub use graph::{Edge, EdgeIndex, Roads, Turn};
pub use grid::Snap;
pub use point::{Bounds, Plane, Point};
pub use tags::{Class, Direction};
