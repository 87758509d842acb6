//! `wayahead evaluate`

pub(crate) mod corpus;
pub(crate) mod page;
mod source;
mod text;

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use evaluation::{Evaluation, Forecast, LiveScores, OwnScores, Scorer, Split, Trip, Untested};
use ppm::{Clocks, Shape, Symbols};
use roads::Roads;
use serde::Serialize;
use serde_json::json;

use self::corpus::{Corpus, Unused, Wanted};
use self::source::Source;
use client::input::Reading;
use client::output::print;
use client::remote::Remote;
use server::query::{parse_period, time_zone};

#[derive(clap::Args)]
pub struct Args {
    /// An OpenStreetMap extract; needed for GPS traces
    #[arg(long, value_name = "FILE")]
    roads: Option<PathBuf>,
    /// Trace files or folders, or trips given as edges; with none, those of the cluster of --node
    #[arg(required_unless_present = "node", value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[arg(long)]
    json: bool,
    /// Write a page with plots into this folder
    #[arg(long, value_name = "DIR")]
    report: Option<PathBuf>,
    /// The longest context
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u8).range(1..=32))]
    order: u8,
    /// Score the paper's model and PPM-C at every order up to that, and not only at the longest
    #[arg(long)]
    all_orders: bool,
    /// Write the split into this folder, as training.jsonl and test.jsonl
    #[arg(long, value_name = "DIR")]
    export: Option<PathBuf>,
    /// Score your own predictions of the test trips, in JSON Lines, in place of the built-in methods
    #[arg(long, value_name = "FILE", conflicts_with_all = ["report", "zones", "all_orders"])]
    predictions: Option<PathBuf>,
    /// Also score the forecast of free vehicles in each zone of this file
    #[arg(long, value_name = "FILE")]
    zones: Option<PathBuf>,
    /// The property that names a zone in that file
    #[arg(long, value_name = "PROPERTY", requires = "zones")]
    id: Option<String>,
    /// The share of each vehicle's trips, its last, to test on
    #[arg(long, default_value_t = 0.2, value_name = "SHARE")]
    test_share: f64,
    /// Only trips with a passenger
    #[arg(long)]
    fares: bool,
    /// Test on the trips from this day (2008-06-02) or instant, and train on the earlier ones
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// The last day, which is included, or the instant at which to stop
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
    /// Split by time, play the test period as a live feed, and score times with today's traffic
    #[arg(long, conflicts_with_all = ["report", "zones", "all_orders", "predictions"])]
    live: bool,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Serialize)]
struct Findings {
    #[serde(flatten)]
    evaluation: Evaluation,
    unused: Unused,
    #[serde(skip_serializing_if = "Option::is_none")]
    forecast: Option<Forecast>,
}

/// By time where that is asked for, and otherwise each vehicle's trips by themselves.
fn split<'a>(trips: &'a [Trip], args: &Args, from: i64) -> Result<Split<'a>> {
    if args.from.is_some() {
        let split = Split::at_time(trips, from);
        if !split.training.is_empty() {
            return Ok(split);
        }
        eprintln!("no trip is before --from, so the period itself is split");
    }
    if !args.live {
        return Ok(Split::new(trips, args.test_share));
    }
    Ok(Split::at_time(trips, Split::time_of_last(trips, args.test_share).context("--live takes trips with times")?))
}

