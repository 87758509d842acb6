//! What every way of finding zones offers.

use crate::Position;

/// Fills `zones` with the places in their set of those that cover a point, in order.
pub trait Lookup: Sync {
    fn find(&self, point: Position, zones: &mut Vec<u32>);

    /// Pairs of a point's number, counted from `first`, and a zone that covers it.
    fn find_all(&self, points: &[Position], first: u32) -> Vec<(u32, u32)> {
        let (mut hits, mut zones) = (Vec::with_capacity(points.len()), Vec::new());
        for (point, number) in points.iter().zip(first..).filter(|(point, _)| !point[0].is_nan()) {
            self.find(*point, &mut zones);
            hits.extend(zones.iter().map(|&zone| (number, zone)));
        }
        hits
    }
}
