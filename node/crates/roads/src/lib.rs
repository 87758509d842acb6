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
mod hierarchy;
mod lanes;
mod marks;
mod parts;
mod pbf;
mod place;
mod point;
mod speeds;
mod tags;
mod through;
mod turn_graph;
mod xml;

pub use bounded::BoundedXml;
pub use extract::{Extract, Restriction, RoadsError, Way};
pub use forks::{Follower, Forks};
pub use graph::{Edge, EdgeIndex, Roads, Turn};
pub use grid::Snap;
pub use hierarchy::{Hierarchy, Shortcuts};
pub use lanes::{Lane, Lanes};
pub use marks::Usage;
pub use place::{Place, Wish};
pub use point::{Bounds, Plane, Point};
pub use speeds::HIGHEST_LIMIT;
pub use tags::{Class, Direction};
pub use turn_graph::{IMPOSSIBLE, Seed, TurnGraph};

/// Raised whenever the same extract could give other edges, other turns, or the same in another order. Learned trips
/// hold edges and turns by their numbers, so clusters then learn them again.
pub const VERSION: u32 = 1;
