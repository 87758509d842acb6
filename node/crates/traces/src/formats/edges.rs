//! Trips given as edges: `.trips`, and the JSON Lines that `match` writes.

use serde::Deserialize;
use serde_json::Value;

use super::{Feed, Outcome, Parsed, text};
use crate::time::Clock;
use crate::{GivenTrip, Source};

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
        let trip = json_trip(line, number, &mut clock, feed);
        feed.trip(number, trip)
    })
}

fn json_trip(line: &[u8], number: u64, clock: &mut Clock, feed: &Feed) -> Parsed<GivenTrip> {
    let line: Line = serde_json::from_slice(line).map_err(|_| "not a JSON object with a list of edges")?;
    let name = |value| match value {
        Value::String(text) => Some(text),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    };
    let mut time = |value: &Value| (!value.is_null()).then(|| clock.parse_json(value)).transpose();
    let (start, end) = (time(&line.start)?, time(&line.end)?);
    let edges: Vec<_> = line.edges.into_iter().map(name).collect::<Option<_>>().ok_or("an edge id that is not text")?;
    let vehicle = name(line.vehicle).or_else(|| feed.options.vehicle.clone());
    let by_start = start.filter(|_| vehicle.is_some()).map(|start| format!("start {start}"));
    let id = name(line.id).or(by_start).unwrap_or_else(|| id_by_place(feed, number, &edges));
    let mut trip = GivenTrip { id, vehicle, start, edges, tenths: Vec::new(), occupied: line.occupied };
    trip.set_times(&line.edge_seconds.unwrap_or_default(), end);
    Ok(trip)
}
