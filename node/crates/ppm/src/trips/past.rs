//! Every counted trip, whole. Every node holds all of them.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use crate::base::column;
use crate::base::pages::Pages;
use crate::base::symbols::{Symbol, Tag};

/// A trip's place in one model. Another node has other numbers, so no result may depend on their order.
pub(crate) type TripNumber = u32;

const NO_VEHICLE: Tag = Tag::MAX;

/// What a scan of many trips reads of each, kept apart so that it stays in the cache.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Head {
    vehicle: Tag,
    pub origin: Symbol,
    /// Unix seconds.
    pub start: Option<NonZeroU32>,
}

impl Head {
    pub fn new(vehicle: Option<Tag>, origin: Symbol, start: Option<NonZeroU32>) -> Self {
        Self { vehicle: vehicle.unwrap_or(NO_VEHICLE), origin, start }
    }

    pub fn vehicle(self) -> Option<Tag> {
        (self.vehicle != NO_VEHICLE).then_some(self.vehicle)
    }

    pub fn is_by(self, vehicle: Option<Tag>) -> bool {
        vehicle == Some(self.vehicle)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PastTrip {
    /// A hash of the trip, the same on every node. It breaks all ties.
    pub rank: u64,
    pub occupied: Option<bool>,
    /// At least one.
    #[serde(with = "column")]
    pub edges: Vec<Symbol>,
}

impl PastTrip {
    pub fn end(&self) -> Symbol {
        self.edges[self.edges.len() - 1]
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct PastTrips {
    heads: Pages<Head>,
    trips: Pages<Option<PastTrip>>,
    path_bytes: usize,
}

impl PastTrips {
    pub fn head(&self, number: TripNumber) -> Head {
        self.heads.get(number).copied().unwrap_or_default()
    }

    pub fn get(&self, number: TripNumber) -> &PastTrip {
        self.trips.get(number).and_then(Option::as_ref).expect("only the numbers of counted trips are listed")
    }

    pub fn iter(&self) -> impl Iterator<Item = (TripNumber, &PastTrip)> {
        self.trips.iter().filter_map(|(number, trip)| Some((number, trip.as_ref()?)))
    }

    pub fn insert(&mut self, number: TripNumber, head: Head, trip: PastTrip) {
        self.path_bytes += size_of_val(&trip.edges[..]);
        *self.heads.get_mut(number) = head;
        *self.trips.get_mut(number) = Some(trip);
    }

    pub fn remove(&mut self, number: TripNumber) {
        *self.heads.get_mut(number) = Head::default();
        self.path_bytes -= self.trips.get_mut(number).take().map_or(0, |trip| size_of_val(&trip.edges[..]));
    }

    pub fn bytes(&self) -> usize {
        self.heads.bytes() + self.trips.bytes() + self.path_bytes
    }
}
