//! Fixes from a table: one in each row, or a whole trip in each row as in the Porto data.

use std::collections::HashSet;

use csv::ByteRecord;

use super::{Feed, Outcome, Parsed, edges, occupancy, text, unguarded, vehicle_id};
use crate::columns::Columns;
use crate::leaps::Suspects;
use crate::time::{Clock, DateOrder};
use crate::{Fix, Table, TraceError, cell};

const POLYLINE_STEP_MILLISECONDS: i64 = 15_000;
/// A sample of fewer rows is all of its file.
const FEW_ROWS: usize = 500;

pub fn read(mut table: Table, feed: &mut Feed) -> Outcome {
    if feed.sink.takes_rows() && table.has_points() {
        return pass_on(table, feed);
    }
    let columns = table.columns.clone();
    if columns.edges.is_some() && columns.lat.is_none() {
        return edges::read_table(table, feed);
    }
    let Some(first_time) = columns.date.or(columns.time) else {
        let names = table.header.join(", ");
        return Err(
            feed.not_a_trace(&format!("none of its columns ({names}) is a time; name it, as in --columns time=NAME"))
        );
    };
    let shown = |row| {
        [Some(first_time), columns.time].into_iter().find_map(|at| DateOrder::shown_by(text(cell(row, at)).ok()?))
    };
    let mut clock = feed.clock(table.sample.iter().find_map(shown));
    let vehicle_column = vehicle_column(&table, feed)?;
    let likely_column = columns.likely_vehicle.filter(|_| vehicle_column.is_none() && feed.options.vehicle.is_none());
    let named_by = vehicle_column.or(likely_column.filter(|_| table.has_points()));
    let mut suspects = Suspects::default();
    let mut row = ByteRecord::new();
    let mut last_row = ByteRecord::new();
    while let Some(line) = table.next_row(&mut row)? {
        let vehicle = text(cell(&row, named_by)).map(|name| named_by.map(|_| vehicle_id(unguarded(name))));
        let time = time(&row, &columns, &mut clock);
        match (vehicle, time) {
            (_, Err(cause)) if cause.contains("ambiguous") => return Err(feed.broken(format!("line {line}: {cause}"))),
            (Err(cause), _) | (_, Err(cause)) => feed.skip(line, cause)?,
            (Ok(vehicle), Ok(time)) if table.has_points() => {
                let time = feed.place_in_order(&mut clock, vehicle.as_deref(), time);
                let fix = feed.options.admit(columns.quality(&row)).and_then(|()| fix(&table, &row, time));
                fix.iter().for_each(|&fix| suspects.note(vehicle.as_deref(), fix, &row));
                match vehicle.as_deref() {
                    Some(value) if likely_column.is_some() => feed.fix_of_likely(line, value, fix)?,
                    vehicle => feed.fix(line, vehicle, fix)?,
                }
            }
            (Ok(vehicle), Ok(time)) => polyline(cell(&row, columns.polyline), line, vehicle.as_deref(), time, feed)?,
        }
        std::mem::swap(&mut row, &mut last_row);
    }
    let has_role = |column: usize| {
        [named_by, columns.time, columns.date, columns.lat, columns.lon, columns.occupied].contains(&Some(column))
    };
    if feed.account.suspect_columns.is_empty() {
        let found = suspects.columns(table.header.len(), &last_row).into_iter().filter(|&column| !has_role(column));
        feed.account.suspect_columns = found.map(|column| table.header[column].clone()).collect();
    }
    Ok(())
}

fn pass_on(mut table: Table, feed: &mut Feed) -> Outcome {
    let mut row = ByteRecord::new();
    while let Some(line) = table.next_row(&mut row)? {
        // 0,0 is a place like any other to someone who is not tracking a vehicle.
        let in_range = |at @ [lon, lat]: [f64; 2]| {
            if lat.abs() <= 90.0 && lon.abs() <= 180.0 { Ok(at) } else { Fix::position(lat, lon).map(|_| at) }
        };
        let position = table.position(&row).and_then(in_range);
        match position {
            Ok(_) => (feed.good, feed.account.fixes) = (feed.good + 1, feed.account.fixes + 1),
            Err(cause) => feed.skip(line, cause)?,
        }
        feed.sink.row(&table.header, &row, position.ok()).map_err(|cause| feed.io(cause))?;
    }
    Ok(())
}

/// A bare `id` names vehicles if it repeats, and otherwise may only number the rows.
fn vehicle_column(table: &Table, feed: &Feed) -> Result<Option<usize>, TraceError> {
    let (columns, rows) = (&table.columns, &table.sample);
    if columns.vehicle.is_some() || columns.id.is_none() {
        return Ok(columns.vehicle);
    }
    let ids = || rows.iter().map(|row| cell(row, columns.id)).filter(|id| !id.is_empty());
    if ids().collect::<HashSet<_>>().len() < ids().count() {
        return Ok(columns.id);
    }
    let times: HashSet<_> = rows.iter().map(|row| [columns.date, columns.time].map(|at| cell(row, at))).collect();
    let numbers_rows = ids().all(|id| id.iter().all(u8::is_ascii_digit)) && 2 * times.len() > rows.len();
    if numbers_rows || rows.len() < FEW_ROWS || feed.options.vehicle.is_some() || columns.likely_vehicle.is_some() {
        return Ok(None);
    }
    let cure = "pass --columns vehicle=id, or pass --vehicle";
    Err(feed
        .broken(format!("no id repeats in the first {} rows, so it may or may not be the vehicle; {cure}", rows.len())))
}

pub(super) fn time(row: &ByteRecord, columns: &Columns, clock: &mut Clock) -> Parsed<i64> {
    let (date, time) = (text(cell(row, columns.date))?, text(cell(row, columns.time))?);
    if columns.time.is_none() { clock.parse(date) } else { clock.parse_apart(date, time) }
}

fn fix(table: &Table, row: &ByteRecord, time: i64) -> Parsed<Fix> {
    let [lon, lat] = table.position(row)?;
    Ok(Fix { time, at: Fix::position(lat, lon)?, occupied: occupancy(cell(row, table.columns.occupied))? })
}

fn polyline(cell: &[u8], line: u64, vehicle: Option<&str>, start: i64, feed: &mut Feed) -> Outcome {
    match serde_json::from_slice::<Vec<[f64; 2]>>(cell) {
        Err(_) => feed.skip(line, "unreadable polyline"),
        Ok(points) if points.is_empty() => feed.skip(line, "empty polyline"),
        Ok(points) => (0..).zip(points).try_for_each(|(step, [lon, lat])| {
            let time = start + step * POLYLINE_STEP_MILLISECONDS;
            feed.fix(line, vehicle, Fix::position(lat, lon).map(|at| Fix { time, at, occupied: None }))
        }),
    }
}
