//! Tables as GeoParquet 1.0, with geometry as well-known binary.

use std::io::Write;

use anyhow::{Context, Result};
use geo::{Geometry, LineString, Point};
use parquet::basic::{Compression, ZstdLevel};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::parser::parse_message_type;
use serde_json::json;

use super::table::{Cell, Column, Kind, TableWriter};

/// A row group is written once it takes about so much memory. A value takes the second, besides its own bytes.
const GROUP_BYTES: usize = 32 << 20;
const VALUE_BYTES: usize = 48;

/// Parquet's definition levels: how much of the path to a value is there.
const ABSENT: i16 = 0;
const PRESENT: i16 = 1;
const IN_LIST: i16 = 2;

/// One column of a row group. Only the values of its own type are used.
#[derive(Default)]
struct Values {
    definitions: Vec<i16>,
    /// Zero where a row begins.
    repetitions: Vec<i16>,
    strings: Vec<ByteArray>,
    wholes: Vec<i64>,
    numbers: Vec<f64>,
    truths: Vec<bool>,
}

impl Values {
    /// Gives about how many bytes it took.
    fn push(&mut self, cell: Cell) -> Result<usize> {
        let strings_before = self.strings.len();
        let mut listed = 0;
        match cell {
            Cell::Null => {}
            Cell::Text(text) => self.strings.push(text.into()),
            Cell::Whole(whole) | Cell::Time(whole) => self.wholes.push(whole),
            Cell::Number(number) => self.numbers.push(number),
            Cell::Truth(truth) => self.truths.push(truth),
            Cell::Point(at) => self.strings.push(well_known_binary(Point::from(at).into())?),
            Cell::Line(points) => self.strings.push(well_known_binary(LineString::from(points.to_vec()).into())?),
            Cell::Texts(items) => {
                self.strings.extend(items.iter().map(|item| item.as_str().into()));
                listed = items.len();
            }
            Cell::Numbers(items) => {
                self.numbers.extend(items);
                listed = items.len();
            }
        }
        self.repetitions.push(0);
        if listed > 0 {
            self.repetitions.extend(std::iter::repeat_n(1, listed - 1));
            self.definitions.extend(std::iter::repeat_n(IN_LIST, listed));
        } else {
            self.definitions.push(if matches!(cell, Cell::Null) { ABSENT } else { PRESENT });
        }
        let text_bytes: usize = self.strings[strings_before..].iter().map(ByteArray::len).sum();
        Ok(VALUE_BYTES * listed.max(1) + text_bytes)
    }

    fn write(&self, kind: Kind, column: &mut SerializedColumnWriter) -> parquet::errors::Result<usize> {
        let definitions = Some(&self.definitions[..]);
        let repetitions = matches!(kind, Kind::Texts | Kind::Numbers).then_some(&self.repetitions[..]);
        match kind {
            Kind::Whole | Kind::Time => column.typed::<Int64Type>().write_batch(&self.wholes, definitions, repetitions),
            Kind::Truth => column.typed::<BoolType>().write_batch(&self.truths, definitions, repetitions),
            Kind::Number | Kind::Numbers => {
                column.typed::<DoubleType>().write_batch(&self.numbers, definitions, repetitions)
            }
            Kind::Text | Kind::Texts | Kind::Point | Kind::Line => {
                column.typed::<ByteArrayType>().write_batch(&self.strings, definitions, repetitions)
            }
        }
    }
}

fn well_known_binary(shape: Geometry) -> Result<ByteArray> {
    let mut bytes = Vec::new();
    wkb::writer::write_geometry(&mut bytes, &shape, &wkb::writer::WriteOptions::default())?;
    Ok(bytes.into())
}

fn declaration(&Column { name, kind }: &Column) -> String {
    let list =
        |element: &str| format!("optional group {name} (LIST) {{ repeated group list {{ required {element}; }} }}");
    match kind {
        Kind::Text => format!("optional binary {name} (STRING);"),
        Kind::Whole => format!("optional int64 {name};"),
        Kind::Number => format!("optional double {name};"),
        Kind::Truth => format!("optional boolean {name};"),
        Kind::Time => format!("optional int64 {name} (TIMESTAMP(MILLIS,true));"),
        Kind::Texts => list("binary element (STRING)"),
        Kind::Numbers => list("double element"),
        Kind::Point | Kind::Line => format!("optional binary {name};"),
    }
}

pub struct ParquetWriter<'a> {
    columns: &'static [Column],
    file: SerializedFileWriter<&'a mut (dyn Write + Send)>,
    group: Vec<Values>,
    group_bytes: usize,
}

impl<'a> ParquetWriter<'a> {
    /// One of the columns is geometry.
    pub fn new(columns: &'static [Column], out: &'a mut (dyn Write + Send)) -> Result<Self> {
        let schema =
            parse_message_type(&format!("message table {{ {} }}", String::from_iter(columns.iter().map(declaration))))?;
        let shape =
            columns.iter().find(|column| matches!(column.kind, Kind::Point | Kind::Line)).context("no geometry")?;
        let types = [if shape.kind == Kind::Point { "Point" } else { "LineString" }];
        let geo = json!({
            "version": "1.0.0",
            "primary_column": shape.name,
            "columns": {shape.name: {"encoding": "WKB", "geometry_types": types}},
        });
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_key_value_metadata(Some(vec![KeyValue::new("geo".into(), geo.to_string())]));
        let file = SerializedFileWriter::new(out, schema.into(), properties.build().into())?;
        Ok(Self { columns, file, group: columns.iter().map(|_| Values::default()).collect(), group_bytes: 0 })
    }

    fn write_group(&mut self) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        for (values, Column { kind, .. }) in self.group.iter_mut().zip(self.columns) {
            let mut column = group.next_column()?.context("the schema lacks a column")?;
            std::mem::take(values).write(*kind, &mut column)?;
            column.close()?;
        }
        group.close()?;
        self.group_bytes = 0;
        Ok(())
    }
}

impl TableWriter for ParquetWriter<'_> {
    fn row(&mut self, cells: &[Cell]) -> Result<()> {
        for (values, &cell) in self.group.iter_mut().zip(cells) {
            self.group_bytes += values.push(cell)?;
        }
        if self.group_bytes > GROUP_BYTES { self.write_group() } else { Ok(()) }
    }

    fn finish(&mut self) -> Result<()> {
        if self.group_bytes > 0 {
            self.write_group()?;
        }
        self.file.finish()?;
        Ok(())
    }
}
