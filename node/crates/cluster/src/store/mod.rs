//! Rows on disk, and what is known of them in memory.

mod catalog;
mod edit;
mod piece;
mod reader;
mod summary;

pub use catalog::{Catalog, Holding};
pub(crate) use edit::Edit;
pub(crate) use piece::Piece;
pub(crate) use reader::Reader;
pub(crate) use summary::Summary;
