//! What this node can say, by itself, of a vehicle's way to a place.

use cluster::{Assignment, Fallible, events};
use fleet::Sighting;
use ppm::Query;
use protocol::{Bound, History, Partition, PartitionSet, Prefer, Time, VehicleId};
use roads::Point;

use super::held::model_for;
use super::open_trip::open_trip;
use super::outlook::standing;
use super::predict;
use super::ways::{DOOR_METRES, Journey, is_at_door, place};
use crate::node::Node;

pub(super) fn assignment(node: &Node, vehicle: &VehicleId) -> Fallible<Option<Assignment>> {
    node.check_covers(node.replica.synced(), PartitionSet::from_iter([Partition::of(vehicle)]))?;
    events::assignment(&node.replica, vehicle)
}

/// Fails if there are roads, and none is near.
pub fn check_on_map(node: &Node, point: Point, what: &str) -> Fallible<()> {
    match &node.replica.maps().roads {
        Some(roads) => place(roads, point.lon_lat(), what).map(drop),
        None => Ok(()),
    }
}

pub fn is_there(node: &Node, position: Point, door: Point) -> bool {
    match &node.replica.maps().roads {
        Some(roads) => is_at_door(roads, position, door),
        None => position.haversine(door) <= DOOR_METRES,
    }
}

/// The length of the way that drivers take, with no regard to today. None with no model, off the map, or with no way.
pub fn usual_metres(node: &Node, from: Point, to: Point) -> Option<f64> {
    let served = model_for(node, "").ok()?;
    let model = &served.model;
    let history = History {
        outset: Some(from.lon_lat()),
        to: Some(Bound::Place(to.lon_lat())),
        prefer: Prefer::Likeliest,
        ..History::default()
    };
    let journey = Journey::of(node, model, &history, &Query::default()).ok()??;
    let metres = |stretch: ppm::Stretch| {
        let (roads, edge) = model.symbols().on_roads(stretch.edge)?;
        Some(stretch.share * f64::from(roads.edge(edge).length))
    };
    journey.path.stretches().map(metres).sum()
}

/// From its last fix, as its card gives them. Of a vehicle whose fixes this node holds.
pub fn seconds_to_go(node: &Node, seen: &Sighting, to: Point) -> Option<f64> {
    let trip = open_trip(node, &VehicleId::from(&*seen.vehicle), Time(seen.fix.time)).ok()?;
    let history = History {
        to: Some(Bound::Place(to.lon_lat())),
        prefer: node.settings.prefer,
        position: Some(seen.fix.at.lon_lat()),
        top: 1,
        ..trip.or_else(|| standing(node, seen).ok())?
    };
    Some(predict::routes(node, &history, usize::MAX).ok()?.pop()?.time?.seconds)
}
