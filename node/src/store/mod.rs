//! What a node keeps on disk.

mod database;
mod engine;
mod folder;
pub mod room;
mod snapshot;
mod swap;

pub use folder::{Folder, Remembered, Running, write_private};
