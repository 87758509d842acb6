//! One message of a broker, or one line of a pipe: fixes as JSON objects or CSV lines, OwnTracks, or Traccar's server.

use csv::{ByteRecord, ReaderBuilder};
use jiff::tz::TimeZone;
use serde_json::{Map, Value};

use super::objects::{Fields, id_text};
use super::{Parsed, json_occupancy, occupancy, rows, text, vehicle_id};
use crate::columns::{Columns, Naming};
use crate::table::SEPARATORS;
use crate::time::Clock;
use crate::{Fix, Quality, ReadOptions, cell, check_vehicle};

pub const MAX_MESSAGE_BYTES: usize = 1 << 20;
const NO_VEHICLE: &str = "no vehicle; name its field with --columns, or pass --vehicle";

/// An app's word that it has gone offline, say. That is no fault.
pub const NO_LOCATION: &str = "an OwnTracks message that is no location";

/// Which level of a message's topic names its vehicle.
#[derive(Clone, Copy)]
pub struct VehicleInTopic {
    /// From zero.
    pub level: usize,
    /// Otherwise it serves only a message that names none.
    pub outranks_message: bool,
}

/// A vehicle, and where it was.
pub type VehicleFix = (String, Fix);

/// What the cells of a CSV line are.
struct Layout {
    columns: Columns,
    names: Vec<String>,
}

pub struct MessageReader {
    options: ReadOptions,
    clock: Clock,
    layout: Option<Layout>,
    takes_header: bool,
    heard: Vec<String>,
    pub vehicle_in_topic: Option<VehicleInTopic>,
    /// That level, of the message in hand.
    topic_level: Option<String>,
}

