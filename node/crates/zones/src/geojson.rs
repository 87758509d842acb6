//! Zones from GeoJSON, whole or as a sequence. Coordinates are parsed straight into arrays, since a set may have millions.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::zone::projected;
use crate::{Polygon, Zone};

/// Any GeoJSON object.
#[derive(Deserialize)]
struct Object<'a> {
    #[serde(rename = "type")]
    kind: String,
    #[serde(borrow)]
    coordinates: Option<&'a RawValue>,
    geometry: Option<Box<Self>>,
    geometries: Option<Vec<Self>>,
    features: Option<Vec<Self>>,
    properties: Option<Map<String, Value>>,
    id: Option<Value>,
    crs: Option<Value>,
}

/// A position, with the height and the measure that some files add.
#[derive(Deserialize)]
struct Position(f64, f64, #[serde(default)] IgnoredAny, #[serde(default)] IgnoredAny);

pub fn read(text: &[u8]) -> Result<Vec<Zone>, String> {
    let mut features = Vec::new();
    for root in serde_json::Deserializer::from_slice(text).into_iter::<Object>() {
        let mut root = root.map_err(|cause| format!("not GeoJSON: {cause}"))?;
        let system = root.crs.as_ref().and_then(|crs| crs["properties"]["name"].as_str());
        if let Some(name) = system.filter(|name| !traces::is_in_degrees(name)) {
            return Err(projected(name));
        }
        features.extend(root.features.take().unwrap_or_else(|| vec![root]));
    }
    let zone = |(at, feature): (usize, Object)| {
        let polygons = polygons(&feature).map_err(|cause| format!("feature {}: {cause}", at + 1))?;
        let mut zone = Zone::new(feature.properties.unwrap_or_default(), polygons);
        zone.id = feature.id.as_ref().map(crate::zone::text).unwrap_or_default();
        Ok(zone)
    };
    features.into_iter().enumerate().map(zone).collect()
}

fn polygons(object: &Object) -> serde_json::Result<Vec<Polygon>> {
    let coordinates = object.coordinates.map_or("[]", RawValue::get);
    let parsed: Vec<Vec<Vec<Position>>> = match object.kind.as_str() {
        "Polygon" => vec![serde_json::from_str(coordinates)?],
        "MultiPolygon" => serde_json::from_str(coordinates)?,
        _ => {
            let inner = object.geometry.as_deref().into_iter().chain(object.geometries.iter().flatten());
            return Ok(inner.map(polygons).collect::<Result<Vec<_>, _>>()?.concat());
        }
    };
    let ring = |ring: Vec<Position>| ring.into_iter().map(|Position(x, y, ..)| [x, y]).collect();
    Ok(parsed.into_iter().map(|polygon| polygon.into_iter().map(ring).collect()).collect())
}
