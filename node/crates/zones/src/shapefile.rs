//! Zones from shapefiles, loose or zipped.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use ::shapefile::dbase::encoding::{DynEncoding, EncodingRs};
use ::shapefile::dbase::{self, FieldIndex, FieldType, FieldValue};
use ::shapefile::{PolygonRing, Shape, ShapeReader};
use serde_json::{Map, Value, json};

use crate::zone::{Polygon, Zone, add_hole, projected};

type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

const MAX_MEMBER_BYTES: u64 = 1 << 30;
/// The byte of a .dbf that names its code page. GDAL writes this mark by default, and means Latin-1 by it.
const LANGUAGE_AT: usize = 29;
const ANSI: u8 = 0x57;

pub fn read_loose(path: &Path) -> Fallible<Vec<Zone>> {
    let shp = std::fs::read(path)?;
    let beside = |extension: &str| {
        let spellings = [extension.to_owned(), extension.to_uppercase()];
        Ok(spellings.iter().find_map(|spelling| std::fs::read(path.with_extension(spelling)).ok()))
    };
    read(&shp, beside)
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
    read(&member("shp")?.ok_or("the archive holds no .shp file")?, member)
}

/// `beside` gives the file with another extension, if there is one.
fn read(shp: &[u8], mut beside: impl FnMut(&str) -> Fallible<Option<Vec<u8>>>) -> Fallible<Vec<Zone>> {
    let system = String::from_utf8_lossy(&beside("prj")?.unwrap_or_default()).into_owned();
    if system.trim().starts_with("PROJ") {
        return Err(projected(system.split('"').nth(1).unwrap_or("unnamed")).into());
    }
    let dbf = Cursor::new(beside("dbf")?.ok_or("the shapefile's .dbf is missing")?);
    let is_ansi = dbf.get_ref().get(LANGUAGE_AT) == Some(&ANSI);
    let mut table = match beside("cpg")?.filter(|name| !name.trim_ascii().is_empty()) {
        Some(name) => dbase::File::open_with_encoding(dbf, encoding(&String::from_utf8_lossy(&name))?)?,
        None if is_ansi => dbase::File::open_with_encoding(dbf, encoding("latin1")?)?,
        None => dbase::File::open(dbf)
            .map_err(|cause| format!("{cause}; name the .dbf's encoding in a .cpg file beside it"))?,
    };
    let shapes = ShapeReader::new(Cursor::new(shp))?.read()?;
    if shapes.len() != table.num_records() {
        return Err(format!("it has {} shapes but {} records", shapes.len(), table.num_records()).into());
    }
    let fields = table.fields().to_vec();
    let mut zones = Vec::new();
    for (number, shape) in shapes.into_iter().enumerate() {
        let Some(mut record) = table.record(number) else { break };
        if record.is_deleted()? {
            continue;
        }
        let mut properties = Map::new();
        for (at, field) in fields.iter().enumerate() {
            let value = match record.read_field(FieldIndex(at)) {
                // GDAL writes a missing date as zeros.
                Err(_) if field.field_type() == FieldType::Date => Value::Null,
                read => value(&read?),
            };
            if value.as_str().is_some_and(|text| text.contains(char::REPLACEMENT_CHARACTER)) {
                let cure = "name it in a .cpg file beside the .dbf, as in 1252";
                return Err(format!("record {}: {} is in another encoding; {cure}", number + 1, field.name()).into());
            }
            properties.insert(field.name().into(), value);
        }
        zones.push(Zone::new(properties, polygons(shape)));
    }
    Ok(zones)
}

/// From a .cpg file.
fn encoding(name: &str) -> Fallible<DynEncoding> {
    let by_label =
        || encoding_rs::Encoding::for_label(name.as_bytes()).map(|encoding| EncodingRs::from(encoding).into());
    Ok(by_label()
        .or_else(|| DynEncoding::from_name(name))
        .ok_or(format!("its .cpg names an unknown encoding, {name:?}"))?)
}

fn polygons(shape: Shape) -> Vec<Polygon> {
    match shape {
        Shape::Polygon(shape) => grouped(shape.rings(), |point| [point.x, point.y]),
        Shape::PolygonM(shape) => grouped(shape.rings(), |point| [point.x, point.y]),
        Shape::PolygonZ(shape) => grouped(shape.rings(), |point| [point.x, point.y]),
        _ => Vec::new(),
    }
}

/// A shapefile lists rings in any order.
fn grouped<P>(rings: &[PolygonRing<P>], position: fn(&P) -> [f64; 2]) -> Vec<Polygon> {
    let (outer, holes): (Vec<_>, Vec<_>) = rings.iter().partition(|ring| matches!(ring, PolygonRing::Outer(_)));
    let ring = |ring: &PolygonRing<P>| ring.points().iter().map(position).collect::<Vec<_>>();
    let mut polygons: Vec<Polygon> = outer.into_iter().map(|outer| vec![ring(outer)]).collect();
    holes.into_iter().for_each(|hole| add_hole(&mut polygons, ring(hole)));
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
