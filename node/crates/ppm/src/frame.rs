//! The parts of some trips that one node needs in order to count its edges. They are stored.
//!
//! A stretch of n edges stands for about n counts at each order, so nodes
//! exchange stretches and each expands its own.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::trips::Names;
use crate::{Shape, Trip, Trips, column};

/// In a frame, 0 is the boundary and n is the nth name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Frame {
    pub(crate) vehicle: Option<Arc<str>>,
    pub(crate) names: Names,
    /// The counts of the empty context, as the bits of signed numbers.
    #[serde(with = "column")]
    totals: Vec<u32>,
    /// The fields of each [`Run`], in their order.
    #[serde(with = "column")]
    runs: Vec<u32>,
    /// The runs end to end, and the time on each symbol.
    #[serde(with = "column")]
    pub(crate) symbols: Vec<u32>,
    #[serde(with = "column")]
    pub(crate) tenths: Vec<u32>,
    #[serde(skip)]
    taken_back: bool,
}

/// A stretch of a trip.
pub(crate) struct Run {
    pub weight: i32,
    pub length: usize,
    pub origin: usize,
    pub destination: usize,
    /// The symbols that follow the run, the closing boundary included.
    pub symbols_after: usize,
    /// Stored as one more, with 0 for none.
    pub tenths_after: Option<u32>,
}

impl Trips {
    /// Keeps each edge that is `owned`, the edge after it and its longest context. Everyone owns the boundary.
    pub fn cut(&self, shape: Shape, owned: impl Fn(&str) -> bool) -> Frame {
        let owned: Vec<bool> = self.names.iter().map(owned).collect();
        let (vehicle, names, totals) = (self.vehicle.clone(), self.names.clone(), vec![0; owned.len() + 1]);
        let mut frame = Frame { vehicle, names, totals, ..Frame::default() };
        let mut padded = Padded::default();
        for trip in &self.trips {
            padded.hold(trip);
            let predicted = trip.edges.len() + 1;
            let predicted = if shape.paper { predicted.saturating_sub(shape.order + 1) } else { predicted };
            for &symbol in &padded.symbols[1..=predicted] {
                frame.totals[symbol as usize] = frame.totals[symbol as usize].wrapping_add_signed(trip.weight);
            }
            let mut stretch = 0..2;
            for (at, _) in (1usize..).zip(&trip.edges).filter(|(_, edge)| owned[**edge as usize]) {
                let start = (at + 1).saturating_sub(shape.order.max(2));
                if start > stretch.end {
                    frame.add(trip, &mut padded, stretch.clone());
                    stretch.start = start;
                }
                stretch.end = at + 2;
            }
            frame.add(trip, &mut padded, stretch);
        }
        frame
    }
}

/// One trip between its two boundaries.
#[derive(Default)]
struct Padded {
    symbols: Vec<u32>,
    tenths: Vec<u32>,
    /// A place, and the time from there to the end.
    left: (usize, u64),
}

fn sum(tenths: &[u32]) -> u64 {
    tenths.iter().copied().map(u64::from).sum()
}

impl Padded {
    fn hold(&mut self, trip: &Trip) {
        self.symbols.splice(.., [0].into_iter().chain(trip.edges.iter().map(|edge| edge + 1)).chain([0]));
        self.tenths.splice(.., [0].into_iter().chain(trip.tenths.iter().copied()));
        self.tenths.resize(self.symbols.len(), 0);
        self.left = (0, sum(&self.tenths));
    }

    /// `place` may only rise from call to call.
    fn tenths_from(&mut self, place: usize) -> u32 {
        self.left = (place, self.left.1 - sum(&self.tenths[self.left.0..place]));
        self.left.1.min(u64::from(u32::MAX) - 1) as u32
    }
}

impl Frame {
    fn add(&mut self, trip: &Trip, padded: &mut Padded, stretch: Range<usize>) {
        let tenths_after = if trip.tenths.is_empty() { 0 } else { padded.tenths_from(stretch.end) + 1 };
        let (origin, destination) = (padded.symbols[1], padded.symbols[trip.edges.len()]);
        let symbols_after = (padded.symbols.len() - stretch.end) as u32;
        self.runs.extend([trip.weight as u32, stretch.len() as u32, origin, destination, symbols_after, tenths_after]);
        self.symbols.extend_from_slice(&padded.symbols[stretch.clone()]);
        self.tenths.extend_from_slice(&padded.tenths[stretch]);
    }

    fn signed(&self, bits: u32) -> i32 {
        (if self.taken_back { bits.wrapping_neg() } else { bits }) as i32
    }

    pub(crate) fn totals(&self) -> impl Iterator<Item = i32> {
        self.totals.iter().map(|&total| self.signed(total))
    }

    pub(crate) fn runs(&self) -> impl Iterator<Item = Run> {
        self.runs.as_chunks().0.iter().map(|&[weight, length, origin, destination, symbols_after, tenths_after]| Run {
            weight: self.signed(weight),
            length: length as usize,
            origin: origin as usize,
            destination: destination as usize,
            symbols_after: symbols_after as usize,
            tenths_after: tenths_after.checked_sub(1),
        })
    }

    /// The frame that takes this one back.
    pub fn negated(self) -> Self {
        Self { taken_back: !self.taken_back, ..self }
    }

    pub fn is_well_formed(&self) -> bool {
        let last = self.names.count();
        self.names.is_well_formed()
            && self.totals.len() == last + 1
            && self.tenths.len() == self.symbols.len()
            && self.runs().map(|run| run.length).sum::<usize>() == self.symbols.len()
            && self.runs().all(|run| run.origin.max(run.destination) <= last)
            && self.symbols.iter().copied().fold(0, u32::max) as usize <= last
    }
}
