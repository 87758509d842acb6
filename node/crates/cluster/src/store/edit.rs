//! Changes to the Writer's rows, to be committed together. One edit changes a row at most once.

use std::ops::ControlFlow;

use protocol::{Erasure, Partition, RowKey, Span, Time, key_hash};
use traces::Fix;

use super::catalog::Catalog;
use super::disk::{Change, Disk, Space};
use super::segment;
use super::segment::{Segment, place_of_time, read_row};
use super::summary::RowSummary;
use crate::records::Fallible;
use crate::records::rows::Content;

/// A live feed leaves a segment for each fix. They are joined when there are between this many and twice as many.
const LOOSE_SEGMENTS: u64 = 24;

pub(crate) struct Edit<'a> {
    disk: &'a dyn Disk,
    /// As it will be after the commit.
    pub catalog: Catalog,
    pub changes: Vec<Change>,
    /// The rows of which damaged segments are deleted.
    pub damaged: Vec<RowKey>,
}

impl<'a> Edit<'a> {
    pub fn new(disk: &'a dyn Disk, catalog: Catalog) -> Self {
        Self { disk, catalog, changes: Vec::new(), damaged: Vec::new() }
    }

    /// Adds what is new, and says whether anything was.
    pub fn merge(&mut self, key: &RowKey, content: Content) -> Fallible<bool> {
        let Some(before) = self.catalog.get(key).cloned() else {
            self.put(key, None, Segment::of_content(key, &content));
            return Ok(true);
        };
        match content {
            Content::Fixes(fixes) => self.merge_fixes(key, &before, fixes)?,
            Content::Trips(trips) => {
                let mut fresh = Vec::new();
                for segment in trips.iter().map(|trip| Segment::of_trip(key, trip)) {
                    if self.disk.get(Space::Segments, &segment.place)?.is_none() {
                        fresh.push(segment);
                    }
                }
                self.put(key, Some(before.clone()), fresh);
            }
            Content::Batch(_) => self.rewrite(key, |stored| Some(merged(stored, content)))?,
        }
        Ok(self.catalog.get(key).map(|after| after.digest) != Some(before.digest))
    }

