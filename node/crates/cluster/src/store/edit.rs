//! Changes to the Writer's rows, to be committed together. One edit changes a row at most once.

use std::ops::ControlFlow;

use protocol::{Erasure, Kind, Partition, RowKey, Span, Time, key_hash};
use traces::Fix;

use super::catalog::Catalog;
use super::disk::{Change, Disk, Space};
use super::segment::{Segment, place_of_time, read_row};
use super::summary::RowSummary;
use super::{log, segment};
use crate::records::Fallible;
use crate::records::coverage::Coverage;
use crate::records::rows::Content;

/// A live feed leaves a segment for each fix. They are joined when there are between this many and twice as many.
const LOOSE_SEGMENTS: u64 = 24;

pub(crate) struct Edit<'a> {
    disk: &'a dyn Disk,
    /// What the disk has.
    committed: Catalog,
    /// As it will be after the commit.
    pub catalog: Catalog,
    pub changes: Vec<Change>,
    /// The rows of which damaged segments are deleted.
    pub damaged: Vec<RowKey>,
}

impl<'a> Edit<'a> {
    pub fn new(disk: &'a dyn Disk, catalog: Catalog) -> Self {
        Self { disk, committed: catalog.clone(), catalog, changes: Vec::new(), damaged: Vec::new() }
    }

    /// Adds what is new. Gives the times of that, or none if nothing was.
    pub fn merge(&mut self, key: &RowKey, content: Content) -> Fallible<Option<Span>> {
        let before = self.catalog.get(key).cloned();
        match (content, before) {
            (Content::Coverage(coverage), _) => self.merge_coverage(key, coverage),
            (content, None) => Ok(self.put(key, None, Segment::of_content(key, &content))),
            (Content::Fixes(fixes), Some(before)) => self.merge_fixes(key, &before, fixes),
            (content @ (Content::Trips(_) | Content::Events(_)), Some(before)) => {
                let mut fresh = Vec::new();
                for segment in Segment::of_content(key, &content) {
                    let is_surely_new = key.kind == Kind::Events && self.committed.is_beyond_run(&segment.place);
                    if is_surely_new || self.disk.get(Space::Segments, &segment.place)?.is_none() {
                        fresh.push(segment);
                    }
                }
                Ok(self.put(key, Some(before), fresh))
            }
            (content, Some(before)) => self.merge_whole(key, &before, content),
        }
    }

    fn merge_whole(&mut self, key: &RowKey, before: &RowSummary, content: Content) -> Fallible<Option<Span>> {
        self.rewrite(key, |stored| Some(merged(stored, content)))?;
        Ok(self.catalog.get(key).filter(|after| after.digest != before.digest).map(|after| after.times))
    }

    /// Only what bears on a zone set counts as new.
    fn merge_coverage(&mut self, key: &RowKey, coverage: Coverage) -> Fallible<Option<Span>> {
        let mut news = None;
        self.rewrite(key, |stored| {
            news = match &stored {
                Some(Content::Coverage(earlier)) => coverage.news(earlier),
                _ => coverage.news(&Coverage::default()),
            };
            Some(merged(stored, Content::Coverage(coverage)))
        })?;
        Ok(news)
    }

    /// Rewrites only the segments that the new fixes fall among, and the loose ones when they are many.
    fn merge_fixes(&mut self, key: &RowKey, before: &RowSummary, mut new: Vec<Fix>) -> Fallible<Option<Span>> {
        let Some(mut among) = times_of(&new) else { return Ok(None) };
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
            return self.merge_whole(key, before, Content::Fixes(new));
        }
        new.retain(|fix| fixes.binary_search(fix).is_err());
        let news = times_of(&new);
        if news.is_some() {
            fixes.extend(new);
            fixes.sort();
            self.replace(key, Some(summary), places, Segment::of_fixes(key, &fixes));
        }
        Ok(news)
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
                self.drop_row(key)?;
            }
        }
        Ok(())
    }

    pub fn drop_row(&mut self, key: &RowKey) -> Fallible<()> {
        let disk = self.disk;
        disk.scan(Space::Segments, &key.to_bytes(), &mut |place, _| {
            self.push(key, Change::delete(Space::Segments, place));
            Ok(())
        })?;
        self.catalog.set(key, None);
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
            self.push(key, Change::delete(Space::Segments, place.clone()));
        }
        self.put(key, rest, segments);
    }

    /// Gives the times of the segments.
    fn put(&mut self, key: &RowKey, mut summary: Option<RowSummary>, segments: Vec<Segment>) -> Option<Span> {
        let times = segments.iter().map(|segment| segment.summary.times).reduce(Span::joined);
        for segment in segments {
            match &mut summary {
                Some(summary) => summary.add(&segment.summary),
                None => summary = Some(segment.summary),
            }
            self.catalog.note_segment(key, &segment.place);
            self.push(key, Change::set(Space::Segments, segment.place, segment.value));
        }
        self.catalog.set(key, summary);
        times
    }

    /// A change to one of a row's segments.
    fn push(&mut self, key: &RowKey, change: Change) {
        if key.kind == Kind::Events {
            self.changes.push(log::mirror(&change));
        }
        self.changes.push(change);
    }
}

/// Of sorted fixes.
pub(crate) fn times_of(fixes: &[Fix]) -> Option<Span> {
    Some(Span { first: Time(fixes.first()?.time), last: Time(fixes.last()?.time) })
}

fn merged(stored: Option<Content>, new: Content) -> Content {
    let Some(mut stored) = stored else { return new };
    stored.merge(new);
    stored
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use protocol::{Day, Scope};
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
                let news = edit.merge(&key, Content::Fixes(new.iter().copied().collect())).unwrap();
                assert_eq!(news, times_of(&Vec::from_iter(new.difference(&all).copied())));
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
