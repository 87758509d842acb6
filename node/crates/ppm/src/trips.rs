//! Trips as edge sequences. They are stored.

use std::sync::Arc;

use foldhash::HashMap;
use roads::{EdgeIndex, Roads};
use serde::{Deserialize, Serialize};

use crate::column;

/// Edge ids, end to end in one string.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Names {
    text: String,
    #[serde(with = "column")]
    lengths: Vec<u32>,
}

impl Names {
    /// Stops early if the lengths do not fit the text.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.lengths.iter().scan(&*self.text, |rest, &length| {
            let name;
            (name, *rest) = rest.split_at_checked(length as usize)?;
            Some(name)
        })
    }

    pub(crate) fn count(&self) -> usize {
        self.lengths.len()
    }

    pub(crate) fn is_well_formed(&self) -> bool {
        self.iter().count() == self.count()
    }

    fn push(&mut self, name: &str) -> u32 {
        self.text.push_str(name);
        self.lengths.push(name.len() as u32);
        self.count() as u32 - 1
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trip {
    /// How many times to count it; negative to take it back.
    pub weight: i32,
    /// Places in [`Trips::names`].
    #[serde(with = "column")]
    pub edges: Vec<u32>,
    /// Tenths of a second on each edge; empty where unknown.
    #[serde(with = "column")]
    pub tenths: Vec<u32>,
}

/// Trips of one vehicle, or of none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trips {
    pub vehicle: Option<Arc<str>>,
    pub names: Names,
    pub trips: Vec<Trip>,
}

impl Trips {
    pub fn is_well_formed(&self) -> bool {
        let is_sound = |trip: &Trip| {
            let timed_well = trip.tenths.is_empty() || trip.tenths.len() == trip.edges.len();
            timed_well && trip.edges.iter().max().is_some_and(|&edge| (edge as usize) < self.names.count())
        };
        self.names.is_well_formed() && self.trips.iter().all(is_sound)
    }
}

/// Gathers trips, naming each edge once.
pub struct TripsBuilder {
    trips: Trips,
    by_name: HashMap<String, u32>,
    by_road: HashMap<EdgeIndex, u32>,
}

impl TripsBuilder {
    pub fn new(vehicle: Option<Arc<str>>) -> Self {
        Self { trips: Trips { vehicle, ..Trips::default() }, by_name: HashMap::default(), by_road: HashMap::default() }
    }

    fn number(&mut self, name: &str) -> u32 {
        let known = self.by_name.get(name).copied();
        known.unwrap_or_else(|| *self.by_name.entry(name.to_owned()).or_insert(self.trips.names.push(name)))
    }

    pub fn add(&mut self, edges: impl IntoIterator<Item = impl AsRef<str>>, tenths: Vec<u32>, weight: i32) {
        let edges = edges.into_iter().map(|name| self.number(name.as_ref())).collect();
        self.trips.trips.push(Trip { weight, edges, tenths });
    }

    pub fn add_on_roads(
        &mut self,
        roads: &Roads,
        edges: impl Iterator<Item = EdgeIndex>,
        tenths: Vec<u32>,
        weight: i32,
    ) {
        let number = |edge| {
            self.by_road.get(&edge).copied().unwrap_or_else(|| {
                let number = self.number(&roads.id(edge));
                *self.by_road.entry(edge).or_insert(number)
            })
        };
        let edges = edges.map(number).collect();
        self.trips.trips.push(Trip { weight, edges, tenths });
    }

    pub fn finish(self) -> Trips {
        self.trips
    }
}
