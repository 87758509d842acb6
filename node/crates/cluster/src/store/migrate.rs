//! Brings a store to the present format.
//!
//! Format 2 differs only in how its batches' paths are laid out, and those are read as they are. The number is raised
//! so that an older release refuses the paths that are written from then on.
//!
//! Format 1 has the same table and files. Its fixes and given trips are copied into new segments, and its batches are
//! learned again. Nothing of it is changed until one commit raises the format, so a migration that is cut short
//! leaves a store of format 1, and begins anew.

use std::collections::BTreeSet;

use protocol::{ClusterTable, Digest, Kind, Refusal, RowKey, STORE_FORMAT, Time, VehicleId, decode, encode};
use traces::{GivenTrip, chunk};

use super::catalog::Catalog;
use super::disk::{Change, Disk, Space, meta};
use super::edit::Edit;
use crate::records::batch::Batch;
use crate::records::rows::{Content, fix_rows, trip_row};
use crate::records::view::{FURTHEST_AHEAD, forget_day, key};
use crate::records::{Fallible, damaged};

/// In format 1, a key is the vehicle, this byte, the kind, and numbers. A value begins with a header of this length.
const END_OF_VEHICLE: u8 = 0xff;
const OLD_FIXES: u8 = 1;
const OLD_TRIP: u8 = 2;
const OLD_HEADER_BYTES: usize = 24;
/// About so many bytes are copied in one commit.
const COMMIT_BYTES: usize = 4 << 20;

pub(crate) fn to_present_format(disk: &dyn Disk, now: Time) -> Fallible<()> {
    let format =
        disk.get(Space::Meta, meta::FORMAT)?.map(|bytes| decode::<u32>(&bytes)).transpose().map_err(damaged)?;
    let raise_format = Change::set(Space::Meta, meta::FORMAT, encode(&STORE_FORMAT));
    match format {
        None => disk.commit(vec![raise_format], true)?,
        Some(1) => {
            tracing::info!("migrating the store from format 1 to format {STORE_FORMAT}");
            let stored = disk.get(Space::Meta, meta::TABLE)?;
            let mut table: ClusterTable =
                stored.map(|bytes| decode(&bytes)).transpose().map_err(damaged)?.unwrap_or_default();
            copy_input(disk, table.counter(key::ROADS) > 0)?;
            bring_cut_offs_near(&mut table, now);
            disk.commit(vec![Change::set(Space::Meta, meta::TABLE, encode(&table)), raise_format], true)?;
        }
        Some(2) => disk.commit(vec![raise_format], true)?,
        Some(STORE_FORMAT) => {}
        Some(0) => return Err(damaged("the format is 0, which no version has written")),
        Some(newer) => {
            let cure = "run the newer wayahead that wrote it";
            return Err(Refusal::Invalid(format!(
                "the store has format {newer}, and this version reads 1 to {STORE_FORMAT}; {cure}"
            )));
        }
    }
    disk.clear(Space::OldRows)?;
    disk.clear(Space::OldFrames)
}

fn copy_input(disk: &dyn Disk, has_roads: bool) -> Fallible<()> {
    disk.clear(Space::Segments)?;
    let mut copy = Copy { disk, has_roads, catalog: Catalog::default(), waiting: Vec::new(), bytes: 0 };
    disk.scan(Space::OldRows, &[], &mut |place, value| {
        match read_old_segment(place, value) {
            Some(parts) => copy.waiting.extend(parts),
            None => tracing::error!(key = ?String::from_utf8_lossy(place), "a stored row is damaged, and is left out"),
        }
        copy.bytes += value.len();
        if copy.bytes > COMMIT_BYTES { copy.commit() } else { Ok(()) }
    })?;
    copy.commit()
}

/// None if it is damaged. A batch gives nothing.
fn read_old_segment(place: &[u8], value: &[u8]) -> Option<Vec<(RowKey, Content)>> {
    let end = place.iter().position(|&byte| byte == END_OF_VEHICLE)?;
    let vehicle = VehicleId::from(std::str::from_utf8(&place[..end]).ok()?);
    let body = value.get(OLD_HEADER_BYTES..)?;
    let rows = match *place.get(end + 1)? {
        OLD_FIXES => {
            let mut fixes = Vec::new();
            chunk::decode(body, &mut fixes)?;
            fix_rows(&vehicle, &fixes).collect()
        }
        OLD_TRIP => vec![trip_row(&decode::<GivenTrip>(body).ok()?)],
        _ => Vec::new(),
    };
    rows.into_iter().map(|row| Some((row.key.clone(), Content::read(&row).ok()?))).collect()
}

