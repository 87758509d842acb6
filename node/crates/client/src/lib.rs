//! What the commands share: calling a node, reading files, showing progress and printing.

pub mod input;
pub mod left_out;
pub mod local;
pub mod output;
pub mod progress;
pub mod remote;
pub mod uploader;
pub mod zone_files;
