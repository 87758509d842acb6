//! Tests that run the binary, most of them as a cluster of real processes.

mod access;
mod counting;
mod disks;
mod erasing;
mod evaluate;
mod exports;
mod failures;
mod feeds;
mod fleet;
mod helpers;
mod journeys;
mod lab;
mod layers;
mod limits;
mod namespaces;
mod paper;
mod parts;
mod phones;
mod readme;
mod real;
mod refusals;
mod sharing;
mod stored;
mod upkeep;
mod zone_events;
mod zones;
