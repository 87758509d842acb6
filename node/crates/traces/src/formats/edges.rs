//! Trips given as edges: `.trips`, the JSON Lines that `match` writes, and all that `export trips` does.

use csv::ByteRecord;
use serde::Deserialize;
use serde_json::Value;

use super::{Feed, Outcome, Parsed, occupancy, text, unguarded};
use crate::columns::plain;
use crate::time::Clock;
use crate::{GivenTrip, Source, Table, cell};

const NO_EDGES: &str = "not a JSON object with a list of edges";

#[derive(Deserialize)]
struct Line {
    edges: Vec<Value>,
    #[serde(default)]
    id: Value,
    #[serde(default)]
    vehicle: Value,
    #[serde(default)]
    start: Value,
    #[serde(default)]
    end: Value,
    edge_seconds: Option<Vec<f64>>,
    occupied: Option<bool>,
}

/// Equal lines are two trips, and a file that has grown keeps the ids of its old lines.
fn id_by_place(feed: &Feed, line: u64, edges: &[String]) -> String {
    let name = feed.path.file_name().unwrap_or_default().to_string_lossy();
    let source = feed.options.source.as_deref().unwrap_or(name.trim_end_matches(".gz"));
    protocol::content_id(format!("{source}\n{line}\n{}", edges.join(" ")).as_bytes())
}

pub fn read_plain(source: Source, feed: &mut Feed) -> Outcome {
    feed.each_line(source.lines(), |feed, number, line| {
        let trip = text(line).map(|line| {
            let edges: Vec<_> = line.split([' ', '\t', ',']).filter(|id| !id.is_empty()).map(str::to_owned).collect();
            GivenTrip {
                id: id_by_place(feed, number, &edges),
                vehicle: feed.options.vehicle.clone(),
                edges,
                ..GivenTrip::default()
            }
        });
        feed.trip(number, trip)
    })
}

pub fn read_json(source: Source, feed: &mut Feed) -> Outcome {
    let mut clock = feed.clock(None);
    feed.each_line(source.lines(), |feed, number, line| {
        let line = serde_json::from_slice(line).map_err(|_| NO_EDGES);
        let trip = line.and_then(|line| trip(line, number, &mut clock, feed));
        feed.trip(number, trip)
    })
}

/// The properties of a GeoJSON feature.
pub fn read_object(object: &Value, number: u64, clock: &mut Clock, feed: &mut Feed) -> Outcome {
    let trip = Line::deserialize(object).map_err(|_| NO_EDGES).and_then(|line| trip(line, number, clock, feed));
    feed.trip(number, trip)
}

/// The columns that only a table of trips has.
struct TimeColumns {
    start: Option<usize>,
    end: Option<usize>,
    edge_seconds: Option<usize>,
}

impl TimeColumns {
    fn of(table: &Table) -> Self {
        let named = |name: &str| table.header.iter().position(|column| plain(column) == plain(name));
        Self { start: named("start"), end: named("end"), edge_seconds: named("edge_seconds") }
    }
}

pub fn read_table(mut table: Table, feed: &mut Feed) -> Outcome {
    let mut clock = feed.clock(None);
    let mut row = ByteRecord::new();
    let times = TimeColumns::of(&table);
    while let Some(number) = table.next_row(&mut row)? {
        let trip = line_of_row(&table, &times, &row).and_then(|line| trip(line, number, &mut clock, feed));
        feed.trip(number, trip)?;
    }
    Ok(())
}

/// An item of a list as Python or JSON writes it.
fn unquoted(item: &str) -> &str {
    let inside = |quote: char| item.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or(inside('\'')).unwrap_or(item)
}

fn line_of_row(table: &Table, times: &TimeColumns, row: &ByteRecord) -> Parsed<Line> {
    let read = |column| text(cell(row, column)).map(unguarded);
    let value = |column| read(column).map(|text| if text.is_empty() { Value::Null } else { text.into() });
    let items = |column| {
        let list = read(column)?;
        let bare = list.strip_prefix('[').and_then(|list| list.strip_suffix(']')).unwrap_or(list);
        Parsed::Ok(bare.split([' ', ',']).map(unquoted).filter(|item| !item.is_empty()))
    };
    let seconds: Result<Vec<f64>, _> = items(times.edge_seconds)?.map(str::parse).collect();
    Ok(Line {
        edges: items(table.columns.edges)?.map(Value::from).collect(),
        id: value(table.columns.id)?,
        vehicle: value(table.columns.vehicle)?,
        start: value(times.start)?,
        end: value(times.end)?,
        edge_seconds: Some(seconds.map_err(|_| "edge_seconds that are not numbers")?),
        occupied: occupancy(cell(row, table.columns.occupied))?,
    })
}

fn trip(line: Line, number: u64, clock: &mut Clock, feed: &Feed) -> Parsed<GivenTrip> {
    let name = |value| match value {
        Value::String(text) => Some(text),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    };
    let mut time = |value: &Value| (!value.is_null()).then(|| clock.parse_json(value)).transpose();
    let (start, end) = (time(&line.start)?, time(&line.end)?);
    let edges: Vec<_> = line.edges.into_iter().map(name).collect::<Option<_>>().ok_or("an edge id that is not text")?;
    let vehicle =
        name(line.vehicle).map(|id| super::vehicle_id(&id).into_owned()).or_else(|| feed.options.vehicle.clone());
    let by_start = start.filter(|_| vehicle.is_some()).map(GivenTrip::id_by_start);
    let id = name(line.id).or(by_start).unwrap_or_else(|| id_by_place(feed, number, &edges));
    let mut trip = GivenTrip { id, vehicle, start, edges, tenths: Vec::new(), occupied: line.occupied };
    trip.set_times(&line.edge_seconds.unwrap_or_default(), end);
    Ok(trip)
}
