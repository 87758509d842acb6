//! The trip that a vehicle is on, from its stored fixes.

use std::time::Duration;

use cluster::Fallible;
use protocol::{History, Partition, PartitionSet, Span, Time, VehicleId};
use roads::{Plane, Roads};
use traces::{Activity, Fix, STAY, STAY_RADIUS};

use crate::node::Node;

/// A trip that began earlier is taken to have no known origin.
const LOOK_BACK: Duration = Duration::from_secs(2 * 3600);

/// None for a vehicle that is parked, or off the roads. The history has no method and no `top`.
pub(super) fn open_trip(node: &Node, vehicle: &VehicleId, at: Time) -> Fallible<Option<History>> {
    node.check_covers(node.replica.synced(), PartitionSet::from_iter([Partition::of(vehicle)]))?;
    let span = Span { first: at - LOOK_BACK, last: at };
    let fixes = node.replica.fixes(vehicle, span)?;
    let Some(roads) = node.replica.maps().roads.clone() else { return Ok(None) };
    Ok(history(&fixes, span.first.0, &roads).map(|history| History { vehicle: Some(vehicle.to_string()), ..history }))
}

/// The `fixes` are all from `since` on.
fn history(fixes: &[Fix], since: i64, roads: &Roads) -> Option<History> {
    let last = fixes.last()?;
    let recent =
        &fixes[fixes.partition_point(|fix| last.seconds_since(fix) > STAY).min(fixes.len().saturating_sub(2))..];
    let plane = Plane::at(last.at);
    if recent.iter().all(|fix| plane.distance(fix.at) <= STAY_RADIUS) {
        return None;
    }
    let drive = traces::split(fixes).pop().filter(|trip| trip.activity == Activity::Drive);
    let ending_now =
        |fixes: &[Fix]| matching::pieces(roads, fixes).pop().filter(|piece| piece.fixes.end == fixes.len());
    let of_drive = drive.as_ref().and_then(|drive| ending_now(&drive.fixes));
    let began_in_sight =
        drive.is_some_and(|drive| drive.start() > fixes[0].time || traces::is_gap(since, drive.start()));
    let from_start = began_in_sight && of_drive.as_ref().is_some_and(|piece| piece.fixes.start == 0);
    // Just after a pickup, the new trip is too short to be matched.
    let piece = of_drive.or_else(|| ending_now(recent))?;
    let edges = piece.edges().map(|edge| roads.id(edge)).collect();
    Some(History { edges, from_start, at: Some(last.time), occupied: last.occupied, ..History::default() })
}
