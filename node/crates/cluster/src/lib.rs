//! One node's part in the cluster, with no sockets, threads or clock of its own.
//!
//! A [`Replica`] answers [`protocol::Request`]s and runs four passes, each of which
//! looks at what is and does what is missing: repair, learn, count and fit. The node
//! hands it a real [`World`] and [`Disk`]; the simulator hands it ones that fail.

mod admin;
mod batch;
mod census;
mod count;
mod files;
mod fit;
mod hand_off;
mod learn;
mod membership;
mod passes;
mod repair;
mod replica;
mod restore;
mod rows;
mod serve;
mod status;
mod store;
mod tally;
mod view;
mod world;
mod write;

pub use batch::Outcome;
pub use files::{Maps, NamedZones};
pub use membership::Stop;
pub use replica::{Options, Replica, Safeguard};
pub use rows::{fix_rows, trip_row};
pub use status::Status;
pub use store::Holding;
pub use view::View;
pub use world::{Change, Disk, Fallible, Pending, Space, Visitor, World};
