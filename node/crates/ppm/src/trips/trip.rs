//! A trip, as it is given to a model.

use std::num::NonZeroU32;

use protocol::{key_hash, mix};

use crate::base::symbols::{Symbol, Symbols};

#[derive(Clone, Copy, Default)]
pub struct Trip<'a> {
    pub vehicle: Option<&'a str>,
    /// At least one.
    pub edges: &'a [Symbol],
    /// All the edges after the first as `Forks` packs them, if the caller has that at hand.
    pub turns: Option<&'a [u8]>,
    /// Tenths of a second on each edge; empty where unknown.
    pub tenths: &'a [u32],
    /// Unix milliseconds. A negative one stands for none.
    pub start: Option<i64>,
    pub occupied: Option<bool>,
}

impl Trip<'_> {
    /// Of all that a model keeps of it, and the same on every node. `path` is the trip, packed.
    pub(crate) fn hash(&self, path: &[u8], symbols: &Symbols) -> u64 {
        let mut hash = key_hash(self.vehicle.unwrap_or_default().as_bytes());
        hash = mix(hash ^ self.start_second().map_or(0, |second| second.get().into()));
        hash = mix(hash ^ self.occupied.map_or(2, u64::from));
        if self.leaves_roads(symbols) {
            // Another node has other symbols for bare ids.
            hash = self.edges.iter().fold(hash, |hash, &edge| mix(hash ^ key_hash(symbols.name(edge).as_bytes())));
        } else {
            let word = |bytes: &[u8]| bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
            hash = path.chunks(8).fold(mix(hash ^ u64::from(self.edges[0])), |hash, bytes| mix(hash ^ word(bytes)));
        }
        // A sum has no chain of steps that wait for each other.
        let times = self.tenths.iter().zip(1u64..).map(|(&tenths, place)| mix(place << 32 | u64::from(tenths)));
        mix(hash ^ times.fold(0, u64::wrapping_add))
    }

    /// Whether it has a bare id.
    pub(crate) fn leaves_roads(&self, symbols: &Symbols) -> bool {
        symbols.off_roads_number(self.edges.iter().copied().fold(0, Symbol::max)).is_some()
    }

    /// In Unix seconds.
    pub(crate) fn start_second(&self) -> Option<NonZeroU32> {
        NonZeroU32::new(u32::try_from(self.start?.div_euclid(1000)).ok()?)
    }
}
