//! One reader for each format, and the feed that they all report to.

pub mod edges;
pub mod geojson;
pub mod gpx;
pub mod labels;
pub mod lines;
pub mod messages;
pub mod objects;
pub mod rows;

use std::borrow::Cow;
use std::io::{self, BufRead};
use std::mem::replace;
use std::path::Path;

use bstr::io::BufReadExt;
use jiff::tz::TimeZone;
use roads::Point;
use serde_json::Value;

use crate::time::{Clock, DateOrder};
use crate::{Account, Fix, GivenTrip, ReadOptions, Sink, TraceError, check_vehicle, is_poor_fix};

/// A value, or the cause for which its row is skipped.
pub type Parsed<T> = Result<T, &'static str>;
pub type Outcome = Result<(), TraceError>;

/// Passes one file's good rows to the sink, and accounts for the others.
pub struct Feed<'a> {
    pub options: &'a ReadOptions,
    pub path: &'a Path,
    /// For fixes that name none.
    pub vehicle: String,
    /// What the numbers that place a row count.
    pub unit: &'static str,
    sink: &'a mut dyn Sink,
    account: &'a mut Account,
    good: u64,
    first_fault: Option<String>,
    naming: LikelyNaming,
}

/// What a column such as `IMEI` has shown so far.
#[derive(Default)]
enum LikelyNaming {
    #[default]
    Nothing,
    /// The fixes wait, since they are the file's own vehicle's unless another value comes.
    OneValue(String, Vec<Fix>),
    SeveralValues,
}

impl<'a> Feed<'a> {
    pub fn new(path: &'a Path, options: &'a ReadOptions, sink: &'a mut dyn Sink, account: &'a mut Account) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let stem = Path::new(name.trim_end_matches(".gz")).file_stem().unwrap_or_default().to_string_lossy();
        let vehicle = options.vehicle.clone().unwrap_or_else(|| if path == "-" { "stdin".into() } else { stem.into() });
        Self {
            options,
            path,
            vehicle,
            unit: "",
            sink,
            account,
            good: 0,
            first_fault: None,
            naming: LikelyNaming::Nothing,
        }
    }

    pub fn clock(&self, shown: Option<DateOrder>) -> Clock {
        Clock::new(self.options.timezone.clone().unwrap_or(TimeZone::UTC), self.options.date_order.or(shown))
    }

    /// For a time that the clock has just read, which may be in the hour that a change of clocks repeats.
    pub fn place_in_order(&mut self, clock: &mut Clock, vehicle: Option<&str>, time: i64) -> i64 {
        let chosen = clock.choose_by_order(vehicle.unwrap_or_default(), time);
        self.account.in_repeated_hour += u64::from(chosen.is_some());
        chosen.unwrap_or(time)
    }

    /// Counts a sound fix that is not wanted.
    pub fn leave_out(&mut self, mode: &str) {
        self.good += 1;
        *self.account.not_driven.entry(mode.into()).or_default() += 1;
    }

    pub fn fix(&mut self, line: u64, vehicle: Option<&str>, fix: Parsed<Fix>) -> Outcome {
        let vehicle = vehicle.unwrap_or(&self.vehicle);
        match check_vehicle(vehicle).and(fix) {
            Ok(fix) => {
                self.good += 1;
                self.account.fixes += 1;
                self.sink.fix(vehicle, fix).map_err(|cause| self.io(cause))
            }
            Err(cause) => self.skip(line, cause),
        }
    }

    /// For a row whose column is likely, but not sure, to name its vehicle.
    pub fn fix_of_likely(&mut self, line: u64, value: &str, fix: Parsed<Fix>) -> Outcome {
        let Some(sound) = fix.ok().filter(|_| check_vehicle(value).is_ok()) else { return self.fix(line, None, fix) };
        match &mut self.naming {
            LikelyNaming::Nothing => self.naming = LikelyNaming::OneValue(value.into(), vec![sound]),
            LikelyNaming::OneValue(first, waiting) if first == value => waiting.push(sound),
            _ => {
                if let LikelyNaming::OneValue(first, waiting) = replace(&mut self.naming, LikelyNaming::SeveralValues) {
                    waiting.into_iter().try_for_each(|fix| self.fix(line, Some(&first), Ok(fix)))?;
                }
                return self.fix(line, Some(value), fix);
            }
        }
        Ok(())
    }

    /// Takes a track's points that have no time. They are a drive if no point of the track had one.
    pub fn untimed(&mut self, vehicle: Option<&str>, points: &[(u64, Point)], others_had_times: bool) -> Outcome {
        let fixes = Fix::without_times(&points.iter().map(|(_, point)| *point).collect::<Vec<_>>());
        let mut rows = points.iter().zip(fixes);
        rows.try_for_each(|((line, _), fix)| {
            self.fix(*line, vehicle, if others_had_times { Err("no time") } else { Ok(fix) })
        })
    }

    pub fn trip(&mut self, line: u64, trip: Parsed<GivenTrip>) -> Outcome {
        match trip.and_then(|trip| trip.check().map(|()| trip)) {
            Ok(trip) => {
                self.good += 1;
                self.account.trips += 1;
                self.sink.trip(trip).map_err(|cause| self.io(cause))
            }
            Err(cause) => self.skip(line, cause),
        }
    }

    pub fn skip(&mut self, line: u64, cause: &'static str) -> Outcome {
        let place = || format!("{}:{}{line}", self.path.display(), self.unit);
        if is_poor_fix(cause) {
            self.account.skip(cause, place);
            self.good += 1;
            return Ok(());
        }
        if self.options.strict {
            return Err(TraceError::Strict(format!("{}: {cause}", place())));
        }
        self.first_fault.get_or_insert_with(|| format!("{}: {cause}", place()));
        self.account.skip(cause, place);
        Ok(())
    }

    pub fn finish(&mut self) -> Outcome {
        if let LikelyNaming::OneValue(_, waiting) = std::mem::take(&mut self.naming) {
            waiting.into_iter().try_for_each(|fix| self.fix(0, None, Ok(fix)))?;
        }
        match &self.first_fault {
            _ if self.good > 0 => self.account.files += 1,
            Some(fault) => return Err(self.not_a_trace(&format!("no row is usable, beginning with {fault}"))),
            None => return Err(self.not_a_trace("it holds no fixes and no trips")),
        }
        Ok(())
    }

    pub fn not_a_trace(&self, cause: &str) -> TraceError {
        TraceError::NotATrace { path: self.path.display().to_string(), cause: cause.into() }
    }

    pub fn broken(&self, cause: impl ToString) -> TraceError {
        TraceError::Broken { path: self.path.display().to_string(), cause: cause.to_string() }
    }

    pub fn io(&self, cause: io::Error) -> TraceError {
        TraceError::Io { path: self.path.display().to_string(), cause }
    }

    /// Calls `take` with the number and the trimmed text of each line that is not empty.
    pub fn each_line(
        &mut self,
        mut text: impl BufRead,
        mut take: impl FnMut(&mut Self, u64, &[u8]) -> Outcome,
    ) -> Outcome {
        let (mut number, mut outcome) = (0, Ok(()));
        let read = text.for_byte_line(|line| {
            number += 1;
            let line = line.trim_ascii();
            if !line.is_empty()
                && let Err(failure) = take(self, number, line)
            {
                outcome = Err(failure);
                return Ok(false);
            }
            Ok(true)
        });
        outcome.and(read.map_err(|cause| self.io(cause)))
    }
}