impl MessageReader {
    /// With `takes_header`, a line of names says what the lines after it hold. Fails if `--columns` cannot be used.
    pub fn new(options: ReadOptions, takes_header: bool) -> Result<Self, &'static str> {
        let mut layout = None;
        if let Naming::InOrder(names) = Naming::new(options.columns.as_deref()) {
            let columns = Columns::find(names);
            if !columns.has_points() || columns.time.or(columns.date).is_none() {
                return Err("--columns must name time, lat and lon");
            }
            layout = Some(Layout { columns, names: names.to_vec() });
        }
        let clock = Clock::new(options.timezone.clone().unwrap_or(TimeZone::UTC), options.date_order);
        Ok(Self { options, clock, layout, takes_header, heard: Vec::new(), vehicle_in_topic: None, topic_level: None })
    }

    /// The vehicles whose fixes it has left out as poor, since the last call.
    pub fn take_heard(&mut self) -> Vec<String> {
        std::mem::take(&mut self.heard)
    }

    fn admit(&mut self, vehicle: &str, quality: Quality) -> Parsed<()> {
        check_vehicle(vehicle)?;
        self.options.admit(quality).inspect_err(|_| self.heard.push(vehicle.into()))
    }

    /// Each fix of a message, or the cause for which it is skipped. `topic` is the one that it came on.
    pub fn read(&mut self, message: &[u8], topic: &str) -> Vec<Parsed<VehicleFix>> {
        if message.len() > MAX_MESSAGE_BYTES {
            return vec![Err("a message over 1 MiB")];
        }
        self.topic_level = self.vehicle_in_topic.and_then(|place| topic.split('/').nth(place.level)).map(Into::into);
        let message = message.strip_prefix("\u{feff}".as_bytes()).unwrap_or(message).trim_ascii();
        match message.first() {
            None => vec![Err("an empty message")],
            Some(b'{' | b'[') => self.read_json(message, topic),
            Some(_) => message.split(|&byte| byte == b'\n').filter_map(|line| self.read_line(line)).collect(),
        }
    }

    fn read_json(&mut self, message: &[u8], topic: &str) -> Vec<Parsed<VehicleFix>> {
        let mut fixes = Vec::new();
        for whole in serde_json::Deserializer::from_slice(message).into_iter::<Value>() {
            let Ok(whole) = whole else {
                fixes.push(Err("malformed JSON"));
                break;
            };
            let listed = whole.get("fixes").unwrap_or(&whole).as_array();
            for one in listed.map_or(std::slice::from_ref(&whole), Vec::as_slice) {
                fixes.push(self.read_object(one, topic));
            }
        }
        fixes
    }

    fn read_object(&mut self, object: &Value, topic: &str) -> Parsed<VehicleFix> {
        if object["position"].is_object() && object["device"].is_object() {
            self.read_traccar(object)
        } else if object["_type"].is_string() {
            self.read_owntracks(object, topic)
        } else {
            self.read_fields(object.as_object().ok_or("not a JSON object")?)
        }
    }

    fn read_traccar(&mut self, forwarded: &Value) -> Parsed<VehicleFix> {
        let position = &forwarded["position"];
        let vehicle = id_text(&forwarded["device"]["uniqueId"]).ok_or("a Traccar device with no uniqueId")?;
        self.admit(&vehicle, Quality::of_json(&position["valid"], &position["accuracy"]))?;
        let fix = Fix {
            time: self.clock.parse_json(&position["fixTime"])?,
            at: point(&position["latitude"], &position["longitude"])?,
            occupied: json_occupancy(&position["attributes"]["occupied"])?,
        };
        Ok((vehicle, fix))
    }

    fn read_owntracks(&mut self, message: &Value, topic: &str) -> Parsed<VehicleFix> {
        match message["_type"].as_str() {
            Some("location") => {}
            Some("encrypted") => return Err("encrypted; clear the encryption key in OwnTracks"),
            _ => return Err(NO_LOCATION),
        }
        let fix = Fix {
            time: self.clock.parse_json(&message["tst"])?,
            at: point(&message["lat"], &message["lon"])?,
            occupied: json_occupancy(&message["occupied"])?,
        };
        // The app publishes to BASE/USER/DEVICE. A shorter topic is one that many phones are forwarded to.
        let is_one_phones = topic.split('/').count() >= 3;
        let topic = message["topic"].as_str().or(is_one_phones.then_some(topic));
        let device = topic.map(|topic| topic.trim_start_matches("owntracks/").to_owned());
        let vehicle = self.or_given(device.or(id_text(&message["tid"])))?;
        self.admit(&vehicle, Quality::of_json(&Value::Null, &message["acc"]))?;
        Ok((vehicle, fix))
    }

    fn read_fields(&mut self, object: &Map<String, Value>) -> Parsed<VehicleFix> {
        let fields = Fields::named(object, self.options.columns.as_deref())?;
        let time = fields.read_time(&mut self.clock)?;
        let vehicle = id_text(fields.get(self.vehicle_column(&fields.columns)));
        let vehicle = self.or_given(vehicle)?;
        self.admit(&vehicle, fields.quality())?;
        Ok((vehicle, fields.fix(time)?))
    }

    /// A bare `id`, or a name such as `imei`, is the vehicle unless `--vehicle` is given.
    fn vehicle_column(&self, columns: &Columns) -> Option<usize> {
        columns.vehicle.or(if self.options.vehicle.is_none() { columns.id.or(columns.likely_vehicle) } else { None })
    }

    fn or_given(&self, vehicle: Option<String>) -> Parsed<String> {
        if self.vehicle_in_topic.is_some_and(|place| place.outranks_message) {
            return self.topic_level.clone().ok_or("its topic has fewer levels than --vehicle-level");
        }
        vehicle.or_else(|| self.options.vehicle.clone()).or_else(|| self.topic_level.clone()).ok_or(NO_VEHICLE)
    }

    /// None for a header, or an empty line.
    fn read_line(&mut self, line: &[u8]) -> Option<Parsed<VehicleFix>> {
        let line = line.trim_ascii();
        if line.is_empty() {
            return None;
        }
        let fix = self.read_row(line);
        let Some(header) = fix.is_err().then(|| self.as_header(line)).flatten() else { return Some(fix) };
        let is_listed = matches!(Naming::new(self.options.columns.as_deref()), Naming::InOrder(_));
        if self.takes_header && !is_listed {
            self.layout = Some(header);
        }
        None
    }

    fn as_header(&self, line: &[u8]) -> Option<Layout> {
        let naming = Naming::new(self.options.columns.as_deref());
        SEPARATORS.into_iter().find_map(|separator| {
            let row = cells(line, separator);
            let names: Vec<String> = row.iter().map(|name| String::from_utf8_lossy(name).trim().into()).collect();
            let columns = naming.columns(&names).ok()?;
            columns.has_points().then_some(Layout { columns, names })
        })
    }

    fn read_row(&mut self, line: &[u8]) -> Parsed<VehicleFix> {
        let Layout { columns, names } = self
            .layout
            .as_ref()
            .ok_or("not JSON; for CSV lines, list their columns, as in --columns vehicle,time,lat,lon")?;
        let mut rows = SEPARATORS.into_iter().filter(|separator| line.contains(separator)).map(|by| cells(line, by));
        let row = rows.find(|row| row.len() == names.len()).ok_or("wrong number of cells")?;
        let time = rows::time(&row, columns, &mut self.clock)?;
        let fix = columns.position(&row).and_then(|[lon, lat]| {
            Ok(Fix { time, at: Fix::position(lat, lon)?, occupied: occupancy(cell(&row, columns.occupied))? })
        });
        let vehicle = match self.vehicle_column(columns) {
            Some(column) => Some(vehicle_id(text(cell(&row, Some(column)))?).into_owned()),
            None => None,
        };
        let vehicle = self.or_given(vehicle)?;
        self.admit(&vehicle, columns.quality(&row))?;
        Ok((vehicle, fix?))
    }
}

