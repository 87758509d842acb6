//! The commands of a researcher: the synthetic city, `evaluate` and `bench`, with their reports.

pub mod bench;
pub mod city;
pub mod evaluate;
mod plots;
mod report_page;
