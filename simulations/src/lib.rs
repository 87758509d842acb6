//! The real replication code over a seeded network and disks that fail, and benchmarks of the pure crates.

mod check;
pub mod crowd;
mod disk;
#[cfg(test)]
mod fuzz;
mod lab;
pub mod scenario;
pub mod speed;
