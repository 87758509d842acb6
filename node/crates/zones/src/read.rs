//! Reads a zone file of any format, checks it and names its zones.

use std::path::Path;

use traces::{Foreign, Source};

use crate::zone::text;
use crate::{Zone, ZoneSet, geojson, shapefile, table};

#[derive(Debug, thiserror::Error)]
#[error("{path}: {cause}")]
pub struct ZonesError {
    path: String,
    cause: String,
}

/// `id` is the property that names a zone. Without it: `name` or `id` in any case,
/// else the feature's own id, else its number from 1.
pub fn read(path: &Path, id: Option<&str>) -> Result<ZoneSet, ZonesError> {
    let zones = || -> Result<_, Box<dyn std::error::Error>> {
        let source = Source::open(path, &Default::default())?;
        if let Some(foreign) = Foreign::of(&source) {
            return Err(foreign.as_zones().into());
        }
        match source.first_byte() {
            _ if source.head.starts_with(b"PK\x03\x04") => shapefile::read_zipped(path),
            _ if source.plain_name().ends_with(".shp") => shapefile::read_loose(path),
            Some(b'{') => Ok(geojson::read(&source.whole_json()?)?),
            _ => table::read(source),
        }
    };
    let path = path.display().to_string();
    let named = zones().map_err(|cause| cause.to_string()).and_then(|zones| named(zones, id));
    named.map_err(|cause| ZonesError {
        cause: cause.trim_start_matches(&path).trim_start_matches([':', ' ']).into(),
        path,
    })
}

/// Like [`read`], for GeoJSON in memory.
pub fn parse(geojson: &[u8], id: Option<&str>) -> Result<ZoneSet, String> {
    named(geojson::read(geojson)?, id)
}

fn named(mut zones: Vec<Zone>, id: Option<&str>) -> Result<ZoneSet, String> {
    if zones.iter().all(|zone| zone.polygons.is_empty()) {
        return Err("it holds no polygons".into());
    }
    let mut names: Vec<String> = zones.iter().flat_map(|zone| zone.properties.keys().cloned()).collect();
    names.sort();
    names.dedup();
    let like = |wanted: &str| {
        names.iter().find(|name| *name == wanted).or(names.iter().find(|name| name.eq_ignore_ascii_case(wanted)))
    };
    let property = match id {
        Some(id) => {
            Some(like(id).ok_or_else(|| format!("no zone has the property {id:?}; there are: {}", names.join(", ")))?)
        }
        None => like("name").or(like("id")),
    };
    for (at, zone) in zones.iter_mut().enumerate() {
        let given = property.and_then(|name| zone.properties.get(name)).map(text);
        zone.id = given.into_iter().chain([zone.id.clone()]).find(|id| !id.is_empty()).unwrap_or((at + 1).to_string());
        zone.check()?;
        zone.wrap();
    }
    Ok(ZoneSet { zones })
}
