//! Rows on disk, and what is known of them in memory.

pub(crate) mod catalog;
pub(crate) mod damage;
pub(crate) mod disk;
pub(crate) mod edit;
pub(crate) mod files;
pub(crate) mod log;
pub(crate) mod migrate;
pub(crate) mod reader;
mod row_index;
pub(crate) mod segment;
pub(crate) mod summary;
