//! One node's part in the cluster, with no sockets, threads or clock of its own.
//!
//! Each piece of state has one owner: a plain struct that takes messages, does its work, and publishes what others
//! may read. A fix becomes a count by these messages:
//!
//! ```text
//! Dispatcher --Put--> Writer --Changed--> Learner --Put--> Writer
//!                                         Learner --Count--> Counter --> published model <-- queries
//! ```
//!
//! The node gives each owner an actor, and all of them a real [`World`] and [`Disk`]. The simulator steps the same
//! owners in a world that fails.

// The folders are layers, in this order. Each imports only those above it, which tests/layers.rs checks.
mod records;

mod store;

mod runtime;

mod sync;

mod owners;

mod api;

pub mod testing;

pub use api::history::{Cursor, Page, Pages, StoredTrip};
pub use api::open::open;
pub use api::serve::serve;
pub use api::status::{Status, report};
pub use api::{admin, backup, closures, erase, events, restore};
pub use records::Fallible;
pub use records::assignment::{Assignment, Destination, Told};
pub use records::backup_file::{BackupError, BackupPart, BackupReader, BackupWriter, Head};
pub use records::closure::{Closure, Closures};
pub use records::coverage::{Coverage, SetKey};
pub use records::event::{Event, EventId, Happening, Logged, ZoneName};
pub use records::maps::{Maps, NamedZones};
pub use records::rows::{Content, fix_rows, trip_row, vehicle_of_trip};
pub use records::view::{Erasures, View};
pub use runtime::call::call;
pub use runtime::options::{Options, Safeguard};
pub use runtime::owner::Hosted;
pub use runtime::presence::{Presence, Stop};
pub use runtime::published::Served;
pub use runtime::replica::Replica;
pub use runtime::responder::Responder;
pub use runtime::role::Role;
pub use runtime::world::{Poll, World};
pub use store::catalog::{Catalog, Holding};
pub use store::disk::{Change, Disk, Space, Visitor};
pub use sync::barrier;
pub use sync::census::meet;
pub use sync::write::{Written, write};
