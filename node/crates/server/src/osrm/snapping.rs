//! Puts coordinates on the roads, and the nearest service.

use matching::Visit;
use ppm::{Stop, Symbols};
use roads::{EdgeIndex, Roads, Snap};
use serde_json::{Value, json};

use super::options::{Failure, Options};
use super::shapes::{bearing, waypoint};

/// With a bearing, so many more roads are looked at.
const SPARE_ROADS: usize = 16;

/// A coordinate on a road, with the directions in which it may be passed.
pub struct Snapped {
    pub snap: Snap,
    pub stops: Vec<Stop>,
}

/// Nearest first. Fails unless there is one.
fn snap(
    options: &Options,
    roads: &Roads,
    point: usize,
    count: usize,
    wanted: impl Fn(EdgeIndex) -> bool,
) -> Result<Vec<Snapped>, Failure> {
    let radius = options.radiuses.get(point).copied().flatten().unwrap_or(f32::INFINITY);
    let allowed = options.bearings.get(point).copied().flatten();
    let is_allowed = |stop: &Stop| {
        let edge = Symbols::edge_of(stop.edge);
        let degrees = || bearing(roads, edge, stop.share as f32 * roads.edge(edge).length);
        let off = |allowed: u16| ((degrees() - i32::from(allowed) + 180).rem_euclid(360) - 180).abs();
        wanted(edge) && allowed.is_none_or(|allowed| off(allowed.degrees) <= allowed.range.into())
    };
    let is_wanted = |road| wanted(road) || roads.edge(road).twin.is_some_and(&wanted);
    let looked_at = if allowed.is_some() { count + SPARE_ROADS } else { count };
    let mut found = Vec::new();
    for snap in roads.nearest_few(options.points[point], looked_at, is_wanted) {
        let stops: Vec<Stop> = Stop::both_ways(roads, snap).into_iter().filter(is_allowed).collect();
        if snap.distance <= radius && !stops.is_empty() && found.len() < count {
            found.push(Snapped { snap, stops });
        }
    }
    if found.is_empty() {
        return Err(Failure::new("NoSegment", format!("Could not find a matching segment for coordinate {point}")));
    }
    Ok(found)
}

/// Each coordinate on its nearest road, or with `only_connected` on the nearest that leads to and from most of the map.
pub fn snap_all(options: &Options, roads: &Roads, only_connected: bool) -> Result<Vec<Snapped>, Failure> {
    let wanted = |edge| !only_connected || roads.is_connected(edge);
    (0..options.points.len()).map(|point| Ok(snap(options, roads, point, 1, wanted)?.remove(0))).collect()
}

/// For several coordinates, each has a list of waypoints, or an error.
pub fn nearest(options: &Options, roads: &Roads) -> Result<Value, Failure> {
    let describe = |Snapped { snap, .. }| {
        let mut point = waypoint(roads, snap);
        let segment = Visit { edge: snap.edge, from: snap.offset, to: snap.offset, seconds: 0.0 };
        point["nodes"] = segment.vertices(roads).take(2).map(|vertex| vertex.0).collect();
        point
    };
    let near = |point: usize| -> Result<Value, Failure> {
        Ok(snap(options, roads, point, options.number, |_| true)?.into_iter().map(describe).collect())
    };
    let waypoints = match options.points.len() {
        1 => near(0)?,
        points => (0..points).map(|point| near(point).unwrap_or_else(|failure| json!(failure))).collect(),
    };
    Ok(json!({"code": "Ok", "waypoints": waypoints}))
}
