//! Fixes and trips coming in as JSON. A success means that they are synced on a majority of their replicas.

use actix_web::web::Query;
use actix_web::{HttpResponse, post};
use cluster::{admin, barrier, trip_row, vehicle_of_trip};
use protocol::{Origin, Refusal, Row, Time};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use traces::time::Clock;
use traces::{Fix, GivenTrip, MAX_TRIP_EDGES, Quality};
use utoipa::{IntoParams, ToSchema};

use super::access::{Can, FEED, WRITE};
use super::body::Body;
use super::reply::{Response, Shared};
use crate::intake::{self, Gate, LiveFixes};
use crate::lenient::{Capped, Id, Scalar};
use crate::node::Node;
use crate::problem::Outcome;

const MAX_ITEMS: usize = 100_000;
/// As many as a body can name.
const MAX_SETTLED_VEHICLES: usize = 1_000_000;
/// A body up to this size is read on the thread that received it, and shares its syncs with others.
const SMALL_BODY_BYTES: usize = 16 << 10;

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
    /// Gives the items that are sound, and notes and counts the others.
    pub fn sift<T>(node: &Node, items: impl Iterator<Item = Result<T, intake::Rejection>>) -> (Self, Vec<T>) {
        let mut receipt = Self::default();
        let mut sound = Vec::new();
        for (index, item) in items.enumerate() {
            match item {
                Ok(item) => sound.push(item),
                Err(rejection) => {
                    node.rejections.count(rejection.cause, 1);
                    receipt.rejected.push(Rejection { index, reason: rejection.reason() });
                }
            }
        }
        receipt.accepted = sound.len();
        (receipt, sound)
    }

    pub fn warn_if_no_roads(&mut self, node: &Node) {
        if node.replica.view().roads.is_none() {
            self.warning = Some(format!("the fixes are stored but not yet learned: {}", Refusal::NoRoads));
        }
    }
}

#[derive(Clone, Copy, Deserialize, IntoParams)]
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
    fixes: Capped<&'a RawValue, MAX_ITEMS>,
    /// Vehicles that have reported with no usable fix. They do not go stale.
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    heard: Capped<Id, MAX_ITEMS>,
}

#[derive(Deserialize, ToSchema)]
struct PostedFix {
    /// Text, or a number.
    #[schema(value_type = Value)]
    vehicle: Id,
    /// RFC 3339, or seconds or milliseconds since 1970.
    #[schema(value_type = Value)]
    time: Scalar,
    lat: f64,
    lon: f64,
    /// True, false, 1 or 0.
    #[serde(default)]
    #[schema(value_type = Value)]
    occupied: Scalar,
    /// With false, or with more metres than the setting max_accuracy, the fix is left out.
    #[serde(default)]
    #[schema(value_type = Value)]
    valid: Scalar,
    #[serde(default)]
    #[schema(value_type = Value)]
    accuracy: Scalar,
}

fn read_fixes(node: &Node, body: &Body) -> Outcome<(Receipt, LiveFixes)> {
    let Fixes { fixes, heard } = body.json()?;
    let posted = fixes.within_limit("fixes")?;
    let mut heard = heard.vehicles()?;
    let gate = Gate::new(&node.replica);
    let mut clock = Clock::default();
    let read = |raw: &RawValue| {
        let posted: PostedFix = serde_json::from_str(raw.get())?;
        let quality = Quality::of_json(&posted.valid.0, &posted.accuracy.0);
        quality.check(node.settings.max_accuracy).inspect_err(|_| heard.push(posted.vehicle.0.as_str().into()))?;
        let occupied = traces::json_occupancy(&posted.occupied.0)?;
        let time = clock.parse_json(&posted.time.0)?;
        let fix = Fix { time, at: Fix::position(posted.lat, posted.lon)?, occupied };
        gate.admit_fix(&posted.vehicle.0, &fix)?;
        Ok((posted.vehicle.0, fix))
    };
    let (mut receipt, sound) = Receipt::sift(node, posted.into_iter().map(read));
    receipt.warn_if_no_roads(node);
    Ok((receipt, LiveFixes::new(sound, heard)))
}

/// Stores a few fixes together with those of other requests, and shows them.
pub async fn dispatch(node: &Node, fixes: &LiveFixes, replay: bool) -> Outcome<()> {
    if !fixes.sound.is_empty() {
        node.dispatch(fixes.rows(node)).await?;
    }
    fixes.show(node, replay).await;
    Ok(())
}

