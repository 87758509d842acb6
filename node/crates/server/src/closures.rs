//! Which edges the cluster's closures close. It is worked out when they or the map change.

use std::sync::Arc;

use cluster::{Closure, Closures};
use parking_lot::Mutex;
use ppm::ClosedEdges;
use protocol::Time;
use roads::{Bounds, EdgeIndex, Point, Roads};
use zones::{Index, Lookup, Zone};

/// A road is tried against a polygon every so many metres.
const STEP_METRES: f32 = 4.0;
/// So many combinations of closures are kept.
const KEPT: usize = 8;

fn edges_in(geometry: &str, roads: &Roads) -> Result<Vec<EdgeIndex>, String> {
    let set = zones::parse(geometry.as_bytes(), None)?;
    let index = Index::new(&set);
    let corners = set.zones.iter().flat_map(Zone::vertices).filter_map(|&[lon, lat]| Point::from_degrees(lat, lon));
    let mut found = Vec::new();
    let mut reaches_in = |&road: &EdgeIndex| {
        let length = roads.edge(road).length;
        let steps = (length / STEP_METRES).ceil().max(1.0);
        (0..steps as u32).any(|step| {
            index.find(roads.point_at(road, length * (step as f32 + 0.5) / steps).lon_lat(), &mut found);
            !found.is_empty()
        })
    };
    let closed = roads.within(Bounds::around(corners)).filter(&mut reaches_in);
    Ok(closed.flat_map(|road| [road].into_iter().chain(roads.edge(road).twin)).collect())
}

/// Ids that the map lacks are passed over, since it may have been replaced. Fails for a geometry that is no polygon.
pub fn edges_of(closure: &Closure, roads: &Roads) -> Result<Vec<EdgeIndex>, String> {
    let mut edges = closure.geometry.as_deref().map_or(Ok(Vec::new()), |geometry| edges_in(geometry, roads))?;
    edges.extend(closure.edges.iter().filter_map(|id| roads.find(id)));
    edges.sort_unstable();
    edges.dedup();
    Ok(edges)
}

#[derive(Default)]
struct Known {
    closures: Arc<Closures>,
    numbering: u64,
    /// One for each closure.
    edges: Vec<Arc<[EdgeIndex]>>,
    /// By which of them hold.
    combined: Vec<(Vec<bool>, Arc<ClosedEdges>)>,
}

impl Known {
    fn follow(&mut self, closures: &Arc<Closures>, roads: &Roads) {
        let is_same_map = self.numbering == roads.numbering();
        if is_same_map && Arc::ptr_eq(closures, &self.closures) {
            return;
        }
        let edges = |closure: &Closure| match self.closures.values().position(|known| known == closure) {
            Some(place) if is_same_map => self.edges[place].clone(),
            _ => edges_of(closure, roads).unwrap_or_default().into(),
        };
        let edges = closures.values().map(edges).collect();
        *self = Self { closures: closures.clone(), numbering: roads.numbering(), edges, combined: Vec::new() };
    }
}

#[derive(Default)]
pub struct ClosedRoads(Mutex<Known>);

impl ClosedRoads {
    /// One list for each closure.
    pub fn of_each(&self, closures: &Arc<Closures>, roads: &Roads) -> Vec<Arc<[EdgeIndex]>> {
        let mut known = self.0.lock();
        known.follow(closures, roads);
        known.edges.clone()
    }

    /// None where no closure holds then.
    pub fn at(&self, time: Time, closures: &Arc<Closures>, roads: &Roads) -> Option<Arc<ClosedEdges>> {
        let holding: Vec<bool> = closures.values().map(|closure| closure.holds_at(time)).collect();
        if !holding.contains(&true) {
            return None;
        }
        let mut known = self.0.lock();
        known.follow(closures, roads);
        if let Some((_, closed)) = known.combined.iter().find(|(which, _)| *which == holding) {
            return Some(closed.clone());
        }
        let of_holding = known.edges.iter().zip(&holding).filter(|(_, holds)| **holds);
        let closed = Arc::new(ClosedEdges::from_iter(of_holding.flat_map(|(edges, _)| edges.iter().copied())));
        known.combined.truncate(KEPT - 1);
        known.combined.insert(0, (holding, closed.clone()));
        Some(closed)
    }
}
