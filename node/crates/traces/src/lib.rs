//! GPS traces as people have them, and the trips in them.

mod account;
mod bounces;
pub mod chunk;
mod columns;
mod cuts;
mod fix;
mod foreign;
mod formats;
mod freezes;
mod gait;
mod given;
mod leaps;
mod parquet;
mod position;
mod quality;
mod read;
mod rules;
mod silences;
mod sorter;
mod source;
mod table;
mod ties;
pub mod time;
mod trips;

pub use account::{Account, TraceError};
pub use fix::{Fix, MAX_ID_BYTES, check_vehicle};
pub use foreign::Foreign;
pub use formats::messages::{MAX_MESSAGE_BYTES, MessageReader, NO_LOCATION, VehicleFix, VehicleInTopic};
pub use formats::{json_occupancy, occupancy, vehicle_id};
pub use given::{GivenTrip, MAX_TRIP_EDGES, check_edge};
pub use position::is_in_degrees;
pub use quality::{Quality, USUAL_MAX_ACCURACY, is_poor_fix};
pub use read::{ReadOptions, Sink, files, read_file};
pub use rules::{GAP, SILENCE, STAY, STAY_RADIUS, is_gap, reachable};
pub use sorter::{Sorted, Sorter};
pub use source::Source;
pub use table::{Table, cell};
pub use ties::untie;
pub use trips::{Activity, Trip, split, split_around, trip_name};

/// Raised whenever the same fixes could split into other drives, so that clusters learn their fixes again.
pub const VERSION: u32 = 3;
