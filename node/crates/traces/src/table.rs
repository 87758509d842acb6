//! Rows under a header, from delimited text or Parquet.

use std::io::BufRead;
use std::path::Path;

use csv::{ByteRecord, ReaderBuilder};
use percent_encoding::percent_decode_str;

use crate::columns::{Columns, Naming};
use crate::parquet::Parquet;
use crate::position::{self, Axis, LATITUDE, LONGITUDE};
use crate::{Source, TraceError};

/// The comma comes late, since it may be a decimal one.
pub(crate) const SEPARATORS: [u8; 5] = *b"\t;|, ";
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
    /// The column of an address whose commas are not quoted, as in Traccar's exports.
    loose_address: Option<usize>,
    path: String,
    rows: Rows,
    line: u64,
}

impl Table {
    /// Opens a table of positions. `names` are those of `--columns`.
    pub fn of_points(source: Source, names: Option<&[String]>) -> Result<Self, TraceError> {
        let missing = "no header row names a latitude and a longitude; name them, as in --columns lat=NAME,lon=NAME, \
                       or with no header list all columns, as in --columns vehicle,time,lat,lon";
        let folders = source.path.parent().map(Path::to_owned).unwrap_or_default();
        let mut table = Self::open(source, Naming::new(names), Columns::has_positions, missing, &folders)?;
        table.find_hemispheres();
        let column = |name: &str| table.header.iter().position(|column| column == name);
        table.loose_address = column("address").filter(|_| column("deviceId").and(column("fixTime")).is_some());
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
        self.sample.iter_mut().for_each(|row| prepend(&self.from_folders, row));
    }

    /// Whatever they are called, they are the columns just after both degrees, if those hold nothing else.
    fn find_hemispheres(&mut self) {
        let after = |degrees: Option<usize>, axis: Axis| {
            let column = Some(degrees? + 1);
            let mut cells = self.sample.iter().map(|row| cell(row, column)).filter(|cell| !cell.is_empty()).peekable();
            column.filter(|_| cells.peek().is_some() && cells.all(|cell| axis.is_negative(cell).is_some()))
        };
        if let Some((north_south, east_west)) =
            after(self.columns.lat, LATITUDE).zip(after(self.columns.lon, LONGITUDE))
        {
            self.columns.north_south = Some(north_south);
            self.columns.east_west = Some(east_west);
        }
    }

    /// Opens a table with a column of geometry, and gives that column, which has well-known text.
    pub fn of_shapes(source: Source) -> Result<(Self, usize), TraceError> {
        let missing = "no header row names a wkt or geometry column";
        let table = Self::open(source, Naming::Usual, |columns| columns.shape.is_some(), missing, Path::new(""))?;
        let shape = table.columns.shape.unwrap_or_default();
        Ok((table, shape))
    }

    fn open(
        source: Source,
        naming: Naming,
        fits: fn(&Columns) -> bool,
        missing: &str,
        folders: &Path,
    ) -> Result<Self, TraceError> {
        let path = source.name();
        let is_empty = source.first_byte().is_none();
        let found = if source.head.starts_with(b"PAR1") {
            Some(Self::of_parquet(&source)?)
        } else {
            Self::of_text(source, naming, fits)
        };
        let refuse = |cause: String| TraceError::NotATrace { path: path.clone(), cause };
        let mut table = found.ok_or_else(|| match naming {
            _ if is_empty => refuse("it is empty".into()),
            Naming::InOrder(names) => refuse(format!(
                "no row has the {} columns of --columns; to name only some, write them as in lat=NAME,lon=NAME",
                names.len()
            )),
            _ => refuse(missing.into()),
        })?;
        if let Naming::InOrder(names) = naming {
            table.header = names.to_vec();
        }
        table.add_columns_of(folders);
        let with_names = |cause: &str| refuse(format!("{cause}; the columns are {}", table.header.join(", ")));
        let mut columns = naming.columns(&table.header).map_err(|cause| with_names(&cause))?;
        if let Rows::Parquet(rows) = &table.rows {
            columns.shape = rows.geometry().map(|column| column + table.from_folders.len()).or(columns.shape);
        }
        if !fits(&columns) {
            return Err(with_names(if matches!(naming, Naming::Usual) {
                missing
            } else {
                "--columns must name lat and lon"
            }));
        }
        table.columns = columns;
        Ok(table)
    }

    fn new(path: String, header: Vec<String>, sample: Vec<ByteRecord>, rows: Rows) -> Self {
        Self {
            header,
            columns: Columns::default(),
            sample,
            from_folders: Vec::new(),
            loose_address: None,
            path,
            rows,
            line: 0,
        }
    }

