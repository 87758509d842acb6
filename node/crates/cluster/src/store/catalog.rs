//! A summary of every row, and digests of them by vehicle and by partition.
//! A copy is cheap, and shares all that has not changed.

use std::collections::BTreeSet;

use imbl::ordmap::DiffItem;
use imbl::{OrdMap, OrdSet};
use protocol::{
    Day, Digest, Digests, Kind, Partition, PartitionSet, RowKey, Run, Scope, Span, Time, VehicleId, key_hash,
};

use super::disk::{Disk, Space};
use super::row_index::RowIndex;
use super::summary::RowSummary;
use super::{log, segment};
use crate::records::Fallible;
use crate::records::assignment::Assignment;
use crate::records::batch::Batch;
use crate::records::rows::real_vehicle;
use crate::records::view::Erasures;

/// What a node has of one vehicle.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Holding {
    pub vehicle: VehicleId,
    pub fixes: u64,
    /// Changes only with its fixes.
    pub fix_digest: Digest,
    /// Whether its last fixes came from a live feed, since this node started.
    pub is_live: bool,
    rows: usize,
    rows_digest: Digest,
    trips_digest: Digest,
}

impl Holding {
    pub(crate) fn digest(&self, scope: Scope) -> Digest {
        match scope {
            Scope::Rows => self.rows_digest,
            Scope::Trips => self.trips_digest,
        }
    }
}

#[derive(Clone, Default)]
pub struct Catalog {
    rows: RowIndex,
    vehicles: OrdMap<(Partition, VehicleId), Holding>,
    rows_digests: Digests,
    trips_digests: Digests,
    /// Stand-ins aside.
    pub(crate) real_vehicles: u64,
    pub(crate) fixes: u64,
    pub(crate) fix_bytes: u64,
    pub(crate) batch_bytes: u64,
    /// The rows of the log, by the day of their writing.
    logged: OrdSet<(Day, RowKey)>,
    /// Of each run that has written events: the highest number, and the last day.
    runs: OrdMap<Run, (u64, Day)>,
    /// The vehicles that have a destination, or had one.
    assigned: OrdSet<VehicleId>,
}

/// Of a row's key and content. Zero for one that is not in the scope.
fn row_digest(key: &RowKey, summary: &RowSummary, scope: Scope) -> Digest {
    let content = match (scope, summary.batch) {
        (Scope::Rows, _) => summary.digest,
        (Scope::Trips, Some(batch)) => batch.trips,
        (Scope::Trips, None) => return Digest::ZERO,
    };
    Digest(key_hash(key.vehicle.as_bytes())).then(key.kind as u64).then(key.bucket as u64).then(content.0)
}

impl Catalog {
    /// Also gives the rows that were found damaged.
    pub(crate) fn load(disk: &dyn Disk, space: Space) -> Fallible<(Self, BTreeSet<RowKey>)> {
        let mut catalog = Self::default();
        let mut damaged = BTreeSet::new();
        let mut row: Option<(RowKey, RowSummary)> = None;
        disk.scan(space, &[], &mut |place, value| {
            let Some(key) = RowKey::from_bytes(place) else {
                tracing::error!(?place, "a stored key is damaged, and is passed over");
                return Ok(());
            };
            catalog.note_segment(&key, place);
            match (segment::summarize(key.kind, place, value), &mut row) {
                (None, _) => _ = damaged.insert(key),
                (Some(segment), Some((last_key, summary))) if *last_key == key => summary.add(&segment),
                (Some(segment), _) => {
                    if let Some((last_key, summary)) = row.replace((key, segment)) {
                        catalog.set(&last_key, Some(summary));
                    }
                }
            }
            Ok(())
        })?;
        if let Some((key, summary)) = row {
            catalog.set(&key, Some(summary));
        }
        Ok((catalog, damaged))
    }

    /// With no summary, removes the row.
    pub(crate) fn set(&mut self, key: &RowKey, summary: Option<RowSummary>) {
        let partition = key.partition();
        let place = (partition, key.vehicle.clone());
        let known = self.vehicles.get(&place).cloned();
        let was_known = known.is_some();
        let mut holding = known.unwrap_or_else(|| Holding { vehicle: key.vehicle.clone(), ..Holding::default() });
        *self.rows_digests.of_mut(partition) -= holding.rows_digest;
        *self.trips_digests.of_mut(partition) -= holding.trips_digest;
        if let Some(summary) = &summary {
            self.count_in(&mut holding, key, summary);
        }
        // All keys of a vehicle share one copy of its name.
        let shared_key = RowKey { vehicle: holding.vehicle.clone(), ..key.clone() };
        let is_stored = summary.is_some();
        let before = self.rows.set(shared_key.clone(), summary);
        if before.is_some() != is_stored {
            self.list(&shared_key, is_stored);
        }
        if let Some(before) = &before {
            self.count_out(&mut holding, key, before);
        }
        *self.rows_digests.of_mut(partition) += holding.rows_digest;
        *self.trips_digests.of_mut(partition) += holding.trips_digest;
        if real_vehicle(&key.vehicle).is_some() {
            self.real_vehicles = self.real_vehicles + u64::from(holding.rows > 0) - u64::from(was_known);
        }
        if holding.rows > 0 {
            self.vehicles.insert(place, holding);
        } else {
            self.vehicles.remove(&place);
        }
    }

