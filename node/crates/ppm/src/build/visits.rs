//! One bucket's trips and windows, gathered side by side for counting and summing.

use super::staged::{Spot, Staged, StagedTrip};
use crate::base::symbols::Symbol;

/// Its memory is used again for each edge.
#[derive(Default)]
pub(super) struct Visits {
    pub trips: Vec<StagedTrip>,
    /// For each spot, so many symbols: the older ones, the edge itself, and the next.
    width: usize,
    windows: Vec<Symbol>,
}

impl Visits {
    /// Each loop makes one scattered read for each spot and little else, so that many reads are under way at once.
    pub fn gather(&mut self, spots: &[Spot], staged: &Staged, order: usize) {
        self.width = order + 1;
        self.trips.clear();
        self.trips.extend(spots.iter().map(|spot| staged.trips[spot.trip as usize]));
        self.windows.resize(spots.len() * self.width, 0);
        let source = |spot: &Spot| &staged.symbols[spot.at as usize + 1 - order..=spot.at as usize + 1];
        for (spots, windows) in spots.chunks(256).zip(self.windows.chunks_mut(256 * self.width)) {
            for (spot, window) in spots.iter().zip(windows.chunks_exact_mut(self.width)) {
                window[0] = source(spot)[0];
                window[order] = source(spot)[order];
            }
            for (spot, window) in spots.iter().zip(windows.chunks_exact_mut(self.width)) {
                window.copy_from_slice(source(spot));
            }
        }
    }

    pub fn window(&self, visit: usize) -> &[Symbol] {
        &self.windows[visit * self.width..][..self.width]
    }

    pub fn next(&self, visit: usize) -> Symbol {
        self.window(visit)[self.width - 1]
    }
}
