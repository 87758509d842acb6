//! JSON objects whose fields have the usual names of columns: GeoJSON's properties, and fixes as JSON Lines or in a list.

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::{Feed, Outcome, Parsed, json_occupancy, vehicle_id};
use crate::columns::{Columns, Naming};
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

    /// With the roles that `--columns` gives.
    pub fn named(object: &'a Map<String, Value>, names: Option<&[String]>) -> Parsed<Self> {
        let mut fields = Self::of(Some(object));
        if let naming @ Naming::ByRole(_) = Naming::new(names) {
            let keys: Vec<String> = object.keys().cloned().collect();
            fields.columns = naming.columns(&keys).map_err(|_| "a field that --columns names is missing")?;
        }
        Ok(fields)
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

    /// The value of a field such as `imei`, unless `--vehicle` is given.
    pub fn likely_vehicle(&self, feed: &Feed) -> Option<String> {
        id_text(self.get(self.columns.likely_vehicle)).filter(|_| feed.options.vehicle.is_none())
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

/// Reads objects that are each one fix.
struct FixReader {
    clock: Clock,
    id_is_vehicle: bool,
}

impl FixReader {
    fn new<'a>(sample: impl Iterator<Item = &'a [u8]>, feed: &Feed) -> Self {
        let id_of = |text| {
            let object = serde_json::from_slice(text).ok()?;
            let fields = Fields::of(Some(&object));
            id_text(fields.get(fields.columns.id))
        };
        Self { clock: feed.clock(None), id_is_vehicle: repeats(sample.take(SAMPLE).filter_map(id_of)) }
    }

    fn read(&mut self, number: u64, text: &[u8], feed: &mut Feed) -> Outcome {
        let Ok(object) = serde_json::from_slice(text) else { return feed.skip(number, "not a JSON object") };
        let fields = match Fields::named(&object, feed.options.columns.as_deref()) {
            Ok(fields) => fields,
            Err(cause) => return feed.skip(number, cause),
        };
        let Columns { vehicle, id, .. } = fields.columns;
        let vehicle = id_text(fields.get(vehicle.or(id.filter(|_| self.id_is_vehicle))));
        let likely = fields.likely_vehicle(feed).filter(|_| vehicle.is_none());
        let time = fields.read_time(&mut self.clock);
        let time =
            time.map(|time| feed.place_in_order(&mut self.clock, vehicle.as_deref().or(likely.as_deref()), time));
        let fix = feed.options.admit(fields.quality()).and(time).and_then(|time| fields.fix(time));
        match likely {
            Some(value) => feed.fix_of_likely(number, &value, fix),
            None => feed.fix(number, vehicle.as_deref(), fix),
        }
    }
}

pub fn read_lines(source: Source, feed: &mut Feed) -> Outcome {
    let mut reader = FixReader::new(source.head.split(|&byte| byte == b'\n'), feed);
    feed.each_line(source.lines(), |feed, number, line| reader.read(number, line, feed))
}

pub fn read_list(source: Source, feed: &mut Feed) -> Outcome {
    let bytes = source.whole_json().map_err(|cause| feed.io(cause))?;
    let items: Vec<&RawValue> = serde_json::from_slice(&bytes).map_err(|cause| feed.broken(cause))?;
    let texts = || items.iter().map(|item| item.get().as_bytes());
    let mut reader = FixReader::new(texts(), feed);
    feed.unit = "item ";
    (1..).zip(texts()).try_for_each(|(number, text)| reader.read(number, text, feed))
}
