//! A fleet now ([`Board`]) and over time ([`Rollup`], [`fares`], [`shifts`]).

mod board;
mod fares;
mod report;
mod rollup;
mod sighting;
mod step;

pub use board::Board;
pub use fares::{Fare, IdleDay, Shift, fares, idle_days, shifts};
pub use report::{By, Group, Report, Reporter, local};
pub use rollup::{Rollup, Totals};
pub use sighting::Sighting;
pub use step::{ALWAYS, Limits, Period};
