//! Trips, and the parts of them that one node needs in order to count its edges.
//!
//! A stretch of n edges stands for about n counts at each order, so nodes
//! exchange stretches and each expands its own. Both types are stored.

use std::sync::Arc;

use foldhash::HashMap;
use roads::{EdgeIndex, Roads};
use serde::{Deserialize, Serialize};

use crate::Shape;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trip {
    /// How many times to count it; negative to take it back.
    pub weight: i32,
    /// Places in [`Trips::names`].
    pub edges: Vec<u32>,
    /// Tenths of a second on each edge; empty where unknown.
    pub tenths: Vec<u32>,
}

/// Trips of one vehicle, or of none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trips {
    pub vehicle: Option<Arc<str>>,
    pub names: Vec<String>,
    pub trips: Vec<Trip>,
}

/// A stretch of a trip. Its numbers are places in [`Frame::names`], in which 0 is the boundary.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    pub weight: i32,
    pub length: u32,
    pub origin: u32,
    pub destination: u32,
    /// The symbols that follow the run, the closing boundary included.
    pub symbols_after: u32,
    pub tenths_after: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Frame {
    pub(crate) vehicle: Option<Arc<str>>,
    pub(crate) names: Vec<String>,
    /// The counts of the empty context, one for each name.
    pub(crate) totals: Vec<i32>,
    pub(crate) runs: Vec<Run>,
    /// The runs end to end, and the time on each symbol.
    pub(crate) symbols: Vec<u32>,
    pub(crate) tenths: Vec<u32>,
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
        self.by_name.get(name).copied().unwrap_or_else(|| {
            self.by_name.insert(name.to_owned(), self.trips.names.len() as u32);
            self.trips.names.push(name.to_owned());
            self.trips.names.len() as u32 - 1
        })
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

impl Trips {
    pub fn is_well_formed(&self) -> bool {
        self.trips.iter().all(|trip| {
            let timed_well = trip.tenths.is_empty() || trip.tenths.len() == trip.edges.len();
            timed_well && !trip.edges.is_empty() && trip.edges.iter().all(|&edge| (edge as usize) < self.names.len())
        })
    }

    /// Keeps each edge that is `owned`, the edge after it and its longest context. Everyone owns the boundary.
    pub fn cut(&self, shape: Shape, owned: impl Fn(&str) -> bool) -> Frame {
        let names: Vec<String> = [String::new()].into_iter().chain(self.names.iter().cloned()).collect();
        let owned: Vec<bool> = names.iter().map(|name| name.is_empty() || owned(name)).collect();
        let mut frame =
            Frame { vehicle: self.vehicle.clone(), totals: vec![0; names.len()], names, ..Frame::default() };
        for trip in &self.trips {
            let padded: Vec<u32> = [0].into_iter().chain(trip.edges.iter().map(|edge| edge + 1)).chain([0]).collect();
            let predicted = if shape.paper { trip.edges.len().saturating_sub(shape.order) } else { padded.len() - 1 };
            padded[1..=predicted].iter().for_each(|&symbol| frame.totals[symbol as usize] += trip.weight);
            let mut left = trip.tenths.iter().fold(0u32, |sum, &tenths| sum.saturating_add(tenths));
            let (mut passed, mut stretch) = (0, 0..2);
            let mut close = |stretch: std::ops::Range<usize>| {
                let tenths = |at: usize| trip.tenths.get(at.wrapping_sub(1)).copied().unwrap_or(0);
                left = (passed..stretch.end).fold(left, |left, at| left.saturating_sub(tenths(at)));
                passed = stretch.end;
                frame.runs.push(Run {
                    weight: trip.weight,
                    length: stretch.len() as u32,
                    origin: padded[1],
                    destination: padded[padded.len() - 2],
                    symbols_after: (padded.len() - stretch.end) as u32,
                    tenths_after: (!trip.tenths.is_empty()).then_some(left),
                });
                frame.tenths.extend(stretch.clone().map(tenths));
                frame.symbols.extend(&padded[stretch]);
            };
            for at in (1..padded.len() - 1).filter(|&at| owned[padded[at] as usize]) {
                let window = (at + 1).saturating_sub(shape.order.max(2))..at + 2;
                if window.start > stretch.end {
                    close(std::mem::replace(&mut stretch, window.clone()));
                }
                stretch.end = window.end;
            }
            close(stretch);
        }
        frame
    }
}

impl Frame {
    /// The frame that takes this one back.
    pub fn negated(mut self) -> Self {
        self.totals
            .iter_mut()
            .chain(self.runs.iter_mut().map(|run| &mut run.weight))
            .for_each(|n| *n = n.wrapping_neg());
        self
    }

    pub fn is_well_formed(&self) -> bool {
        let ends = self.runs.iter().flat_map(|run| [&run.origin, &run.destination]);
        self.totals.len() == self.names.len()
            && self.tenths.len() == self.symbols.len()
            && self.runs.iter().map(|run| run.length as usize).sum::<usize>() == self.symbols.len()
            && self.symbols.iter().chain(ends).all(|&symbol| (symbol as usize) < self.names.len())
    }
}
