//! GeoJSON, whole or as a sequence: points with a time property, and lines with or without a list of times.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::objects::{Fields, SAMPLE, id_text, repeats};
use super::{Feed, Outcome, Parsed, edges};
use crate::position::is_in_degrees;
use crate::time::Clock;
use crate::{Fix, Source};

#[derive(Deserialize)]
struct Document<'a> {
    #[serde(borrow)]
    features: Option<Vec<&'a RawValue>>,
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(default)]
    crs: Value,
}

pub fn read(source: Source, feed: &mut Feed) -> Outcome {
    let bytes = source.whole_json().map_err(|cause| feed.io(cause))?;
    let mut features = Vec::new();
    for whole in serde_json::Deserializer::from_slice(&bytes).into_iter::<&RawValue>() {
        let whole = whole.map_err(|cause| feed.broken(cause))?;
        let Ok(Document { features: inner, kind: Some(_), crs }) = serde_json::from_str(whole.get()) else {
            return Err(feed.not_a_trace("it is JSON, but not GeoJSON"));
        };
        if let Some(system) = crs["properties"]["name"].as_str().filter(|system| !is_in_degrees(system)) {
            let cure = "convert it with: ogr2ogr -t_srs EPSG:4326 out.geojson FILE";
            return Err(feed.broken(format!("its coordinates are projected ({system}); {cure}")));
        }
        features.extend(inner.unwrap_or(vec![whole]));
    }
    let mut clock = feed.clock(None);
    let sample: Vec<Value> =
        features.iter().take(SAMPLE).filter_map(|raw| serde_json::from_str(raw.get()).ok()).collect();
    let id_is_vehicle = id_is_vehicle(&sample, &mut clock);
    drop(sample);
    feed.unit = "feature ";
    for (number, raw) in (1..).zip(features) {
        let feature = serde_json::from_str(raw.get()).map_err(|cause| feed.broken(cause))?;
        Feature::new(&feature).read(number, id_is_vehicle, &mut clock, feed)?;
    }
    Ok(())
}

/// It is if it repeats, or if lines with ids are under way at one time.
fn id_is_vehicle(sample: &[Value], clock: &mut Clock) -> bool {
    let features: Vec<Feature> = sample.iter().map(Feature::new).filter(|feature| feature.id().is_some()).collect();
    let mut span =
        |times: &Vec<Value>| Some([clock.parse_json(times.first()?).ok()?, clock.parse_json(times.last()?).ok()?]);
    let mut spans: Vec<[i64; 2]> = features.iter().filter_map(|feature| span(feature.times().as_array()?)).collect();
    spans.sort_unstable();
    repeats(features.iter().filter_map(Feature::id))
        || spans.array_windows().any(|[earlier, later]| later[0] < earlier[1])
}

struct Feature<'a> {
    whole: &'a Value,
    geometry: &'a Value,
    fields: Fields<'a>,
}

impl<'a> Feature<'a> {
    fn new(whole: &'a Value) -> Self {
        let geometry = whole.get("temporalGeometry").or(whole.get("geometry")).unwrap_or(whole);
        Self { whole, geometry, fields: Fields::of(whole["properties"].as_object()) }
    }

    fn id(&self) -> Option<String> {
        id_text(self.fields.get(self.fields.columns.id)).or_else(|| id_text(&self.whole["id"]))
    }

    /// Of a line's points; null where it has none.
    fn times(&self) -> &'a Value {
        let properties = &self.whole["properties"];
        let named = ["coordTimes", "times", "timestamps", "datetimes"].map(|name| &properties[name]);
        let others = [&properties["coordinateProperties"]["times"], &self.geometry["datetimes"], self.fields.time()];
        named.into_iter().chain(others).find(|times| times.is_array()).unwrap_or(&Value::Null)
    }

    fn read(&self, number: u64, id_is_vehicle: bool, clock: &mut Clock, feed: &mut Feed) -> Outcome {
        let properties = &self.whole["properties"];
        // What `match` draws has edges too, but no id.
        if properties["edges"].is_array() && !properties["id"].is_null() {
            return edges::read_object(properties, number, clock, feed);
        }
        let vehicle =
            id_text(self.fields.get(self.fields.columns.vehicle)).or_else(|| self.id().filter(|_| id_is_vehicle));
        let vehicle = vehicle.as_deref();
        let likely = self.fields.likely_vehicle(feed).filter(|_| vehicle.is_none());
        let timed = |at: &Value, time: Parsed<i64>, clock: &mut Clock, feed: &mut Feed| {
            let time = time.map(|time| feed.place_in_order(clock, vehicle, time));
            let fix = position(at).and_then(|at| Ok(Fix { at, time: time?, occupied: self.fields.occupied()? }));
            match &likely {
                Some(value) => feed.fix_of_likely(number, value, fix),
                None => feed.fix(number, vehicle, fix),
            }
        };
        let coordinates = &self.geometry["coordinates"];
        let times = self.times();
        let lines: Vec<_> = match self.geometry["type"].as_str() {
            Some("Point") => {
                return match feed.options.admit(self.fields.quality()) {
                    Ok(()) => timed(coordinates, self.fields.read_time(clock), clock, feed),
                    Err(cause) => feed.skip(number, cause),
                };
            }
            Some("LineString" | "MultiPoint" | "MovingPoint") => vec![(coordinates, times)],
            Some("MultiLineString") => items(coordinates).enumerate().map(|(at, line)| (line, &times[at])).collect(),
            _ => return feed.skip(number, "neither a point nor a line"),
        };
        for (line, times) in lines {
            let mut untimed = Vec::new();
            for (at, point) in items(line).enumerate() {
                match position(point) {
                    Ok(point) if times.is_null() => untimed.push((number, point)),
                    _ => timed(point, clock.parse_json(&times[at]), clock, feed)?,
                }
            }
            feed.untimed(vehicle, &untimed, false)?;
        }
        Ok(())
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn position(pair: &Value) -> Parsed<roads::Point> {
    let (lon, lat) = pair[0].as_f64().zip(pair[1].as_f64()).ok_or("unreadable position")?;
    Fix::position(lat, lon)
}
