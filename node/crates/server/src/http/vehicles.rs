//! The live fleet. Every node shows all of it.

use std::sync::Arc;

use actix_web::web::{Path, Query};
use actix_web::{HttpResponse, get};
use cluster::Assignment;
use fleet::{Sighting, Staleness};
use protocol::{Bound, Prefer, Refusal};
use roads::{Point, Roads};
use serde::{Deserialize, Serialize};
use traces::time;
use utoipa::{IntoParams, ToSchema};
use zones::Lookup;

use super::access::{Can, READ};
use super::destination::{self, ShownDestination};
use super::predict::Destination;
use super::reply::{Response, Shared};
use super::roads::{Position, parse_box};
use crate::node::Node;
use crate::problem::{Outcome, Problem};
use crate::query::{self, Outlook, PreferName};

const MAX_NEAREST: usize = 1000;
/// Of the vehicles that are nearest as the crow flies, so many free and so many occupied ones are timed.
const FREE_TO_TIME: usize = 2000;
const OCCUPIED_TO_TIME: usize = 200;
const BOTH_ZONES: &str = "give both zones, the set's name, and zone, the id of one of its zones";
pub const LONGEST_AHEAD: u32 = 2 * 3600;

#[derive(Serialize, ToSchema)]
pub struct Vehicle<'a> {
    vehicle: &'a str,
    time: Option<String>,
    lat: f64,
    lon: f64,
    occupied: Option<bool>,
    /// Whether it has been silent for longer than the setting stale_seconds, or its fix is older than max_fix_age.
    stale: bool,
    /// The matched edge, and its street.
    edge: Option<String>,
    name: Option<&'a str>,
    /// From the point that was asked about, in metres.
    #[serde(skip_serializing_if = "Option::is_none")]
    distance: Option<f64>,
    /// With `by=time` or `in`: until it can be there.
    #[serde(skip_serializing_if = "Option::is_none")]
    seconds: Option<f64>,
    /// With `in`: the chance that it can be there by then.
    #[serde(skip_serializing_if = "Option::is_none")]
    probability: Option<f64>,
    /// These are given only when one vehicle is asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    destination: Option<ShownDestination>,
    #[serde(flatten)]
    outlook: Option<Outlook>,
}

impl<'a> Vehicle<'a> {
    pub fn new(seen: &'a Sighting, roads: Option<&'a Roads>, staleness: &Staleness) -> Self {
        let [lon, lat] = seen.fix.at.lon_lat();
        let road = roads.and_then(|roads| Some((roads, seen.edge(roads)?)));
        Self {
            vehicle: &seen.vehicle,
            time: time::format(seen.fix.time),
            lat,
            lon,
            occupied: seen.fix.occupied,
            stale: staleness.is_stale(seen),
            edge: road.map(|(roads, edge)| roads.id(edge)),
            name: road.and_then(|(roads, edge)| roads.name(edge)),
            distance: None,
            seconds: None,
            probability: None,
            destination: None,
            outlook: None,
        }
    }

    fn from_place(seen: &'a Sighting, place: Point, roads: Option<&'a Roads>, staleness: &Staleness) -> Self {
        let distance = Some((place.haversine(seen.fix.at) * 10.0).round() / 10.0);
        Self { distance, ..Self::new(seen, roads, staleness) }
    }
}

#[derive(Serialize, ToSchema)]
struct Vehicles<'a> {
    vehicles: Vec<Vehicle<'a>>,
}

#[derive(Deserialize, IntoParams)]
pub struct Filter {
    /// west,south,east,north
    bbox: Option<String>,
    /// A zone set, and the id of one of its zones. A stream takes the set alone, too.
    pub zones: Option<String>,
    pub zone: Option<String>,
    /// True for vehicles that are reporting and not occupied; false for the others.
    free: Option<bool>,
}

impl Filter {
    pub fn test(&self, node: &Node) -> Outcome<impl Fn(&Sighting, &Staleness) -> bool + use<>> {
        let (bounds, free) = (self.bbox.as_deref().map(parse_box).transpose()?, self.free);
        let zone = match (&self.zones, &self.zone) {
            (_, None) => None,
            (Some(name), Some(id)) => {
                let zones = node.zones(name)?;
                let number = zones.set.zones.iter().position(|zone| zone.id == *id);
                Some((
                    zones,
                    number.ok_or_else(|| Problem::not_found(format!("the set {name:?} has no zone {id:?}")))? as u32,
                ))
            }
            _ => return Err(Problem::invalid(BOTH_ZONES)),
        };
        Ok(move |seen: &Sighting, staleness: &Staleness| {
            let (at, mut found) = (seen.fix.at.lon_lat(), Vec::new());
            zone.iter().for_each(|(zones, _)| zones.index.find(at, &mut found));
            bounds.is_none_or(|bounds| bounds.contains(at))
                && free.is_none_or(|free| free == staleness.is_free(seen))
                && zone.as_ref().is_none_or(|(_, number)| found.contains(number))
        })
    }
}

/// Each vehicle's latest state
#[utoipa::path(params(Filter), responses((status = 200, body = Vehicles)))]
#[get("/v1/vehicles")]
pub async fn list(_: Can<READ>, node: Shared, filter: Query<Filter>) -> Response {
    node.live.await_whole().await?;
    let body = node.compute(move |node| {
        if filter.zones.is_some() && filter.zone.is_none() {
            return Err(Problem::invalid(BOTH_ZONES));
        }
        let wanted = filter.test(node)?;
        let maps = node.replica.maps();
        let staleness = &node.live.staleness();
        let mut all: Vec<_> = node.live.board().all().cloned().collect();
        all.retain(|seen| wanted(seen, staleness));
        all.sort_by(|a, b| a.vehicle.cmp(&b.vehicle));
        let vehicles = all.iter().map(|seen| Vehicle::new(seen, maps.roads.as_deref(), staleness)).collect();
        serde_json::to_vec(&Vehicles { vehicles }).map_err(Problem::invalid)
    });
    body.await.map(super::reply::json_bytes)
}

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Nearness {
    Distance,
    Time,
}

