//! GeoJSON: points with a time property, and lines with or without a list of times.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Feed, Outcome, Parsed, json_occupancy};
use crate::columns::Columns;
use crate::time::Clock;
use crate::{Fix, Source};

#[derive(Deserialize)]
struct Document<'a> {
    #[serde(borrow)]
    features: Option<Vec<&'a RawValue>>,
    #[serde(rename = "type")]
    kind: Option<String>,
}

pub fn read(source: Source, feed: &mut Feed) -> Outcome {
    let bytes = source.whole().map_err(|cause| feed.io(cause))?;
    let (mut clock, mut number) = (feed.clock(None), 0);
    feed.unit = "feature ";
    for whole in serde_json::Deserializer::from_slice(&bytes).into_iter::<&RawValue>() {
        let whole = whole.map_err(|cause| feed.broken(cause))?;
        let Ok(Document { features, kind: Some(_) }) = serde_json::from_str(whole.get()) else {
            return Err(feed.not_a_trace("it is JSON, but not GeoJSON"));
        };
        for feature in features.unwrap_or(vec![whole]) {
            number += 1;
            let feature = serde_json::from_str(feature.get()).map_err(|cause| feed.broken(cause))?;
            read_feature(&feature, number, &mut clock, feed)?;
        }
    }
    Ok(())
}

fn read_feature(feature: &Value, number: u64, clock: &mut Clock, feed: &mut Feed) -> Outcome {
    let (geometry, properties) = (feature.get("geometry").unwrap_or(feature), &feature["properties"]);
    let (names, values): (Vec<_>, Vec<_>) = properties.as_object().into_iter().flatten().unzip();
    let columns = Columns::find(&names);
    let property = |column: Option<usize>| column.map_or(&Value::Null, |at| values[at]);
    let text =
        |value: &Value| value.as_str().map(str::to_owned).or_else(|| (!value.is_null()).then(|| value.to_string()));
    let vehicle = text(property(columns.vehicle));
    let occupied = json_occupancy(property(columns.occupied));
    let mut timed = |at, time| Ok(Fix { at: position(at)?, time: clock.parse_json(time)?, occupied: occupied? });

    let coordinates = &geometry["coordinates"];
    let lists = [
        &properties["coordTimes"],
        &properties["coordinateProperties"]["times"],
        &properties["times"],
        &properties["timestamps"],
    ];
    let times =
        lists.into_iter().chain([property(columns.time)]).find(|times| times.is_array()).unwrap_or(&Value::Null);
    let lines: Vec<_> = match geometry["type"].as_str() {
        Some("Point") => {
            return feed.fix(number, vehicle.as_deref(), timed(coordinates, property(columns.time.or(columns.date))));
        }
        Some("LineString" | "MultiPoint") => vec![(coordinates, times)],
        Some("MultiLineString") => items(coordinates).enumerate().map(|(at, line)| (line, &times[at])).collect(),
        _ => return feed.skip(number, "neither a point nor a line"),
    };
    for (line, times) in lines {
        let mut untimed = Vec::new();
        for (at, point) in items(line).enumerate() {
            match position(point) {
                Ok(point) if times.is_null() => untimed.push((number, point)),
                _ => feed.fix(number, vehicle.as_deref(), timed(point, &times[at]))?,
            }
        }
        feed.untimed(vehicle.as_deref(), &untimed, false)?;
    }
    Ok(())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn position(pair: &Value) -> Parsed<roads::Point> {
    let (lon, lat) = pair[0].as_f64().zip(pair[1].as_f64()).ok_or("unreadable position")?;
    Fix::position(lat, lon)
}