    fn of_parquet(source: &Source) -> Result<Self, TraceError> {
        let broken = |cause: String| TraceError::Broken { path: source.name(), cause };
        if source.name() == "-" || source.path.extension().is_some_and(|end| end == "gz") {
            return Err(broken("Parquet is read from its end, so give it as a file, neither piped nor gzipped".into()));
        }
        let open = || Parquet::open(&source.path).map_err(|cause| broken(cause.to_string()));
        let rows = open()?;
        Ok(Self::new(source.name(), rows.header(), open()?.first_rows(PARQUET_SAMPLE_ROWS), Rows::Parquet(rows)))
    }

    fn of_text(source: Source, naming: Naming, fits: fn(&Columns) -> bool) -> Option<Self> {
        let layout = |separator| Some((separator, find_header(&source.head, separator, naming, fits)?));
        // A header that --columns does not fit is still taken, so that the error can list its names.
        let widest = || {
            let first_rows = SEPARATORS.into_iter().filter_map(|separator| {
                Some((separator, (1, first_rows(&source.head, separator).into_iter().next()?)))
            });
            first_rows
                .take(SEPARATORS.len() - 1)
                .max_by_key(|(_, (_, header))| header.len())
                .filter(|_| matches!(naming, Naming::ByRole(_)))
        };
        let (separator, (skip, header)) = SEPARATORS.into_iter().find_map(layout).or_else(widest)?;
        let whole_lines = &source.head[..memchr::memrchr2(b'\n', b'\r', &source.head).unwrap_or_default()];
        let sample = reader(whole_lines, separator).into_byte_records().skip(skip).map_while(Result::ok).collect();
        let crlf = memchr::memmem::find(&source.head, b"\r\n").is_some();
        let path = source.name();
        let mut rows = Box::new(reader(source.lines(), separator));
        rows.byte_records().take(skip).for_each(drop);
        Some(Self::new(path, header, sample, Rows::Text { rows, separator, crlf }))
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
                if let Some(address) = self.loose_address.filter(|_| row.len() > self.header.len()) {
                    join_cells(row, address, 1 + row.len() - self.header.len());
                }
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
        self.columns.position(row)
    }

    /// Whether each row is one point, and not a whole trip.
    pub fn has_points(&self) -> bool {
        self.columns.has_points() && (self.columns.polyline.is_none() || self.columns.lat.is_some())
    }
}

/// A cell without its padding; empty where the row or the table has no such column.
pub fn cell(row: &ByteRecord, column: Option<usize>) -> &[u8] {
    column.and_then(|column| row.get(column)).unwrap_or_default().trim_ascii()
}

fn prepend(cells: &[String], row: &mut ByteRecord) {
    if !cells.is_empty() {
        *row = cells.iter().map(String::as_bytes).chain(row.iter()).collect();
    }
}

/// Makes one cell of so many, with commas between them.
fn join_cells(row: &mut ByteRecord, first: usize, count: usize) {
    let cells: Vec<&[u8]> = row.iter().collect();
    let joined = cells[first..first + count].join(&b',');
    *row = [&cells[..first], &[&joined[..]], &cells[first + count..]].concat().into_iter().collect();
}

fn reader<R: std::io::Read>(text: R, separator: u8) -> csv::Reader<R> {
    ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text)
}

/// Those among which the header is sought.
fn first_rows(head: &[u8], separator: u8) -> Vec<Vec<String>> {
    let rows = reader(head, separator).into_byte_records().map_while(Result::ok).take(TITLE_ROWS + 1);
    rows.map(|row| row.iter().map(|cell| String::from_utf8_lossy(cell).trim().to_owned()).collect()).collect()
}

/// The number of rows before the data, and the header.
fn find_header(head: &[u8], separator: u8, naming: Naming, fits: fn(&Columns) -> bool) -> Option<(usize, Vec<String>)> {
    let rows = first_rows(head, separator);
    if let Naming::InOrder(names) = naming {
        let first = rows.iter().position(|row| row.len() == names.len())?;
        let is_header = !rows[first].iter().any(|cell| position::decimal(cell).is_some() || cell.contains('('));
        return Some((if is_header { first + 1 } else { 0 }, names.to_vec()));
    }
    let is_header = |at: usize| {
        // Prose splits on spaces too, so there the next row must have the header's width.
        let has_rows = separator != b' ' || rows.get(at + 1).map(Vec::len) == Some(rows[at].len());
        has_rows && naming.columns(&rows[at]).is_ok_and(|columns| fits(&columns))
    };
    (0..rows.len()).find(|&at| is_header(at)).map(|at| (at + 1, rows[at].clone()))
}
