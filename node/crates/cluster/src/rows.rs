//! Fixes and given trips as rows.

use std::sync::Arc;

use protocol::{Kind, Refusal, Row, RowKey, decode, digest, encode, key_hash, mix};
use traces::time::DAY;
use traces::{Fix, GivenTrip, check_vehicle, chunk};

use crate::Fallible;

/// Trips with no vehicle are spread over this many names, which begin with a character that no vehicle has.
const STAND_INS: u64 = 256;
const STAND_IN: char = '\u{1}';

/// One row for each day of sorted `fixes`.
pub fn fix_rows(vehicle: &Arc<str>, fixes: &[Fix]) -> impl Iterator<Item = Row> {
    fixes.chunk_by(|a, b| day(a) == day(b)).map(|fixes| Row {
        key: RowKey { vehicle: vehicle.clone(), kind: Kind::Fixes, time: 0, id: day(&fixes[0]) },
        value: chunk::encode(fixes),
    })
}

pub fn trip_row(trip: &GivenTrip) -> Row {
    let stand_in = || format!("{STAND_IN}{}", key_hash(trip.id.as_bytes()) % STAND_INS);
    let (vehicle, value) = (trip.vehicle.clone().unwrap_or_else(stand_in).into(), encode(trip));
    Row { key: RowKey { vehicle, kind: Kind::Trip, time: trip.start.unwrap_or(0), id: digest(&value) as i64 }, value }
}

/// None for a stand-in.
pub(crate) fn real_vehicle(name: &Arc<str>) -> Option<Arc<str>> {
    (!name.starts_with(STAND_IN)).then(|| name.clone())
}

fn day(fix: &Fix) -> i64 {
    fix.time.div_euclid(DAY)
}

/// The digest of a set of fixes is the sum of these, so it does not depend on how the set arrived.
pub(crate) fn fix_digest(fix: &Fix) -> u64 {
    let place = u64::from(fix.at.lat as u32) << 32 | u64::from(fix.at.lon as u32);
    mix(mix((fix.time as u64) << 2 | fix.occupied.map_or(0, |occupied| 1 + u64::from(occupied))) ^ place)
}

/// Checks a row from outside, and gives its fixes.
pub(crate) fn checked(row: &Row) -> Fallible<Vec<Fix>> {
    let mut fixes = Vec::new();
    let sound = match row.key.kind {
        Kind::Fixes => {
            let whole =
                chunk::decode(&row.value, &mut fixes).is_some() && fixes.iter().all(|fix| day(fix) == row.key.id);
            whole && row.key.time == 0 && check_vehicle(&row.key.vehicle).is_ok()
        }
        Kind::Trip => decode(&row.value)
            .is_ok_and(|trip: GivenTrip| trip.check().is_ok() && trip_row(&trip).key.vehicle == row.key.vehicle),
        Kind::Batch => crate::batch::Batch::read(&row.value).is_ok(),
    };
    sound.then_some(fixes).ok_or_else(|| Refusal::Invalid(format!("a malformed row of vehicle {:?}", row.key.vehicle)))
}
