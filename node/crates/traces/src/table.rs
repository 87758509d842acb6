//! Rows under a header, from delimited text or Parquet.

use std::io::BufRead;
use std::path::Path;

use csv::{ByteRecord, ReaderBuilder};
use percent_encoding::percent_decode_str;

use crate::columns::Columns;
use crate::parquet::Parquet;
use crate::{Source, TraceError};

/// The comma comes late, since it may be a decimal one.
const SEPARATORS: [u8; 5] = *b"\t;|, ";
const PARQUET_SAMPLE_ROWS: usize = 5000;
/// How many rows may stand above the header.
const TITLE_ROWS: usize = 30;
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

enum Rows {
    Text { rows: Box<csv::Reader<Box<dyn BufRead + Send>>>, separator: u8, crlf: bool },
    Parquet(Parquet),
}

pub struct Table {
    pub header: Vec<String>,
    pub(crate) columns: Columns,
    /// The first rows, for settling what no single row can.
    pub(crate) sample: Vec<ByteRecord>,
    /// The first cells of every row, which the file's folders give.
    from_folders: Vec<String>,
    path: String,
    rows: Rows,
    line: u64,
}

impl Table {
    /// Opens a table of positions. `names` stands in for the header, or replaces it.
    pub fn of_points(source: Source, names: Option<&[String]>) -> Result<Self, TraceError> {
        let missing = "no header row names a latitude and a longitude; name the columns in order, as in --columns vehicle,time,lat,lon";
        let folders = source.path.parent().map(Path::to_owned).unwrap_or_default();
        let mut table = Self::open(source, names, Columns::has_positions, missing)?;
        table.add_columns_of(&folders);
        Ok(table)
    }

    /// A partitioned table keeps some columns only in the names of its folders, as in `vehicle=a/0.parquet`.
    fn add_columns_of(&mut self, folders: &Path) {
        let pairs = folders.iter().rev().filter_map(|folder| folder.to_str()?.split_once('='));
        for (name, value) in pairs {
            if !self.header.iter().any(|column| column == name) {
                let value = if value == NULL_PARTITION { "" } else { value };
                self.header.insert(0, name.into());
                self.from_folders.insert(0, percent_decode_str(value).decode_utf8_lossy().into());
            }
        }
        self.columns = Columns::find(&self.header);
        self.sample.iter_mut().for_each(|row| prepend(&self.from_folders, row));
    }

    /// Opens a table with a column of well-known text, and gives that column.
    pub fn of_shapes(source: Source, names: Option<&[String]>) -> Result<(Self, usize), TraceError> {
        let missing = "no header row names a wkt or geometry column";
        let table = Self::open(source, names, |columns| columns.shape.is_some(), missing)?;
        let shape = table.columns.shape.unwrap_or_default();
        Ok((table, shape))
    }

    fn open(
        source: Source,
        names: Option<&[String]>,
        fits: fn(&Columns) -> bool,
        missing: &str,
    ) -> Result<Self, TraceError> {
        let path = source.name();
        let not_a_table = |cause: String| TraceError::NotATrace { path: path.clone(), cause };
        let table = |header: Vec<String>, sample, rows| {
            let header = names.map_or(header, <[String]>::to_vec);
            let columns = Some(Columns::find(&header)).filter(fits);
            let columns =
                columns.ok_or_else(|| not_a_table(format!("{missing}; the columns are {}", header.join(", "))))?;
            Ok(Self { header, columns, sample, from_folders: Vec::new(), path: path.clone(), rows, line: 0 })
        };
        if source.head.starts_with(b"PAR1") {
            let broken = |cause| TraceError::Broken { path: path.clone(), cause: format!("{cause}") };
            if path == "-" || source.path.extension().is_some_and(|end| end == "gz") {
                let cause = "Parquet is read from its end, so give it as a file, neither piped nor gzipped".into();
                return Err(TraceError::Broken { path, cause });
            }
            let open = || Parquet::open(&source.path).map_err(broken);
            let rows = open()?;
            return table(rows.header(), open()?.first_rows(PARQUET_SAMPLE_ROWS), Rows::Parquet(rows));
        }
        let layout = |separator| find_header(&source.head, separator, names, fits).map(|found| (separator, found));
        let Some((separator, (skip, header))) = SEPARATORS.into_iter().find_map(layout) else {
            let empty = source.first_byte().is_none();
            return Err(not_a_table(if empty { "it is empty" } else { missing }.into()));
        };
        let whole_lines = &source.head[..memchr::memrchr2(b'\n', b'\r', &source.head).unwrap_or_default()];
        let sample = reader(whole_lines, separator).into_byte_records().skip(skip).map_while(Result::ok).collect();
        let crlf = memchr::memmem::find(&source.head, b"\r\n").is_some();
        let mut rows = Box::new(reader(source.lines(), separator));
        rows.byte_records().take(skip).for_each(drop);
        table(header, sample, Rows::Text { rows, separator, crlf })
    }

