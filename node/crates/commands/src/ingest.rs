//! `wayahead ingest`

use std::path::PathBuf;

use anyhow::{Result, bail};
use protocol::Refusal;
use roads::Bounds;
use serde_json::Value;

use client::input::{Coverage, Reading};
use client::left_out::LeftOut;
use client::progress::{self, Unit, while_waiting};
use client::remote::{Client, Remote};
use client::uploader::{Uploader, packed_fixes, packed_trip};
use server::http::Uploaded;
use server::intake::FORGOTTEN;
use server::problem::Problem;

/// For each other cause than a `forget`, so many vehicles are named.
const NAMED_VEHICLES: usize = 5;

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

fn map_bounds(client: &Client) -> Result<Option<Bounds>> {
    match client.get::<Value>("/v1/roads") {
        Ok(mut map) => Ok(serde_json::from_value(map["bbox"].take())
            .map(|[west, south, east, north]: [f64; 4]| Some(Bounds { west, south, east, north }))?),
        Err(error) if error.downcast_ref::<Problem>().is_some_and(|problem| problem.code == "no_roads") => Ok(None),
        Err(error) => Err(error),
    }
}

/// Fails if the node took nothing of what it was sent.
fn report_dropped(Uploaded { accepted, dropped }: &Uploaded) -> Result<()> {
    for (cause, vehicles) in dropped {
        if cause == FORGOTTEN {
            for (vehicle, count) in vehicles {
                eprintln!("skipped {count}: vehicle {:?} was forgotten at or after their time", &**vehicle);
            }
            continue;
        }
        let named: Vec<_> = vehicles.keys().take(NAMED_VEHICLES).map(|vehicle| format!("{:?}", &**vehicle)).collect();
        let more = if vehicles.len() > named.len() {
            format!(" and {} more", vehicles.len() - named.len())
        } else {
            String::new()
        };
        eprintln!("skipped {}: {cause} ({}{more})", vehicles.values().sum::<u64>(), named.join(", "));
    }
    if *accepted == 0 && !dropped.is_empty() {
        bail!("nothing was stored: {}", dropped.keys().cloned().collect::<Vec<_>>().join("; "));
    }
    Ok(())
}

pub fn run(mut args: Args) -> Result<()> {
    let client = args.remote.client()?;
    args.reading.follow_cluster(&client)?;
    ingest(&client, &args.paths, &args.reading, args.without_roads)
}

pub fn ingest(client: &Client, paths: &[PathBuf], reading: &Reading, without_roads: bool) -> Result<()> {
    let map = map_bounds(client)?;
    let mut uploader = Uploader::new(client);
    let mut coverage = Coverage::default();
    let (sorted, account) = reading.gather_with_account(paths, |trip| uploader.push(packed_trip(&trip)))?;
    if account.fixes + account.trips == 0 && !account.skipped.is_empty() {
        bail!("nothing was stored: {}", account.skipped.keys().copied().collect::<Vec<_>>().join("; "));
    }
    if sorted.vehicles() > 0 && map.is_none() && !without_roads {
        bail!("GPS traces cannot be learned: {}, or pass --without-roads", Refusal::NoRoads);
    }
    let mut left_out = LeftOut::default();
    let bar = progress::bar("storing", Unit::Things("vehicles"), Some(sorted.vehicles() as u64));
    for vehicle in bar.wrap_iter(0..sorted.vehicles()) {
        let fixes = sorted.fixes(vehicle)?;
        map.inspect(|map| coverage.add(Coverage::of(&fixes, *map)));
        left_out.drives(&fixes, false);
        packed_fixes(&sorted.name(vehicle).into(), &fixes).try_for_each(|row| uploader.push(row))?;
    }
    uploader.flush()?;
    bar.finish_and_clear();
    report_dropped(&uploader.uploaded)?;
    let settled = while_waiting(client, "learning", || uploader.settle())?;
    eprintln!(
        "{left_out}the model now has, of these vehicles, {}",
        coverage.account(settled.trips, settled.driving_fixes, settled.matched_fixes)
    );
    Ok(())
}
