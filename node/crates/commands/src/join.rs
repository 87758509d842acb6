//! `wayahead zones join`: one thread reads points, and the others look them up and write them.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use csv::ByteRecord;
use rayon::prelude::*;
use serde_json::{Value, json};
use traces::{Fix, GivenTrip, Sink};
use zones::{FEWEST_VERTICES, FilterRefine, Index, Lookup, Position};

use client::input::Reading;
use client::output::print;
use client::remote::{Client, Remote, escaped};
use server::sheet::{Format, Sheet, csv_bytes, push_cell};

const BATCH: usize = 1 << 16;
/// Points for one thread at a time.
const SLICE: usize = 1 << 13;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Method {
    /// An R-tree of boxes, then a test of every edge
    FilterRefine,
    /// The same, over pieces of under --max-vertices
    Decomposed,
    Index,
}

#[derive(clap::Args)]
pub struct Args {
    /// GeoJSON, a shapefile (zipped too), a table with a WKT column, or the name of a set on the cluster
    zones: PathBuf,
    /// Tables or traces; with none, the fixes that the cluster stores are counted
    points: Vec<PathBuf>,
    /// The property that names a zone [default: name or id]
    #[arg(long, value_name = "PROPERTY")]
    id: Option<String>,
    /// Write zone,count for each zone that has points
    #[arg(long)]
    count: bool,
    /// End stderr with a JSON line of timings
    #[arg(long)]
    stats: bool,
    #[arg(long, default_value = "index")]
    method: Method,
    /// For --method decomposed
    #[arg(long, default_value_t = 100, value_name = "N", value_parser = clap::value_parser!(u32).range(FEWEST_VERTICES as i64..))]
    max_vertices: u32,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    remote: Remote,
}

/// A row with no usable position has one that is not a number. Rows are kept only if they are to be written.
#[derive(Default)]
struct Batch {
    header: Option<ByteRecord>,
    points: Vec<Position>,
    rows: Vec<ByteRecord>,
}

struct Batcher {
    batch: Batch,
    header: Option<Vec<String>>,
    keeps_rows: bool,
    full: SyncSender<Batch>,
}

impl Batcher {
    fn flush(&mut self) -> io::Result<()> {
        self.full.send(std::mem::take(&mut self.batch)).map_err(|_| io::Error::other("the join has stopped"))
    }
}

impl Sink for Batcher {
    fn takes_rows(&self) -> bool {
        true
    }

    fn row(&mut self, header: &[String], row: &ByteRecord, position: Option<Position>) -> io::Result<()> {
        if self.keeps_rows {
            if self.header.is_none() {
                (self.header, self.batch.header) = (Some(header.to_vec()), Some(header.iter().collect()));
            } else if self.header.as_deref() != Some(header) {
                return Err(io::Error::other(
                    "its columns differ from those of the files before it; join it apart, or pass --count",
                ));
            }
            self.batch.rows.push(row.clone());
        }
        self.batch.points.push(position.unwrap_or([f64::NAN; 2]));
        if self.batch.points.len() == BATCH { self.flush() } else { Ok(()) }
    }

    fn fix(&mut self, vehicle: &str, fix: Fix) -> io::Result<()> {
        let [lon, lat] = fix.at.lon_lat();
        if !self.keeps_rows {
            return self.row(&[], &ByteRecord::new(), Some([lon, lat]));
        }
        let occupied = fix.occupied.map(|occupied| u8::from(occupied).to_string()).unwrap_or_default();
        let cells = [
            vehicle.into(),
            traces::time::format(fix.time).unwrap_or_default(),
            lat.to_string(),
            lon.to_string(),
            occupied,
        ];
        self.row(
            &["vehicle", "time", "lat", "lon", "occupied"].map(String::from),
            &cells.iter().collect(),
            Some([lon, lat]),
        )
    }

    fn trip(&mut self, _: GivenTrip) -> io::Result<()> {
        Err(io::Error::other("it holds trips given as edges, which have no positions"))
    }
}

