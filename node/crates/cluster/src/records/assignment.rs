//! Where a vehicle is to go. This layout is stored.

use protocol::{Kind, Row, RowKey, Time, VehicleId, encode};
use roads::Point;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Destination {
    pub place: Point,
    pub due: Option<Time>,
    /// The way there begins with the vehicle's fix of this time, or the next.
    pub since: Time,
}

/// Which events of a destination are in the log. Each is told once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Told {
    pub late: bool,
    pub detour: bool,
    pub arrived: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    pub written: Time,
    /// None once it is deleted.
    pub destination: Option<Destination>,
    pub told: Told,
}

impl Assignment {
    pub(crate) fn key(vehicle: &VehicleId) -> RowKey {
        RowKey { vehicle: vehicle.clone(), kind: Kind::Destination, bucket: 0 }
    }

    pub fn row(&self, vehicle: &VehicleId) -> Row {
        Row { key: Self::key(vehicle), value: encode(self) }
    }

    /// The later stands. Two copies of one have told all that either has.
    pub(crate) fn merge(&mut self, other: Self) {
        let ours = (self.written, self.destination);
        let theirs = (other.written, other.destination);
        if theirs > ours {
            *self = other;
        } else if theirs == ours {
            self.told.late |= other.told.late;
            self.told.detour |= other.told.detour;
            self.told.arrived |= other.told.arrived;
        }
    }
}
