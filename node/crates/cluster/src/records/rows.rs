//! What each kind of row holds, and how they travel.

use std::collections::BTreeSet;

use protocol::{Digest, Erasure, Kind, Refusal, Row, RowKey, Time, VehicleId, decode, digest, encode, key_hash, mix};
use traces::{Fix, GivenTrip, check_vehicle, chunk};

use super::Fallible;
use super::assignment::Assignment;
use super::batch::Batch;
use super::coverage::Coverage;
use super::event::Logged;

/// Trips with no vehicle are spread over this many names, which begin with a character that no vehicle has.
const STAND_INS: u64 = 256;
const STAND_IN: char = '\u{1}';
/// A vehicle's given trips are spread over this many rows, so that one more trip is learned with a few others.
const BUCKETS: u64 = 64;

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    /// In order, with no repeats.
    Fixes(Vec<Fix>),
    Trips(BTreeSet<GivenTrip>),
    Batch(Batch),
    Coverage(Coverage),
    Events(BTreeSet<Logged>),
    Assignment(Assignment),
}

impl Content {
    /// Checks a row from outside.
    pub fn read(row: &Row) -> Fallible<Self> {
        Self::read_if_sound(row)
            .ok_or_else(|| Refusal::Invalid(format!("a malformed row of vehicle {:?}", &*row.key.vehicle)))
    }

