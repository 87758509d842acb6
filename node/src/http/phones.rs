//! Fixes straight from phone apps: Traccar Client (the OsmAnd protocol) and OwnTracks.
//!
//! A fix that can never be taken is answered with 200 and its reason, since an app sends anything else again for ever.

use std::collections::HashMap;

use actix_web::{HttpRequest, HttpResponse, get, post};
use serde_json::{Value, json};
use traces::Fix;
use traces::time::Clock;

use super::access::{Can, WRITE, basic, header};
use super::body::Body;
use super::write::{Receipt, Reported, take_fixes};
use super::{Response, Shared};
use crate::node::now;
use crate::problem::{Outcome, Problem};

type Fields = HashMap<String, String>;

fn fields(encoded: &[u8]) -> Outcome<Fields> {
    serde_urlencoded::from_bytes(encoded).map_err(Problem::malformed)
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(Into::into).or_else(|| (value.is_number() || value.is_boolean()).then(|| value.to_string()))
}

/// No time means now.
async fn take(
    node: &Shared,
    vehicle: Option<String>,
    [lat, lon, time, occupied]: [Option<String>; 4],
) -> Outcome<Receipt> {
    let vehicle = vehicle.ok_or_else(|| Problem::invalid("the request names no device"))?;
    let degrees = |text: Option<String>| {
        text.and_then(|text| text.trim().parse().ok()).ok_or_else(|| Problem::invalid("lat and lon must be numbers"))
    };
    let (lat, lon) = (degrees(lat)?, degrees(lon)?);
    let reported = move || -> Reported {
        let time = time.map_or(Ok(now()), |time| Clock::default().parse(&time))?;
        let occupied = traces::occupancy(occupied.unwrap_or_default().as_bytes())?;
        Ok((vehicle.into(), Fix { time, at: Fix::position(lat, lon)?, occupied }))
    };
    node.errand(move |node| take_fixes(node, [reported()].into_iter(), false)).await
}

async fn take_osmand(node: &Shared, request: &HttpRequest, body: &[u8]) -> Response {
    let mut given = fields(request.query_string().as_bytes())?;
    let receipt = if body.trim_ascii_start().starts_with(b"{") {
        let posted: Value = serde_json::from_slice(body).map_err(Problem::malformed)?;
        let (location, vehicle) = (&posted["location"], text(&posted["device_id"]).or(given.remove("id")));
        let parts = [
            &location["coords"]["latitude"],
            &location["coords"]["longitude"],
            &location["timestamp"],
            &location["extras"]["occupied"],
        ];
        take(node, vehicle, parts.map(text)).await?
    } else {
        given.extend(fields(body)?);
        let vehicle = given.remove("id").or(given.remove("deviceid"));
        take(node, vehicle, ["lat", "lon", "timestamp", "occupied"].map(|name| given.remove(name))).await?
    };
    Ok(HttpResponse::Ok().json(receipt))
}

/// One fix from Traccar Client or OsmAnd
#[utoipa::path(
    params(("id" = String, Query), ("lat" = f64, Query), ("lon" = f64, Query), ("timestamp" = Option<String>, Query)),
    responses((status = 200, body = Receipt))
)]
#[get("/v1/osmand")]
pub async fn osmand(_: Can<WRITE>, node: Shared, request: HttpRequest) -> Response {
    take_osmand(&node, &request, &[]).await
}

/// One fix from Traccar Client, in the query, a form or JSON
#[utoipa::path(request_body = Object, responses((status = 200, body = Receipt)))]
#[post("/v1/osmand")]
pub async fn osmand_posted(_: Can<WRITE>, node: Shared, request: HttpRequest, body: Body) -> Response {
    take_osmand(&node, &request, &body.bytes).await
}

/// One message from OwnTracks
///
/// The vehicle is `user/device`, or the tracker id. The reason for a rejected fix is in the header X-Rejected.
#[utoipa::path(request_body = Object, responses((status = 200, body = Vec<Object>)))]
#[post("/v1/owntracks")]
pub async fn owntracks(_: Can<WRITE>, node: Shared, request: HttpRequest, body: Body) -> Response {
    let (posted, mut query, mut response) =
        (body.json_or_default::<Value>()?, fields(request.query_string().as_bytes())?, HttpResponse::Ok());
    if posted["_type"] == "location" {
        let mut part =
            |name: &str| query.remove(name).or_else(|| header(&request, format!("x-limit-{name}")).map(Into::into));
        let named = [part("u"), part("d")].into_iter().flatten().reduce(|user, device| format!("{user}/{device}"));
        let by_topic = posted["topic"].as_str().map(|topic| topic.trim_start_matches("owntracks/").to_owned());
        let vehicle = named.or(by_topic).or(text(&posted["tid"])).or_else(|| Some(basic(&request)?.0));
        let receipt = take(&node, vehicle, ["lat", "lon", "tst", "occupied"].map(|name| text(&posted[name]))).await?;
        receipt.rejected.into_iter().for_each(|rejection| _ = response.insert_header(("X-Rejected", rejection.reason)));
    }
    Ok(response.json(json!([])))
}
