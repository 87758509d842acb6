//! Hidden Markov map matching, after Newson and Krumm (2009).
//!
//! The states are places on edges near a fix, and a transition costs the way
//! between two of them. That cost adds up along a route, so one search from all
//! of a fix's states to all of the next fix's does a whole Viterbi step. Nothing
//! is cached: a match depends on the roads and the fixes alone.

mod costs;
mod lattice;
mod piece;
mod search;
mod thin;

use roads::Roads;
use traces::Fix;

use crate::lattice::Lattice;
pub use crate::piece::{MATCHED_METRES, Piece, Place, Visit};

/// Raised whenever the same input could match differently, so that clusters match their fixes again.
pub const VERSION: u32 = 1;

/// Holds working memory, so keep one for each thread.
pub struct Matcher<'a> {
    roads: &'a Roads,
    lattice: Lattice<'a>,
}

impl<'a> Matcher<'a> {
    pub fn new(roads: &'a Roads) -> Self {
        Self { roads, lattice: Lattice::new(roads) }
    }

    /// The unbroken pieces of road that sorted `fixes` follow, in order.
    pub fn pieces(&mut self, fixes: &[Fix]) -> Vec<Piece> {
        let kept = thin::thin(fixes);
        let noise = thin::noise(fixes);
        let mut pieces = Vec::new();
        let mut rest = &kept[..];
        while !rest.is_empty() {
            let (used, path) = self.lattice.best_path(fixes, rest, noise);
            pieces.extend(Piece::new(self.roads, fixes, path));
            rest = &rest[used..];
        }
        pieces
    }
}

pub(crate) fn tune(index: usize, default: f32) -> f32 {
    static VALUES: std::sync::LazyLock<Vec<f32>> = std::sync::LazyLock::new(|| {
        (0..40).map(|i| std::env::var(format!("T{i}")).ok().and_then(|v| v.parse().ok()).unwrap_or(f32::NAN)).collect()
    });
    if VALUES[index].is_nan() { default } else { VALUES[index] }
}
