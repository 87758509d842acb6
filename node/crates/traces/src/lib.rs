//! GPS traces as people have them, and the trips in them.

mod account;
pub mod chunk;
mod columns;
mod cuts;
mod fix;
mod formats;
mod given;
mod parquet;
mod read;
mod rules;
mod sorter;
mod source;
mod table;
pub mod time;
mod trips;

pub use account::{Account, TraceError};
pub use fix::{Fix, MAX_ID_BYTES, check_vehicle};
pub use formats::{json_occupancy, occupancy};
pub use given::{GivenTrip, MAX_TRIP_EDGES, check_edge};
pub use read::{ReadOptions, Sink, files, read_file};
pub use rules::{TripRules, reachable};
pub use sorter::{Sorted, Sorter};
pub use source::Source;
pub use table::{Table, cell};
pub use trips::{Activity, Trip, split, split_around};

/// Raised whenever the same fixes could split into other drives, so that clusters learn their fixes again.
pub const VERSION: u32 = 1;
