//! `wayahead match`

use std::path::PathBuf;

use anyhow::Result;
use matching::Visit;
use rayon::prelude::*;
use roads::{Extract, Roads};
use serde_json::{Value, json};
use traces::Fix;

use client::input::{Coverage, Reading, each_vehicle};
use client::left_out::LeftOut;
use client::output::print;
use server::http::MatchedPiece;
use server::query::Geometry;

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
    /// Take each vehicle's fixes as one trip, and keep every piece
    #[arg(long)]
    no_split: bool,
    /// Only trips with a passenger
    #[arg(long)]
    fares: bool,
    #[command(flatten)]
    reading: Reading,
}

/// What is written of some trips, and their account.
#[derive(Default)]
struct Written {
    text: Vec<u8>,
    pieces: u64,
    fixes: u64,
    matched: u64,
    left_out: LeftOut,
    coverage: Coverage,
}

impl Written {
    fn add(&mut self, more: Self) {
        self.text.extend(more.text);
        self.pieces += more.pieces;
        self.fixes += more.fixes;
        self.matched += more.matched;
        self.left_out.add(more.left_out);
        self.coverage.add(more.coverage);
    }

    /// Every feature is written with a comma before it.
    fn add_feature(&mut self, kind: &str, mut properties: Value, line: Vec<[f64; 2]>) {
        properties["kind"] = kind.into();
        properties["stroke"] = if kind == "trace" { "#d55e00" } else { "#0072b2" }.into();
        let feature = json!({"type": "Feature", "properties": properties, "geometry": Geometry::line(line)});
        self.text.extend(format!(",\n{feature}").bytes());
    }

    fn of_trip(vehicle: &str, fixes: &[Fix], roads: &Roads, args: &Args) -> Result<Self> {
        let mut written = Self { fixes: fixes.len() as u64, ..Self::default() };
        let trip = traces::trip_name(vehicle, fixes[0].time);
        if args.format == Format::Geojson && fixes.len() > 1 {
            let line = fixes.iter().map(|fix| fix.at.lon_lat()).collect();
            written.add_feature("trace", json!({"vehicle": vehicle, "fixes": fixes.len(), "trip": trip}), line);
        }
        for piece in matching::pieces(roads, fixes) {
            if !args.no_split && !matching::is_driven(&piece, fixes) {
                written.left_out.note("in pieces that do not follow the roads", piece.fixes.len());
                continue;
            }
            let mut described = MatchedPiece::new(&piece, roads, fixes);
            described.vehicle = Some(vehicle);
            described.trip = Some(&trip);
            written.pieces += 1;
            written.matched += described.matched as u64;
            if args.format == Format::Geojson {
                written.add_feature("route", json!(described), Visit::line(&piece.visits, roads));
            } else {
                serde_json::to_writer(&mut written.text, &described)?;
                written.text.push(b'\n');
            }
        }
        Ok(written)
    }

    fn of_vehicle(vehicle: &str, fixes: &[Fix], roads: &Roads, args: &Args) -> Result<Self> {
        let mut written = Self { coverage: Coverage::of(fixes, roads.bounds()), ..Self::default() };
        let trips = match args.no_split {
            true => vec![traces::untie(fixes, i64::MAX).into_owned()],
            false => written.left_out.drives(fixes, args.fares),
        };
        let parts: Result<Vec<Self>> =
            trips.par_iter().map(|fixes| Self::of_trip(vehicle, fixes, roads, args)).collect();
        parts?.into_iter().for_each(|part| written.add(part));
        Ok(written)
    }
}

pub fn run(args: Args) -> Result<()> {
    let load = || Extract::read(&args.roads).map(|extract| Roads::new(&extract));
    let (roads, sorted) = std::thread::scope(|scope| {
        let loading = (args.reading.threads != Some(1)).then(|| scope.spawn(load));
        let sorted = args.reading.gather_fixes(&args.paths);
        (loading.and_then(|thread| thread.join().ok()).unwrap_or_else(load), sorted)
    });
    let roads = roads?;
    let sorted = sorted?;
    let is_geojson = args.format == Format::Geojson;
    print(if is_geojson { r#"{"type":"FeatureCollection","features":["# } else { "" })?;
    let mut all = Written::default();
    let mut skips_comma = is_geojson;
    let work = |vehicle: &str, fixes: Vec<Fix>| Written::of_vehicle(vehicle, &fixes, &roads, &args);
    each_vehicle(&sorted, work, |mut written| {
        let text = std::mem::take(&mut written.text);
        all.add(written);
        print(&text[usize::from(!text.is_empty() && std::mem::take(&mut skips_comma))..])
    })?;
    print(if is_geojson { "\n]}\n" } else { "" })?;
    eprintln!("{}{}", all.left_out, all.coverage.account(all.pieces, all.fixes, all.matched));
    Ok(())
}
