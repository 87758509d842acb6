//! What a node keeps on disk.

mod engine;
mod folder;
mod snapshot;

pub use folder::{Folder, Remembered, Running, write_private};
