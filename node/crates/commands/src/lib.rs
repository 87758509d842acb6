//! The command line. Results go to stdout, and everything else to stderr.

mod admin;
mod backup;
mod demo;
mod export;
mod fleet;
mod ingest;
mod init;
mod join;
mod long_cells;
mod matching;
mod predict;
mod replay;
mod status;
mod trips;
mod zones;

use std::path::PathBuf;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use client::local;
use experiments::{bench, city, evaluate};

use client::output::print;
use client::remote::Remote;
use server::settings::Flags;

/// A peer-to-peer cluster that learns where vehicles go
#[derive(Parser)]
#[command(name = "wayahead", version)]
pub enum Command {
    /// Start three nodes, learn a synthetic city or your files, and serve the web page
    Demo(demo::Args),
    /// Write a lab config with a fresh cluster key and tokens, to copy to each machine
    Init(init::Args),
    /// Run a node
    Node {
        #[command(flatten)]
        flags: Flags,
        /// Stop when standard input closes, and so with the process that started this one
        #[arg(long)]
        with_parent: bool,
    },
    /// Show the nodes, their shares and what is pending
    Status(status::Args),
    /// Manage the road map
    #[command(subcommand)]
    Roads(admin::Roads),
    /// Store traces or trips, and wait until the model reflects them
    Ingest(ingest::Args),
    /// Ask for the next road, the route or the destination
    Predict(predict::Args),
    /// Pass fixes on from Kafka, MQTT or standard input, as they come
    Feed(feeds::Args),
    /// Post each event to a webhook, as it happens
    Notify(feeds::notify::Args),
    /// Write out fixes, trips, edges or counts
    #[command(subcommand)]
    Export(export::Command),
    /// Write all that the cluster was given into one file, while it runs
    Backup(backup::Args),
    /// Put a backup into a running cluster of any size
    Restore(backup::Args),
    /// Change the cluster's settings
    #[command(subcommand)]
    Cluster(admin::Cluster),
    /// Have the node at --node hand off what it holds, and stop
    Leave(Remote),
    /// Remove a member that is gone, or have one that is up leave
    Remove(admin::Remove),
    /// Erase a vehicle's fixes, trips and counts on every node
    Forget(admin::Forget),
    /// Play recorded traces to the cluster as a live feed
    Replay(replay::Args),
    /// Split traces into trips, as CSV
    Trips(trips::Args),
    /// Match traces to roads
    Match(matching::Args),
    /// Train on each vehicle's earlier trips, and score predictions on its later ones
    Evaluate(evaluate::Args),
    /// Join points to polygons
    #[command(subcommand)]
    Zones(zones::Command),
    /// Report on pickups, distance, occupancy, fares, shifts and visits to zones
    #[command(subcommand)]
    Fleet(fleet::Command),
    /// Write a synthetic city: roads, zones, traces and the true routes
    City(city::Args),
    /// Run experiments
    #[command(subcommand)]
    Bench(Bench),
    /// Print a completion script
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    Man { folder: PathBuf },
}

#[derive(Subcommand)]
pub enum Bench {
    /// Measure how the time to build the model falls as nodes are added
    ScaleOut(bench::Args),
    /// Make the figures of Tiwari, Arya and Chaturvedi (2018) from your roads and traces
    Paper(bench::paper::Args),
}

pub fn run() -> Result<()> {
    match Command::parse() {
        Command::Demo(args) => demo::run(args),
        Command::Init(args) => init::run(args),
        Command::Node { flags, with_parent } => {
            if with_parent {
                local::stop_with_parent();
            }
            server::run::run(flags)
        }
        Command::Status(args) => status::run(args),
        Command::Roads(command) => command.run(),
        Command::Ingest(args) => ingest::run(args),
        Command::Predict(args) => predict::run(args),
        Command::Feed(args) => feeds::run(args),
        Command::Notify(args) => feeds::notify::run(args),
        Command::Export(command) => command.run(),
        Command::Backup(args) => backup::back_up(&args),
        Command::Restore(args) => backup::restore(&args),
        Command::Cluster(command) => command.run(),
        Command::Leave(remote) => admin::leave(&remote.client()?),
        Command::Remove(args) => args.run(),
        Command::Forget(args) => args.run(),
        Command::Replay(args) => replay::run(args),
        Command::Trips(args) => trips::run(args),
        Command::Match(args) => matching::run(args),
        Command::Evaluate(args) => evaluate::run(args),
        Command::Zones(command) => command.run(),
        Command::Fleet(command) => command.run(),
        Command::City(args) => city::run(args),
        Command::Bench(Bench::ScaleOut(args)) => bench::run(args),
        Command::Bench(Bench::Paper(args)) => bench::paper::run(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "wayahead", &mut script);
            print(script)
        }
        Command::Man { folder } => {
            Ok(std::fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(Command::command(), folder))?)
        }
    }
}
