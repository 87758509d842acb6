//! The two research corpora with fixed columns: cabspotting and Geolife.

use roads::Point;

use super::{Feed, Outcome, Parsed, occupancy, text};
use crate::time::{Clock, from_epoch};
use crate::{Fix, Source};

const GEOLIFE_HEADER_LINES: u64 = 6;

fn position(lat: &[u8], lon: &[u8]) -> Parsed<Point> {
    let number = |cell: &[u8]| fast_float2::parse(cell.trim_ascii()).map_err(|_| "unreadable position");
    Fix::position(number(lat)?, number(lon)?)
}

fn cells<'a, const N: usize>(mut cells: impl Iterator<Item = &'a [u8]>) -> Parsed<[&'a [u8]; N]> {
    let found: [&[u8]; N] = std::array::from_fn(|_| cells.next().unwrap_or_default());
    if found[N - 1].is_empty() || cells.next().is_some() {
        return Err("wrong number of cells");
    }
    Ok(found)
}

fn cab_fix(line: &[u8]) -> Parsed<Fix> {
    let [lat, lon, occupied, time] = cells(line.split(u8::is_ascii_whitespace).filter(|cell| !cell.is_empty()))?;
    let time = from_epoch(fast_float2::parse(time).map_err(|_| "unreadable time")?)?;
    Ok(Fix { time, at: position(lat, lon)?, occupied: occupancy(occupied)? })
}

pub fn is_cab(name: &str, first_line: &[u8]) -> bool {
    let has_header = first_line.to_ascii_lowercase().windows(3).any(|word| word == b"lat");
    name.starts_with("new_") && name.ends_with(".txt") && !has_header || cab_fix(first_line).is_ok()
}

pub fn read_cab(source: Source, feed: &mut Feed) -> Outcome {
    if feed.options.vehicle.is_none()
        && let Some(cab) = feed.vehicle.strip_prefix("new_")
    {
        feed.vehicle = cab.to_owned();
    }
    feed.each_line(source.lines(), |feed, number, line| feed.fix(number, None, cab_fix(line)))
}

fn geolife_fix(line: &[u8], clock: &mut Clock) -> Parsed<Fix> {
    let [lat, lon, _, _, _, date, time] = cells(line.split(|&byte| byte == b','))?;
    let time = clock.parse(&format!("{} {}", text(date)?, text(time)?))?;
    Ok(Fix { time, at: position(lat, lon)?, occupied: None })
}

pub fn read_geolife(source: Source, feed: &mut Feed) -> Outcome {
    let path = std::path::absolute(feed.path).map_err(|cause| feed.io(cause))?;
    let user =
        path.parent().filter(|folder| folder.ends_with("Trajectory")).and_then(|folder| folder.parent()?.file_name());
    if let (None, Some(user)) = (&feed.options.vehicle, user) {
        feed.vehicle = user.to_string_lossy().into();
    }
    let mut utc = Clock::default();
    feed.each_line(source.lines(), |feed, number, line| match geolife_fix(line, &mut utc) {
        Err(_) if number <= GEOLIFE_HEADER_LINES => Ok(()),
        fix => feed.fix(number, None, fix),
    })
}