pub fn text(bytes: &[u8]) -> Parsed<&str> {
    std::str::from_utf8(bytes).map_err(|_| "text that is not UTF-8 (save the file as UTF-8)")
}

/// Without the spaces around it. A no-break space, which spreadsheets and web pages leave in cells, is a space like any other.
pub fn vehicle_id(cell: &str) -> Cow<'_, str> {
    const NO_BREAK: [char; 2] = ['\u{a0}', '\u{202f}'];
    if cell.is_ascii() || !cell.contains(NO_BREAK) {
        cell.trim_ascii().into()
    } else {
        cell.trim().replace(NO_BREAK, " ").into()
    }
}

/// Without the apostrophe that keeps a spreadsheet from running a cell as a formula.
pub fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| rest.trim_start().starts_with(['=', '+', '-', '@'])).unwrap_or(cell)
}

pub fn occupancy(cell: &[u8]) -> Parsed<Option<bool>> {
    let among = |words: &[&str]| words.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(cell));
    match cell {
        b"1" => Ok(Some(true)),
        b"0" => Ok(Some(false)),
        b"" => Ok(None),
        _ if among(&["true", "t", "yes", "y", "occupied", "1.0", "1,0"]) => Ok(Some(true)),
        _ if among(&["false", "f", "no", "n", "free", "0.0", "0,0"]) => Ok(Some(false)),
        _ if among(&["null", "na", "n/a", "nan"]) => Ok(None),
        _ => Err("unreadable occupancy (1, 0, true or false are expected)"),
    }
}

pub fn json_occupancy(value: &Value) -> Parsed<Option<bool>> {
    match value {
        Value::Null => Ok(None),
        Value::Bool(occupied) => Ok(Some(*occupied)),
        Value::String(text) => occupancy(text.as_bytes()),
        other => occupancy(other.to_string().as_bytes()),
    }
}