/// Stores GPS fixes
///
/// A vehicle's last trip is learned once it has ended, or has been silent for five minutes.
#[utoipa::path(params(How), request_body = Fixes, responses((status = 200, body = Receipt)))]
#[post("/v1/fixes")]
pub async fn store_fixes(_: Can<FEED>, node: Shared, how: Query<How>, body: Body) -> Response {
    let waits = how.wait == Some(true);
    let replay = how.replay == Some(true);
    if body.bytes.len() <= SMALL_BODY_BYTES && !waits {
        let (receipt, fixes) = read_fixes(&node, &body)?;
        dispatch(&node, &fixes, replay).await?;
        return Ok(HttpResponse::Ok().json(receipt));
    }
    let receipt = node.blocking(move |node| {
        let (receipt, fixes) = read_fixes(node, &body)?;
        let written = cluster::write(&node.replica, &fixes.rows(node), Origin::Live)?;
        futures::executor::block_on(fixes.show(node, replay));
        if waits {
            barrier::await_counts(&node.replica, written)?;
        }
        Ok(receipt)
    });
    Ok(HttpResponse::Ok().json(receipt.await?))
}

#[derive(Deserialize, ToSchema)]
struct Trips<'a> {
    #[serde(borrow)]
    #[schema(value_type = Vec<PostedTrip>)]
    trips: Capped<&'a RawValue, MAX_ITEMS>,
}

#[derive(Deserialize, ToSchema)]
struct PostedTrip {
    /// Two trips of one vehicle with one id are one trip.
    #[schema(value_type = Value)]
    id: Id,
    #[schema(value_type = Vec<String>)]
    edges: Capped<String, MAX_TRIP_EDGES>,
    #[schema(value_type = Value, required = false)]
    vehicle: Option<Id>,
    #[serde(default)]
    #[schema(value_type = Value)]
    start: Scalar,
    /// The time on each edge.
    #[serde(default)]
    #[schema(value_type = Vec<f64>)]
    edge_seconds: Capped<f64, MAX_TRIP_EDGES>,
}

fn read_trip(raw: &RawValue, gate: &Gate) -> Result<Row, intake::Rejection> {
    const TOO_LONG: &str = "a trip needs from 1 to 1,000,000 edges";
    let PostedTrip { id, edges, vehicle, start, edge_seconds } = serde_json::from_str(raw.get())?;
    let start = if start.0.is_null() { None } else { Some(Clock::default().parse_json(&start.0)?) };
    let edges = edges.within_limit("edges").map_err(|_| TOO_LONG)?;
    let mut trip =
        GivenTrip { id: id.0, vehicle: vehicle.map(|Id(vehicle)| vehicle), start, edges, ..GivenTrip::default() };
    trip.set_times(&edge_seconds.within_limit("times").map_err(|_| TOO_LONG)?, None);
    trip.check()?;
    gate.admit(&vehicle_of_trip(&trip), start.map_or(Time::UNTIMED, Time))?;
    Ok(trip_row(&trip))
}

/// Stores trips given as edges
#[utoipa::path(params(How), request_body = Trips, responses((status = 200, body = Receipt)))]
#[post("/v1/trips")]
pub async fn store_trips(_: Can<WRITE>, node: Shared, how: Query<How>, body: Body) -> Response {
    let receipt = node.blocking(move |node| {
        let posted = body.json::<Trips>()?.trips.within_limit("trips")?;
        let gate = Gate::new(&node.replica);
        let (receipt, rows) = Receipt::sift(node, posted.into_iter().map(|raw| read_trip(raw, &gate)));
        let written = cluster::write(&node.replica, &rows, Origin::File)?;
        if how.wait == Some(true) {
            barrier::await_counts(&node.replica, written)?;
        }
        Ok(receipt)
    });
    Ok(HttpResponse::Ok().json(receipt.await?))
}

#[derive(Default, Deserialize, ToSchema)]
struct VehicleIds {
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    vehicles: Capped<Id, MAX_SETTLED_VEHICLES>,
}

/// What became of all that is stored of the vehicles that were asked about.
#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Settled {
    pub trips: u64,
    pub driving_fixes: u64,
    pub matched_fixes: u64,
}

/// Waits until the model on every node that is up reflects all earlier writes, and fits its weights
#[utoipa::path(request_body = VehicleIds, responses((status = 200, body = Settled)))]
#[post("/v1/settle")]
pub async fn settle(_: Can<WRITE>, node: Shared, body: Body) -> Response {
    let account = node.blocking(move |node| {
        let vehicles = body.json_or_default::<VehicleIds>()?.vehicles.vehicles()?;
        if vehicles.iter().any(|vehicle| vehicle.len() > traces::MAX_ID_BYTES) {
            return Err(Refusal::Invalid("a vehicle id is over 256 bytes".into()).into());
        }
        barrier::settle(&node.replica)?;
        Ok(admin::account(&node.replica, &vehicles)?)
    });
    let protocol::Account { trips, driving_fixes, matched_fixes } = account.await?;
    Ok(HttpResponse::Ok().json(Settled { trips, driving_fixes, matched_fixes }))
}