/// Pairs of a point's place in its batch and a zone's place in the names, in order.
type Hits = Vec<(u32, u32)>;

enum Finder {
    Here(Box<dyn Lookup + Send>),
    Cluster(Client, String, BTreeMap<String, u32>),
}

impl Finder {
    /// Whether so few of the points are `in_zones` that far more would be with their two numbers swapped.
    fn covers_more_if_swapped(&self, points: &[Position], in_zones: usize) -> Result<bool> {
        if 2 * in_zones >= points.len() {
            return Ok(false);
        }
        let swapped = points.iter().map(|&[x, y]| [y, x]).filter(|[_, y]| y.abs() <= 90.0);
        let swapped: Vec<Position> = swapped.collect();
        let hits = match self {
            Self::Here(lookup) => lookup.find_all(&swapped, 0),
            Self::Cluster(client, path, _) => {
                Self::Cluster(client.clone(), path.clone(), BTreeMap::new()).find(&swapped, &mut Vec::new())?
            }
        };
        Ok(hits.chunk_by(|a, b| a.0 == b.0).count() > 2 * in_zones)
    }

    fn find(&mut self, points: &[Position], names: &mut Vec<String>) -> Result<Hits> {
        match self {
            Self::Here(lookup) => {
                let of_slice = |(slice, points): (usize, &[Position])| lookup.find_all(points, (slice * SLICE) as u32);
                Ok(points.par_chunks(SLICE).enumerate().map(of_slice).collect::<Vec<_>>().concat())
            }
            Self::Cluster(client, path, numbers) => {
                let (places, usable): (Vec<u32>, Vec<Position>) =
                    (0..).zip(points.iter().copied()).filter(|(_, at)| !at[0].is_nan()).unzip();
                let mut answer: Value = client.call("POST", path, &json!({"points": usable}))?;
                let found = places.into_iter().zip(serde_json::from_value::<Vec<Vec<String>>>(answer["zones"].take())?);
                let number = |(at, id): (u32, String)| {
                    let fresh = |id: &String| {
                        names.push(id.clone());
                        names.len() as u32 - 1
                    };
                    (at, *numbers.entry(id).or_insert_with_key(fresh))
                };
                Ok(found.flat_map(|(at, ids)| ids.into_iter().map(move |id| (at, id))).map(number).collect())
            }
        }
    }
}

/// Each row once for each zone that covers it, or once with no zone.
fn joined(rows: &[ByteRecord], first: usize, hits: &[(u32, u32)], names: &[String], width: usize) -> Vec<u8> {
    let mut hits = &hits[hits.partition_point(|hit| (hit.0 as usize) < first)..];
    let records = rows.iter().zip(first as u32..).flat_map(|(row, at)| {
        let own = hits.split_off(..hits.iter().take_while(|hit| hit.0 == at).count()).unwrap_or_default();
        own.iter().map(|hit| names[hit.1 as usize].as_str()).chain(own.is_empty().then_some("")).map(move |zone| {
            let mut record = ByteRecord::with_capacity(row.as_slice().len() + zone.len() + 4, width + 1);
            let cells = (0..width).map(|column| row.get(column).unwrap_or_default()).chain([zone.as_bytes()]);
            cells
                .chain(row.iter().skip(width).filter(|extra| !extra.is_empty()))
                .for_each(|cell| push_cell(&mut record, cell));
            record
        })
    });
    csv_bytes(records)
}

fn print_counts(counts: impl IntoIterator<Item = (String, u64)>) -> Result<()> {
    let (sheet, counts) = (
        Sheet::new(Format::Csv, "zone,count"),
        BTreeMap::from_iter(counts.into_iter().filter(|(_, count)| *count > 0)),
    );
    print(sheet.whole(vec![sheet.part(counts.into_iter().map(|(zone, count)| vec![zone.into(), count.into()]))]))
}