    /// Reads the next row that is not empty, and gives its line.
    pub fn next_row(&mut self, row: &mut ByteRecord) -> Result<Option<u64>, TraceError> {
        loop {
            let more = self.read(row).map_err(|cause| TraceError::Broken { path: self.path.clone(), cause })?;
            if !more {
                return Ok(None);
            }
            if !row.as_slice().trim_ascii().is_empty() {
                prepend(&self.from_folders, row);
                return Ok(Some(self.line));
            }
        }
    }

    fn read(&mut self, row: &mut ByteRecord) -> Result<bool, String> {
        match &mut self.rows {
            Rows::Text { rows, separator, crlf } => {
                let first = rows.position().line();
                let more = rows.read_byte_record(row).map_err(|cause| format!("after line {}: {cause}", self.line))?;
                // The reader starts before any empty lines, and stops between the two bytes of a CRLF.
                let last = rows.position().line() - u64::from(!*crlf);
                let spans_lines = rows.position().line() > first + 1;
                let breaks = if spans_lines { memchr::memchr_iter(b'\n', row.as_slice()).count() as u64 } else { 0 };
                self.line = first.max(last.saturating_sub(breaks));
                let is_a_row = |line: &[u8]| line.split(|byte| byte == separator).count() == self.header.len();
                let swallows_rows = |cell: &[u8]| cell.split(|&byte| byte == b'\n').skip(1).any(is_a_row);
                if spans_lines && row.iter().next_back().is_some_and(swallows_rows) {
                    return Err(format!("line {} opens a quote that swallows the rows after it", self.line));
                }
                Ok(more)
            }
            Rows::Parquet(rows) => {
                self.line += 1;
                rows.read(row).map_err(|cause| cause.to_string())
            }
        }
    }

    /// A row's `[lon, lat]`, exactly as written.
    pub fn position(&self, row: &ByteRecord) -> Result<[f64; 2], &'static str> {
        if row.iter().skip(self.header.len()).any(|extra| !extra.trim_ascii().is_empty()) {
            return Err("more cells than the header has");
        }
        let number = |column| match cell(row, column) {
            [] => Err("no position"),
            text => fast_float2::parse(text).or_else(|_| with_decimal_comma(text).ok_or("unreadable position")),
        };
        Ok([number(self.columns.lon)?, number(self.columns.lat)?])
    }

    /// Whether each row is one point, and not a whole trip.
    pub fn has_points(&self) -> bool {
        self.columns.lat.and(self.columns.lon).is_some()
    }
}

/// A cell without its padding; empty where the row or the table has no such column.
pub fn cell(row: &ByteRecord, column: Option<usize>) -> &[u8] {
    column.and_then(|column| row.get(column)).unwrap_or_default().trim_ascii()
}

fn with_decimal_comma(text: &[u8]) -> Option<f64> {
    std::str::from_utf8(text).ok()?.replace(',', ".").replace('\u{2212}', "-").parse().ok()
}

fn prepend(cells: &[String], row: &mut ByteRecord) {
    if !cells.is_empty() {
        *row = cells.iter().map(String::as_bytes).chain(row.iter()).collect();
    }
}

fn reader<R: std::io::Read>(text: R, separator: u8) -> csv::Reader<R> {
    ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text)
}

/// The number of rows before the data, and the header.
fn find_header(
    head: &[u8],
    separator: u8,
    names: Option<&[String]>,
    fits: fn(&Columns) -> bool,
) -> Option<(usize, Vec<String>)> {
    let rows = reader(head, separator).into_byte_records().map_while(Result::ok).take(TITLE_ROWS + 1);
    let rows: Vec<Vec<String>> =
        rows.map(|row| row.iter().map(|c| String::from_utf8_lossy(c).trim().to_owned()).collect()).collect();
    if let Some(names) = names {
        let first = rows.iter().position(|row| row.len() == names.len())?;
        let is_header =
            !rows[first].iter().any(|cell| with_decimal_comma(cell.as_bytes()).is_some() || cell.contains('('));
        return Some((if is_header { first + 1 } else { 0 }, names.to_vec()));
    }
    // Prose splits on spaces too, so there the next row must have the header's width.
    let is_header = |at: usize| {
        fits(&Columns::find(&rows[at])) && (separator != b' ' || rows.get(at + 1).map(Vec::len) == Some(rows[at].len()))
    };
    (0..rows.len()).find(|&at| is_header(at)).map(|at| (at + 1, rows[at].clone()))
}
