//! The real owners over a seeded network, clocks and disks that fail, and benchmarks of the pure crates.

pub mod ageing;
#[cfg(test)]
mod changes;
mod check;
pub mod crowd;
mod events;
#[cfg(test)]
mod fuzz;
mod lab;
mod oracle;
mod port;
mod progress;
pub mod scenario;
mod slow;
pub mod speed;
mod story;
mod summaries;