fn count_stored(client: &Client, name: &str) -> Result<()> {
    let rows: Vec<Value> = client.patient().get(&format!("/v1/fleet/report?by=zone&zones={}", escaped(name)))?;
    let counts = rows.iter().filter_map(|row| Some((row["zone"].as_str()?.to_owned(), row["fixes"].as_u64()?)));
    print_counts(counts.filter(|(zone, _)| !zone.is_empty()))
}

fn finder(args: &Args, stats: &mut Value) -> Result<(Finder, Vec<String>)> {
    if !args.zones.exists() {
        let (client, path) =
            (args.remote.client()?, format!("/v1/zones/{}/lookup", escaped(&args.zones.to_string_lossy())));
        let neither = || format!("there is no file {}, nor such a set on the cluster", args.zones.display());
        client.get::<Value>(&format!("{path}?lat=0&lon=0")).with_context(neither)?;
        return Ok((Finder::Cluster(client, path, BTreeMap::new()), Vec::new()));
    }
    let (set, start) = (zones::read(&args.zones, args.id.as_deref())?, Instant::now());
    let lookup: Box<dyn Lookup + Send> = if args.method == Method::Index {
        let index = Index::new(&set);
        (stats["index_seconds"], stats["index_bytes"]) = (start.elapsed().as_secs_f64().into(), index.bytes().into());
        client::zone_files::warn(&set, &index);
        Box::new(index)
    } else {
        let tree = FilterRefine::new(&set, (args.method == Method::Decomposed).then_some(args.max_vertices as usize));
        (stats["index_seconds"], stats["pieces"]) = (start.elapsed().as_secs_f64().into(), tree.pieces().into());
        Box::new(tree)
    };
    Ok((Finder::Here(lookup), set.zones.into_iter().map(|zone| zone.id).collect()))
}

pub fn run(args: Args) -> Result<()> {
    if args.points.is_empty() {
        anyhow::ensure!(!args.zones.is_file(), "give the points to join, or the name of a set on the cluster");
        return count_stored(&args.remote.client()?, &args.zones.to_string_lossy());
    }
    let mut stats = json!({"index_seconds": 0.0});
    let ((mut finder, mut names), (full, batches)) = (finder(&args, &mut stats)?, sync_channel::<Batch>(2));
    let (mut counts, mut joining, mut width, mut points, mut covered) = (Vec::new(), Duration::ZERO, 0, 0, 0);
    let account = std::thread::scope(|scope| {
        let reader = scope.spawn(|| {
            let mut batcher = Batcher { batch: Batch::default(), header: None, keeps_rows: !args.count, full };
            let account = args.reading.read(&args.points, &mut batcher);
            batcher.flush().map_err(Into::into).and(account)
        });
        for batch in batches {
            if let Some(header) = batch.header {
                width = header.len();
                print(joined(&[header], 0, &[(0, 0)], &["zone".into()], width))?;
            }
            let (start, hits) = (Instant::now(), finder.find(&batch.points, &mut names)?);
            (joining, points) = (joining + start.elapsed(), points + batch.points.len());
            let in_zones = hits.chunk_by(|a, b| a.0 == b.0).count();
            if points == batch.points.len() && finder.covers_more_if_swapped(&batch.points, in_zones)? {
                eprintln!("warning: latitude and longitude look swapped, in the points or in the zones");
            }
            covered += in_zones;
            counts.resize(names.len(), 0);
            hits.iter().for_each(|hit| counts[hit.1 as usize] += 1);
            let texts = batch
                .rows
                .par_chunks(SLICE)
                .enumerate()
                .map(|(slice, rows)| joined(rows, slice * SLICE, &hits, &names, width));
            texts.collect::<Vec<_>>().iter().try_for_each(print)?;
        }
        reader.join().map_err(|_| anyhow!("reading the points failed"))?
    })?;
    if args.count {
        print_counts(names.into_iter().zip(counts))?;
    }
    eprintln!("{account}\n{covered} of {points} rows are in a zone");
    (stats["join_seconds"], stats["points"], stats["covered"]) =
        (joining.as_secs_f64().into(), points.into(), covered.into());
    if args.stats {
        eprintln!("{stats}");
    }
    Ok(())
}
