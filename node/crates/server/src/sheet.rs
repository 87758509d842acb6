//! Tables of results as CSV or JSON, the same from files and from a cluster.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Csv,
    #[default]
    Json,
}

/// Appends a CSV cell. Text that a spreadsheet would run as a formula gets a leading apostrophe.
pub fn push_cell(row: &mut csv::ByteRecord, text: &[u8]) {
    let is_number =
        || std::str::from_utf8(text).is_ok_and(|text| text.trim().replacen(',', ".", 1).parse::<f64>().is_ok());
    match text.trim_ascii_start() {
        [b'=' | b'+' | b'-' | b'@', _, ..] if !is_number() => row.push_field(&[b"'", text].concat()),
        _ => row.push_field(text),
    }
}

pub fn csv_bytes(rows: impl IntoIterator<Item = csv::ByteRecord>) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(Vec::new());
    rows.into_iter().try_for_each(|row| writer.write_byte_record(&row)).expect("writing to memory cannot fail");
    writer.into_inner().expect("writing to memory cannot fail")
}

pub fn time(milliseconds: i64) -> Value {
    traces::time::format(milliseconds).into()
}

/// Whole numbers are written without a point.
pub fn number(value: f64, decimals: i32) -> Value {
    let rounded = (value * 10f64.powi(decimals)).round() / 10f64.powi(decimals);
    if rounded.fract() == 0.0 && rounded.abs() < 1e15 { (rounded as i64).into() } else { rounded.into() }
}

pub fn seconds(milliseconds: i64) -> Value {
    number(milliseconds as f64 / 1000.0, 3)
}

pub struct Sheet {
    pub format: Format,
    pub columns: Vec<String>,
}

impl Sheet {
    pub fn new(format: Format, columns: &str) -> Self {
        Self { format, columns: columns.split(',').map(Into::into).collect() }
    }

    /// Some rows, to be put together by [`Self::whole`].
    pub fn part(&self, rows: impl IntoIterator<Item = Vec<Value>>) -> Vec<u8> {
        let record = |row: Vec<Value>| {
            let mut record = csv::ByteRecord::new();
            row.iter().for_each(|value| match value {
                Value::String(text) => push_cell(&mut record, text.as_bytes()),
                Value::Null => record.push_field(b""),
                other => record.push_field(other.to_string().as_bytes()),
            });
            record
        };
        let object =
            |row: Vec<Value>| Value::from(self.columns.iter().cloned().zip(row).collect::<Map<_, _>>()).to_string();
        match self.format {
            Format::Csv => csv_bytes(rows.into_iter().map(record)),
            Format::Json => rows.into_iter().map(object).collect::<Vec<_>>().join(",\n").into_bytes(),
        }
    }

    pub fn whole(&self, parts: Vec<Vec<u8>>) -> Vec<u8> {
        let mut bytes = Vec::new();
        let write =
            |mut writer: SheetWriter<_>| parts.iter().try_for_each(|part| writer.add(part)).and(writer.finish());
        self.writer(&mut bytes).and_then(write).expect("writing to memory cannot fail");
        bytes
    }

    /// Like [`Self::whole`], for parts as they come.
    pub fn writer<W: Write>(&self, mut out: W) -> io::Result<SheetWriter<W>> {
        match self.format {
            Format::Csv => out.write_all(&csv_bytes([self.columns.iter().collect()]))?,
            Format::Json => out.write_all(b"[")?,
        }
        Ok(SheetWriter { format: self.format, out, has_rows: false })
    }
}

pub struct SheetWriter<W> {
    format: Format,
    out: W,
    has_rows: bool,
}

impl<W: Write> SheetWriter<W> {
    pub fn add(&mut self, part: &[u8]) -> io::Result<()> {
        if self.format == Format::Json && self.has_rows && !part.is_empty() {
            self.out.write_all(b",\n")?;
        }
        self.has_rows |= !part.is_empty();
        self.out.write_all(part)
    }

    pub fn finish(mut self) -> io::Result<()> {
        if self.format == Format::Json {
            self.out.write_all(b"]\n")?;
        }
        self.out.flush()
    }
}
