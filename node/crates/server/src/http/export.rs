//! Fixes, trips and edges going out, and one vehicle's track.

use std::sync::Arc;

use actix_web::get;
use actix_web::web::{Path, Query};
use protocol::{Span, Time};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::access::{Can, READ};
use super::download::download;
use super::reply::{Response, Shared};
use super::vehicles::Which;
use crate::export::{self, FileFormat, Selection, Subject};
use crate::node::Node;
use crate::problem::{Outcome, Problem};
use crate::query::{parse_at, parse_period, time_zone, zone_name};

/// These are also the flags of `wayahead export`.
#[derive(Serialize, Deserialize, IntoParams, clap::Args)]
pub struct ExportParameters {
    /// Only this vehicle
    #[arg(id = "only", long, value_name = "VEHICLE")]
    vehicle: Option<String>,
    /// The first day (2008-05-17) or instant
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// The last day, which is included, or the instant at which to stop
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
    /// The time zone of those two, such as America/Los_Angeles or `cluster`; UTC by default
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    /// By default that of the output's name; else csv for fixes, jsonl for trips and geojson for edges
    #[arg(long)]
    pub format: Option<FileFormat>,
}

/// These are also the flags of `wayahead export speeds`.
#[derive(Serialize, Deserialize, IntoParams, clap::Args)]
pub struct SpeedParameters {
    /// For the hour of the week of this time, such as 2026-03-02T08:00-08:00, or `now` with today's traffic; by default the mean over all hours
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
}

#[derive(Deserialize, IntoParams)]
struct When {
    /// The first day (2008-05-17) or instant.
    from: Option<String>,
    /// The last day, which is included, or the instant at which to stop.
    to: Option<String>,
    /// The time zone of those two; UTC by default.
    timezone: Option<String>,
}

impl When {
    /// With neither bound, what has no time is included.
    fn span(&self, node: &Node) -> Outcome<Span> {
        let zone = time_zone(zone_name(node, self.timezone.as_deref()))?;
        if self.from.is_none() && self.to.is_none() {
            return Ok(Span::ALWAYS);
        }
        let period = parse_period(self.from.as_deref(), self.to.as_deref(), &zone)?;
        Ok(Span { first: Time(period.start.max(0)), last: Time(period.end - 1) })
    }
}

/// The stored fixes, the learned trips, or every edge with its count and times
///
/// If a replica fails part-way and none can stand in, the connection is broken off.
#[utoipa::path(
    params(("subject" = Subject, Path), ExportParameters),
    responses((status = 200, content(
        (String = "text/csv"), (String = "application/jsonl"), (Object = "application/geo+json"),
        (String = "application/vnd.apache.parquet"), (String = "application/gpx+xml")
    )))
)]
#[get("/v1/export/{subject}")]
pub async fn table(
    _: Can<READ>,
    node: Shared,
    subject: Path<Subject>,
    parameters: Query<ExportParameters>,
) -> Response {
    let ExportParameters { vehicle, from, to, timezone, format } = parameters.0;
    let selection = Selection { vehicle, times: When { from, to, timezone }.span(&node)? };
    let subject = *subject;
    let format = format.unwrap_or(subject.usual_format());
    download(&node, format.content_type(), move |node, out| export::write(node, subject, &selection, format, out)).await
}

/// Learned speeds as OSRM reads them: two OSM node ids and km/h on each line, with no header
#[utoipa::path(params(SpeedParameters), responses((status = 200, body = String, content_type = "text/csv")))]
#[get("/v1/export/speeds")]
pub async fn speeds(_: Can<READ>, node: Shared, parameters: Query<SpeedParameters>) -> Response {
    let at = parameters.at.as_deref().map(|time| parse_at(&node, &time.into())).transpose();
    let at = at.map_err(|cause| Problem::invalid(format!("at: {cause}")))?;
    download(&node, FileFormat::Csv.content_type(), move |node, out| export::write_speeds(node, at, out)).await
}

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum TrackFormat {
    #[default]
    Json,
    Gpx,
}

#[derive(Deserialize, IntoParams)]
struct As {
    /// With gpx, its fixes alone.
    #[param(inline)]
    format: Option<TrackFormat>,
}

/// A vehicle's fixes, and its learned trips with their geometry
#[utoipa::path(params(When, As), responses((status = 200, content((Object = "application/json"), (String = "application/gpx+xml")))))]
#[get("/v1/vehicles/{id}/track")]
pub async fn track(_: Can<READ>, node: Shared, id: Path<String>, when: Query<When>, shape: Query<As>) -> Response {
    track_of(&node, id.into_inner(), &when, &shape).await
}

/// The track of a vehicle of any id
#[utoipa::path(params(Which, When, As), responses((status = 200, content((Object = "application/json"), (String = "application/gpx+xml")))))]
#[get("/v1/vehicle/track")]
pub async fn any_track(
    _: Can<READ>,
    node: Shared,
    which: Query<Which>,
    when: Query<When>,
    shape: Query<As>,
) -> Response {
    track_of(&node, which.0.id, &when, &shape).await
}

async fn track_of(node: &Arc<Node>, vehicle: String, when: &When, shape: &As) -> Response {
    let selection = Selection { vehicle: Some(vehicle), times: when.span(node)? };
    if let TrackFormat::Gpx = shape.format.unwrap_or_default() {
        let write = move |node: &_, out: &mut (dyn std::io::Write + Send)| {
            export::write(node, Subject::Fixes, &selection, FileFormat::Gpx, out)
        };
        return download(node, FileFormat::Gpx.content_type(), write).await;
    }
    download(node, "application/json", move |node, out| export::write_track(node, &selection, out)).await
}
