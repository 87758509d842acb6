//! The rows of the table that is placed by vehicle. Every row is a set, and two copies of one merge by union.

use serde::{Deserialize, Serialize};

use crate::{Day, Partition, VehicleId};

/// Ends the vehicle in a key. UTF-8 never uses it.
const END_OF_VEHICLE: u8 = 0xff;

/// What a row holds. The numbers are stored. Input sorts before what is learned from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// One day's fixes.
    Fixes = 1,
    /// The trips given as edges whose ids hash to one bucket.
    GivenTrips = 2,
    /// The trips to count of the drives that begin on one day.
    DriveBatch = 3,
    /// The trips to count of one bucket of given trips.
    GivenBatch = 4,
    /// The times that live writes of one day have covered.
    Coverage = 5,
    /// The events that were written on one day.
    Events = 6,
    /// Where the vehicle is to go. Its bucket is zero.
    Destination = 7,
}

impl Kind {
    const ALL: [Self; 7] = [
        Self::Fixes,
        Self::GivenTrips,
        Self::DriveBatch,
        Self::GivenBatch,
        Self::Coverage,
        Self::Events,
        Self::Destination,
    ];

    /// Whether it is a batch, or what one is learned from.
    pub fn is_of_model(self) -> bool {
        self <= Self::GivenBatch
    }

    /// Whether its bucket is the day of its writing, by which it expires.
    pub fn is_of_log(self) -> bool {
        matches!(self, Self::Coverage | Self::Events)
    }

    pub fn is_batch(self) -> bool {
        matches!(self, Self::DriveBatch | Self::GivenBatch)
    }

    pub fn is_by_day(self) -> bool {
        matches!(self, Self::Fixes | Self::DriveBatch)
    }

    /// The kind of row that holds what is learned from this kind.
    pub fn batch(self) -> Self {
        if self.is_by_day() { Self::DriveBatch } else { Self::GivenBatch }
    }

    /// The kind of row that this kind is learned from.
    pub fn input(self) -> Self {
        if self.is_by_day() { Self::Fixes } else { Self::GivenTrips }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RowKey {
    pub vehicle: VehicleId,
    pub kind: Kind,
    /// A day, or for given trips a hash of their ids.
    pub bucket: i32,
}

impl RowKey {
    pub fn of_day(vehicle: &VehicleId, kind: Kind, day: Day) -> Self {
        Self { vehicle: vehicle.clone(), kind, bucket: day.0 }
    }

    pub fn with_kind(&self, kind: Kind) -> Self {
        Self { kind, ..self.clone() }
    }

    pub fn day(&self) -> Option<Day> {
        self.kind.is_by_day().then_some(Day(self.bucket))
    }

    pub fn partition(&self) -> Partition {
        Partition::of(&self.vehicle)
    }

    /// The key in the store, which sorts as the key does within one vehicle.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Self::prefix(&self.vehicle, self.kind);
        bytes.extend((self.bucket ^ i32::MIN).to_be_bytes());
        bytes
    }

    /// What the keys of one vehicle's rows of one kind begin with.
    pub fn prefix(vehicle: &str, kind: Kind) -> Vec<u8> {
        [vehicle.as_bytes(), &[END_OF_VEHICLE, kind as u8]].concat()
    }

    /// Reads a key from the front of `bytes`.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let end = bytes.iter().position(|&byte| byte == END_OF_VEHICLE)?;
        let (&kind, rest) = bytes[end + 1..].split_first()?;
        Some(Self {
            vehicle: std::str::from_utf8(&bytes[..end]).ok()?.into(),
            kind: Kind::ALL.into_iter().find(|&known| known as u8 == kind)?,
            bucket: i32::from_be_bytes(*rest.first_chunk()?) ^ i32::MIN,
        })
    }
}

/// A row, or any part of one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub key: RowKey,
    #[serde(with = "serde_bytes")]
    pub value: Vec<u8>,
}
