//! `wayahead ingest`

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use cluster::{fix_rows, trip_row};
use protocol::{Row, encode};
use roads::Bounds;
use serde_json::{Value, json};

use super::client::{Client, Remote};
use super::input::{Coverage, Reading, progress_bar};
use crate::http::Settled;
use crate::problem::Problem;

const UPLOAD_BYTES: usize = 2 << 20;
const VEHICLES_PER_ACCOUNT: usize = 20_000;

#[derive(clap::Args)]
pub struct Args {
    /// Trace files or folders, or trips given as edges; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Store fixes although no roads are loaded. They serve fleet reports, and are learned once there are roads
    #[arg(long)]
    without_roads: bool,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    remote: Remote,
}

/// Sends rows a few megabytes at a time.
pub struct Uploader<'a> {
    client: &'a Client,
    rows: Vec<Row>,
    bytes: usize,
    pub vehicles: BTreeSet<Arc<str>>,
    forgotten: BTreeMap<String, usize>,
}

impl<'a> Uploader<'a> {
    pub fn new(client: &'a Client) -> Self {
        Self { client, rows: Vec::new(), bytes: 0, vehicles: BTreeSet::new(), forgotten: BTreeMap::new() }
    }

    pub fn push(&mut self, row: Row) -> Result<()> {
        self.bytes += row.value.len() + row.key.vehicle.len() + 64;
        self.vehicles.insert(row.key.vehicle.clone());
        self.rows.push(row);
        if self.bytes > UPLOAD_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let sent = self.client.upload("POST", "/v1/ingest", "application/octet-stream", &encode(&self.rows));
        let dropped: BTreeMap<String, usize> = sent.context("the ingest failed part-way, and is safe to repeat")?;
        dropped.into_iter().for_each(|(vehicle, count)| *self.forgotten.entry(vehicle).or_default() += count);
        (self.rows, self.bytes) = Default::default();
        Ok(())
    }

    /// Returns once the model reflects all that was pushed.
    pub fn settle(&mut self) -> Result<Settled> {
        self.flush()?;
        let (vehicles, mut sum) =
            (Vec::from_iter(&self.vehicles), Settled { trips: 0, driving_fixes: 0, matched_fixes: 0 });
        for some in vehicles.chunks(VEHICLES_PER_ACCOUNT) {
            let settled = self.client.patient().call("POST", "/v1/settle", &json!({"vehicles": some}));
            let Settled { trips, driving_fixes, matched_fixes } =
                settled.context("the input is stored, but not yet learned")?;
            sum = Settled {
                trips: sum.trips + trips,
                driving_fixes: sum.driving_fixes + driving_fixes,
                matched_fixes: sum.matched_fixes + matched_fixes,
            };
        }
        Ok(sum)
    }
}

fn map_bounds(client: &Client) -> Result<Option<Bounds>> {
    match client.get::<Value>("/v1/roads") {
        Ok(mut map) => Ok(serde_json::from_value(map["bbox"].take())
            .map(|[west, south, east, north]: [f64; 4]| Some(Bounds { west, south, east, north }))?),
        Err(error) if error.downcast_ref::<Problem>().is_some_and(|problem| problem.code == "no_roads") => Ok(None),
        Err(error) => Err(error),
    }
}

pub fn run(args: Args) -> Result<()> {
    ingest(&args.remote.client(), &args.paths, &args.reading, args.without_roads)
}

pub fn ingest(client: &Client, paths: &[PathBuf], reading: &Reading, without_roads: bool) -> Result<()> {
    let (map, mut uploader, mut coverage) = (map_bounds(client)?, Uploader::new(client), Coverage::default());
    let sorted = reading.gather(paths, |trip| uploader.push(trip_row(&trip)))?;
    if sorted.vehicles() > 0 && map.is_none() && !without_roads {
        bail!("GPS traces cannot be learned: {}, or pass --without-roads", Problem::no_roads());
    }
    let bar = progress_bar("{msg} {wide_bar} {pos}/{len} vehicles", sorted.vehicles() as u64).with_message("storing");
    for vehicle in bar.wrap_iter(0..sorted.vehicles()) {
        for run in sorted.runs(vehicle) {
            let mut fixes = run?;
            fixes.sort();
            map.inspect(|map| coverage.add(Coverage::of(&fixes, *map)));
            fix_rows(&sorted.name(vehicle).into(), &fixes).try_for_each(|row| uploader.push(row))?;
        }
    }
    let (done, waiting) = mpsc::sync_channel::<()>(0);
    let settled = std::thread::scope(|scope| {
        scope.spawn(move || {
            let spinner = progress_bar("learning {spinner} {elapsed} {wide_msg}", 0);
            while !spinner.is_hidden()
                && waiting.recv_timeout(Duration::from_millis(500)) == Err(RecvTimeoutError::Timeout)
            {
                let pending = client
                    .status()
                    .into_iter()
                    .flat_map(|status| status.nodes)
                    .filter_map(|node| node.pending.into_iter().next());
                spinner.set_message(pending.collect::<Vec<_>>().join("; "));
                spinner.tick();
            }
        });
        let _spins_until_dropped = done;
        uploader.settle()
    })?;
    for (vehicle, count) in uploader.forgotten.iter().filter(|(_, count)| **count > 0) {
        eprintln!("skipped {count}: vehicle {vehicle:?} was forgotten at or after their time");
    }
    eprintln!(
        "the model now has, of these vehicles, {}",
        coverage.account(settled.trips, settled.driving_fixes, settled.matched_fixes)
    );
    Ok(())
}
