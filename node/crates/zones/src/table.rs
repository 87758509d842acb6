//! Zones from a table with a column of geometry: well-known text, or GeoParquet.

use traces::{Source, Table};
use wkt::Wkt;

use crate::zone::{Polygon, Zone, projected};

type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

pub fn read(source: Source) -> Fallible<Vec<Zone>> {
    let (mut table, column) = Table::of_shapes(source)?;
    let (mut row, mut zones) = (csv::ByteRecord::new(), Vec::new());
    while let Some(line) = table.next_row(&mut row)? {
        let cells = row.iter().map(|cell| std::str::from_utf8(cell.trim_ascii())).collect::<Result<Vec<_>, _>>();
        let cells = cells.map_err(|_| format!("line {line}: text that is not UTF-8 (save the file as UTF-8)"))?;
        let text = |at: usize| cells.get(at).copied().unwrap_or_default();
        let polygons = well_known(text(column)).map_err(|cause| format!("line {line}: {cause}"))?;
        let others = table.header.iter().enumerate().filter(|(at, _)| *at != column);
        zones.push(Zone::new(others.map(|(at, name)| (name.clone(), text(at).into())).collect(), polygons));
    }
    Ok(zones)
}

fn well_known(text: &str) -> Fallible<Vec<Polygon>> {
    let text = match text.split_once(';') {
        Some((system, _)) if !traces::is_in_degrees(system) => return Err(projected(system).into()),
        Some((_, text)) => text,
        None if text.is_empty() => return Ok(Vec::new()),
        None => text,
    };
    // The parser recurses into collections.
    if text.to_ascii_uppercase().matches("COLLECTION").count() > 16 {
        return Err("geometry collections are nested over the limit of 16".into());
    }
    Ok(wkt_polygons(&text.parse().map_err(|cause| format!("not well-known text: {cause}"))?))
}

fn wkt_polygons(geometry: &Wkt<f64>) -> Vec<Polygon> {
    let rings = |polygon: &wkt::types::Polygon<f64>| {
        polygon.rings().iter().map(|ring| ring.coords().iter().map(|at| [at.x, at.y]).collect()).collect()
    };
    match geometry {
        Wkt::Polygon(polygon) => vec![rings(polygon)],
        Wkt::MultiPolygon(many) => many.polygons().iter().map(rings).collect(),
        Wkt::GeometryCollection(many) => many.geometries().iter().flat_map(wkt_polygons).collect(),
        _ => Vec::new(),
    }
}
