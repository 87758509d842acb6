//! The usual join, for comparison: an R-tree of boxes, then a test of every edge.

use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, RTree};

use crate::zone::extent;
use crate::{Lookup, Polygon, Position, ZoneSet, crossing, decompose};

pub struct FilterRefine(RTree<GeomWithData<Rectangle<Position>, (u32, Polygon)>>);

impl FilterRefine {
    /// With `max_vertices`, over decomposed pieces. Cuts round their new vertices, so a
    /// point within about 1e-14 degrees of a cut edge may then be placed differently.
    pub fn new(set: &ZoneSet, max_vertices: Option<usize>) -> Self {
        let polygons = set.namesakes().into_iter().zip(&set.zones).flat_map(|(number, zone)| {
            let pieces =
                move |whole: &Polygon| max_vertices.map_or_else(|| vec![whole.clone()], |most| decompose(whole, most));
            zone.polygons.iter().flat_map(pieces).map(move |piece| {
                let [low, high] = extent(piece.iter().flatten());
                GeomWithData::new(Rectangle::from_corners(low, high), (number, piece))
            })
        });
        Self(RTree::bulk_load(polygons.collect()))
    }

    pub fn pieces(&self) -> usize {
        self.0.size()
    }
}

impl Lookup for FilterRefine {
    fn find(&self, point: Position, zones: &mut Vec<u32>) {
        let near = self.0.locate_in_envelope_intersecting(AABB::from_point(point)).map(|piece| &piece.data);
        zones.clear();
        zones.extend(near.filter(|(_, rings)| crossing::rings_cover(rings, point)).map(|(zone, _)| zone));
        zones.sort_unstable();
        zones.dedup();
    }
}