#[derive(Deserialize, IntoParams)]
struct Wanted {
    /// 5 by default.
    k: Option<usize>,
    /// As the crow flies, by default, or by driving time.
    #[param(inline)]
    by: Option<Nearness>,
    /// Those that can probably be there, and free, within so many seconds: also ones that have a fare to end first.
    #[serde(rename = "in")]
    within: Option<u32>,
    /// The way that is timed. The setting prefer gives the default.
    prefer: Option<PreferName>,
}

/// The nearest free vehicles
#[utoipa::path(params(Position, Wanted), responses((status = 200, body = Vehicles)))]
#[get("/v1/vehicles/nearest")]
pub async fn nearest(_: Can<READ>, node: Shared, position: Query<Position>, wanted: Query<Wanted>) -> Response {
    let point = position.point()?;
    let k = wanted.k.unwrap_or(5);
    Problem::check_limit("k", k, MAX_NEAREST)?;
    Problem::check_limit("in", wanted.within.unwrap_or(0) as usize, LONGEST_AHEAD as usize)?;
    node.live.await_whole().await?;
    let maps = node.replica.maps();
    let staleness = &node.live.staleness();
    let closest = |count, wanted: &dyn Fn(&Sighting) -> bool| node.live.board().nearest(point, count, wanted);
    if wanted.within.is_none() && wanted.by != Some(Nearness::Time) {
        let found = closest(k, &|seen| staleness.is_free(seen));
        let vehicles = found.iter().map(|seen| Vehicle::from_place(seen, point, maps.roads.as_deref(), staleness));
        return Ok(HttpResponse::Ok().json(Vehicles { vehicles: vehicles.collect() }));
    }
    let mut candidates = closest(FREE_TO_TIME, &|seen| staleness.is_free(seen));
    if wanted.within.is_some() {
        candidates.extend(closest(OCCUPIED_TO_TIME, &|seen| !staleness.is_stale(seen) && !staleness.is_free(seen)));
    }
    let within = wanted.within.map_or(f64::INFINITY, f64::from);
    let arrivals =
        query::arrivals(&node, candidates, point, within, PreferName::or_usual(wanted.prefer, &node)).await?;
    let vehicles = arrivals.iter().take(k).map(|arrival| Vehicle {
        seconds: Some(arrival.seconds),
        probability: wanted.within.map(|_| arrival.probability),
        ..Vehicle::from_place(&arrival.seen, point, maps.roads.as_deref(), staleness)
    });
    Ok(HttpResponse::Ok().json(Vehicles { vehicles: vehicles.collect() }))
}

/// One vehicle, with the rest of its trip
#[utoipa::path(params(Destination), responses((status = 200, body = Vehicle)))]
#[get("/v1/vehicles/{id}")]
pub async fn one(_: Can<READ>, node: Shared, id: Path<String>, to: Query<Destination>) -> Response {
    describe(&node, &id, to.0).await
}

#[derive(Deserialize, IntoParams)]
pub struct Which {
    pub id: String,
}

/// One vehicle of any id, also one that cannot stand in a path
#[utoipa::path(params(Which, Destination), responses((status = 200, body = Vehicle)))]
#[get("/v1/vehicle")]
pub async fn any_one(_: Can<READ>, node: Shared, which: Query<Which>, to: Query<Destination>) -> Response {
    describe(&node, &which.id, to.0).await
}

async fn describe(node: &Arc<Node>, id: &str, to: Destination) -> Response {
    node.live.await_whole().await?;
    let seen = node.live.board().get(id).cloned();
    let seen = seen.ok_or_else(|| Problem::not_found(format!("no vehicle {id:?} has been seen")))?;
    let prefer = PreferName::or_usual(to.prefer, node);
    let staleness = &node.live.staleness();
    let assignment = match destination::stored(node, id).await {
        // Where a stale vehicle was last seen is known even with all its replicas down.
        Err(_) if staleness.is_stale(&seen) => None,
        stored => stored?,
    };
    let outlook = match to.checked()? {
        None => outlook_by_store(node, &seen, assignment, prefer).await?,
        asked => query::outlook(node, &seen, asked, prefer).await?,
    };
    let maps = node.replica.maps();
    Ok(HttpResponse::Ok().json(Vehicle {
        destination: assignment.as_ref().and_then(ShownDestination::of),
        outlook: Some(outlook),
        ..Vehicle::new(&seen, maps.roads.as_deref(), staleness)
    }))
}

/// To its stored destination, unless it has been there and left, or no way leads there.
async fn outlook_by_store(
    node: &Arc<Node>,
    seen: &Sighting,
    assignment: Option<Assignment>,
    prefer: Prefer,
) -> Outcome<Outlook> {
    let has_arrived = assignment.is_some_and(|assignment| assignment.told.arrived);
    let door = assignment.and_then(|assignment| assignment.destination).map(|destination| destination.place);
    let door = door.filter(|&door| !has_arrived || query::is_there(node, seen.fix.at, door));
    let outlook = match query::outlook(node, seen, door.map(|door| Bound::Place(door.lon_lat())), prefer).await {
        Err(Refusal::NoRoads | Refusal::NoRoute { .. } | Refusal::OffMap { .. }) if door.is_some() => {
            Outlook::default()
        }
        outlook => outlook?,
    };
    Ok(if has_arrived { outlook.having_arrived() } else { outlook })
}
