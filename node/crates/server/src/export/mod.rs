//! The cluster's fixes, trips and edges as files. Each is written a page at a time, so memory does not follow its size.

mod edges;
mod gpx;
mod pages;
mod parquet;
mod records;
mod speeds;
mod table;
mod text;
mod track;

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::pages::{Selection, each_listing_part};
use self::parquet::ParquetWriter;
pub use self::speeds::write_speeds;
use self::table::{Column, TableWriter};
use self::text::{CsvWriter, JsonLayout, JsonWriter};
pub use self::track::write_track;
use crate::node::Node;
use crate::problem::Problem;

#[derive(Clone, Copy, Debug, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    Fixes,
    Trips,
    Edges,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum FileFormat {
    Csv,
    Jsonl,
    Geojson,
    /// GeoParquet
    Parquet,
    /// Only of fixes
    Gpx,
}

impl Subject {
    pub fn usual_format(self) -> FileFormat {
        match self {
            Self::Fixes => FileFormat::Csv,
            Self::Trips => FileFormat::Jsonl,
            Self::Edges => FileFormat::Geojson,
        }
    }

    fn columns(self) -> &'static [Column] {
        match self {
            Self::Fixes => &records::FIX_COLUMNS,
            Self::Trips => &records::TRIP_COLUMNS,
            Self::Edges => &edges::COLUMNS,
        }
    }
}

impl FileFormat {
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Csv => "text/csv; charset=utf-8",
            Self::Jsonl => "application/jsonl",
            Self::Geojson => "application/geo+json",
            Self::Parquet => "application/vnd.apache.parquet",
            Self::Gpx => "application/gpx+xml",
        }
    }
}

/// Blocks while other nodes are asked.
pub fn write(
    node: &Arc<Node>,
    subject: Subject,
    selection: &Selection,
    format: FileFormat,
    out: &mut (dyn Write + Send),
) -> Result<()> {
    let columns = subject.columns();
    let mut table: Box<dyn TableWriter> = match format {
        FileFormat::Csv => Box::new(CsvWriter::new(columns, out)?),
        FileFormat::Jsonl => Box::new(JsonWriter::new(columns, JsonLayout::Lines, out)?),
        FileFormat::Geojson => Box::new(JsonWriter::new(columns, JsonLayout::Features, out)?),
        FileFormat::Parquet => Box::new(ParquetWriter::new(columns, out)?),
        FileFormat::Gpx if matches!(subject, Subject::Fixes) => return gpx::write(node, selection, out),
        FileFormat::Gpx => return Err(Problem::invalid("only fixes can be written as GPX").into()),
    };
    match subject {
        Subject::Fixes => records::write_fixes(node, selection, &mut *table)?,
        Subject::Trips => records::write_trips(node, selection, &mut *table)?,
        Subject::Edges => edges::write(node, selection, &mut *table)?,
    }
    table.finish()
}
