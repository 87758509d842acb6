//! Tables as CSV, JSON Lines and GeoJSON. A point has columns for its degrees, so only GeoJSON writes it as geometry.

use std::fmt::Write as _;
use std::io::Write;

use anyhow::Result;
use serde::ser::{Serialize, SerializeMap, Serializer};
use traces::time;

use super::table::{Cell, Column, Kind, TableWriter};
use crate::sheet::push_cell;

pub struct CsvWriter<'a> {
    out: csv::Writer<&'a mut (dyn Write + Send)>,
    record: csv::ByteRecord,
    text: String,
}

impl<'a> CsvWriter<'a> {
    pub fn new(columns: &[Column], out: &'a mut (dyn Write + Send)) -> Result<Self> {
        let mut out = csv::Writer::from_writer(out);
        out.write_record(columns.iter().filter(|column| column.kind != Kind::Point).map(|column| column.name))?;
        Ok(Self { out, record: csv::ByteRecord::new(), text: String::new() })
    }
}

/// A list has spaces between its items, and a line is well-known text.
fn write_as_text(cell: Cell, text: &mut String) -> std::fmt::Result {
    match cell {
        Cell::Null | Cell::Point(_) => Ok(()),
        Cell::Text(value) => text.write_str(value),
        Cell::Whole(value) => write!(text, "{value}"),
        Cell::Number(value) => write!(text, "{value}"),
        Cell::Truth(value) => text.write_str(if value { "1" } else { "0" }),
        Cell::Time(value) => text.write_str(&time::format(value).unwrap_or_default()),
        Cell::Texts(items) => text.write_str(&items.join(" ")),
        Cell::Numbers(items) => text.write_str(&Vec::from_iter(items.iter().map(f64::to_string)).join(" ")),
        Cell::Line(points) => {
            let points: Vec<String> = points.iter().map(|[lon, lat]| format!("{lon} {lat}")).collect();
            write!(text, "LINESTRING ({})", points.join(", "))
        }
    }
}

impl TableWriter for CsvWriter<'_> {
    fn row(&mut self, cells: &[Cell]) -> Result<()> {
        self.record.clear();
        for &cell in cells {
            self.text.clear();
            write_as_text(cell, &mut self.text)?;
            match cell {
                Cell::Point(_) => {}
                Cell::Text(_) | Cell::Texts(_) => push_cell(&mut self.record, self.text.as_bytes()),
                _ => self.record.push_field(self.text.as_bytes()),
            }
        }
        Ok(self.out.write_byte_record(&self.record)?)
    }

    fn finish(&mut self) -> Result<()> {
        Ok(self.out.flush()?)
    }
}

impl Serialize for Cell<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(serde::Serialize)]
        struct Geometry<T> {
            r#type: &'static str,
            coordinates: T,
        }
        match *self {
            Self::Null => serializer.serialize_none(),
            Self::Text(value) => value.serialize(serializer),
            Self::Whole(value) => value.serialize(serializer),
            Self::Number(value) => value.serialize(serializer),
            Self::Truth(value) => value.serialize(serializer),
            Self::Time(value) => time::format(value).serialize(serializer),
            Self::Texts(items) => items.serialize(serializer),
            Self::Numbers(items) => items.serialize(serializer),
            Self::Point(coordinates) => Geometry { r#type: "Point", coordinates }.serialize(serializer),
            Self::Line(coordinates) => Geometry { r#type: "LineString", coordinates }.serialize(serializer),
        }
    }
}

/// A row as a JSON object, without the columns of some kinds.
struct Object<'a> {
    columns: &'a [Column],
    cells: &'a [Cell<'a>],
    without: &'a [Kind],
}

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        for (column, cell) in self.columns.iter().zip(self.cells) {
            if !self.without.contains(&column.kind) {
                object.serialize_entry(column.name, cell)?;
            }
        }
        object.end()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum JsonLayout {
    Lines,
    List,
    Features,
}

pub struct JsonWriter<'a> {
    columns: &'static [Column],
    layout: JsonLayout,
    out: &'a mut (dyn Write + Send),
    text: Vec<u8>,
    has_rows: bool,
}

impl<'a> JsonWriter<'a> {
    pub fn new(columns: &'static [Column], layout: JsonLayout, out: &'a mut (dyn Write + Send)) -> Result<Self> {
        let opening = match layout {
            JsonLayout::Lines => "",
            JsonLayout::List => "[",
            JsonLayout::Features => "{\"type\":\"FeatureCollection\",\"features\":[\n",
        };
        out.write_all(opening.as_bytes())?;
        Ok(Self { columns, layout, out, text: Vec::new(), has_rows: false })
    }

    fn push_feature(&mut self, cells: &[Cell]) -> serde_json::Result<()> {
        #[derive(serde::Serialize)]
        struct Feature<'a> {
            r#type: &'static str,
            properties: Object<'a>,
            geometry: Option<&'a Cell<'a>>,
        }
        let properties = Object { columns: self.columns, cells, without: &[Kind::Point, Kind::Line] };
        let geometry = cells.iter().find(|cell| matches!(cell, Cell::Point(_) | Cell::Line(_)));
        serde_json::to_writer(&mut self.text, &Feature { r#type: "Feature", properties, geometry })
    }
}

impl TableWriter for JsonWriter<'_> {
    fn row(&mut self, cells: &[Cell]) -> Result<()> {
        self.text.clear();
        if self.has_rows && self.layout != JsonLayout::Lines {
            self.text.extend(b",\n");
        }
        if self.layout == JsonLayout::Features {
            self.push_feature(cells)?;
        } else {
            serde_json::to_writer(&mut self.text, &Object { columns: self.columns, cells, without: &[Kind::Point] })?;
        }
        if self.layout == JsonLayout::Lines {
            self.text.push(b'\n');
        }
        self.has_rows = true;
        Ok(self.out.write_all(&self.text)?)
    }

    fn finish(&mut self) -> Result<()> {
        let closing = match self.layout {
            JsonLayout::Lines => "",
            JsonLayout::List => "]",
            JsonLayout::Features => "\n]}\n",
        };
        Ok(self.out.write_all(closing.as_bytes())?)
    }
}
