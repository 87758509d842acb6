//! The live fleet. Every node shows all of it.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use actix_web::web::{Bytes, Data, Path, Query};
use actix_web::{HttpResponse, get};
use fleet::Sighting;
use protocol::History;
use roads::Roads;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Semaphore;
use traces::time;
use utoipa::{IntoParams, ToSchema};
use zones::Lookup;

use super::access::{Can, READ};
use super::reply::{Response, Shared};
use super::roads::{Position, parse_box};
use crate::node::Node;
use crate::problem::{Outcome, Problem};
use crate::query::{self, Route};

const MAX_NEAREST: usize = 1000;
const MAX_STREAMS: usize = 64;
const STREAM_PERIOD: Duration = Duration::from_millis(200);
/// A stream with no news sends a comment once in so many periods, which also finds readers that have gone.
const QUIET_PERIODS: usize = 10;

pub struct Streams(Arc<Semaphore>);

impl Default for Streams {
    fn default() -> Self {
        Self(Semaphore::new(MAX_STREAMS).into())
    }
}

#[derive(Serialize, ToSchema)]
struct Vehicle<'a> {
    vehicle: &'a str,
    time: Option<String>,
    lat: f64,
    lon: f64,
    occupied: Option<bool>,
    /// Whether it has been silent for longer than the setting stale_seconds.
    stale: bool,
    /// The matched edge, and its street.
    edge: Option<String>,
    name: Option<&'a str>,
    /// From the point that was asked about, in metres.
    #[serde(skip_serializing_if = "Option::is_none")]
    distance: Option<f64>,
    /// Where it is probably going; only when one vehicle is asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    route: Option<Route>,
}

/// Without edges of a map that has just been replaced.
fn trail<'a>(seen: &'a Sighting, roads: Option<&'a Roads>) -> impl DoubleEndedIterator<Item = (&'a Roads, u32)> {
    seen.trail
        .iter()
        .filter_map(move |&edge| roads.filter(|roads| (edge as usize) < roads.edges().len()).map(|roads| (roads, edge)))
}

impl<'a> Vehicle<'a> {
    fn new(seen: &'a Sighting, roads: Option<&'a Roads>, stale_before: i64) -> Self {
        let ([lon, lat], road) = (seen.fix.at.lon_lat(), trail(seen, roads).next_back());
        Self {
            vehicle: &seen.vehicle,
            time: time::format(seen.fix.time),
            lat,
            lon,
            occupied: seen.fix.occupied,
            stale: seen.heard < stale_before,
            edge: road.map(|(roads, edge)| roads.id(edge)),
            name: road.and_then(|(roads, edge)| roads.name(edge)),
            distance: None,
            route: None,
        }
    }
}

#[derive(Serialize, ToSchema)]
struct Vehicles<'a> {
    vehicles: Vec<Vehicle<'a>>,
}

#[derive(Deserialize, IntoParams)]
struct Filter {
    /// west,south,east,north
    bbox: Option<String>,
    /// A zone set, and the id of one of its zones.
    zones: Option<String>,
    zone: Option<String>,
    /// True for vehicles that are reporting and not occupied; false for the others.
    free: Option<bool>,
}

fn is_free(seen: &Sighting, stale_before: i64) -> bool {
    seen.fix.occupied != Some(true) && seen.heard >= stale_before
}

impl Filter {
    fn test(&self, node: &Node) -> Outcome<impl Fn(&Sighting, i64) -> bool + use<>> {
        let (bounds, free) = (self.bbox.as_deref().map(parse_box).transpose()?, self.free);
        let zone = match (&self.zones, &self.zone) {
            (None, None) => None,
            (Some(name), Some(id)) => {
                let zones = node.zones(name)?;
                let number = zones.set.zones.iter().position(|zone| zone.id == *id);
                Some((
                    zones,
                    number.ok_or_else(|| Problem::not_found(format!("the set {name:?} has no zone {id:?}")))? as u32,
                ))
            }
            _ => return Err(Problem::invalid("give both zones, the set's name, and zone, the id of one of its zones")),
        };
        Ok(move |seen: &Sighting, stale_before| {
            let (at, mut found) = (seen.fix.at.lon_lat(), Vec::new());
            zone.iter().for_each(|(zones, _)| zones.index.find(at, &mut found));
            bounds.is_none_or(|bounds| bounds.contains(at))
                && free.is_none_or(|free| free == is_free(seen, stale_before))
                && zone.as_ref().is_none_or(|(_, number)| found.contains(number))
        })
    }
}

/// Each vehicle's latest state
#[utoipa::path(params(Filter), responses((status = 200, body = Vehicles)))]
#[get("/v1/vehicles")]
pub async fn list(_: Can<READ>, node: Shared, filter: Query<Filter>) -> Response {
    let body = node.compute(move |node| {
        let (wanted, maps, stale_before) = (filter.test(node)?, node.replica.maps(), node.stale_before());
        let mut all: Vec<_> = node.live.board.read().since(0).map(|(seen, _)| seen.clone()).collect();
        all.retain(|seen| wanted(seen, stale_before));
        all.sort_by(|a, b| a.vehicle.cmp(&b.vehicle));
        let vehicles = all.iter().map(|seen| Vehicle::new(seen, maps.roads.as_deref(), stale_before)).collect();
        serde_json::to_vec(&Vehicles { vehicles }).map_err(Problem::invalid)
    });
    body.await.map(super::reply::json_bytes)
}

#[derive(Deserialize, IntoParams)]
struct HowMany {
    /// 5 by default.
    k: Option<usize>,
}

