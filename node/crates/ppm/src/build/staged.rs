//! Trips that wait to be counted, end to end, with each place where one drives an owned edge.

use roads::Point;

use crate::base::symbols::{BOUNDARY, Symbol, Tag};
use crate::trips::past::TripNumber;

/// Staged trips take far more memory than their counts.
const MOST_SPOTS: usize = 8 << 20;
const MOST_SYMBOLS: usize = 16 << 20;

/// Repeats what it needs of its trip, since counting waits mostly for memory.
#[derive(Clone, Copy)]
pub(crate) struct StagedTrip {
    pub number: TripNumber,
    /// -1 takes the trip back.
    pub weight: i32,
    pub vehicle: Option<Tag>,
    pub origin: Symbol,
    pub origin_at: Option<Point>,
}

/// One occurrence of an owned edge, or of the start of a trip.
#[derive(Clone, Copy, Default)]
pub(crate) struct Spot {
    /// Places in [`Staged::symbols`] and [`Staged::trips`].
    pub at: u32,
    pub trip: u32,
    /// The edges after the next one, up to 255.
    pub edges_after: u8,
    /// The symbols before it in its trip, up to 255.
    pub before: u8,
}

#[derive(Default)]
pub(crate) struct Staged {
    /// Each trip between two boundaries.
    pub symbols: Vec<Symbol>,
    pub trips: Vec<StagedTrip>,
    pub spots: Vec<Spot>,
}

impl Staged {
    pub fn is_full(&self) -> bool {
        self.spots.len() > MOST_SPOTS || self.symbols.len() > MOST_SYMBOLS
    }

    /// `is_owned` is also asked about the boundary.
    pub fn add(&mut self, trip: StagedTrip, edges: &[Symbol], is_owned: impl Fn(Symbol) -> bool) {
        let start = self.symbols.len();
        let number = self.trips.len() as u32;
        self.trips.push(trip);
        self.symbols.push(BOUNDARY);
        self.symbols.extend_from_slice(edges);
        self.symbols.push(BOUNDARY);
        for at in 0..=edges.len() {
            if is_owned(self.symbols[start + at]) {
                self.spots.push(Spot {
                    at: (start + at) as u32,
                    trip: number,
                    edges_after: (edges.len() - at).saturating_sub(1).min(255) as u8,
                    before: at.min(255) as u8,
                });
            }
        }
    }
}
