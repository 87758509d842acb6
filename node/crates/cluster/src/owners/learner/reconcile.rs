//! Reconciles one vehicle: the trips that its input implies, against those that its batches count.
//!
//! That one comparison covers repeats, late fixes, erasures, two leaders during a split, and a new map.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use protocol::{Day, Digest, Kind, Row, RowKey, Span, Time, VehicleId, encode};
use roads::Roads;
use traces::{Activity, Fix, GivenTrip, Trip};

use super::agenda::OpenTrip;
use super::drives::unless_it_panics;
use super::seal;
use crate::records::batch::{Batch, Line};
use crate::records::maps::Maps;
use crate::records::path::{Edge, PiecePath};
use crate::records::rows::{Content, digest_of_fixes, digest_of_trip, standing_trips, start_of};
use crate::records::{Fallible, path};
use crate::store::catalog::Catalog;
use crate::store::reader::Reader;

/// Fixes are read so far around a change, and four times as far each time that this is not enough.
const FIRST_MARGIN: Duration = Duration::from_secs(6 * 60);

/// So much of an open drive shows whether it just goes on.
const END_OF_DRIVE: Duration = Duration::from_secs(24 * 60);

/// How much of a vehicle to reconcile.
pub(super) struct Extent {
    pub vehicle: VehicleId,
    /// Each is within one day.
    pub changed: Vec<Span>,
    pub buckets: Vec<i32>,
    pub unsent: BTreeSet<RowKey>,
    /// The last trip is open if it ends after this time.
    pub recent_after: Time,
    /// A trip is open if it holds this time, at which fixes are still arriving.
    pub frontier: Option<Time>,
    /// An open trip, after which the one span of `changed` lies.
    pub goes_on_from: Option<OpenTrip>,
}

#[derive(Default)]
pub(super) struct Reconciled {
    /// The batches to write, or what changed in them; and those of them that have other trips than before.
    pub rows: Vec<Row>,
    pub recounted: BTreeSet<RowKey>,
    /// The times of the trips that are left open.
    pub open: Vec<Span>,
    /// Set where only the end of the one open trip was looked at.
    pub unchecked_from: Option<Time>,
    /// The start of a drive on which learning met a fault of its own.
    pub set_aside: Option<Time>,
    pub takes_back: bool,
    pub leaves_unsealed: bool,
}

/// What every reconciler of a round reads.
pub(super) struct Sources<'a> {
    pub reader: Reader<'a>,
    pub catalog: &'a Catalog,
    pub maps: &'a Maps,
}

/// A batch as it is stored, and as it should be.
struct BatchEdit {
    stored: Option<Batch>,
    batch: Batch,
    is_checked_whole: bool,
}

pub(super) struct Reconciler<'a> {
    sources: &'a Sources<'a>,
    extent: &'a Extent,
    edits: BTreeMap<RowKey, BatchEdit>,
    /// The drives that are to be added, by batch and source.
    unmatched: BTreeMap<(RowKey, Digest), Vec<Fix>>,
    reconciled: Reconciled,
}

/// Does all but the matching.
pub(super) fn compare<'a>(sources: &'a Sources, extent: &'a Extent) -> Fallible<Reconciler<'a>> {
    let mut reconciler = Reconciler {
        sources,
        extent,
        edits: BTreeMap::new(),
        unmatched: BTreeMap::new(),
        reconciled: Reconciled::default(),
    };
    for &changed in &extent.changed {
        match unless_it_panics(|| reconciler.check_change(changed)) {
            Some(outcome) => outcome?,
            None => reconciler.reconciled.set_aside = Some(changed.first),
        }
    }
    for &bucket in &extent.buckets {
        reconciler.check_given(bucket)?;
    }
    for key in &extent.unsent {
        reconciler.edit(key)?;
    }
    Ok(reconciler)
}