fn point(lat: &Value, lon: &Value) -> Parsed<roads::Point> {
    let (lat, lon) = lat.as_f64().zip(lon.as_f64()).ok_or("no position")?;
    Fix::position(lat, lon)
}

/// Only a line with quotes is worth building a CSV reader for.
fn cells(line: &[u8], separator: u8) -> ByteRecord {
    if !line.contains(&b'"') {
        return line.split(|&byte| byte == separator).collect();
    }
    let reader = ReaderBuilder::new().delimiter(separator).has_headers(false).from_reader(line);
    reader.into_byte_records().find_map(Result::ok).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(columns: &str, messages: &[&str]) -> Vec<Parsed<String>> {
        let columns = (!columns.is_empty()).then(|| columns.split(',').map(Into::into).collect());
        let mut reader = MessageReader::new(ReadOptions { columns, ..Default::default() }, true).unwrap();
        let fixes = messages.iter().flat_map(|message| reader.read(message.as_bytes(), "owntracks/ann/phone"));
        let vehicle = |(vehicle, fix): VehicleFix| {
            assert_eq!((fix.time, fix.at.lon_lat()), (1_211_036_400_000, [2.5, 1.5]));
            vehicle
        };
        fixes.map(|fix| fix.map(vehicle)).collect()
    }

    #[test]
    fn every_kind_of_message_gives_its_vehicle_and_fix() {
        let own = r#"{"vehicle": 17, "time": 1211036400, "lat": 1.5, "lon": 2.5}"#;
        let cases: [(&str, &[&str], &str); 7] = [
            ("", &[own], "17"),
            ("", &[&format!(r#"{{"fixes": [{own}]}}"#)], "17"),
            ("", &[r#"{"_type": "location", "tid": "an", "tst": 1211036400, "lat": 1.5, "lon": 2.5}"#], "ann/phone"),
            (
                "",
                &[
                    r#"{"position": {"fixTime": "2008-05-17T15:00:00.000+00:00", "latitude": 1.5, "longitude": 2.5, "valid": true},
                      "device": {"id": 3, "uniqueId": "864"}}"#,
                ],
                "864",
            ),
            ("vehicle=plate,time=seen", &[r#"{"plate": "a", "seen": 1211036400, "lat": 1.5, "lon": 2.5}"#], "a"),
            ("vehicle,time,lat,lon", &["Vehicle,Time,Lat,Lon", "\"a,b\",1211036400,1.5,2.5\r\n"], "a,b"),
            ("", &["\u{feff}Lon;Lat;Cab;Time", "2,5;1,5;a;2008-05-17 15:00"], "a"),
        ];
        for (columns, messages, vehicle) in cases {
            assert_eq!(read(columns, messages), [Ok(vehicle.into())], "{messages:?}");
        }
    }

    #[test]
    fn a_phones_own_topic_names_it_whatever_its_base() {
        let mut reader = MessageReader::new(ReadOptions::default(), true).unwrap();
        let message = br#"{"_type": "location", "tid": "an", "tst": 1211036400, "lat": 1.5, "lon": 2.5}"#;
        for (topic, vehicle) in [("fleet/ann/phone", "fleet/ann/phone"), ("positions", "an")] {
            let fix = reader.read(message, topic).into_iter().next().unwrap();
            assert_eq!(fix.unwrap().0, vehicle);
        }
    }

    #[test]
    fn a_bad_message_gives_its_cause() {
        let too_large = "x".repeat(MAX_MESSAGE_BYTES + 1);
        let too_deep = "[".repeat(100_000);
        let cases = [
            ("", "empty"),
            ("{", "malformed"),
            (&too_deep, "malformed"),
            (&too_large, "over 1 MiB"),
            ("a,1,2,3", "--columns"),
            (r#"{"_type": "lwt"}"#, "no location"),
            (r#"{"position": {"valid": false}, "device": {"uniqueId": "864"}}"#, "not valid"),
            (r#"{"_type": "location", "tst": 1211036400, "lat": 1.5, "lon": 2.5, "acc": 900}"#, "accuracy"),
            (r#"{"time": 1211036400, "lat": 1.5, "lon": 2.5}"#, "no vehicle"),
        ];
        for (message, cause) in cases {
            assert!(matches!(read("", &[message])[..], [Err(given)] if given.contains(cause)), "{cause}");
        }
    }
}
