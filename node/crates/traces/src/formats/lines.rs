//! The two research corpora with fixed columns: cabspotting and Geolife.

use std::path::Path;

use roads::Point;

use super::{Feed, Outcome, Parsed, labels, occupancy, text};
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

/// Appends the leading digits of `text` to `value`, and gives the rest.
fn digits(mut value: i64, mut text: &[u8]) -> (i64, &[u8]) {
    while let [digit @ b'0'..=b'9', rest @ ..] = text {
        (value, text) = (value.wrapping_mul(10).wrapping_add((digit - b'0').into()), rest);
    }
    (value, text)
}

/// Takes a number that has at most `places` decimals, and the space after it. Gives it in units of its last place.
#[inline(always)]
fn fixed_point(line: &mut &[u8], places: usize) -> Option<i64> {
    const SCALES: &[i64] = &[1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000];
    let (sign, text) = line.strip_prefix(b"-").map_or((1, *line), |text| (-1, text));
    let (whole, after) = digits(0, text);
    let fraction = after.strip_prefix(b".").unwrap_or(after);
    let (value, rest) = digits(whole, fraction);
    *line = if rest.is_empty() { rest } else { rest.strip_prefix(b" ")? };
    let scale = SCALES[places.checked_sub(fraction.len() - rest.len())?];
    (1..=10).contains(&(text.len() - after.len())).then(|| sign * value * scale)
}

/// A row exactly as the corpus has them, at a third of the cost of the general reader.
fn usual_cab_fix(mut line: &[u8]) -> Option<Fix> {
    let [lat, lon] = [fixed_point(&mut line, 7)?, fixed_point(&mut line, 7)?];
    let [occupied, time] = [fixed_point(&mut line, 0)?, fixed_point(&mut line, 3)?];
    let sound = line.is_empty()
        && (1..=900_000_000).contains(&lat.abs())
        && lon.abs() <= 1_800_000_000
        && (0..2).contains(&occupied);
    (sound && time >= 0).then_some(Fix {
        time,
        at: Point { lat: lat as i32, lon: lon as i32 },
        occupied: Some(occupied == 1),
    })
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
    feed.each_line(source.lines(), |feed, number, line| {
        feed.fix(number, None, usual_cab_fix(line).map_or_else(|| cab_fix(line), Ok))
    })
}

fn geolife_fix(line: &[u8], clock: &mut Clock) -> Parsed<Fix> {
    let [lat, lon, _, _, _, date, time] = cells(line.split(|&byte| byte == b','))?;
    let time = clock.parse(&format!("{} {}", text(date)?, text(time)?))?;
    Ok(Fix { time, at: position(lat, lon)?, occupied: None })
}

pub fn read_geolife(source: Source, feed: &mut Feed) -> Outcome {
    let path = std::path::absolute(feed.path).map_err(|cause| feed.io(cause))?;
    let folder = path.parent().filter(|folder| folder.ends_with("Trajectory")).and_then(Path::parent);
    if let (None, Some(user)) = (&feed.options.vehicle, folder.and_then(Path::file_name)) {
        feed.vehicle = user.to_string_lossy().into();
    }
    let mut utc = Clock::default();
    let mut fixes = Vec::new();
    feed.each_line(source.lines(), |feed, number, line| match geolife_fix(line, &mut utc) {
        Err(_) if number <= GEOLIFE_HEADER_LINES => Ok(()),
        Err(cause) => feed.skip(number, cause),
        Ok(fix) => {
            fixes.push((number, fix));
            Ok(())
        }
    })?;
    let options = feed.options;
    let mut known = options.labels.lock();
    let all = folder.filter(|_| !options.all_modes).map(|folder| known.of_folder(folder));
    let all = all.transpose().map_err(|cause| feed.broken(cause))?.unwrap_or_default();
    let times = fixes.iter().map(|(_, fix)| fix.time);
    let Some((first, last)) = times.clone().min().zip(times.max()) else { return Ok(()) };
    let near: Vec<_> = all.iter().filter(|label| *label.times.start() <= last && first <= *label.times.end()).collect();
    for (number, fix) in fixes {
        match labels::mode_if_not_driven(&near, fix.time) {
            Some(mode) => feed.leave_out(mode),
            None => feed.fix(number, None, Ok(fix))?,
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_cab_reader_agrees_with_the_general_one_or_declines() {
        let (mut rng, mut agreed) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let mut line = b"37.75134 -122.39488 1 1213084687".to_vec();
            (0..2).for_each(|_| line[rng.usize(..32)] = *rng.choice(b"0123456789 .-").unwrap());
            agreed += usual_cab_fix(&line).inspect(|fix| assert_eq!(Ok(*fix), cab_fix(&line))).iter().count();
        }
        assert!(agreed > 2000);
    }
}
