//! The rows of a Parquet file, as text.

use std::borrow::Cow;
use std::fs::File;
use std::path::Path;

use csv::ByteRecord;
use parquet::basic::LogicalType;
use parquet::errors::Result;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::record::reader::RowIter;
use parquet::schema::types::TypePtr;

use crate::time;

pub(crate) struct Parquet {
    columns: Vec<TypePtr>,
    rows: RowIter<'static>,
}

impl Parquet {
    pub fn open(path: &Path) -> Result<Self> {
        let file = SerializedFileReader::new(File::open(path)?)?;
        let columns = file.metadata().file_metadata().schema().get_fields().to_vec();
        Ok(Self { columns, rows: RowIter::from_file_into(Box::new(file)) })
    }

    pub fn header(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name().to_owned()).collect()
    }

    /// False at the end.
    pub fn read(&mut self, row: &mut ByteRecord) -> Result<bool> {
        let Some(fields) = self.rows.next().transpose()? else { return Ok(false) };
        row.clear();
        for ((_, field), column) in fields.get_column_iter().zip(&self.columns) {
            row.push_field(text(field, column).as_bytes());
        }
        Ok(true)
    }

    pub fn first_rows(mut self, most: usize) -> Vec<ByteRecord> {
        let mut row = ByteRecord::new();
        std::iter::from_fn(|| self.read(&mut row).ok()?.then(|| row.clone())).take(most).collect()
    }
}

fn text<'a>(field: &'a Field, column: &TypePtr) -> Cow<'a, str> {
    // A time with no zone is written with no offset, so that --timezone applies.
    let is_local = || match column.get_basic_info().logical_type_ref() {
        Some(LogicalType::Timestamp(timestamp)) => !timestamp.is_adjusted_to_u_t_c,
        _ => false,
    };
    let time = |milliseconds: i64| {
        let mut text = time::format(milliseconds).unwrap_or_default();
        if is_local() {
            text.pop();
        }
        text.into()
    };
    match field {
        Field::Null => "".into(),
        Field::Str(text) => text.into(),
        Field::Double(number) => number.to_string().into(),
        Field::Float(number) => number.to_string().into(),
        Field::TimestampMillis(milliseconds) => time(*milliseconds),
        Field::TimestampMicros(microseconds) => time(microseconds / 1000),
        Field::Long(nanoseconds) if is_local() => time(nanoseconds / 1_000_000),
        other => other.to_string().into(),
    }
}
