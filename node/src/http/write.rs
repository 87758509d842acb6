//! Fixes and trips coming in. A success means that they are synced on a majority of their replicas.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use actix_web::web::Query;
use actix_web::{HttpResponse, post};
use cluster::{fix_rows, trip_row};
use protocol::{Kind, Row, decode};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use traces::time::Clock;
use traces::{Fix, GivenTrip};
use utoipa::{IntoParams, ToSchema};

use super::access::{Can, WRITE};
use super::body::Body;
use super::{Response, Shared};
use crate::node::{Node, now};
use crate::problem::{Outcome, Problem};

const MAX_ITEMS: usize = 100_000;
/// How far ahead of this node's clock a fix may be, in milliseconds.
const CLOCK_SLACK: i64 = 3_600_000;
const FORGOTTEN: &str = "the vehicle was forgotten at or after this time";

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Receipt {
    pub accepted: usize,
    pub rejected: Vec<Rejection>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Rejection {
    pub index: usize,
    pub reason: String,
}

impl Receipt {
    /// Gives the items that are sound, and notes the others.
    fn sift<T>(items: impl Iterator<Item = Result<T, String>>) -> (Self, Vec<T>) {
        let mut rejected = Vec::new();
        let keep = |(index, item): (usize, Result<T, String>)| {
            item.map_err(|reason| rejected.push(Rejection { index, reason })).ok()
        };
        let sound: Vec<_> = items.enumerate().filter_map(keep).collect();
        (Self { accepted: sound.len(), rejected, warning: None }, sound)
    }
}

#[derive(Deserialize, IntoParams)]
struct How {
    /// Answer only once the model reflects the write.
    wait: Option<bool>,
    /// The fixes are recorded ones played again, so the live view may go back in time.
    replay: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
struct Fixes<'a> {
    #[serde(borrow)]
    #[schema(value_type = Vec<PostedFix>)]
    fixes: Vec<&'a RawValue>,
}

#[derive(Deserialize, ToSchema)]
struct PostedFix<'a> {
    #[serde(borrow)]
    vehicle: Cow<'a, str>,
    /// RFC 3339, or seconds or milliseconds since 1970.
    time: Value,
    lat: f64,
    lon: f64,
    /// True, false, 1 or 0.
    #[serde(default)]
    occupied: Value,
}

pub type Reported<'a> = Result<(Cow<'a, str>, Fix), String>;

fn parse_fix<'a>(raw: &'a RawValue, clock: &mut Clock) -> Reported<'a> {
    let fix: PostedFix = serde_json::from_str(raw.get()).map_err(|cause| cause.to_string())?;
    let occupied = traces::json_occupancy(&fix.occupied)?;
    Ok((fix.vehicle, Fix { time: clock.parse_json(&fix.time)?, at: Fix::position(fix.lat, fix.lon)?, occupied }))
}

/// Stores fixes from a live feed, and shows them.
pub fn take_fixes<'a>(node: &Node, reported: impl Iterator<Item = Reported<'a>>, replay: bool) -> Outcome<Receipt> {
    let (view, latest) = (node.replica.view(), now() + CLOCK_SLACK);
    let check = |(vehicle, fix): (Cow<'a, str>, Fix)| match traces::check_vehicle(&vehicle) {
        Err(cause) => Err(cause.into()),
        _ if fix.time > latest => Err("time more than an hour in the future".into()),
        _ if view.forgets(&vehicle, fix.time) => Err(FORGOTTEN.into()),
        _ => Ok((vehicle, fix)),
    };
    let (mut receipt, mut sound) = Receipt::sift(reported.map(|item| item.and_then(check)));
    sound.sort_unstable();
    let of_vehicle =
        |same: &[(Cow<str>, Fix)]| (Arc::from(&*same[0].0), same.iter().map(|(_, fix)| *fix).collect::<Vec<_>>());
    let vehicles: Vec<_> = sound.chunk_by(|a, b| a.0 == b.0).map(of_vehicle).collect();
    node.replica
        .write(&vehicles.iter().flat_map(|(vehicle, fixes)| fix_rows(vehicle, fixes)).collect::<Vec<_>>(), true)?;
    node.spot(&vehicles, replay);
    receipt.warning =
        view.roads.is_none().then(|| format!("the fixes are stored but not yet learned: {}", Problem::no_roads()));
    Ok(receipt)
}

async fn finish(
    node: &Arc<Node>,
    wait: Option<bool>,
    write: impl FnOnce(&Node) -> Outcome<Receipt> + Send + 'static,
) -> Response {
    let receipt = node.errand(move |node| {
        let receipt = write(node)?;
        wait.filter(|&wait| wait).map(|_| node.replica.settle()).transpose()?;
        Ok(receipt)
    });
    Ok(HttpResponse::Ok().json(receipt.await?))
}

