//! What a node keeps on disk.

mod engine;
mod folder;

pub use folder::{Folder, Remembered, Running, write_private};
