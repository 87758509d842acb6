//! One node's part in the cluster, with no sockets, threads or clock of its own.
//!
//! Each piece of state has one [`Owner`]: a plain struct that takes messages, does its work, and publishes what others
//! may read. A fix becomes a count by these messages:
//!
//! ```text
//! Dispatcher --Put--> Writer --Changed--> Learner --Put--> Writer
//!                                         Learner --Count--> Counter --> published model <-- queries
//! ```
//!
//! The node gives each owner an actor, and all of them a real [`World`] and [`Disk`]. The simulator steps the same
//! owners in a world that fails.

pub mod admin;
pub mod barrier;
mod batch;
mod census;
mod compare;
mod counter;
mod disk;
mod dispatcher;
pub mod erase;
mod files;
mod fitter;
mod glance;
mod history;
mod learner;
mod mail;
mod measure;
mod membership;
mod migrate;
mod owners;
mod path;
mod presence;
mod published;
mod repairer;
mod replica;
mod rows;
mod scrubber;
mod serve;
mod status;
mod store;
pub mod testing;
mod view;
mod world;
mod write;
mod writer;

pub use census::meet;
pub use disk::{Change, Disk, Space, Visitor};
pub use files::{Maps, NamedZones};
pub use history::{Cursor, Page, StoredTrip};
pub use mail::{Mail, Role};
pub use owners::{Owner, open};
pub use presence::{Presence, Stop};
pub use published::Served;
pub use replica::{Options, Replica, Safeguard};
pub use rows::{Content, fix_rows, trip_row, vehicle_of_trip};
pub use serve::{call, serve};
pub use status::{Status, report};
pub use store::{Catalog, Holding};
pub use view::{Erasures, View};
pub use world::{Fallible, Pending, Responder, World};
pub use write::{Written, write};