pub fn run(mut args: Args) -> Result<()> {
    ensure!(args.test_share > 0.0 && args.test_share < 1.0, "--test-share must be between 0 and 1");
    let client = args.remote.client()?;
    args.reading.follow_cluster(&client)?;
    let given_zone = args.reading.timezone.as_deref().unwrap_or("UTC");
    let period = parse_period(args.from.as_deref(), args.to.as_deref(), &time_zone(given_zone)?)?;
    let mut clocks = Clocks::named(given_zone).unwrap_or_default();
    let keeps_fixes = args.zones.is_some() || args.live;
    let mut source = Source::of_files(&args.paths, args.roads.as_deref())?;
    if args.paths.is_empty() {
        let of_cluster = Source::of_cluster(&client, keeps_fixes, args.to.is_some().then_some(period.end))?;
        let given_roads = source.extract;
        source = of_cluster;
        source.extract = given_roads.or(source.extract);
        clocks = Clocks::named(&client.status()?.timezone).unwrap_or_default();
    }
    let mut symbols = Symbols::new(source.extract.take().map(|extract| Roads::new(&extract).into()));
    let zones = args.zones.as_deref().map(|file| client::zone_files::load(file, args.id.as_deref())).transpose()?;
    let wanted = Wanted { only_fares: args.fares, keeps_fixes };
    let Corpus { mut trips, fixes, mut unused } = Corpus::read(&args.reading, &source.paths, wanted, &mut symbols)?;
    unused.trips_after_the_period = trips.extract_if(.., |trip| trip.began() >= Some(period.end)).count();
    let split = split(&trips, &args, period.start)?;
    eprint!("{unused}");
    let Untested { of_one_edge, copies_of_training_trips } = split.untested;
    eprintln!(
        "{} trips: {} to train on and {} to test on; not tested are {of_one_edge} of one edge and \
         {copies_of_training_trips} copies of training trips",
        trips.len(),
        split.training.len(),
        split.test.len()
    );
    ensure!(
        !split.test.is_empty(),
        "nothing is left to test on: it takes a vehicle with three or more trips, of two or more edges"
    );
    if let Some(folder) = &args.export {
        export(&split.training, &symbols, folder, "training.jsonl")?;
        export(&split.test, &symbols, folder, "test.jsonl")?;
    }
    if let Some(file) = &args.predictions {
        let scores = score_file(file, Scorer::new(&split, &symbols))?;
        return print(if args.json {
            serde_json::to_string_pretty(&scores)? + "\n"
        } else {
            text::describe_own(&scores)
        });
    }
    let order = usize::from(args.order);
    if args.live {
        let scores = LiveScores::score(&split, &fixes, &symbols, Shape { order, paper: false, clocks });
        let scores = scores.filter(|_| !fixes.is_empty()).context("--live takes --roads, and GPS traces with times")?;
        return print(if args.json {
            serde_json::to_string_pretty(&scores)? + "\n"
        } else {
            text::describe_live(&scores)
        });
    }
    let evaluation = evaluation::evaluate(&split, &symbols, if args.all_orders { 1 } else { order }..=order, clocks);
    let mut described = text::describe(&evaluation);
    let mut forecast = None;
    if let Some((set, index)) = zones {
        let fixes: Vec<_> = fixes.into_iter().map(|(_, fixes)| fixes).collect();
        let scores = Forecast::score(&fixes, &index, set.zones.len(), args.test_share);
        let scores = forecast.insert(scores.context("--zones scores a forecast, which takes GPS traces with times")?);
        described += &format!("\n{}", text::describe_forecast(scores));
    }
    if let Some(folder) = &args.report {
        page::page(&evaluation, &source.description, &described).write(folder)?;
    }
    print(if args.json {
        serde_json::to_string_pretty(&Findings { evaluation, unused, forecast })? + "\n"
    } else {
        described
    })
}

/// As JSON Lines that `ingest` reads.
fn export(trips: &[&Trip], symbols: &Symbols, folder: &Path, name: &str) -> Result<()> {
    let write = || {
        std::fs::create_dir_all(folder)?;
        let mut file = BufWriter::new(File::create(folder.join(name))?);
        for trip in trips {
            let seconds: Vec<f64> = trip.tenths.iter().map(|&tenths| f64::from(tenths) / 10.0).collect();
            let line = json!({
                "id": trip.id,
                "vehicle": trip.vehicle,
                "start": trip.start.and_then(traces::time::format),
                "occupied": trip.occupied,
                "edges": Vec::from_iter(trip.edges.iter().map(|&edge| symbols.name(edge))),
                "edge_seconds": (!seconds.is_empty()).then_some(seconds),
            });
            writeln!(file, "{line}")?;
        }
        file.flush()
    };
    write().with_context(|| format!("cannot write {}", folder.join(name).display()))
}

fn score_file(path: &Path, mut scorer: Scorer) -> Result<OwnScores> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    for (number, line) in (1..).zip(BufReader::new(file).lines()) {
        let place = || format!("{}:{number}", path.display());
        let line = line.with_context(place)?;
        let line = line.trim_start_matches('\u{feff}').trim();
        if !line.is_empty() {
            scorer
                .add(&serde_json::from_str(line).with_context(place)?)
                .map_err(anyhow::Error::msg)
                .with_context(place)?;
        }
    }
    Ok(scorer.finish())
}
