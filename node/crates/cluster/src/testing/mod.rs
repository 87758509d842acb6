//! A disk in memory, and owners that are stepped on the caller's thread: for unit tests and for the simulator.

mod memory;
#[cfg(test)]
mod solo;
mod stepped;

pub use memory::MemoryDisk;
#[cfg(test)]
pub(crate) use solo::{Solo, fixes_at};
pub use stepped::Stepped;
