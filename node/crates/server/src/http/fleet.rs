//! The fleet's history. Each node sums the vehicles that it leads.

use actix_web::web::{Path, Query};
use actix_web::{HttpResponse, get};
use fleet::{By, Limits, Report};
use protocol::{Partition, PartitionSet, Question, decode, encode};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::access::{Can, READ};
use super::download::download;
use super::reply::{Response, Shared};
use super::vehicles::LONGEST_AHEAD;
use crate::export::each_listing_part;
use crate::node::Node;
use crate::problem::{Outcome, Problem};
use crate::query::{
    FleetQuery, Listing, Unit, ZoneForecast, ask_all, listing_sheet, parse_period, report_sheet, time_zone,
};
use crate::sheet::Format;

/// These are also the flags of `wayahead fleet`.
#[derive(Default, Serialize, Deserialize, IntoParams, clap::Args)]
pub struct FleetParameters {
    /// For a report: total (the default), hour, weekday, weekday-hour, day, vehicle or zone
    #[arg(long)]
    #[param(value_type = Option<String>)]
    pub by: Option<By>,
    /// The time zone of hours and days, such as America/Los_Angeles; UTC by default
    #[arg(skip)]
    pub timezone: Option<String>,
    /// The first day (2008-05-17) or instant
    #[arg(long)]
    pub from: Option<String>,
    /// The last day, which is included, or the instant at which to stop
    #[arg(long)]
    pub to: Option<String>,
    /// Only this vehicle
    #[arg(id = "only", long, value_name = "VEHICLE")]
    pub vehicle: Option<String>,
    /// The zones to group by, or of visits: the name of a set on the cluster, or with PATH a file
    #[arg(long)]
    pub zones: Option<String>,
    /// For visits: only those of this zone
    #[arg(long, value_name = "ID")]
    pub zone: Option<String>,
    /// For fares on a cluster: false leaves the usual distance empty, which saves a route for each fare
    #[arg(long, value_name = "BOOL")]
    pub usual_distance: Option<bool>,
    /// Of distances; km by default
    #[arg(long)]
    pub unit: Option<Unit>,
    /// By default csv for the command, and json over HTTP
    #[arg(long)]
    pub format: Option<Format>,
    /// Longer steps add no distance and no time; 600 seconds by default
    #[arg(long, value_name = "SECONDS")]
    pub max_step: Option<f64>,
    /// Faster steps add no distance; 55 metres a second by default
    #[arg(long, value_name = "M/S")]
    pub max_speed: Option<f64>,
    /// Longer idle time ends a shift; 10800 seconds by default
    #[arg(long, value_name = "SECONDS")]
    pub max_idle: Option<f64>,
}

impl FleetParameters {
    fn on_cluster(self, node: &Node, listed: Option<Listing>) -> Outcome<FleetQuery> {
        let timezone = Some(crate::query::zone_name(node, self.timezone.as_deref()).into());
        Self { timezone, ..self }.checked(listed)
    }

    /// For a listing, or with none for a report.
    pub fn checked(self, listed: Option<Listing>) -> Outcome<FleetQuery> {
        let (usual, by) = (Limits::default(), self.by.unwrap_or(By::Total));
        let limits = Limits {
            max_step: self.max_step.unwrap_or(usual.max_step),
            max_speed: self.max_speed.unwrap_or(usual.max_speed),
            max_idle: self.max_idle.unwrap_or(usual.max_idle),
        };
        limits.check().map_err(Problem::invalid)?;
        let is_of_visits = listed == Some(Listing::Visits);
        if (by == By::Zone || is_of_visits) != self.zones.is_some() {
            return Err(Problem::invalid("zones are for visits and for a report by zone, and both need them"));
        }
        let timezone = self.timezone.unwrap_or("UTC".into());
        let period = parse_period(self.from.as_deref(), self.to.as_deref(), &time_zone(&timezone)?)?;
        let unit = self.unit.unwrap_or_default();
        let format = self.format.unwrap_or_default();
        let has_usual_distance = self.usual_distance != Some(false);
        let Self { vehicle, zones, zone, .. } = self;
        Ok(FleetQuery { by, timezone, period, vehicle, zones, zone, has_usual_distance, limits, unit, format })
    }
}

fn partitions(query: &FleetQuery) -> PartitionSet {
    query
        .vehicle
        .as_deref()
        .map_or_else(|| Partition::all().collect(), |vehicle| [Partition::of(vehicle)].into_iter().collect())
}

fn content_type(format: Format) -> &'static str {
    if format == Format::Csv { "text/csv; charset=utf-8" } else { "application/json" }
}

/// Pickups, dropoffs, distance and occupancy by group
#[utoipa::path(params(FleetParameters), responses((status = 200, content((Vec<Object> = "application/json"), (String = "text/csv")))))]
#[get("/v1/fleet/report")]
pub async fn report(_: Can<READ>, node: Shared, parameters: Query<FleetParameters>) -> Response {
    let query = parameters.0.on_cluster(&node, None)?;
    let parts =
        ask_all(&node, partitions(&query), |partitions| Question::Report { query: encode(&query).into(), partitions })
            .await?;
    let sum = parts.iter().try_fold(Report::default(), |sum, part| decode(part).map(|part| sum.merged(part)))?;
    Ok(HttpResponse::Ok().content_type(content_type(query.format)).body(report_sheet(&sum, &query)))
}

/// Every fare, every shift, every visit to a zone, or each vehicle's idle time by day
#[utoipa::path(params(("listing" = Listing, Path), FleetParameters), responses((status = 200, content((Vec<Object> = "application/json"), (String = "text/csv")))))]
#[get("/v1/fleet/{listing}")]
pub async fn listing(_: Can<READ>, node: Shared, path: Path<Listing>, parameters: Query<FleetParameters>) -> Response {
    let listing = *path;
    let query = parameters.0.on_cluster(&node, Some(listing))?;
    if let (Listing::Visits, Some(name)) = (listing, &query.zones) {
        query.check_zone(&node.zones(name)?.set).map_err(Problem::not_found)?;
    }
    download(&node, content_type(query.format), move |node, out| {
        let sheet = listing_sheet(listing, &query);
        let mut writer = sheet.writer(out)?;
        each_listing_part(node, listing, &query, |part| Ok(writer.add(part)?))?;
        Ok(writer.finish()?)
    })
    .await
}

#[derive(Deserialize, IntoParams)]
struct Ahead {
    /// The name of a zone set.
    zones: String,
    /// Seconds from now; 600 by default.
    #[serde(rename = "in")]
    seconds: Option<u32>,
}

/// How many vehicles are free in each zone, now and some minutes ahead
#[utoipa::path(params(Ahead), responses((status = 200, body = Vec<ZoneForecast>)))]
#[get("/v1/fleet/forecast")]
pub async fn forecast(_: Can<READ>, node: Shared, ahead: Query<Ahead>) -> Response {
    let seconds = ahead.seconds.unwrap_or(600);
    Problem::check_limit("in", seconds as usize, LONGEST_AHEAD as usize)?;
    Ok(HttpResponse::Ok().json(crate::query::forecast(&node, &ahead.zones, seconds).await?))
}
