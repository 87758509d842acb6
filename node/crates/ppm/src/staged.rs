//! Trips that wait to be counted, end to end, with each place where one drives an owned edge.

use roads::Point;

use crate::passages::TICK;
use crate::trie::Tag;
use crate::{BOUNDARY, Symbol};

pub(crate) const UNTIMED: u16 = u16::MAX;
/// Staged trips take far more memory than their counts.
const MOST_SPOTS: usize = 8 << 20;
const MOST_SYMBOLS: usize = 16 << 20;

/// Repeats what it needs of its journey, since counting waits mostly for memory.
#[derive(Clone, Copy)]
pub(crate) struct StagedTrip {
    pub journey: u32,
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
    /// Or `UNTIMED`.
    pub ticks_left: u16,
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

    /// `tenths` has the time on each edge, or is empty. `is_owned` is also asked about the boundary.
    pub fn add(&mut self, trip: StagedTrip, edges: &[Symbol], tenths: &[u32], is_owned: impl Fn(Symbol) -> bool) {
        let start = self.symbols.len();
        let number = self.trips.len() as u32;
        self.trips.push(trip);
        self.symbols.push(BOUNDARY);
        self.symbols.extend_from_slice(edges);
        self.symbols.push(BOUNDARY);
        let tick = u64::from(10 * TICK);
        let mut tenths_left = 0;
        for at in (0..=edges.len()).rev() {
            tenths_left += tenths.get(at).copied().map_or(0, u64::from);
            if !is_owned(self.symbols[start + at]) {
                continue;
            }
            let ticks_left = ((tenths_left + tick / 2) / tick).min(u64::from(UNTIMED) - 1) as u16;
            self.spots.push(Spot {
                at: (start + at) as u32,
                trip: number,
                ticks_left: if tenths.is_empty() { UNTIMED } else { ticks_left },
                edges_after: (edges.len() - at).saturating_sub(1).min(255) as u8,
                before: at.min(255) as u8,
            });
        }
    }
}