/// Stores GPS fixes
///
/// A vehicle's last trip is learned once it has ended, or has been silent for five minutes.
#[utoipa::path(params(How), request_body = Fixes, responses((status = 200, body = Receipt)))]
#[post("/v1/fixes")]
pub async fn store_fixes(_: Can<WRITE>, node: Shared, how: Query<How>, body: Body) -> Response {
    finish(&node, how.wait, move |node| {
        let (posted, mut clock) = (body.json::<Fixes>()?.fixes, Clock::default());
        Problem::check_limit("the number of fixes", posted.len(), MAX_ITEMS)?;
        take_fixes(node, posted.into_iter().map(|raw| parse_fix(raw, &mut clock)), how.replay == Some(true))
    })
    .await
}

#[derive(Deserialize, ToSchema)]
struct Trips<'a> {
    #[serde(borrow)]
    #[schema(value_type = Vec<PostedTrip>)]
    trips: Vec<&'a RawValue>,
}

#[derive(Deserialize, ToSchema)]
struct PostedTrip {
    /// Two trips of one vehicle with one id are one trip.
    id: String,
    edges: Vec<String>,
    vehicle: Option<String>,
    #[serde(default)]
    start: Value,
    /// The time on each edge.
    #[serde(default)]
    edge_seconds: Vec<f64>,
}

fn parse_trip(raw: &RawValue) -> Result<GivenTrip, String> {
    let PostedTrip { id, edges, vehicle, start, edge_seconds } =
        serde_json::from_str(raw.get()).map_err(|cause| cause.to_string())?;
    let start = (!start.is_null()).then(|| Clock::default().parse_json(&start)).transpose()?;
    let mut trip = GivenTrip { id, vehicle, start, edges, ..GivenTrip::default() };
    trip.set_times(&edge_seconds, None);
    trip.check()?;
    Ok(trip)
}

/// Stores trips given as edges
#[utoipa::path(params(How), request_body = Trips, responses((status = 200, body = Receipt)))]
#[post("/v1/trips")]
pub async fn store_trips(_: Can<WRITE>, node: Shared, how: Query<How>, body: Body) -> Response {
    finish(&node, how.wait, move |node| {
        let (posted, view) = (body.json::<Trips>()?.trips, node.replica.view());
        Problem::check_limit("the number of trips", posted.len(), MAX_ITEMS)?;
        let kept =
            |row: Row| if view.forgets(&row.key.vehicle, row.key.time) { Err(FORGOTTEN.into()) } else { Ok(row) };
        let (receipt, sound) =
            Receipt::sift(posted.into_iter().map(|raw| parse_trip(raw).and_then(|trip| kept(trip_row(&trip)))));
        Ok(node.replica.write(&sound, false).map(|()| receipt)?)
    })
    .await
}

/// Stores rows that `wayahead ingest` has packed
///
/// The answer counts, for each forgotten vehicle, the fixes and trips that were dropped.
#[utoipa::path(request_body(content = String, content_type = "application/octet-stream"), responses((status = 200, body = Object)))]
#[post("/v1/ingest")]
pub async fn store_rows(_: Can<WRITE>, node: Shared, body: Body) -> Response {
    let dropped = node.errand(move |node| {
        let (posted, view, mut dropped) =
            (decode::<Vec<Row>>(&body.bytes)?, node.replica.view(), BTreeMap::<_, usize>::new());
        for Row { key, value } in &posted {
            let mut unpacked = Vec::new();
            let times = match key.kind {
                Kind::Batch => return Err(Problem::invalid("only nodes write batches")),
                _ if !view.cutoffs.contains_key(&*key.vehicle) => continue,
                Kind::Trip => vec![key.time],
                Kind::Fixes => traces::chunk::decode(value, &mut unpacked)
                    .map(|()| unpacked.iter().map(|fix| fix.time).collect())
                    .unwrap_or_default(),
            };
            *dropped.entry(key.vehicle.clone()).or_default() +=
                times.into_iter().filter(|&time| view.forgets(&key.vehicle, time)).count();
        }
        Ok(node.replica.write(&posted, false).map(|()| dropped)?)
    });
    Ok(HttpResponse::Ok().json(dropped.await?))
}

#[derive(Default, Deserialize, ToSchema)]
pub struct VehicleIds {
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub vehicles: Vec<Arc<str>>,
}

/// What became of all that is stored of the vehicles that were asked about.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Settled {
    pub trips: u64,
    pub driving_fixes: u64,
    pub matched_fixes: u64,
}

/// Waits until the model on every node that is up reflects all earlier writes
#[utoipa::path(request_body = VehicleIds, responses((status = 200, body = Settled)))]
#[post("/v1/settle")]
pub async fn settle(_: Can<WRITE>, node: Shared, body: Body) -> Response {
    let VehicleIds { vehicles } = body.json_or_default()?;
    let outcome = node.errand(move |node| Ok(node.replica.settle().and_then(|()| node.replica.account(&vehicles))?));
    let cluster::Outcome { trips: learned, driving_fixes, matched_fixes, .. } = outcome.await?;
    Ok(HttpResponse::Ok().json(Settled { trips: learned, driving_fixes, matched_fixes }))
}