struct Copy<'a> {
    disk: &'a dyn Disk,
    has_roads: bool,
    catalog: Catalog,
    waiting: Vec<(RowKey, Content)>,
    bytes: usize,
}

impl Copy<'_> {
    /// Each row gets an empty batch of no map, so that no node answers until that row is learned again.
    fn commit(&mut self) -> Fallible<()> {
        self.bytes = 0;
        self.waiting.sort_by(|a, b| a.0.cmp(&b.0));
        let mut edit = Edit::new(self.disk, self.catalog.clone());
        let mut copied = BTreeSet::new();
        let mut parts = std::mem::take(&mut self.waiting).into_iter().peekable();
        while let Some((key, mut content)) = parts.next() {
            while let Some((_, more)) = parts.next_if(|(next, _)| *next == key) {
                content.merge(more);
            }
            edit.merge(&key, content)?;
            copied.insert(key);
        }
        for key in copied.iter().filter(|key| self.has_roads || key.kind != Kind::Fixes) {
            let newest = edit.catalog.get(key).map_or(Time::UNTIMED, |input| input.times.last);
            edit.merge(&key.with_kind(key.kind.batch()), Content::Batch(Batch::new(Digest::ZERO, newest)))?;
        }
        self.catalog = edit.catalog;
        self.disk.commit(edit.changes, false)
    }
}

/// Format 1 forgot a vehicle up to its last fix, however far ahead. Such a cut-off becomes now, and that fix's day.
/// The highest counter outranks the old entry, and of several nodes' entries the earliest stands.
fn bring_cut_offs_near(table: &mut ClusterTable, clock: Time) {
    let now = clock.max(table.written(key::FORMED).unwrap_or_default());
    let old_cut_offs = table.part(key::OLD_FORGOTTEN);
    for (vehicle, last) in old_cut_offs.under::<Time>(key::OLD_FORGOTTEN) {
        if last > now + FURTHEST_AHEAD {
            table.set_at(&format!("{}{vehicle}", key::OLD_FORGOTTEN), &now, u64::MAX, now);
            forget_day(table, vehicle, last.day());
        }
    }
}

#[cfg(test)]
mod tests {
    use protocol::Scope;

    use super::*;
    use crate::testing::{MemoryDisk, fixes_at};

    fn old_store() -> MemoryDisk {
        let disk = MemoryDisk::default();
        let mut changes = vec![Change::set(Space::Meta, meta::FORMAT, encode(&1))];
        for segment in 0..40_u8 {
            let times: Vec<i64> = (0..60_000).map(|at| 1000 * (40 * at + i64::from(segment))).collect();
            let value = [vec![0; OLD_HEADER_BYTES], chunk::encode(&fixes_at(&times))].concat();
            changes.push(Change::set(Space::OldRows, [b'a', END_OF_VEHICLE, OLD_FIXES, segment], value));
        }
        disk.commit(changes, true).unwrap();
        disk
    }

    #[test]
    fn a_migration_that_fails_at_any_commit_ends_the_same() {
        let mut results = Vec::new();
        for commits in 0.. {
            let disk = old_store();
            disk.fill_after(commits);
            let is_cut_short = to_present_format(&disk, Time(0)).is_err();
            disk.crash(&mut fastrand::Rng::with_seed(commits));
            disk.set_full(false);
            let disk = disk.reopened();
            to_present_format(&disk, Time(0)).unwrap();
            let (catalog, _) = Catalog::load(&disk, Space::Segments).unwrap();
            results.push((catalog.fixes, catalog.digests(Scope::Rows).sum()));
            if !is_cut_short {
                break;
            }
        }
        assert!(results.len() > 3 && results.iter().all(|result| *result == (2_400_000, results[0].1)));
    }
}
