//! What nodes store and send, and the laws by which two copies merge. Nothing here does I/O.

pub(crate) mod assignment;
pub(crate) mod backup_file;
pub(crate) mod batch;
pub(crate) mod closure;
pub(crate) mod coverage;
pub(crate) mod event;
pub(crate) mod identity;
pub(crate) mod maps;
pub(crate) mod packing;
pub(crate) mod path;
pub(crate) mod rows;
pub(crate) mod settings;
pub(crate) mod view;

use protocol::Refusal;

pub type Fallible<T> = Result<T, Refusal>;

pub(crate) fn damaged(what: impl std::fmt::Display) -> Refusal {
    Refusal::Disk(format!("a stored record is damaged ({what})"))
}
