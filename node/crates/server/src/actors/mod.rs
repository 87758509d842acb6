//! The actors of a node: one for each owner of the cluster crate, the Storekeepers that read for other nodes, and
//! the Spotter that keeps the fleet's views true.

mod host;
pub mod spotter;
mod storekeeper;
mod wire;

pub use host::{Hosts, Vacancies};
pub use storekeeper::Storekeepers;
pub use wire::Wire;
