//! Runs the simulator and the in-process benchmarks.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use cluster::Safeguard;
use rayon::prelude::*;
use serde_json::json;
use wayahead_simulations::{crowd, scenario, speed};

/// As in the node.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
enum Command {
    /// Runs seeds of the fault simulation, and fails if any ends wrong.
    Faults {
        #[arg(long, default_value_t = 300)]
        seeds: u64,
        #[arg(long, default_value_t = 0)]
        first: u64,
        /// Switches a rule off, to see the checks fail.
        #[arg(long)]
        without: Option<Rule>,
    },
    /// Forms a large cluster, and reports its balance and its traffic.
    Crowd { nodes: usize },
    /// Times the matcher on folders that each hold roads.osm.pbf and track.csv.
    Matching { folders: Vec<PathBuf> },
    /// Times counting and predicting on the output of `wayahead match`.
    Model { roads: PathBuf, trips: PathBuf },
}

#[derive(Clone, Copy, ValueEnum)]
enum Rule {
    Deduplication,
    HandOff,
}

fn main() -> Result<()> {
    let result = match Command::parse() {
        Command::Faults { seeds, first, without } => {
            let without = without.map(|rule| [Safeguard::Deduplication, Safeguard::HandOff][rule as usize]);
            let fails = |seed: &u64| {
                scenario::run(*seed, without).inspect_err(|error| eprintln!("seed {seed}: {error}")).is_err()
            };
            let failures = (first..first + seeds).into_par_iter().filter(fails).count();
            ensure!(failures == 0, "{failures} of {seeds} seeds failed");
            json!({"seeds": seeds, "failures": failures})
        }
        Command::Crowd { nodes } => crowd::run(nodes.max(2))?,
        Command::Matching { folders } => speed::matching(&folders)?,
        Command::Model { roads, trips } => speed::model(&roads, &trips)?,
    };
    println!("{result}");
    Ok(())
}
