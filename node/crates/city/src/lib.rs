//! A seeded synthetic city, and vehicles whose true routes are known.

mod driver;
mod streets;

pub use driver::{Drive, Driver, Habits};
pub use streets::{City, districts, streets};

/// Monday 5 January 2026, 06:00 UTC, in Unix milliseconds.
pub const FIRST_MORNING: i64 = 1_767_592_800_000;