/// The nearest free vehicles, as the crow flies
#[utoipa::path(params(Position, HowMany), responses((status = 200, body = Vehicles)))]
#[get("/v1/vehicles/nearest")]
pub async fn nearest(_: Can<READ>, node: Shared, position: Query<Position>, how_many: Query<HowMany>) -> Response {
    let (point, k, maps, stale_before) =
        (position.point()?, how_many.k.unwrap_or(5), node.replica.maps(), node.stale_before());
    Problem::check_limit("k", k, MAX_NEAREST)?;
    let found = node.live.board.read().nearest(point, k, |seen| is_free(seen, stale_before));
    let vehicles = found.iter().map(|seen| Vehicle {
        distance: Some((point.haversine(seen.fix.at) * 10.0).round() / 10.0),
        ..Vehicle::new(seen, maps.roads.as_deref(), stale_before)
    });
    Ok(HttpResponse::Ok().json(Vehicles { vehicles: vehicles.collect() }))
}

/// One vehicle, with its predicted route
#[utoipa::path(responses((status = 200, body = Vehicle)))]
#[get("/v1/vehicles/{id}")]
pub async fn one(_: Can<READ>, node: Shared, id: Path<String>) -> Response {
    describe(&node, id.into_inner()).await
}

#[derive(Deserialize, IntoParams)]
struct Which {
    id: String,
}

/// One vehicle of any id, also one that cannot stand in a path
#[utoipa::path(params(Which), responses((status = 200, body = Vehicle)))]
#[get("/v1/vehicle")]
pub async fn any_one(_: Can<READ>, node: Shared, which: Query<Which>) -> Response {
    describe(&node, which.0.id).await
}

async fn describe(node: &Arc<Node>, id: String) -> Response {
    let seen = node.live.board.read().get(&id).cloned();
    let seen = seen.ok_or_else(|| Problem::not_found(format!("no vehicle {id:?} has been seen")))?;
    let maps = node.replica.maps();
    let edges: Vec<_> = trail(&seen, maps.roads.as_deref()).map(|(roads, edge)| roads.id(edge)).collect();
    let mut vehicle = Vehicle::new(&seen, maps.roads.as_deref(), node.stale_before());
    if !edges.is_empty() {
        let method = query::method(node.replica.view().settings, None)?;
        let history =
            History { edges, from_start: false, vehicle: Some(id), method, top: 1, geometry: true, matched: None };
        vehicle.route = query::routes(node, history, 50).await?.routes.pop();
    }
    Ok(HttpResponse::Ok().json(vehicle))
}

/// Server-sent events: each vehicle's state, and again whenever it changes
///
/// An event named `gone` says that a vehicle no longer passes the filter. Events are made only as
/// fast as they are read, so a slow reader gets the latest state and not a backlog.
#[utoipa::path(params(Filter), responses((status = 200, body = String, content_type = "text/event-stream")))]
#[get("/v1/vehicles/stream")]
pub async fn stream(_: Can<READ>, node: Shared, streams: Data<Streams>, filter: Query<Filter>) -> Response {
    let place = streams.0.clone().try_acquire_owned().map_err(|_| Problem::busy())?;
    let feed = Feed {
        wanted: filter.test(&node)?,
        node: Arc::clone(&node),
        version: None,
        stale_before: 0,
        shown: HashSet::new(),
    };
    let events = futures::stream::unfold((feed, place), |(mut feed, place)| async move {
        let mut news = Vec::new();
        for _ in 0..if feed.version.is_some() { QUIET_PERIODS } else { 1 } {
            tokio::time::sleep(feed.version.map_or(Duration::ZERO, |_| STREAM_PERIOD)).await;
            (feed, news) = actix_web::web::block(move || feed.with_news()).await.ok()?;
            if !news.is_empty() || feed.node.draining.load(Ordering::Relaxed) {
                break;
            }
        }
        let chunk = if news.is_empty() { Bytes::from_static(b":\n\n") } else { news.into() };
        (!feed.node.draining.load(Ordering::Relaxed)).then_some((Ok::<_, Infallible>(chunk), (feed, place)))
    });
    Ok(HttpResponse::Ok()
        .content_type("text/event-stream")
        .insert_header(("Cache-Control", "no-cache"))
        .streaming(events))
}

/// What one reader has been told.
struct Feed<F> {
    node: Arc<Node>,
    wanted: F,
    version: Option<u64>,
    stale_before: i64,
    shown: HashSet<Arc<str>>,
}

impl<F: Fn(&Sighting, i64) -> bool> Feed<F> {
    fn with_news(mut self) -> (Self, Vec<u8>) {
        let (maps, stale_before, mut events) = (self.node.replica.maps(), self.node.stale_before(), Vec::new());
        let board = self.node.live.board.read();
        let changed = board
            .since(self.version.unwrap_or(0))
            .filter(|(seen, newer)| *newer || (self.stale_before..stale_before).contains(&seen.heard));
        let changed: Vec<_> = changed.map(|(seen, _)| seen.clone()).collect();
        let mut gone: Vec<_> = self.shown.extract_if(|vehicle| board.get(vehicle).is_none()).collect();
        (self.version, self.stale_before) = (Some(board.version()), stale_before);
        drop(board);
        for seen in changed {
            if (self.wanted)(&seen, stale_before) {
                self.shown.insert(seen.vehicle.clone());
                events.extend(b"data: ");
                serde_json::to_writer(&mut events, &Vehicle::new(&seen, maps.roads.as_deref(), stale_before))
                    .expect("writing to memory cannot fail");
                events.extend(b"\n\n");
            } else {
                gone.extend(self.shown.take(&seen.vehicle));
            }
        }
        gone.iter().for_each(|vehicle| {
            events.extend(format!("event: gone\ndata: {}\n\n", json!({"vehicle": vehicle})).bytes())
        });
        (self, events)
    }
}
