//! JSON objects whose fields have the usual names of columns: GeoJSON's properties, and JSON Lines of fixes.

use serde_json::{Map, Value};

use super::{Feed, Outcome, Parsed, json_occupancy, vehicle_id};
use crate::columns::Columns;
use crate::position::{Axis, LATITUDE, LONGITUDE};
use crate::time::Clock;
use crate::{Fix, Quality, Source};

/// So many objects show whether a bare `id` names vehicles.
pub const SAMPLE: usize = 5000;

pub struct Fields<'a> {
    pub columns: Columns,
    values: Vec<&'a Value>,
}

impl<'a> Fields<'a> {
    pub fn of(object: Option<&'a Map<String, Value>>) -> Self {
        let (names, values): (Vec<_>, Vec<_>) = object.into_iter().flatten().unzip();
        Self { columns: Columns::find(&names), values }
    }

    pub fn get(&self, column: Option<usize>) -> &'a Value {
        column.map_or(&Value::Null, |at| self.values[at])
    }

    pub fn time(&self) -> &'a Value {
        self.get(self.columns.time.or(self.columns.date))
    }

    /// With a date and a time of day in two fields joined.
    pub fn read_time(&self, clock: &mut Clock) -> Parsed<i64> {
        match (self.get(self.columns.date).as_str(), self.get(self.columns.time).as_str()) {
            (Some(date), Some(time)) => clock.parse_apart(date, time),
            _ => clock.parse_json(self.time()),
        }
    }

    pub fn fix(&self, time: i64) -> Parsed<Fix> {
        let degrees = |column, axis: Axis| match self.get(column) {
            Value::String(text) => axis.degrees(text.as_bytes(), b""),
            other => other.as_f64().ok_or("no position"),
        };
        let at = Fix::position(degrees(self.columns.lat, LATITUDE)?, degrees(self.columns.lon, LONGITUDE)?)?;
        Ok(Fix { time, at, occupied: self.occupied()? })
    }

    pub fn quality(&self) -> Quality {
        Quality::of_json(self.get(self.columns.valid), self.get(self.columns.accuracy))
    }

    pub fn occupied(&self) -> Parsed<Option<bool>> {
        json_occupancy(self.get(self.columns.occupied))
    }
}

pub fn id_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(vehicle_id(text).into()),
        other => Some(other.to_string()),
    }
}

/// A bare `id` names vehicles if it repeats, and otherwise only numbers the objects.
pub fn repeats(ids: impl Iterator<Item = String>) -> bool {
    let mut seen = foldhash::HashSet::default();
    ids.into_iter().any(|id| !seen.insert(id))
}

/// Whether the first line is an object that has a position.
pub fn is_fix(first_line: &[u8]) -> bool {
    serde_json::from_slice(first_line).is_ok_and(|object| {
        let Columns { lat, lon, .. } = Fields::of(Some(&object)).columns;
        lat.and(lon).is_some()
    })
}

pub fn read_lines(source: Source, feed: &mut Feed) -> Outcome {
    let sample =
        source.head.split(|&byte| byte == b'\n').take(SAMPLE).filter_map(|line| serde_json::from_slice(line).ok());
    let id_of = |object: Map<String, Value>| {
        let fields = Fields::of(Some(&object));
        id_text(fields.get(fields.columns.id))
    };
    let id_is_vehicle = repeats(sample.filter_map(id_of));
    let mut clock = feed.clock(None);
    feed.each_line(source.lines(), |feed, number, line| {
        let Ok(object) = serde_json::from_slice(line) else { return feed.skip(number, "not a JSON object") };
        let fields = Fields::of(Some(&object));
        let vehicle = id_text(fields.get(fields.columns.vehicle.or(fields.columns.id.filter(|_| id_is_vehicle))));
        let time = fields.read_time(&mut clock);
        let time = time.map(|time| feed.place_in_order(&mut clock, vehicle.as_deref(), time));
        let fix = feed.options.admit(fields.quality()).and(time).and_then(|time| fields.fix(time));
        feed.fix(number, vehicle.as_deref(), fix)
    })
}
