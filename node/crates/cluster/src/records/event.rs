//! What happened to a vehicle, and its place in the log. This layout is stored.

use std::fmt;

use protocol::{Day, Digest, Kind, Row, RowKey, Run, Time, VehicleId, digest, encode};
use serde::{Deserialize, Serialize};
use traces::Fix;

use super::coverage::SetKey;

/// The log has the events of today, and of so many whole days before it.
pub(crate) const DAYS_KEPT: u32 = 7;

/// Made from what every leader would agree on, so two leaders, a resend or a restart give one event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct EventId(Digest);

impl EventId {
    /// `occasion` tells this event from the vehicle's others of its kind.
    pub fn of(vehicle: &str, kind: &str, occasion: &impl Serialize) -> Self {
        Self(digest(&encode(&(vehicle, kind, occasion))))
    }

    /// Of a crossing that holds again after this was withdrawn.
    pub(crate) fn again(self) -> Self {
        Self(self.0.then(1))
    }

    pub(crate) fn of_withdrawal(self) -> Self {
        Self(self.0.then(2))
    }
}

impl fmt::Display for EventId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:016x}", self.0.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ZoneName {
    pub set: String,
    pub key: SetKey,
    pub id: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Happening {
    Entered(ZoneName),
    Left(ZoneName),
    /// A crossing that later fixes have undone.
    Withdrawn {
        of: EventId,
        zone: ZoneName,
    },
    Silent,
    Late {
        due: Time,
        arrives_at: Time,
    },
    /// `metres` is what it has driven, plus what remains.
    Detour {
        metres: u32,
        usual_metres: u32,
    },
    Arrived {
        due: Option<Time>,
    },
}

impl Happening {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Entered(_) => "entered",
            Self::Left(_) => "left",
            Self::Withdrawn { .. } => "withdrawn",
            Self::Silent => "silent",
            Self::Late { .. } => "late",
            Self::Detour { .. } => "detour",
            Self::Arrived { .. } => "arrived",
        }
    }

    pub fn zone(&self) -> Option<&ZoneName> {
        match self {
            Self::Entered(zone) | Self::Left(zone) | Self::Withdrawn { zone, .. } => Some(zone),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Event {
    pub id: EventId,
    /// Where and when. An erasure of that time erases the event.
    pub fix: Fix,
    pub what: Happening,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Logged {
    pub run: Run,
    pub number: u64,
    /// A majority had every number of the run up to this one before this event was written. So one of those that a
    /// majority now lack was erased, and is not still to come.
    pub acknowledged: u64,
    pub written: Time,
    pub event: Event,
}

impl Logged {
    pub(crate) fn time(&self) -> Time {
        Time(self.event.fix.time)
    }

    pub(crate) fn day(&self) -> Day {
        self.written.day()
    }

    pub(crate) fn row(&self, vehicle: &VehicleId) -> Row {
        Row { key: RowKey::of_day(vehicle, Kind::Events, self.day()), value: encode(&[self][..]) }
    }
}
