//! `wayahead replay`

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use traces::{Fix, Sorted, chunk};

use client::input::Reading;
use client::progress::{self, Unit};
use client::remote::{Client, Remote};
use server::http::Receipt;

const PERIOD: Duration = Duration::from_millis(200);
const FIXES_PER_REQUEST: usize = 20_000;
/// Fixes wait packed, in slices of this many milliseconds of their own time.
const SLICE: i64 = 3_600_000;

#[derive(clap::Args)]
pub struct Args {
    /// Trace files or folders; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How many times as fast as they were recorded; a wait of over five seconds is cut short
    #[arg(long, default_value_t = 60.0)]
    speed: f64,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    remote: Remote,
}

pub fn run(mut args: Args) -> Result<()> {
    ensure!(args.speed > 0.0, "--speed must be above 0");
    let client = args.remote.client()?;
    args.reading.follow_cluster(&client)?;
    play(&client, &args.reading.gather_fixes(&args.paths)?, args.speed)
}

pub fn posted(vehicle: &str, fix: &Fix) -> Value {
    let [lon, lat] = fix.at.lon_lat();
    json!({"vehicle": vehicle, "time": traces::time::format(fix.time), "lat": lat, "lon": lon, "occupied": fix.occupied})
}

/// The fixes keep their own times, so what was ingested before is not counted again.
pub fn play(client: &Client, sorted: &Sorted, speed: f64) -> Result<()> {
    let mut slices = std::collections::BTreeMap::<i64, Vec<(usize, Vec<u8>)>>::new();
    for vehicle in 0..sorted.vehicles() {
        for fixes in sorted.fixes(vehicle)?.chunk_by(|a, b| a.time / SLICE == b.time / SLICE) {
            slices.entry(fixes[0].time / SLICE).or_default().push((vehicle, chunk::encode(fixes)));
        }
    }
    let bar = progress::bar("playing", Unit::Things("fixes"), Some(sorted.total()));
    let in_order = |slice: Vec<(usize, Vec<u8>)>| {
        let mut all = Vec::new();
        for (vehicle, packed) in slice {
            let mut fixes = Vec::new();
            chunk::decode(&packed, &mut fixes);
            all.extend(fixes.into_iter().map(|fix| (fix, vehicle)));
        }
        all.sort_unstable();
        all
    };
    let (mut fixes, mut account) = (slices.into_values().flat_map(in_order).peekable(), traces::Account::default());
    let (mut clock, mut last_tick) = (f64::MIN, Instant::now());
    while let Some(next) = fixes.peek().map(|(fix, _)| fix.time as f64) {
        clock += speed * 1000.0 * std::mem::replace(&mut last_tick, Instant::now()).elapsed().as_secs_f64();
        clock = if next - clock > speed * 5000.0 { next } else { clock };
        let due: Vec<_> =
            std::iter::from_fn(|| fixes.next_if(|(fix, _)| fix.time as f64 <= clock)).take(FIXES_PER_REQUEST).collect();
        if let Some((latest, _)) = due.last() {
            let body = json!({"fixes": due.iter().map(|(fix, vehicle)| posted(sorted.name(*vehicle), fix)).collect::<Vec<_>>()});
            let receipt: Receipt = client.call("POST", "/v1/fixes?replay=true", &body)?;
            account.fixes += receipt.accepted as u64;
            for rejection in receipt.rejected {
                account.skip("rejected by the node", || {
                    format!("{}: {}", sorted.name(due[rejection.index].1), rejection.reason)
                });
            }
            bar.set_message(traces::time::format(latest.time).unwrap_or_default());
            bar.inc(due.len() as u64);
        }
        if due.len() < FIXES_PER_REQUEST && fixes.peek().is_some() {
            std::thread::sleep(PERIOD.saturating_sub(last_tick.elapsed()));
        }
    }
    bar.finish_and_clear();
    eprintln!("played {} fixes, and the node rejected {}", account.fixes, account.skipped.values().sum::<u64>());
    account.examples.iter().for_each(|example| eprintln!("  {example}"));
    ensure!(account.fixes > 0 || account.skipped.is_empty(), "the node took none of the fixes");
    // The last trips would otherwise stay open for a while, in case more fixes came.
    client
        .patient()
        .call::<Receipt>("POST", "/v1/fixes?wait=true", &json!({"fixes": []}))
        .context("the fixes are stored, but not yet learned")?;
    Ok(())
}
