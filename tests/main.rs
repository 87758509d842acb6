//! Tests that run the binary, most of them as a cluster of real processes.

mod access;
mod counting;
mod disks;
mod erasing;
mod evaluate;
mod failures;
mod fleet;
mod journeys;
mod lab;
mod limits;
mod namespaces;
mod paper;
mod phones;
mod readme;
mod real;
mod refusals;
mod stored;
mod zones;
