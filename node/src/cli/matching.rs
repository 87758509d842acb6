//! `wayahead match`

use std::path::PathBuf;

use anyhow::Result;
use matching::{Piece, Visit};
use rayon::prelude::*;
use roads::{Extract, Roads};
use serde_json::json;
use traces::{Activity, Fix, TripRules};

use super::input::{Coverage, Reading, each_vehicle};
use super::output::print;
use crate::http::MatchedPiece;
use crate::query::Geometry;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Jsonl,
    /// Each trip's trace, and each piece's route
    Geojson,
}

#[derive(clap::Args)]
pub struct Args {
    /// An OpenStreetMap extract: .osm.pbf, .osm or .osm.gz
    #[arg(long, value_name = "FILE")]
    roads: PathBuf,
    /// Trace files or folders; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[arg(long, default_value = "jsonl")]
    format: Format,
    /// Take each vehicle's fixes as one trip
    #[arg(long)]
    no_split: bool,
    /// Only trips with a passenger
    #[arg(long)]
    fares: bool,
    #[command(flatten)]
    reading: Reading,
}

/// The fixes of each drive: what a cluster learns from.
pub fn drives(fixes: &[Fix], only_fares: bool) -> Vec<Vec<Fix>> {
    let trips = traces::split(fixes, &TripRules::default()).into_iter();
    trips
        .filter(|trip| trip.activity == Activity::Drive && (!only_fares || trip.occupied() == Some(true)))
        .map(|trip| trip.fixes)
        .collect()
}

/// One trip's output, and its numbers of pieces, fixes and matched fixes.
fn written(vehicle: &str, fixes: &[Fix], roads: &Roads, format: Format) -> Result<(Vec<u8>, [u64; 3])> {
    let (pieces, mut text, mut matched) = (matching::pieces(roads, fixes), Vec::with_capacity(4096), 0);
    let feature = |text: &mut Vec<u8>, kind: &str, mut properties: serde_json::Value, line| {
        (properties["kind"], properties["stroke"]) =
            (kind.into(), if kind == "trace" { "#d55e00" } else { "#0072b2" }.into());
        text.extend(
            format!(",\n{}", json!({"type": "Feature", "properties": properties, "geometry": Geometry::line(line)}))
                .bytes(),
        );
    };
    if format == Format::Geojson && fixes.len() > 1 {
        feature(
            &mut text,
            "trace",
            json!({"vehicle": vehicle, "fixes": fixes.len()}),
            fixes.iter().map(|fix| fix.at.lon_lat()).collect(),
        );
    }
    for piece @ Piece { visits, .. } in &pieces {
        let mut described = MatchedPiece::new(piece, roads, fixes);
        (described.vehicle, matched) = (Some(vehicle), matched + described.matched);
        match format {
            Format::Jsonl => serde_json::to_writer(&mut text, &described).map(|()| text.push(b'\n'))?,
            Format::Geojson => feature(&mut text, "route", json!(described), Visit::line(visits, roads)),
        }
    }
    Ok((text, [pieces.len(), fixes.len(), matched].map(|count| count as u64)))
}

pub fn run(args: Args) -> Result<()> {
    let load = || Extract::read(&args.roads).map(|extract| Roads::new(&extract));
    let (roads, sorted) = std::thread::scope(|scope| {
        let loading = (args.reading.threads != Some(1)).then(|| scope.spawn(load));
        let sorted = args.reading.gather_fixes(&args.paths);
        (loading.and_then(|thread| thread.join().ok()).unwrap_or_else(load), sorted)
    });
    let (roads, sorted, is_geojson) = (roads?, sorted?, args.format == Format::Geojson);
    let work = |vehicle: &str, fixes: Vec<Fix>| {
        let coverage = Coverage::of(&fixes, roads.bounds());
        let trips = if args.no_split { vec![fixes] } else { drives(&fixes, args.fares) };
        let outputs: Result<Vec<_>> =
            trips.par_iter().map(|fixes| written(vehicle, fixes, &roads, args.format)).collect();
        let (texts, counts): (Vec<_>, Vec<_>) = outputs?.into_iter().unzip();
        Ok((texts.concat(), counts, coverage))
    };
    print(if is_geojson { r#"{"type":"FeatureCollection","features":["# } else { "" })?;
    let (mut totals, mut coverage, mut first) = ([0; 3], Coverage::default(), is_geojson);
    each_vehicle(&sorted, work, |(text, counts, covered)| {
        counts.iter().for_each(|counts| totals = std::array::from_fn(|at| totals[at] + counts[at]));
        coverage.add(covered);
        // Every feature is written with a comma before it.
        print(&text[usize::from(!text.is_empty() && std::mem::take(&mut first))..])
    })?;
    print(if is_geojson { "\n]}\n" } else { "" })?;
    eprintln!("{}", coverage.account(totals[0], totals[1], totals[2]));
    Ok(())
}