    /// Rewrites only the segments that the new fixes fall among, and the loose ones when they are many.
    fn merge_fixes(&mut self, key: &RowKey, before: &RowSummary, new: Vec<Fix>) -> Fallible<()> {
        let (Some(first), Some(last)) = (new.first(), new.last()) else { return Ok(()) };
        let mut among = Span { first: Time(first.time), last: Time(last.time) };
        // The limit differs by vehicle, or a fleet that reports in step would have all its rows rewritten at once.
        let most_loose = LOOSE_SEGMENTS + key_hash(key.vehicle.as_bytes()) % LOOSE_SEGMENTS;
        if u64::from(before.loose_segments) >= most_loose && among.last >= before.loose_from {
            among = Span { first: among.first.min(before.loose_from), last: Time::NEVER };
        }
        let mut summary = before.clone();
        let mut fixes = Vec::new();
        let mut places = Vec::new();
        let mut is_damaged = false;
        if among.first <= before.times.last {
            let from = place_of_time(key, among.first);
            self.disk.scan_from(Space::Segments, &key.to_bytes(), &from, &mut |place, value| {
                let Some(((stored, _), ())) = segment::split(place, value).zip(segment::read_fixes(value, &mut fixes))
                else {
                    is_damaged = true;
                    return Ok(ControlFlow::Break(()));
                };
                summary.remove(&stored);
                places.push(place.to_vec());
                Ok(if stored.times.last >= among.last { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            })?;
        }
        if is_damaged {
            return self.rewrite(key, |stored| Some(merged(stored, Content::Fixes(new))));
        }
        let stored_fixes = fixes.len();
        fixes.extend(new);
        fixes.sort();
        fixes.dedup();
        if fixes.len() > stored_fixes {
            self.replace(key, Some(summary), places, Segment::of_fixes(key, &fixes));
        }
        Ok(())
    }

    /// Says how many fixes or given trips it takes.
    pub fn erase(&mut self, key: &RowKey, erasure: &Erasure) -> Fallible<u64> {
        let items = |catalog: &Catalog| catalog.get(key).map_or(0, |summary| summary.items);
        let before = items(&self.catalog);
        self.rewrite(key, |stored| stored?.without(erasure))?;
        Ok(before.saturating_sub(items(&self.catalog)))
    }

    /// Deletes the damaged segments of a row.
    pub fn salvage(&mut self, key: &RowKey) -> Fallible<()> {
        self.rewrite(key, |stored| stored)
    }

    pub fn drop_partition(&mut self, partition: Partition) -> Fallible<()> {
        let catalog = self.catalog.clone();
        for holding in catalog.holdings([partition].into_iter().collect()) {
            for (key, _) in catalog.rows_of(&holding.vehicle) {
                self.disk.scan(Space::Segments, &key.to_bytes(), &mut |place, _| {
                    self.changes.push(Change::delete(Space::Segments, place));
                    Ok(())
                })?;
                self.catalog.set(key, None);
            }
        }
        Ok(())
    }

    /// Replaces a row by what `change` makes of its sound segments.
    fn rewrite(&mut self, key: &RowKey, change: impl FnOnce(Option<Content>) -> Option<Content>) -> Fallible<()> {
        let stored = read_row(self.disk, Space::Segments, key)?;
        let content = change(stored.content.clone());
        if stored.is_damaged {
            self.damaged.push(key.clone());
        } else if content == stored.content {
            return Ok(());
        }
        let segments = content.map(|content| Segment::of_content(key, &content));
        self.replace(key, None, stored.places, segments.unwrap_or_default());
        Ok(())
    }

    /// `rest` sums the segments that stay.
    fn replace(&mut self, key: &RowKey, rest: Option<RowSummary>, places: Vec<Vec<u8>>, segments: Vec<Segment>) {
        let kept: foldhash::HashSet<&Vec<u8>> = segments.iter().map(|segment| &segment.place).collect();
        for place in places.iter().filter(|place| !kept.contains(place)) {
            self.changes.push(Change::delete(Space::Segments, place.clone()));
        }
        self.put(key, rest, segments);
    }

    fn put(&mut self, key: &RowKey, mut summary: Option<RowSummary>, segments: Vec<Segment>) {
        for segment in segments {
            match &mut summary {
                Some(summary) => summary.add(&segment.summary),
                None => summary = Some(segment.summary),
            }
            self.changes.push(Change::set(Space::Segments, segment.place, segment.value));
        }
        self.catalog.set(key, summary);
    }
}

fn merged(stored: Option<Content>, new: Content) -> Content {
    let Some(mut stored) = stored else { return new };
    stored.merge(new);
    stored
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use protocol::{Day, Kind, Scope};
    use roads::Point;

    use super::*;
    use crate::testing::MemoryDisk;

    #[test]
    fn fixes_in_any_order_make_the_same_row_in_few_segments() {
        for seed in 0..20 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let disk = MemoryDisk::default();
            let key = RowKey::of_day(&"cab".into(), Kind::Fixes, Day(0));
            let mut catalog = Catalog::default();
            let mut all = BTreeSet::new();
            for second in 0..1500 {
                let fix = |rng: &mut fastrand::Rng| {
                    let time = 1000 * if rng.u8(..10) == 0 { rng.i64(0..=second) } else { second };
                    Fix { time, at: Point { lat: rng.i32(1..3), lon: 1 }, occupied: None }
                };
                let new: BTreeSet<Fix> = (0..rng.usize(1..3)).map(|_| fix(&mut rng)).collect();
                let mut edit = Edit::new(&disk, catalog);
                let is_new = edit.merge(&key, Content::Fixes(new.iter().copied().collect())).unwrap();
                assert_eq!(is_new, !new.is_subset(&all));
                all.extend(new);
                disk.commit(edit.changes, true).unwrap();
                catalog = edit.catalog;
            }
            let stored = read_row(&disk, Space::Segments, &key).unwrap();
            assert_eq!(stored.content, Some(Content::Fixes(all.into_iter().collect())));
            assert!(stored.places.len() < 60, "{} segments", stored.places.len());
            let (loaded, _) = Catalog::load(&disk, Space::Segments).unwrap();
            assert_eq!(loaded.digests(Scope::Rows), catalog.digests(Scope::Rows));
            assert_eq!((loaded.fixes, loaded.fix_bytes), (catalog.fixes, catalog.fix_bytes));
        }
    }
}