impl Reconciler<'_> {
    fn edit(&mut self, key: &RowKey) -> Fallible<&mut BatchEdit> {
        if !self.edits.contains_key(key) {
            let stored = match self.sources.reader.row(key)? {
                Some(Content::Batch(batch)) => Some(batch),
                _ => None,
            };
            let batch = stored.clone().unwrap_or_else(|| Batch::new(self.sources.maps.map_and_rules(), Time(i64::MIN)));
            self.edits.insert(key.clone(), BatchEdit { stored, batch, is_checked_whole: false });
        }
        Ok(self.edits.get_mut(key).expect("it was just inserted"))
    }

    /// Begins the check of a whole batch.
    fn edit_whole(&mut self, key: &RowKey) -> Fallible<&mut BatchEdit> {
        let map_and_rules = self.sources.maps.map_and_rules();
        let edit = self.edit(key)?;
        edit.is_checked_whole = true;
        if edit.batch.map_and_rules() != map_and_rules {
            edit.batch.renew(map_and_rules);
        }
        Ok(edit)
    }

    fn day_key(&self, day: Day) -> RowKey {
        RowKey::of_day(&self.extent.vehicle, Kind::DriveBatch, day)
    }

    /// The trips that `changed` can have altered, and the span in which they begin.
    fn trips_around(&self, changed: Span) -> Fallible<(Span, Vec<Trip>)> {
        let Sources { reader, catalog, maps } = self.sources;
        if maps.roads.is_none() {
            return Ok((changed, Vec::new()));
        }
        let mut margin = FIRST_MARGIN;
        let mut loaded = changed.widened(margin);
        let mut fixes = reader.fixes(catalog, &self.extent.vehicle, loaded)?;
        loop {
            if let Some(found) = traces::split_around(&fixes, loaded, changed) {
                return Ok(found);
            }
            margin *= 4;
            let wider = changed.widened(margin);
            let earlier = Span { first: wider.first, last: Time(loaded.first.0 - 1) };
            let later = Span { first: loaded.last.next(), last: wider.last };
            fixes.splice(..0, reader.fixes(catalog, &self.extent.vehicle, earlier)?);
            fixes.extend(reader.fixes(catalog, &self.extent.vehicle, later)?);
            loaded = wider;
        }
    }

    fn is_open(&self, times: Span) -> bool {
        let Extent { vehicle, recent_after, frontier, .. } = self.extent;
        let catalog = self.sources.catalog;
        let is_recent = times.last > *recent_after && Some(times.last) >= catalog.last_fix_time(vehicle, Time::NEVER);
        let is_arriving = frontier.is_some_and(|frontier| times.contains(frontier));
        (is_recent || is_arriving) && catalog.holding(vehicle).is_some_and(|holding| holding.is_live)
    }

    fn check_change(&mut self, changed: Span) -> Fallible<()> {
        let Some(trip) = self.extent.goes_on_from else { return self.check_drives(changed) };
        if self.just_goes_on(trip, changed)? { Ok(()) } else { self.check_drives(changed.joined(trip.to_check())) }
    }

    /// Whether new fixes only make an open drive longer. Nothing is then to be learned, however long the drive is.
    fn just_goes_on(&mut self, trip: OpenTrip, changed: Span) -> Fallible<bool> {
        let Sources { reader, catalog, .. } = self.sources;
        let end = Span { first: trip.end - END_OF_DRIVE, last: changed.last };
        let fixes = reader.fixes(catalog, &self.extent.vehicle, end)?;
        let is_one_drive = matches!(&traces::split(&fixes)[..], [only] if only.activity == Activity::Drive);
        let is_long = fixes.first().is_some_and(|first| Time(first.time) < end.first + FIRST_MARGIN);
        let is_last = catalog.last_fix_time(&self.extent.vehicle, Time::NEVER) == Some(end.last);
        let goes_on = is_one_drive && is_long && is_last && self.is_open(end);
        if goes_on {
            self.reconciled.open.push(end);
            self.reconciled.unchecked_from = Some(trip.to_check().first);
            self.reconciled.leaves_unsealed = true;
        }
        Ok(goes_on)
    }

    fn check_drives(&mut self, changed: Span) -> Fallible<()> {
        let (span, trips) = self.trips_around(changed)?;
        if changed == changed.first.day().span() {
            self.edit_whole(&self.day_key(changed.first.day()))?;
        } else {
            self.reconciled.leaves_unsealed = true;
        }
        // By day and source. An open drive has no fixes here: it is neither added nor taken back.
        let mut drives = BTreeMap::<Day, BTreeMap<Digest, Option<Vec<Fix>>>>::new();
        for drive in trips.into_iter().filter(|trip| trip.activity == Activity::Drive) {
            let times = Span { first: Time(drive.start()), last: Time(drive.end()) };
            let source = digest_of_fixes(&drive.fixes);
            let is_open = self.is_open(times);
            if is_open && !self.reconciled.open.contains(&times) {
                self.reconciled.open.push(times);
            }
            drives.entry(times.first.day()).or_default().insert(source, (!is_open).then_some(drive.fixes));
        }
        for day in span.days() {
            let drives = drives.remove(&day).unwrap_or_default();
            let key = self.day_key(day);
            if !drives.is_empty() || self.sources.catalog.get(&key).is_some() {
                self.reconcile_day(&key, span, drives)?;
            }
        }
        Ok(())
    }

    fn reconcile_day(&mut self, key: &RowKey, span: Span, drives: BTreeMap<Digest, Option<Vec<Fix>>>) -> Fallible<()> {
        let maps = self.sources.maps;
        let batch = &mut self.edit(key)?.batch;
        // One of another map waits for its own check.
        if maps.roads.is_none() || batch.map_and_rules() != maps.map_and_rules() {
            return Ok(());
        }
        let untrue = batch.counted().filter(|(source, line)| span.contains(line.start) && !drives.contains_key(source));
        let untrue: Vec<Digest> = untrue.map(|(source, _)| source).collect();
        let closed = drives.into_iter().filter_map(|(source, fixes)| Some((source, fixes?)));
        let missing: Vec<_> = closed.filter(|(source, _)| !batch.counts(*source)).collect();
        let takes_back = !untrue.is_empty();
        untrue.into_iter().for_each(|source| batch.take_back(source));
        self.unmatched.extend(missing.into_iter().map(|(source, fixes)| ((key.clone(), source), fixes)));
        self.reconciled.takes_back |= takes_back;
        Ok(())
    }

    fn check_given(&mut self, bucket: i32) -> Fallible<()> {
        let key = RowKey { vehicle: self.extent.vehicle.clone(), kind: Kind::GivenBatch, bucket };
        let roads = self.sources.maps.roads.as_deref();
        let given = match self.sources.reader.row(&key.with_kind(Kind::GivenTrips))? {
            Some(Content::Trips(trips)) => standing_trips(trips),
            _ => Vec::new(),
        };
        let given: BTreeMap<Digest, GivenTrip> = given.into_iter().map(|trip| (digest_of_trip(&trip), trip)).collect();
        let batch = &mut self.edit_whole(&key)?.batch;
        let untrue: Vec<Digest> =
            batch.counted().map(|line| line.0).filter(|source| !given.contains_key(source)).collect();
        let takes_back = !untrue.is_empty();
        untrue.into_iter().for_each(|source| batch.take_back(source));
        for (source, trip) in &given {
            if !batch.counts(*source) {
                batch.add(*source, line_of_given(roads, trip));
            }
        }
        self.reconciled.takes_back |= takes_back;
        Ok(())
    }

    pub fn unmatched(&self) -> impl Iterator<Item = &[Fix]> {
        self.unmatched.values().map(Vec::as_slice)
    }

    /// Takes one of the `lines` for each of its unmatched drives. One that has none is learned as no trip.
    pub fn finish(mut self, lines: &mut impl Iterator<Item = Option<Line>>) -> Reconciled {
        for (((key, source), fixes), line) in self.unmatched.into_iter().zip(lines) {
            let start = Time(fixes[0].time);
            if line.is_none() {
                self.reconciled.set_aside = Some(start);
            }
            let line = line.unwrap_or_else(|| Line::new(start, 0, path::encode(&[], None)));
            self.edits.get_mut(&key).expect("a drive is noted only for an edit").batch.add(source, line);
        }
        let catalog = self.sources.catalog;
        for (key, BatchEdit { stored, mut batch, is_checked_whole }) in self.edits {
            let input = catalog.get(&key.with_kind(key.kind.input()));
            let has_open_trip =
                key.day().is_some_and(|day| self.reconciled.open.iter().any(|open| open.overlaps(day.span())));
            let trips = batch.trips_digest();
            let is_sealed = is_checked_whole && !has_open_trip;
            let is_recounted = match &stored {
                Some(stored) => stored.trips_digest() != trips,
                None => !batch.lines.is_empty() || (is_sealed && input.is_some()),
            };
            self.reconciled.leaves_unsealed |= !is_sealed && (is_recounted || is_checked_whole);
            if is_sealed {
                batch.seal(seal::basis(catalog, &key, trips));
            }
            let is_unsent = self.extent.unsent.contains(&key);
            if !is_recounted && stored.as_ref().is_none_or(|stored| *stored == batch && !is_unsent) {
                continue;
            }
            batch.newest = batch.newest.max(input.map_or(batch.newest, |input| input.times.last));
            if is_recounted || is_unsent {
                self.reconciled.recounted.insert(key.clone());
            }
            if let Some(stored) = &stored
                && !is_unsent
            {
                batch = batch.changes_since(stored);
            }
            self.reconciled.rows.push(Row { key, value: encode(&batch) });
        }
        self.reconciled
    }
}

fn line_of_given(roads: Option<&Roads>, trip: &GivenTrip) -> Line {
    let edges = trip.edges.iter().map(|id| Edge::of_id(id, roads)).collect();
    let piece = PiecePath { edges, tenths: trip.tenths.clone(), occupied: trip.occupied, ..PiecePath::default() };
    Line::new(start_of(trip), 1, path::encode(&[piece], roads))
}
