//! Tells the pieces that were driven from those that only lie near roads: trains, subways, and scraps of other travel.

use roads::Roads;
use traces::Fix;

use crate::Piece;

const LEAST_CLOSENESS: f32 = 0.7;
const LEAST_CONFIDENCE: f32 = 0.22;
/// A piece is a scrap if it has fewer edges and metres than these, and fewer than half of its trip's fixes.
const SCRAP_EDGES: usize = 4;
const SCRAP_METRES: f32 = 500.0;

/// `fixes` are those of the whole trip. A vehicle that reports its occupancy is known to be a car.
pub fn is_driven(piece: &Piece, fixes: &[Fix]) -> bool {
    let is_small = piece.visits.len() < SCRAP_EDGES && piece.metres() < SCRAP_METRES;
    let is_scrap = is_small && 2 * piece.fixes.len() < fixes.len();
    let follows_roads = piece.support.closeness >= LEAST_CLOSENESS && piece.confidence() >= LEAST_CONFIDENCE;
    piece.occupied(fixes).is_some() || (follows_roads && !is_scrap)
}

/// The pieces of one drive that are learned.
pub fn driven_pieces(roads: &Roads, fixes: &[Fix]) -> Vec<Piece> {
    let mut pieces = crate::pieces(roads, fixes);
    pieces.retain(|piece| is_driven(piece, fixes));
    pieces
}
