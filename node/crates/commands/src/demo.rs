//! `wayahead demo`

use std::path::PathBuf;
use std::time::Duration;

use ::city::City;
use anyhow::Result;
use serde_json::{Value, json};

use crate::{admin, ingest, predict, replay, status, zones};
use client::input::Reading;
use client::local::{LocalCluster, is_interrupted, until_interrupted};
use client::output::print;
use client::remote::Client;
use experiments::city::{self, Plan};
use server::clock::now;

/// The live fleet reports this often, in milliseconds.
const BEAT: i64 = 1000;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=64))]
    nodes: u8,
    /// An OpenStreetMap extract, in place of the synthetic city
    #[arg(long, value_name = "FILE", requires = "traces")]
    roads: Option<PathBuf>,
    /// Trace files or folders on those roads
    #[arg(long, value_name = "PATH", requires = "roads", num_args = 1..)]
    traces: Vec<PathBuf>,
    /// Zones, which give places their names
    #[arg(long, value_name = "FILE")]
    zones: Option<PathBuf>,
    /// Stop after the predictions
    #[arg(long)]
    exit: bool,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(args: Args) -> Result<()> {
    until_interrupted(|| {
        let (folder, plan) =
            (tempfile::tempdir()?, Plan { drives: usize::MAX, days: Some(7), interval: 30, ..Plan::default() });
        let synthetic = args.roads.is_none().then(|| plan.write(folder.path())).transpose()?;
        let generated = |name: &str| synthetic.as_ref().map(|_| folder.path().join(name));
        let traces: Vec<_> = args.traces.iter().cloned().chain(generated(city::TRACES)).collect();
        eprintln!(
            "starting {} nodes, to learn {}",
            args.nodes,
            if synthetic.is_some() { "a synthetic city" } else { "your traces" }
        );
        let cluster = LocalCluster::start(args.nodes.into(), "", 7400)?;
        let client = &cluster.clients[0];
        args.roads
            .clone()
            .or(generated(city::ROADS))
            .iter()
            .try_for_each(|file| admin::load_roads(client, file, false))?;
        args.zones
            .clone()
            .or(generated(city::ZONES))
            .iter()
            .try_for_each(|file| zones::upload(client, "zones", file, None))?;
        ingest::ingest(client, &traces, &args.reading, false)?;
        print(format!("\n{}", status::describe(&client.status()?)))?;
        show_predictions(&cluster.clients)?;
        if args.exit {
            return Ok(());
        }
        print(format!("\nOpen {}/ to see it live. Ctrl-C stops the nodes.\n", client.url))?;
        match &synthetic {
            Some(city) => drive(client, city, &plan)?,
            None => replay::play(client, &args.reading.gather(&traces, |_| Ok(()))?, 20.0)?,
        }
        while !is_interrupted() {
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(())
    })
}

/// Follows the likeliest trip from its start, and asks each node in turn along the way.
fn show_predictions(clients: &[Client]) -> Result<()> {
    let trip: Value = clients[0].get("/v1/predict/route?from_start=true&steps=12")?;
    let edges = trip["routes"][0]["edges"].as_array().cloned().unwrap_or_default();
    let asked =
        [("", edges.len() / 3), ("", edges.len() / 2), ("", 2 * edges.len() / 3), ("/destination", edges.len() / 2)];
    for ((kind, driven), client) in asked.into_iter().filter(|_| !edges.is_empty()).zip(clients.iter().cycle()) {
        let edge: Value = client.get(&format!("/v1/edges/{}", edges[driven].as_str().unwrap_or_default()))?;
        let answer: Value = client.call(
            "POST",
            &format!("/v1/predict{kind}"),
            &json!({"edges": edges[..=driven], "from_start": true, "top": 3}),
        )?;
        let (question, street) = (
            if kind.is_empty() { "which road next" } else { "where does the trip end" },
            edge["name"].as_str().unwrap_or("a road"),
        );
        print(format!(
            "\nAfter {} edges, on {street}: {question}? (asked of {})\n{}",
            driven + 1,
            client.url,
            predict::describe(&answer)
        ))?;
    }
    Ok(())
}

/// Drives the city's vehicles in real time.
fn drive(client: &Client, city: &City, plan: &Plan) -> Result<()> {
    let started = |(number, name, habits)| {
        let mut driver = city.driver(number, habits, now().0 - number as i64 * 7919 % 600 * BEAT, BEAT);
        driver.rests = false;
        (name, driver.flat_map(|drive| drive.fixes).peekable())
    };
    let mut fleet: Vec<(String, _)> = plan.vehicles().map(started).collect();
    while !is_interrupted() {
        let due = fleet.iter_mut().flat_map(|(name, fixes)| {
            std::iter::from_fn(|| fixes.next_if(|fix| fix.time <= now().0).map(|fix| replay::posted(name, &fix)))
        });
        client.call::<Value>("POST", "/v1/fixes", &json!({"fixes": due.take(50_000).collect::<Vec<_>>()}))?;
        std::thread::sleep(Duration::from_millis(BEAT as u64));
    }
    Ok(())
}
