//! Fixes straight from phone apps: Traccar Client and OsmAnd, and OwnTracks.
//!
//! An app sends a message again until it gets 2xx, and holds back all later ones meanwhile. So whatever a resend
//! cannot cure is answered with 200 and its reason, and is counted and logged here.

use actix_web::{HttpRequest, HttpResponse, get, post};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use traces::time::Clock;
use traces::{Fix, Quality};

use super::access::{Can, FEED, basic, header_text};
use super::body::Body;
use super::reply::{Response, Shared};
use super::write::{Receipt, dispatch};
use crate::clock::now;
use crate::intake::{Gate, LiveFixes};
use crate::lenient::Scalar;
use crate::node::Node;
use crate::problem::Outcome;

const MALFORMED: &str = "malformed";

/// One message, in whatever form it came.
#[derive(Default)]
struct Message {
    vehicle: Option<String>,
    lat: Option<String>,
    lon: Option<String>,
    /// None means now.
    time: Option<String>,
    occupied: Option<String>,
    valid: Option<String>,
    accuracy: Option<String>,
    /// Why it cannot be read.
    fault: Option<&'static str>,
}

impl Message {
    fn fix(&self, max_accuracy: f64) -> Result<(&str, Fix), &'static str> {
        if let Some(fault) = self.fault {
            return Err(fault);
        }
        let vehicle = self.vehicle.as_deref().ok_or("the request names no device")?;
        let [valid, accuracy] = [&self.valid, &self.accuracy].map(|text| text.as_deref().unwrap_or_default().trim());
        Quality::of_cells(valid.as_bytes(), accuracy.as_bytes()).check(max_accuracy)?;
        let (Some(lat), Some(lon)) = (&self.lat, &self.lon) else { return Err("no position") };
        let degrees = |text: &str| text.trim().parse().map_err(|_| "lat and lon must be numbers");
        let at = Fix::position(degrees(lat)?, degrees(lon)?)?;
        let time = self.time.as_ref().map_or(Ok(now().0), |time| Clock::default().parse(time))?;
        let occupied = traces::occupancy(self.occupied.as_deref().unwrap_or_default().as_bytes())?;
        Ok((vehicle, Fix { time, at, occupied }))
    }

    async fn store(&self, node: &Node) -> Outcome<Receipt> {
        let gate = Gate::new(&node.replica);
        let fix = self.fix(node.settings.max_accuracy);
        let checked = fix.and_then(|(vehicle, fix)| gate.admit_fix(vehicle, &fix).map(|()| (vehicle, fix)));
        let mut heard = Vec::new();
        if let Err(cause) = checked {
            let vehicle = self.vehicle.as_deref().unwrap_or_default();
            node.rejections.log_once(vehicle, cause);
            if traces::is_poor_fix(cause) {
                heard.push(vehicle.into());
            }
        }
        let (mut receipt, sound) = Receipt::sift(node, [checked.map_err(Into::into)].into_iter());
        dispatch(node, &LiveFixes::new(sound, heard), false).await?;
        receipt.warn_if_no_roads(node);
        Ok(receipt)
    }

    /// Takes the fields of the OsmAnd protocol from a query or a form.
    fn read_form(&mut self, form: &[u8]) {
        for (name, value) in form_urlencoded::parse(form) {
            match &*name {
                "id" => self.vehicle = Some(value.into()),
                "deviceid" => _ = self.vehicle.get_or_insert(value.into()),
                "lat" => self.lat = Some(value.into()),
                "lon" => self.lon = Some(value.into()),
                "timestamp" => self.time = Some(value.into()),
                "occupied" => self.occupied = Some(value.into()),
                "valid" => self.valid = Some(value.into()),
                "accuracy" => self.accuracy = Some(value.into()),
                "location" => {
                    let (lat, lon) = value.split_once(',').unwrap_or_default();
                    self.lat = Some(lat.into());
                    self.lon = Some(lon.into());
                }
                _ => {}
            }
        }
    }

    fn read_traccar_json(&mut self, json: &[u8]) {
        let Ok(TraccarMessage { device_id, location }) = serde_json::from_slice(json) else {
            self.fault = Some(MALFORMED);
            return;
        };
        let TraccarLocation { coords, timestamp, extras } = location.unwrap_or_default();
        let TraccarCoords { latitude, longitude, accuracy } = coords.unwrap_or_default();
        self.accuracy = accuracy.text();
        self.vehicle = device_id.text().or(self.vehicle.take());
        self.lat = latitude.text();
        self.lon = longitude.text();
        self.time = timestamp.text();
        let extras: Option<TraccarExtras> = extras.and_then(|extras| serde_json::from_str(extras.get()).ok());
        self.occupied = extras.and_then(|extras| extras.occupied.text());
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TraccarMessage {
    device_id: Scalar,
    location: Option<TraccarLocation>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TraccarLocation {
    coords: Option<TraccarCoords>,
    timestamp: Scalar,
    /// The app's user may put anything here.
    extras: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TraccarCoords {
    latitude: Scalar,
    longitude: Scalar,
    accuracy: Scalar,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TraccarExtras {
    occupied: Scalar,
}

async fn take_osmand(node: &Node, request: &HttpRequest, body: &[u8]) -> Response {
    let mut message = Message::default();
    message.read_form(request.query_string().as_bytes());
    if body.trim_ascii_start().starts_with(b"{") {
        message.read_traccar_json(body);
    } else {
        message.read_form(body);
    }
    Ok(HttpResponse::Ok().json(message.store(node).await?))
}

/// One fix from Traccar Client or OsmAnd
#[utoipa::path(
    params(
        ("id" = String, Query), ("lat" = Option<f64>, Query), ("lon" = Option<f64>, Query),
        ("location" = Option<String>, Query, description = "lat,lon"), ("timestamp" = Option<String>, Query)
    ),
    responses((status = 200, body = Receipt))
)]
#[get("/v1/osmand")]
pub async fn osmand(_: Can<FEED>, node: Shared, request: HttpRequest) -> Response {
    take_osmand(&node, &request, &[]).await
}

/// One fix from Traccar Client, in the query, a form or JSON
#[utoipa::path(request_body = Object, responses((status = 200, body = Receipt)))]
#[post("/v1/osmand")]
pub async fn osmand_posted(_: Can<FEED>, node: Shared, request: HttpRequest, body: Body) -> Response {
    take_osmand(&node, &request, &body.bytes).await
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OwnTracksMessage {
    #[serde(rename = "_type")]
    kind: Scalar,
    topic: Scalar,
    tid: Scalar,
    lat: Scalar,
    lon: Scalar,
    tst: Scalar,
    acc: Scalar,
    occupied: Scalar,
}

/// `user/device`, from the query or the headers.
fn owntracks_device(request: &HttpRequest) -> Option<String> {
    let part = |name: &str| {
        let in_query = form_urlencoded::parse(request.query_string().as_bytes()).find(|(given, _)| given == name);
        in_query.map(|(_, value)| value.into()).or_else(|| header_text(request, format!("x-limit-{name}")))
    };
    [part("u"), part("d")].into_iter().flatten().reduce(|user, device| format!("{user}/{device}"))
}

/// None for a message that is not meant to have a fix.
fn read_owntracks(request: &HttpRequest, body: &[u8]) -> Option<Message> {
    if body.trim_ascii().is_empty() {
        return None;
    }
    let read = serde_json::from_slice::<OwnTracksMessage>(body);
    let is_malformed = read.is_err();
    let posted = read.unwrap_or_default();
    let fault = match posted.kind.text().as_deref() {
        _ if is_malformed => Some(MALFORMED),
        Some("location") => None,
        Some("encrypted") => Some("encrypted; clear the encryption key in OwnTracks"),
        _ => return None,
    };
    let by_topic = posted.topic.text().map(|topic| topic.trim_start_matches("owntracks/").to_owned());
    let vehicle = owntracks_device(request).or(by_topic).or(posted.tid.text()).or_else(|| Some(basic(request)?.0));
    Some(Message {
        vehicle,
        lat: posted.lat.text(),
        lon: posted.lon.text(),
        time: posted.tst.text(),
        occupied: posted.occupied.text(),
        valid: None,
        accuracy: posted.acc.text(),
        fault,
    })
}

/// One message from OwnTracks
///
/// The vehicle is `user/device`, or the tracker id. The reason for a rejected fix is in the header X-Rejected.
#[utoipa::path(request_body = Object, responses((status = 200, body = Vec<Object>)))]
#[post("/v1/owntracks")]
pub async fn owntracks(_: Can<FEED>, node: Shared, request: HttpRequest, body: Body) -> Response {
    let mut response = HttpResponse::Ok();
    if let Some(message) = read_owntracks(&request, &body.bytes) {
        for rejection in message.store(&node).await?.rejected {
            response.insert_header(("X-Rejected", rejection.reason));
        }
    }
    Ok(response.json(json!([])))
}
