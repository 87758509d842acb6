//! What a node keeps on disk.

mod database;
pub mod engine;
mod folder;
pub mod room;
pub mod snapshot;
mod stall;
mod swap;

pub use folder::{Folder, Remembered, Running, write_private};
