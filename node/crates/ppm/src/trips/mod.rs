//! The trips that a model has counted. Every node holds all of them.

pub(crate) mod arrivals;
pub(crate) mod packed;
pub(crate) mod past;
pub(crate) mod register;
pub(crate) mod sample;
pub(crate) mod trip;
pub(crate) mod uses;

use self::arrivals::Arrivals;
use self::past::PastTrips;
use self::sample::Lowest;
use crate::base::symbols::{ByName, Tag};

#[derive(Clone, Default)]
pub(crate) struct Trips {
    pub past: PastTrips,
    pub arrivals: Arrivals,
    pub count: i64,
    pub vehicles: ByName<Tag>,
    pub sample: Lowest,
    /// The memory that the builder takes to find a trip again.
    pub register_bytes: usize,
}

impl Trips {
    /// The tag of a query's vehicle, if that has learned trips.
    pub fn vehicle(&self, name: Option<&str>) -> Option<Tag> {
        self.vehicles.get(name?).copied()
    }

    pub fn bytes(&self) -> usize {
        self.past.bytes() + self.arrivals.bytes() + self.register_bytes
    }
}
