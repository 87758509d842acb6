//! Finds the trace files under some paths, and tells each one's format.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use jiff::tz::TimeZone;
use parking_lot::Mutex;
use walkdir::WalkDir;

use crate::formats::labels::{self, Labels};
use crate::formats::{Feed, edges, geojson, gpx, lines, objects, rows};
use crate::time::DateOrder;
use crate::{Account, Fix, Foreign, GivenTrip, Quality, Source, Table, TraceError, USUAL_MAX_ACCURACY};

#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// For fixes with no vehicle column.
    pub vehicle: Option<String>,
    /// Identifies trips that have no id, in place of the file's name.
    pub source: Option<String>,
    pub columns: Option<Vec<String>>,
    /// For times with no offset; UTC by default.
    pub timezone: Option<TimeZone>,
    pub date_order: Option<DateOrder>,
    /// Fail at the first bad row.
    pub strict: bool,
    /// Keep the fixes that Geolife's labels say were not driven.
    pub all_modes: bool,
    /// In metres; zero keeps every fix, even one that is marked as not valid. By default it is the usual one.
    pub max_accuracy: Option<f64>,
    pub labels: Arc<Mutex<Labels>>,
    /// Counts the bytes read.
    pub progress: Arc<AtomicU64>,
}

impl ReadOptions {
    pub(crate) fn admit(&self, quality: Quality) -> Result<(), &'static str> {
        quality.check(self.max_accuracy.unwrap_or(USUAL_MAX_ACCURACY))
    }
}

/// Takes what is read, in the order of the file.
pub trait Sink {
    fn fix(&mut self, vehicle: &str, fix: Fix) -> io::Result<()>;
    fn trip(&mut self, trip: GivenTrip) -> io::Result<()>;

    /// Whether a table of points should come through [`Self::row`], whole and with no need of times.
    fn takes_rows(&self) -> bool {
        false
    }

    /// The position is `[lon, lat]`, where the row has a usable one.
    fn row(&mut self, _header: &[String], _row: &csv::ByteRecord, _position: Option<[f64; 2]>) -> io::Result<()> {
        Ok(())
    }
}

/// The files under `paths` in name order, each with whether it was found in a folder.
pub fn files(paths: &[PathBuf]) -> Result<Vec<(PathBuf, bool)>, TraceError> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push((path.clone(), false));
            continue;
        }
        for entry in WalkDir::new(path).follow_links(true).sort_by_file_name() {
            let entry =
                entry.map_err(|cause| TraceError::Io { path: path.display().to_string(), cause: cause.into() })?;
            if entry.file_type().is_file() {
                files.push((entry.into_path(), true));
            }
        }
    }
    Ok(files)
}

/// Reads one file. One that is in a folder and is not a trace is noted and passed over.
pub fn read_file(
    path: &Path,
    in_folder: bool,
    options: &ReadOptions,
    sink: &mut dyn Sink,
    account: &mut Account,
) -> Result<(), TraceError> {
    if in_folder && path.ends_with(labels::FILE_NAME) && path.with_file_name("Trajectory").is_dir() {
        return Ok(());
    }
    let source = Source::open(path, &options.progress)?;
    let mut feed = Feed::new(path, options, sink, account);
    match read_source(source, &mut feed).and_then(|()| feed.finish()) {
        Err(TraceError::NotATrace { path, cause }) if in_folder => {
            account.passed_over.push(format!("{path}: {}", cause.split(';').next().unwrap_or_default()));
            Ok(())
        }
        outcome => outcome,
    }
}

fn read_source(source: Source, feed: &mut Feed) -> Result<(), TraceError> {
    let name = source.plain_name();
    let first_line = source.head.trim_ascii_start().split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
    let mentions = |text: &[u8], word: &str| memchr::memmem::find(text, word.as_bytes()).is_some();
    let columns = feed.options.columns.as_deref();
    if let Some(foreign) = Foreign::of(&source) {
        return Err(feed.not_a_trace(&foreign.as_traces()));
    }
    match source.first_byte() {
        _ if name.ends_with(".trips") => edges::read_plain(source, feed),
        Some(b'<') if mentions(&source.head, "<gpx") => gpx::read(source, feed),
        Some(b'<') => Err(feed.not_a_trace("it is markup, but not GPX")),
        Some(b'[') if source.head.trim_ascii_start()[1..].trim_ascii_start().starts_with(b"{") => {
            objects::read_list(source, feed)
        }
        Some(b'{') if !mentions(first_line, "\"edges\"") && objects::is_fix(first_line) => {
            objects::read_lines(source, feed)
        }
        Some(b'{')
            if !mentions(first_line, "\"Feature")
                && (name.ends_with(".jsonl") || mentions(first_line, "\"edges\"")) =>
        {
            edges::read_json(source, feed)
        }
        Some(b'{') if !mentions(&source.head, "\"type\"") => Err(feed.not_a_trace("it is not GeoJSON")),
        Some(b'{') => geojson::read(source, feed),
        _ if name.ends_with(".jsonl") => edges::read_json(source, feed),
        _ if name.ends_with(".plt") || first_line.starts_with(b"Geolife trajectory") => {
            lines::read_geolife(source, feed)
        }
        _ if columns.is_none() && lines::is_cab(&name, first_line) => lines::read_cab(source, feed),
        _ => rows::read(Table::of_points(source, columns)?, feed),
    }
}
