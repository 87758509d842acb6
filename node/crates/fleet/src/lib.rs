//! A fleet now ([`Board`]), soon ([`Moves`]) and over time ([`Rollup`], [`fares`], [`shifts`]).

mod board;
mod crossings;
mod fares;
mod forecast;
mod legs;
mod report;
mod rollup;
mod sighting;
mod situation;
mod step;

pub use board::Board;
pub use crossings::{Crossing, Whereabouts};
pub use fares::{Fare, IdleDay, Shift, fares, idle_days, shifts};
pub use forecast::{Horizon, Moves};
pub use legs::{LiveLeg, Stopwatch};
pub use report::{By, Group, Report, Reporter, local};
pub use rollup::{Rollup, Totals};
pub use sighting::Sighting;
pub use situation::{Situation, free_by_zone};
pub use step::{ALWAYS, Limits, Period};
