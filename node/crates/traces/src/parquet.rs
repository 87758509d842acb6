//! The rows of a Parquet file, as text. Geometry becomes well-known text.

use std::error::Error;
use std::fs::File;
use std::path::Path;

use csv::ByteRecord;
use jiff::civil::{Date, Time};
use jiff::tz::Offset;
use jiff::{SignedDuration, Span, Timestamp};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::data_type::Decimal;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::record::reader::RowIter;
use parquet::schema::types::Type;
use serde_json::Value;

use crate::position::is_in_degrees;

type Fallible<T> = Result<T, Box<dyn Error>>;

struct Column {
    name: String,
    logical: Option<LogicalType>,
    is_geometry: bool,
}

pub(crate) struct Parquet {
    columns: Vec<Column>,
    rows: RowIter<'static>,
}

/// `crs` is PROJJSON or a name; with none, GeoParquet is in degrees.
fn check_degrees(crs: &Value) -> Fallible<()> {
    let is_geographic = match crs {
        Value::Null => true,
        Value::String(name) => is_in_degrees(name),
        system => system["type"] == "GeographicCRS",
    };
    if is_geographic {
        return Ok(());
    }
    let name = crs["name"].as_str().or(crs.as_str()).unwrap_or("unnamed");
    Err(format!("its coordinates are projected ({name}), not degrees; in GeoPandas, save it after .to_crs(4326)")
        .into())
}

/// The reader has no value for such a column.
fn has_interval(column: &Type) -> bool {
    column.get_basic_info().converted_type() == ConvertedType::INTERVAL
        || (column.is_group() && column.get_fields().iter().any(|inner| has_interval(inner)))
}

impl Parquet {
    pub fn open(path: &Path) -> Fallible<Self> {
        let file = SerializedFileReader::new(File::open(path)?)?;
        let metadata = file.metadata().file_metadata();
        let geo = metadata.key_value_metadata().into_iter().flatten().find(|pair| pair.key == "geo");
        let geo: Value = geo.and_then(|pair| pair.value.as_deref()).map_or(Ok(Value::Null), serde_json::from_str)?;
        let fields: Vec<_> =
            metadata.schema().get_fields().iter().filter(|field| !has_interval(field)).cloned().collect();
        let mut columns = Vec::new();
        for field in &fields {
            let logical = field.get_basic_info().logical_type_ref().cloned();
            let described = &geo["columns"][field.name()];
            check_degrees(&described["crs"])?;
            let is_geometry =
                described.is_object() || matches!(logical, Some(LogicalType::Geometry(_) | LogicalType::Geography(_)));
            columns.push(Column { name: field.name().into(), logical, is_geometry });
        }
        let readable = Type::group_type_builder(metadata.schema().name()).with_fields(fields).build()?;
        Ok(Self { columns, rows: RowIter::from_file_into(Box::new(file)).project(Some(readable))? })
    }

    pub fn header(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name.clone()).collect()
    }

    /// The place of the first column of geometry.
    pub fn geometry(&self) -> Option<usize> {
        self.columns.iter().position(|column| column.is_geometry)
    }

    /// False at the end.
    pub fn read(&mut self, row: &mut ByteRecord) -> Fallible<bool> {
        let Some(fields) = self.rows.next().transpose()? else { return Ok(false) };
        row.clear();
        for ((_, field), column) in fields.get_column_iter().zip(&self.columns) {
            match field {
                Field::Null => row.push_field(b""),
                shape if column.is_geometry => row.push_field(well_known_text(shape)?.as_bytes()),
                Field::Str(text) => row.push_field(text.as_bytes()),
                Field::Bytes(bytes) if column.logical.is_none() => row.push_field(bytes.data()),
                other => row.push_field(text(other, column.logical.as_ref()).as_bytes()),
            }
        }
        Ok(true)
    }

    pub fn first_rows(mut self, most: usize) -> Vec<ByteRecord> {
        let mut row = ByteRecord::new();
        std::iter::from_fn(|| self.read(&mut row).ok()?.then(|| row.clone())).take(most).collect()
    }
}

