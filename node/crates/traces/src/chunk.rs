//! Fixes in about five bytes each. This layout is stored.
//!
//! All numbers are varints: the count, the greatest common divisors of the
//! times and of the coordinates, and then for each fix the changes in time,
//! latitude and longitude in those units. The change in latitude is multiplied
//! by four to make room for occupancy (0 unknown, 1 free, 2 occupied).

use integer_encoding::{VarInt, VarIntReader};
use roads::Point;

use crate::Fix;

/// The longest that three varints can be.
const MOST_BYTES_OF_THREE: usize = 30;

fn gcd(a: i64, b: i64) -> i64 {
    if a == 0 { b.abs() } else { gcd(b % a, a) }
}

/// The greatest divisor of a thousand that divides all the numbers.
fn common_unit(numbers: impl Iterator<Item = i64>) -> i64 {
    let mut unit = 1000;
    for number in numbers {
        if unit > 1 && number % unit != 0 {
            unit = gcd(number % unit, unit);
        }
    }
    unit
}

pub fn encode(fixes: &[Fix]) -> Vec<u8> {
    let tick = common_unit(fixes.iter().map(|fix| fix.time));
    let step = common_unit(fixes.iter().flat_map(|fix| [fix.at.lat.into(), fix.at.lon.into()]));
    let (mut bytes, mut end) = (vec![0; fixes.len() * 6 + 40], 0);
    let mut put = |numbers: [i64; 3]| {
        if bytes.len() < end + MOST_BYTES_OF_THREE {
            bytes.resize(2 * end + MOST_BYTES_OF_THREE, 0);
        }
        for number in numbers {
            end += number.encode_var(&mut bytes[end..]);
        }
    };
    put([fixes.len() as i64, tick, step]);
    let mut last = [0; 3];
    for fix in fixes {
        let now = [fix.time / tick, (fix.at.lat / step as i32).into(), (fix.at.lon / step as i32).into()];
        let occupancy = fix.occupied.map_or(0, |occupied| 1 + i64::from(occupied));
        put([now[0] - last[0], (now[1] - last[1]) * 4 + occupancy, now[2] - last[2]]);
        last = now;
    }
    bytes.truncate(end);
    bytes
}

/// Appends to `fixes`. None where the bytes are not a chunk.
pub fn decode(mut bytes: &[u8], fixes: &mut Vec<Fix>) -> Option<()> {
    let count: i64 = bytes.read_varint().ok()?;
    fixes.reserve(usize::try_from(count).ok()?.min(bytes.len() / 3));
    let mut next = || {
        let (number, length) = i64::decode_var(bytes)?;
        bytes = &bytes[length..];
        Some(number)
    };
    let (tick, step) = (next()?, next()?);
    let (mut time, mut lat, mut lon) = (0i64, 0i64, 0i64);
    let scaled = |units: i64, scale: i64, most: u64| units.checked_mul(scale).filter(|x| x.unsigned_abs() <= most);
    for _ in 0..count {
        time = time.checked_add(next()?)?;
        let packed = next()?;
        lat = lat.checked_add(packed >> 2)?;
        lon = lon.checked_add(next()?)?;
        fixes.push(Fix {
            time: scaled(time, tick, crate::time::LATEST as u64)?,
            at: Point { lat: scaled(lat, step, 900_000_000)? as i32, lon: scaled(lon, step, 1_800_000_000)? as i32 },
            occupied: (packed & 3 != 0).then_some(packed & 3 == 2),
        });
    }
    Some(())
}
