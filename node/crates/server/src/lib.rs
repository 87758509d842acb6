//! A running node: its actors, network and store, and how it answers queries and HTTP.

mod actors;
pub mod address;
pub mod clock;
mod closures;
mod credentials;
pub mod export;
mod hierarchies;
pub mod http;
pub mod intake;
mod jobs;
pub mod lenient;
mod live;
mod memory;
pub mod net;
mod node;
mod osrm;
mod priority;
pub mod problem;
pub mod query;
mod rollups;
pub mod run;
pub mod settings;
pub mod sheet;
pub mod store;
pub mod tls;
pub mod usage;
mod vital;
