//! Hidden Markov map matching, after Newson and Krumm (2009).
//!
//! The states are places on edges near a fix, and a transition costs the way
//! between two of them. That cost adds up along a route, so one search from all
//! of a fix's states to all of the next fix's does a whole Viterbi step. Nothing
//! is cached: a match depends on the roads and the fixes alone.

mod costs;
mod driven;
mod lattice;
mod piece;
mod search;
mod support;
mod thin;

use std::cell::RefCell;

use roads::Roads;
use traces::Fix;

pub use crate::driven::{driven_pieces, is_driven};
use crate::lattice::Lattice;
pub use crate::piece::{Leg, MATCHED_METRES, Piece, Projection, Visit};
use crate::search::Labels;

/// Raised whenever the same input could match differently, so that clusters match their fixes again.
pub const VERSION: u32 = 2;

/// The unbroken pieces of road that sorted `fixes` follow, in order.
pub fn pieces(roads: &Roads, fixes: &[Fix]) -> Vec<Piece> {
    thread_local! {
        /// As large as the map, so each thread keeps one.
        static LABELS: RefCell<Labels> = RefCell::default();
    }
    LABELS.with_borrow_mut(|labels| {
        let (kept, noise) = (thin::thin(fixes), thin::noise(fixes));
        let (mut lattice, mut pieces, mut rest) = (Lattice::new(roads, labels), Vec::new(), &kept[..]);
        while !rest.is_empty() {
            let (used, path) = lattice.best_path(fixes, rest, noise);
            // Between two breaks, a few fixes that are near no road are a guess: the trace has left the map.
            let is_guess = used < kept.len()
                && path.len() < 6
                && path.iter().filter(|step| step.snap.distance > 2.0 * noise).count() * 2 > path.len();
            pieces.extend((!is_guess).then(|| Piece::new(roads, fixes, path)).flatten());
            rest = &rest[used..];
        }
        pieces
    })
}
