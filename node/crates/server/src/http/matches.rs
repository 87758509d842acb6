//! Map matching for points that a client sends.

use actix_web::{HttpRequest, post};
use matching::{Piece, Visit};
use protocol::Matched;
use roads::Roads;
use serde::{Deserialize, Serialize};
use traces::time::{self, Clock};
use traces::{Activity, Fix};
use utoipa::ToSchema;

use super::access::{Can, PREDICT};
use super::body::Body;
use super::reply::{Response, Shared, json_bytes};
use super::unknown::Ignored;
use crate::lenient::{Capped, Scalar};
use crate::node::Node;
use crate::problem::{Outcome, Problem};
use crate::query::Geometry;

pub const MAX_POINTS: usize = 100_000;

#[derive(Deserialize, ToSchema)]
pub struct GpsPoint {
    lat: f64,
    lon: f64,
    /// RFC 3339, or seconds or milliseconds since 1970. If no point has one, they are taken in order.
    #[serde(default)]
    #[schema(value_type = Value)]
    time: Scalar,
}

pub type GpsPoints = Capped<GpsPoint, MAX_POINTS>;

/// One unbroken matched piece of a trip.
#[derive(Serialize, ToSchema)]
pub struct MatchedPiece<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vehicle: Option<&'a str>,
    start: Option<String>,
    end: Option<String>,
    edges: Vec<String>,
    /// The OSM nodes driven, in order.
    nodes: Vec<i64>,
    /// The time on each edge.
    #[serde(skip_serializing_if = "Option::is_none")]
    edge_seconds: Option<Vec<f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    occupied: Option<bool>,
    /// In metres.
    length: f32,
    fixes: usize,
    /// How many of the fixes are within 50 m.
    pub matched: usize,
    confidence: f32,
    #[serde(skip_serializing_if = "Option::is_none")]
    geometry: Option<Geometry>,
    /// The pieces of one drive share it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trip: Option<&'a str>,
}

impl MatchedPiece<'_> {
    pub fn new(piece: &Piece, roads: &Roads, fixes: &[Fix]) -> Self {
        let own = &fixes[piece.fixes.clone()];
        Self {
            vehicle: None,
            start: time::format(own[0].time),
            end: time::format(own[own.len() - 1].time),
            edges: piece.edges().map(|edge| roads.id(edge)).collect(),
            nodes: Visit::nodes(&piece.visits, roads),
            edge_seconds: own[0]
                .is_timed()
                .then(|| piece.tenths().into_iter().map(|tenths| f64::from(tenths) / 10.0).collect()),
            occupied: piece.occupied(fixes),
            length: piece.metres().round(),
            fixes: own.len(),
            matched: piece.matched(roads, fixes),
            confidence: (piece.confidence() * 1e3).round() / 1e3,
            geometry: None,
            trip: None,
        }
    }
}

fn fixes(points: GpsPoints) -> Outcome<Vec<Fix>> {
    let points = points.within_limit("points")?;
    let mut clock = Clock::default();
    let untimed = points.iter().all(|point| point.time.0.is_null());
    let fix = |(index, point): (usize, &GpsPoint)| {
        let time = if untimed { Ok(0) } else { clock.parse_json(&point.time.0) };
        let fix = time.and_then(|time| Ok(Fix { time, at: Fix::position(point.lat, point.lon)?, occupied: None }));
        fix.map_err(|cause| Problem::invalid(format!("point {index}: {cause}")))
    };
    let mut fixes: Vec<_> = points.iter().enumerate().map(fix).collect::<Outcome<_>>()?;
    if untimed {
        return Ok(Fix::without_times(&fixes.iter().map(|fix| fix.at).collect::<Vec<_>>()));
    }
    fixes.sort();
    fixes.dedup();
    Ok(traces::untie(&fixes, i64::MAX).into_owned())
}

/// The last matched piece of the last drive, or failing that of all the points. Also gives the last point.
pub fn history_of(node: &Node, points: GpsPoints) -> Outcome<(Matched, Fix)> {
    let fixes = fixes(points)?;
    let roads = node.roads()?;
    let last_drive = traces::split(&fixes).into_iter().rfind(|trip| trip.activity == Activity::Drive);
    let piece = last_drive
        .iter()
        .map(|trip| &trip.fixes)
        .chain([&fixes])
        .find_map(|fixes| matching::pieces(&roads, fixes).pop());
    let piece = piece.ok_or_else(|| {
        let swapped = fixes.iter().any(|fix| roads.bounds().contains([1, 0].map(|axis| fix.at.lon_lat()[axis])));
        let hint = if swapped { "; latitude and longitude look swapped" } else { "" };
        Problem::new(
            422,
            "no_match",
            format!("the points cannot be matched: it takes two or more near the loaded roads{hint}"),
        )
    })?;
    let matched = Matched { edges: piece.edges().map(|edge| roads.id(edge)).collect(), confidence: piece.confidence() };
    Ok((matched, fixes[fixes.len() - 1]))
}

#[derive(Deserialize, ToSchema)]
struct Points {
    #[schema(value_type = Vec<GpsPoint>)]
    points: GpsPoints,
}

#[derive(Serialize, ToSchema)]
struct Pieces {
    pieces: Vec<MatchedPiece<'static>>,
}

/// Matches one trip's points to the roads
#[utoipa::path(request_body = Points, responses((status = 200, body = Pieces)))]
#[post("/v1/match")]
pub async fn match_points(_: Can<PREDICT>, node: Shared, request: HttpRequest, body: Body) -> Response {
    let in_query = Ignored::parameters(&request);
    let answer = node.compute(move |node| {
        let (Points { points }, ignored) = body.query(in_query)?;
        let fixes = fixes(points)?;
        let roads = node.roads()?;
        let drawn = |piece: &Piece| MatchedPiece {
            geometry: Some(Geometry::line(Visit::line(&piece.visits, &roads))),
            ..MatchedPiece::new(piece, &roads, &fixes)
        };
        let pieces = Pieces { pieces: matching::pieces(&roads, &fixes).iter().map(drawn).collect() };
        Ok(ignored.name_in(serde_json::to_vec(&pieces).map_err(Problem::invalid)?))
    });
    answer.await.map(json_bytes)
}
