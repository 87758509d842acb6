//! A fleet now ([`Board`]), soon ([`Moves`]) and over time ([`Rollup`], [`fares`], [`shifts`]).

mod between;
mod board;
mod crossings;
mod driven;
mod fares;
mod forecast;
mod legs;
mod progress;
mod report;
mod rollup;
mod sighting;
mod situation;
mod staleness;
mod step;
mod visits;

pub use board::Board;
pub use crossings::{Crossing, Whereabouts, crossings};
pub use fares::{Fare, IdleDay, Shift, Unreal, fares, idle_days, shifts};
pub use forecast::{Horizon, Moves};
pub use legs::{LiveLeg, Stopwatch};
pub use progress::{Progress, is_detour};
pub use report::{By, Group, Report, Reporter, local};
pub use rollup::{Rollup, Totals};
pub use sighting::{AHEAD, Sighting};
pub use situation::{Situation, free_by_zone};
pub use staleness::Staleness;
pub use step::{ALWAYS, Limits, Period};
pub use visits::{Visit, visits};