fn well_known_text(shape: &Field) -> Fallible<String> {
    /// The kind of geometry that holds others, to any depth.
    const COLLECTION: u32 = 7;
    match shape {
        Field::Bytes(bytes) => {
            let kind = bytes.data().get(1..5).and_then(|kind| kind.try_into().ok()).ok_or("a geometry is cut off")?;
            let kind = if bytes.data()[0] == 0 { u32::from_be_bytes(kind) } else { u32::from_le_bytes(kind) };
            if (kind & 0xffff) % 1000 == COLLECTION {
                return Err("a geometry collection is not read; in GeoPandas, save it after .explode()".into());
            }
            let mut text = String::new();
            wkt::to_wkt::write_geometry(&mut text, &wkb::reader::read_wkb(bytes.data())?)?;
            Ok(text)
        }
        Field::Group(point) => {
            let numbers: Vec<String> = point.get_column_iter().take(2).map(|(_, number)| text(number, None)).collect();
            Ok(format!("POINT({})", numbers.join(" ")))
        }
        _ => Err("its geometry is in GeoArrow's encoding; save it with geometry_encoding=\"WKB\"".into()),
    }
}

/// A value that no calendar has is left as its number.
fn text(field: &Field, logical: Option<&LogicalType>) -> String {
    let nanoseconds = |count: i64, unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => SignedDuration::from_millis(count),
        TimeUnit::MICROS => SignedDuration::from_micros(count),
        TimeUnit::NANOS => SignedDuration::from_nanos(count),
    };
    let instant = |count: i64, unit: &TimeUnit| match (Timestamp::from_duration(nanoseconds(count, unit)), logical) {
        (Err(_), _) => format!("{count} {unit:?} after 1970"),
        // A time with no zone is written with no offset, so that --timezone applies.
        (Ok(time), Some(LogicalType::Timestamp(kind))) if !kind.is_adjusted_to_u_t_c => {
            Offset::UTC.to_datetime(time).to_string()
        }
        (Ok(time), _) => time.to_string(),
    };
    let time_of_day = |count: i64, unit: &TimeUnit| Time::midnight().wrapping_add(nanoseconds(count, unit)).to_string();
    let joined =
        |items: &mut dyn Iterator<Item = &Field>| Vec::from_iter(items.map(|item| text(item, None))).join(", ");
    match (field, logical) {
        (Field::Str(text), _) => text.clone(),
        (Field::Double(number), _) => number.to_string(),
        (Field::Float(number), _) => number.to_string(),
        (Field::Decimal(number), _) => decimal(number),
        (Field::Bytes(bytes), Some(LogicalType::Uuid)) => {
            uuid::Uuid::from_slice(bytes.data()).unwrap_or_default().to_string()
        }
        (Field::Bytes(bytes), _) => String::from_utf8_lossy(bytes.data()).into(),
        (Field::Date(days), _) => {
            let date = Span::new().try_days(*days).and_then(|days| Date::constant(1970, 1, 1).checked_add(days));
            date.map_or_else(|_| format!("{days} days after 1970"), |date| date.to_string())
        }
        (Field::TimestampMillis(count), _) => instant(*count, &TimeUnit::MILLIS),
        (Field::TimestampMicros(count), _) => instant(*count, &TimeUnit::MICROS),
        (Field::Long(count), Some(LogicalType::Timestamp(kind))) => instant(*count, &kind.unit),
        (Field::TimeMillis(count), _) => time_of_day((*count).into(), &TimeUnit::MILLIS),
        (Field::TimeMicros(count), _) => time_of_day(*count, &TimeUnit::MICROS),
        (Field::Long(count), Some(LogicalType::Time(kind))) => time_of_day(*count, &kind.unit),
        (Field::Group(row), _) => format!("{{{}}}", joined(&mut row.get_column_iter().map(|(_, inner)| inner))),
        (Field::ListInternal(list), _) => format!("[{}]", joined(&mut list.elements().iter())),
        (Field::MapInternal(map), _) => {
            format!("{{{}}}", joined(&mut map.entries().iter().flat_map(|(key, value)| [key, value])))
        }
        (whole_number_or_truth, _) => whole_number_or_truth.to_string(),
    }
}

/// With no zeros after its last digit, so that an id of 17.00 is `17`.
fn decimal(number: &Decimal) -> String {
    let text = Field::Decimal(number.clone()).to_string();
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').into() } else { text }
}