    /// Keeps the lists of the rows that are sought by other things than their vehicle.
    fn list(&mut self, key: &RowKey, is_stored: bool) {
        match (key.kind, is_stored) {
            (Kind::Coverage | Kind::Events, true) => _ = self.logged.insert((Day(key.bucket), key.clone())),
            (Kind::Coverage | Kind::Events, false) => _ = self.logged.remove(&(Day(key.bucket), key.clone())),
            (Kind::Destination, true) => _ = self.assigned.insert(key.vehicle.clone()),
            (Kind::Destination, false) => _ = self.assigned.remove(&key.vehicle),
            _ => {}
        }
    }

    pub(super) fn note_segment(&mut self, key: &RowKey, place: &[u8]) {
        if key.kind == Kind::Events
            && let Some((run, number)) = log::run_and_number(place)
        {
            let (highest, last_day) = self.runs.entry(run).or_default();
            *highest = number.max(*highest);
            *last_day = Day(key.bucket).max(*last_day);
        }
    }

    /// Whether an event's number is higher than any of its run that has been stored.
    pub(super) fn is_beyond_run(&self, place: &[u8]) -> bool {
        let is_beyond = |(run, number)| self.runs.get(&run).is_none_or(|&(highest, _)| number > highest);
        log::run_and_number(place).is_some_and(is_beyond)
    }

    /// Those that have written events from a day on, each with its highest number.
    pub(crate) fn runs(&self, from: Day) -> impl Iterator<Item = (Run, u64)> {
        let kept = self.runs.iter().filter(move |(_, (_, last_day))| *last_day >= from);
        kept.map(|(&run, &(highest, _))| (run, highest))
    }

    /// The rows of the log that were written before a day.
    pub(crate) fn logged_before(&self, day: Day) -> impl Iterator<Item = &RowKey> {
        self.logged.iter().take_while(move |(written, _)| *written < day).map(|(_, key)| key)
    }

    /// The vehicles that have a row of a destination, each with its digest.
    pub fn assigned(&self) -> impl Iterator<Item = (&VehicleId, Digest)> {
        self.assigned.iter().filter_map(|vehicle| Some((vehicle, self.get(&Assignment::key(vehicle))?.digest)))
    }

    fn count_in(&mut self, holding: &mut Holding, key: &RowKey, summary: &RowSummary) {
        holding.rows += 1;
        holding.rows_digest += row_digest(key, summary, Scope::Rows);
        holding.trips_digest += row_digest(key, summary, Scope::Trips);
        if key.kind == Kind::Fixes {
            holding.fix_digest += summary.digest;
            holding.fixes += summary.items;
            self.fixes += summary.items;
            self.fix_bytes += summary.bytes;
        } else if key.kind.is_batch() {
            self.batch_bytes += summary.bytes;
        }
    }

    fn count_out(&mut self, holding: &mut Holding, key: &RowKey, summary: &RowSummary) {
        holding.rows -= 1;
        holding.rows_digest -= row_digest(key, summary, Scope::Rows);
        holding.trips_digest -= row_digest(key, summary, Scope::Trips);
        if key.kind == Kind::Fixes {
            holding.fix_digest -= summary.digest;
            holding.fixes -= summary.items;
            self.fixes -= summary.items;
            self.fix_bytes -= summary.bytes;
        } else if key.kind.is_batch() {
            self.batch_bytes -= summary.bytes;
        }
    }

    pub(crate) fn set_live(&mut self, vehicle: &VehicleId, is_live: bool) {
        let place = (Partition::of(vehicle), vehicle.clone());
        if self.vehicles.get(&place).is_some_and(|holding| holding.is_live != is_live)
            && let Some(holding) = self.vehicles.get_mut(&place)
        {
            holding.is_live = is_live;
        }
    }

    /// The number of rows.
    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn keys(&self) -> impl Iterator<Item = &RowKey> {
        self.rows.iter().map(|(key, _)| key)
    }