    fn read_if_sound(Row { key, value }: &Row) -> Option<Self> {
        match key.kind {
            Kind::Fixes => {
                let mut fixes = Vec::new();
                chunk::decode(value, &mut fixes)?;
                check_vehicle(&key.vehicle).ok()?;
                fixes.sort();
                fixes.dedup();
                fixes.iter().all(|fix| Some(Time(fix.time).day()) == key.day()).then_some(Self::Fixes(fixes))
            }
            Kind::GivenTrips => {
                let trips: BTreeSet<GivenTrip> = decode(value).ok()?;
                trips.iter().all(|trip| trip.check().is_ok() && key_of_trip(trip) == *key).then_some(Self::Trips(trips))
            }
            Kind::DriveBatch | Kind::GivenBatch => {
                check_vehicle(key.vehicle.trim_start_matches(STAND_IN)).ok()?;
                decode(value).ok().map(Self::Batch)
            }
            Kind::Coverage => decode(value).ok().filter(Coverage::is_sound).map(Self::Coverage),
            Kind::Events => {
                let events: BTreeSet<Logged> = decode(value).ok()?;
                events.iter().all(|logged| logged.day().0 == key.bucket).then_some(Self::Events(events))
            }
            Kind::Destination => decode(value).ok().map(Self::Assignment),
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        match self {
            Self::Fixes(fixes) => chunk::encode(fixes),
            Self::Trips(trips) => encode(trips),
            Self::Batch(batch) => encode(batch),
            Self::Coverage(coverage) => encode(coverage),
            Self::Events(events) => encode(events),
            Self::Assignment(assignment) => encode(assignment),
        }
    }

    /// Both are of one row.
    pub(crate) fn merge(&mut self, other: Self) {
        match (self, other) {
            (Self::Fixes(ours), Self::Fixes(theirs)) => {
                ours.extend(theirs);
                ours.sort();
                ours.dedup();
            }
            (Self::Trips(ours), Self::Trips(theirs)) => ours.extend(theirs),
            (Self::Batch(ours), Self::Batch(theirs)) => ours.merge(theirs),
            (Self::Coverage(ours), Self::Coverage(theirs)) => ours.merge(theirs),
            (Self::Events(ours), Self::Events(theirs)) => ours.extend(theirs),
            (Self::Assignment(ours), Self::Assignment(theirs)) => ours.merge(theirs),
            _ => unreachable!("a row's key tells the kind of its content"),
        }
    }

    /// How many fixes or given trips it has.
    pub fn items(&self) -> usize {
        match self {
            Self::Fixes(fixes) => fixes.len(),
            Self::Trips(trips) => trips.len(),
            _ => 0,
        }
    }

    /// Those of its fixes or given trips.
    pub fn times(&self) -> Vec<Time> {
        match self {
            Self::Fixes(fixes) => fixes.iter().map(|fix| Time(fix.time)).collect(),
            Self::Trips(trips) => trips.iter().map(start_of).collect(),
            _ => Vec::new(),
        }
    }

    /// None where nothing is left.
    pub fn without(self, erasure: &Erasure) -> Option<Self> {
        match self {
            Self::Fixes(mut fixes) => {
                fixes.retain(|fix| !erasure.erases(Time(fix.time)));
                (!fixes.is_empty()).then_some(Self::Fixes(fixes))
            }
            Self::Trips(mut trips) => {
                trips.retain(|trip| !erasure.erases(start_of(trip)));
                (!trips.is_empty()).then_some(Self::Trips(trips))
            }
            Self::Batch(batch) => batch.without(erasure).map(Self::Batch),
            Self::Coverage(coverage) => coverage.without(erasure).map(Self::Coverage),
            Self::Events(mut events) => {
                events.retain(|logged| !erasure.erases(logged.time()));
                (!events.is_empty()).then_some(Self::Events(events))
            }
            Self::Assignment(assignment) => (!erasure.erases(assignment.written)).then_some(self),
        }
    }
}

/// One row for each day of sorted `fixes`.
pub fn fix_rows(vehicle: &VehicleId, fixes: &[Fix]) -> impl Iterator<Item = Row> {
    let day = |fix: &Fix| Time(fix.time).day();
    fixes.chunk_by(move |a, b| day(a) == day(b)).map(move |fixes| Row {
        key: RowKey::of_day(vehicle, Kind::Fixes, day(&fixes[0])),
        value: chunk::encode(fixes),
    })
}

pub fn trip_row(trip: &GivenTrip) -> Row {
    Row { key: key_of_trip(trip), value: encode(&[trip][..]) }
}

/// The name that a given trip is stored under.
pub fn vehicle_of_trip(trip: &GivenTrip) -> VehicleId {
    match &trip.vehicle {
        Some(vehicle) => vehicle.as_str().into(),
        None => format!("{STAND_IN}{}", key_hash(trip.id.as_bytes()) % STAND_INS).into(),
    }
}

fn key_of_trip(trip: &GivenTrip) -> RowKey {
    let bucket = key_hash(trip.id.as_bytes()) / STAND_INS % BUCKETS;
    RowKey { vehicle: vehicle_of_trip(trip), kind: Kind::GivenTrips, bucket: bucket as i32 }
}

/// Of two trips with one id, value and not arrival decides: the longer stands.
pub(crate) fn standing_trips(trips: BTreeSet<GivenTrip>) -> Vec<GivenTrip> {
    let mut trips = Vec::from_iter(trips);
    trips.sort_by(|a, b| (&a.id, b.edges.len(), b).cmp(&(&b.id, a.edges.len(), a)));
    trips.dedup_by(|a, b| a.id == b.id);
    trips
}

pub(crate) fn start_of(trip: &GivenTrip) -> Time {
    trip.start.map_or(Time::UNTIMED, Time)
}

/// None for a stand-in.
pub(crate) fn real_vehicle(name: &VehicleId) -> Option<&str> {
    (!name.starts_with(STAND_IN)).then_some(name)
}

/// A sum over the fixes, so that it does not depend on how they arrived.
pub(crate) fn digest_of_fixes(fixes: &[Fix]) -> Digest {
    let of_fix = |fix: &Fix| {
        let place = u64::from(fix.at.lat as u32) << 32 | u64::from(fix.at.lon as u32);
        let occupancy = fix.occupied.map_or(0, |occupied| 1 + u64::from(occupied));
        Digest(mix(mix((fix.time as u64) << 2 | occupancy) ^ place))
    };
    fixes.iter().map(of_fix).sum()
}

pub(crate) fn digest_of_trip(trip: &GivenTrip) -> Digest {
    digest(&encode(trip))
}

pub(crate) fn bytes_of(rows: &[Row]) -> usize {
    rows.iter().map(|row| row.value.len()).sum()
}
