//! What the rest of a node calls: opening, serving peers, status, and an operator's commands.

pub mod admin;
pub mod backup;
pub mod closures;
pub mod erase;
pub mod events;
pub(crate) mod history;
pub(crate) mod leave;
mod measure;
mod merge;
pub(crate) mod open;
pub mod restore;
pub(crate) mod serve;
pub(crate) mod status;
