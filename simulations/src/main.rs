//! Runs the simulator and the in-process benchmarks.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use cluster::Safeguard;
use rayon::prelude::*;
use serde_json::json;
use wayahead_simulations::{ageing, crowd, scenario, speed};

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
    /// Lives through a year of a synthetic fleet with `keep-days 90`, and reports what a day costs early and late.
    Ageing {
        #[arg(long, default_value_t = 20)]
        vehicles: usize,
        #[arg(long, default_value_t = 0)]
        seed: u64,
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
    SteppingDown,
    CatchingUp,
    MajorityClock,
    SummaryCorrection,
    EventAudit,
    MajorityAnswer,
    StallWatch,
}

impl From<Rule> for Safeguard {
    fn from(rule: Rule) -> Self {
        match rule {
            Rule::Deduplication => Self::Deduplication,
            Rule::HandOff => Self::HandOff,
            Rule::SteppingDown => Self::SteppingDown,
            Rule::CatchingUp => Self::CatchingUp,
            Rule::MajorityClock => Self::MajorityClock,
            Rule::SummaryCorrection => Self::SummaryCorrection,
            Rule::EventAudit => Self::EventAudit,
            Rule::MajorityAnswer => Self::MajorityAnswer,
            Rule::StallWatch => Self::StallWatch,
        }
    }
}

fn main() -> Result<()> {
    let result = match Command::parse() {
        Command::Faults { seeds, first, without } => {
            let without = without.map(Safeguard::from);
            let fails = |seed: &u64| {
                scenario::run(*seed, without).inspect_err(|error| eprintln!("seed {seed}: {error:#}")).is_err()
            };
            let failures = (first..first + seeds).into_par_iter().filter(fails).count();
            ensure!(failures == 0, "{failures} of {seeds} seeds failed");
            json!({"seeds": seeds, "failures": failures})
        }
        Command::Ageing { vehicles, seed } => json!(ageing::run(vehicles.max(1), seed)?),
        Command::Crowd { nodes } => crowd::run(nodes.max(2))?,
        Command::Matching { folders } => speed::matching(&folders)?,
        Command::Model { roads, trips } => speed::model(&roads, &trips)?,
    };
    println!("{result}");
    Ok(())
}
