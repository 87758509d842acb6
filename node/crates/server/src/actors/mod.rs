//! The actors of a node: one for each owner of the cluster crate, the Storekeepers that read for other nodes,
//! the Spotter that keeps the fleet's views true, and the Lookout for events that depend on a clock or on the model.

mod host;
pub mod lookout;
pub mod spotter;
mod storekeeper;
mod wire;

pub use host::{Hosts, Vacancies};
pub use storekeeper::Storekeepers;
pub use wire::Wire;
