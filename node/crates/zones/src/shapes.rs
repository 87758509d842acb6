//! Zones from shapefiles, and from well-known text in a table.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use serde_json::{Value, json};
use shapefile::dbase::{self, FieldValue};
use shapefile::{PolygonRing, Shape, ShapeReader};
use traces::{Source, Table};
use wkt::Wkt;

use crate::zone::projected;
use crate::{Polygon, Zone};

type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

const MAX_MEMBER_BYTES: u64 = 1 << 30;

pub fn read_loose(path: &Path) -> Fallible<Vec<Zone>> {
    let beside = |extension: &str| {
        [extension.to_owned(), extension.to_uppercase()].iter().find_map(|e| std::fs::read(path.with_extension(e)).ok())
    };
    shapefile(&std::fs::read(path)?, beside("dbf"), beside("prj"))
}

pub fn read_zipped(path: &Path) -> Fallible<Vec<Zone>> {
    let mut archive = zip::ZipArchive::new(File::open(path)?)?;
    let mut member = |extension: &str| -> Fallible<Option<Vec<u8>>> {
        let names = (0..archive.len()).filter_map(|at| Some((at, archive.by_index_raw(at).ok()?.enclosed_name()?)));
        let fits = |name: &Path| {
            name.extension().is_some_and(|e| e.eq_ignore_ascii_case(extension)) && !name.starts_with("__MACOSX")
        };
        match names.filter(|(_, name)| fits(name)).collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [(at, _)] => {
                let mut bytes = Vec::new();
                archive.by_index(at)?.take(MAX_MEMBER_BYTES).read_to_end(&mut bytes)?;
                Ok(Some(bytes))
            }
            _ => Err("the archive holds several shapefiles; unzip it and name one".into()),
        }
    };
    shapefile(&member("shp")?.ok_or("the archive holds no .shp file")?, member("dbf")?, member("prj")?)
}

fn shapefile(shp: &[u8], dbf: Option<Vec<u8>>, prj: Option<Vec<u8>>) -> Fallible<Vec<Zone>> {
    if let Some(system) = prj.as_deref().map(String::from_utf8_lossy).filter(|text| text.trim().starts_with("PROJ")) {
        return Err(projected(system.split('"').nth(1).unwrap_or("unnamed")).into());
    }
    let mut table = dbase::Reader::new(Cursor::new(dbf.ok_or("the shapefile's .dbf is missing")?))?;
    let names: Vec<String> = table.fields().iter().map(|field| field.name().to_owned()).collect();
    let (shapes, records) = (ShapeReader::new(Cursor::new(shp))?.read()?, table.read()?);
    if shapes.len() != records.len() {
        return Err(format!("it has {} shapes but {} records", shapes.len(), records.len()).into());
    }
    let zone = |(shape, record): (Shape, dbase::Record)| {
        let polygons = match shape {
            Shape::Polygon(shape) => grouped(shape.rings(), |point| [point.x, point.y]),
            Shape::PolygonM(shape) => grouped(shape.rings(), |point| [point.x, point.y]),
            Shape::PolygonZ(shape) => grouped(shape.rings(), |point| [point.x, point.y]),
            _ => Vec::new(),
        };
        Zone::new(names.iter().filter_map(|name| Some((name.clone(), value(record.get(name)?)))).collect(), polygons)
    };
    Ok(shapes.into_iter().zip(records).map(zone).collect())
}

/// A shapefile lists rings in any order.
fn grouped<P>(rings: &[PolygonRing<P>], position: fn(&P) -> [f64; 2]) -> Vec<Polygon> {
    let (outer, holes): (Vec<_>, Vec<_>) = rings.iter().partition(|ring| matches!(ring, PolygonRing::Outer(_)));
    let ring = |ring: &PolygonRing<P>| ring.points().iter().map(position).collect::<Vec<_>>();
    let mut polygons: Vec<Polygon> = outer.into_iter().map(|outer| vec![ring(outer)]).collect();
    holes.into_iter().for_each(|hole| crate::zone::add_hole(&mut polygons, ring(hole)));
    polygons
}

fn value(field: &FieldValue) -> Value {
    match field {
        FieldValue::Character(text) => json!(text),
        FieldValue::Memo(text) => json!(text),
        FieldValue::Numeric(Some(number)) if number.fract() == 0.0 && number.abs() < 1e15 => json!(*number as i64),
        FieldValue::Numeric(number) => json!(number),
        FieldValue::Float(number) => json!(number),
        FieldValue::Double(number) | FieldValue::Currency(number) => json!(number),
        FieldValue::Integer(number) => json!(number),
        FieldValue::Logical(truth) => json!(truth),
        FieldValue::Date(date) => json!(date.map(|date| date.to_string())),
        FieldValue::DateTime(time) => json!(time.to_unix_timestamp()),
    }
}

pub fn read_table(source: Source) -> Fallible<Vec<Zone>> {
    let (mut table, column) = Table::of_shapes(source, None)?;
    let (mut row, mut zones) = (csv::ByteRecord::new(), Vec::new());
    while let Some(line) = table.next_row(&mut row)? {
        let text = |at| String::from_utf8_lossy(traces::cell(&row, Some(at))).into_owned();
        let polygons = well_known(&text(column)).map_err(|cause| format!("line {line}: {cause}"))?;
        let others = table.header.iter().enumerate().filter(|(at, _)| *at != column);
        zones.push(Zone::new(others.map(|(at, name)| (name.clone(), text(at).into())).collect(), polygons));
    }
    Ok(zones)
}

fn well_known(text: &str) -> Fallible<Vec<Polygon>> {
    let text = match text.split_once(';') {
        Some((system, _)) if !system.ends_with("4326") => return Err(projected(system).into()),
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
