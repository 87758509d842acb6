//! Which zones cover a point, for polygons of any complexity.
//!
//! Coordinates are `[lon, lat]` and edges are straight in degrees. A point on a
//! boundary is covered. A polygon's rings are read even-odd, and a zone is the union of its polygons.

mod baseline;
mod build;
mod crossing;
mod decompose;
mod geojson;
mod index;
mod read;
mod shapes;
mod zone;

pub use baseline::FilterRefine;
pub use decompose::{FEWEST_VERTICES, decompose};
pub use index::Index;
pub use read::{ZonesError, parse, read};
pub use zone::{Polygon, Position, Zone, ZoneSet};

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