    pub(crate) fn get(&self, key: &RowKey) -> Option<&RowSummary> {
        self.rows.get(key)
    }

    /// Whether a batch that has come may be merged into the one of its key.
    pub(crate) fn can_take(&self, key: &RowKey, batch: &Batch) -> bool {
        batch.fits(self.get(key).and_then(|summary| summary.batch).map(|held| held.generation))
    }

    /// Each batch, with the digest of its key and its trips.
    pub(crate) fn batches(&self) -> impl Iterator<Item = (&RowKey, Digest)> {
        let batches = self.rows.iter().filter(|(key, _)| key.kind.is_batch());
        batches.map(|(key, summary)| (key, row_digest(key, summary, Scope::Trips)))
    }

    /// About the memory that it takes.
    pub(crate) fn bytes(&self) -> usize {
        self.rows.len() * size_of::<(RowKey, RowSummary)>()
            + self.vehicles.len() * size_of::<((Partition, VehicleId), Holding)>()
    }

    pub(crate) fn digests(&self, scope: Scope) -> &Digests {
        match scope {
            Scope::Rows => &self.rows_digests,
            Scope::Trips => &self.trips_digests,
        }
    }

    pub fn fixes_on(&self, vehicle: &VehicleId, day: Day) -> u64 {
        self.get(&RowKey::of_day(vehicle, Kind::Fixes, day)).map_or(0, |summary| summary.items)
    }

    pub fn holding(&self, vehicle: &VehicleId) -> Option<&Holding> {
        self.vehicles.get(&(Partition::of(vehicle), vehicle.clone()))
    }

    pub fn holdings(&self, partitions: PartitionSet) -> impl Iterator<Item = &Holding> {
        partitions.iter().flat_map(|partition| {
            let from_here = self.vehicles.range((partition, VehicleId::default())..);
            from_here.take_while(move |((at, _), _)| *at == partition).map(|(_, holding)| holding)
        })
    }

    /// The holdings that are new or changed since an earlier copy. The cost follows their number.
    pub fn changed_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = &'a Holding> {
        earlier.vehicles.diff(&self.vehicles).filter_map(|change| match change {
            DiffItem::Add(_, holding) | DiffItem::Update { new: (_, holding), .. } => Some(holding),
            DiffItem::Remove(..) => None,
        })
    }

    pub(crate) fn rows_of(&self, vehicle: &VehicleId) -> impl Iterator<Item = (&RowKey, &RowSummary)> + use<'_> {
        self.rows.of_vehicle(vehicle)
    }

    /// A vehicle's rows of one kind, for the days of `times`.
    pub(crate) fn days(
        &self,
        vehicle: &VehicleId,
        kind: Kind,
        times: Span,
    ) -> impl DoubleEndedIterator<Item = (&RowKey, &RowSummary)> + use<'_> {
        let first = RowKey::of_day(vehicle, kind, times.first.day());
        let last = RowKey::of_day(vehicle, kind, times.last.day().max(times.first.day()));
        self.rows.between(first, last)
    }

    /// The time of a vehicle's last fix, on the days up to that of `until`.
    pub fn last_fix_time(&self, vehicle: &VehicleId, until: Time) -> Option<Time> {
        let (_, summary) = self.days(vehicle, Kind::Fixes, Span { last: until, ..Span::ALWAYS }).next_back()?;
        Some(summary.times.last)
    }

    /// A vehicle's rows that are in the scope.
    pub(crate) fn row_digests(&self, vehicle: &VehicleId, scope: Scope) -> impl Iterator<Item = (RowKey, Digest)> {
        let in_scope = self.rows_of(vehicle).filter(move |(key, _)| scope == Scope::Rows || key.kind.is_batch());
        in_scope.map(move |(key, summary)| (key.clone(), row_digest(key, summary, scope)))
    }

    /// The rows that `erasures` may change, given that `applied` already are.
    pub(crate) fn to_erase(&self, erasures: &Erasures, applied: &Erasures) -> Vec<RowKey> {
        let may_lose = |(key, summary): &(&RowKey, &RowSummary)| summary.may_lose_to(erasures.of(&key.vehicle));
        if erasures.expired != applied.expired {
            return self.rows.iter().filter(may_lose).map(|(key, _)| key.clone()).collect();
        }
        let changed = erasures.forgotten.iter().filter(|(vehicle, erasure)| applied.of(vehicle) != *erasure);
        changed.flat_map(|(vehicle, _)| self.rows_of(vehicle)).filter(may_lose).map(|(key, _)| key.clone()).collect()
    }
}
