//! `wayahead trips`

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use traces::{Activity, Fix};

use client::input::{Reading, each_vehicle};
use client::output::print;
use server::sheet::{Format, Sheet, number, seconds, time};

#[derive(clap::Args)]
pub struct Args {
    /// Trace files or folders; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also list stays, walks, bicycle rides, flights and stray fixes, so that every fix is in one row
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(args: Args) -> Result<()> {
    let sorted = args.reading.gather_fixes(&args.paths)?;
    let sheet =
        Sheet::new(Format::Csv, "vehicle,start,end,seconds,distance_km,fixes,occupied,idle_before,activity,trip");
    print(sheet.whole(Vec::new()))?;
    let rows = |vehicle: &str, fixes: Vec<Fix>| {
        let (mut trips, mut last_drive_ended, all) = (traces::split(&fixes), None, fixes.len());
        trips.retain(|trip| args.all || trip.activity == Activity::Drive);
        let rows = trips.iter().map(|trip| {
            let (timed, is_drive) = (trip.start() >= 0, trip.activity == Activity::Drive);
            let idle_before = (timed && is_drive)
                .then(|| last_drive_ended.replace(trip.end()))
                .flatten()
                .map(|end| seconds(trip.start() - end));
            let mut row = vec![
                vehicle.into(),
                time(trip.start()),
                time(trip.end()),
                timed.then(|| seconds(trip.end() - trip.start())).into(),
            ];
            row.extend([
                number(trip.metres() / 1000.0, 3),
                trip.fixes.len().into(),
                trip.occupied().map(u8::from).into(),
            ]);
            row.extend([idle_before.into(), json!(trip.activity), traces::trip_name(vehicle, trip.start()).into()]);
            row
        });
        Ok((sheet.part(rows), all - trips.iter().map(|trip| trip.fixes.len()).sum::<usize>()))
    };
    let mut left_out = 0;
    each_vehicle(&sorted, rows, |(rows, unlisted)| {
        left_out += unlisted;
        print(rows)
    })?;
    if left_out > 0 {
        eprintln!("{left_out} fixes are in stays, walks, bicycle rides, flights or impossible jumps; --all lists them");
    }
    Ok(())
}
