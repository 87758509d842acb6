//! A trip from a few clicks on a map.

use actix_web::{HttpResponse, post};
use protocol::{Question, Refusal, decode, encode};
use roads::EdgeIndex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::access::{Can, PREDICT};
use super::body::Body;
use super::reply::{Response, Shared};
use super::roads::Position;
use crate::lenient::Capped;
use crate::problem::Outcome;
use crate::query::{Geometry, Through, ask_owner};

const MOST_POINTS: usize = 60;

#[derive(Deserialize, ToSchema)]
struct Clicks {
    /// Each has `lat` and `lon`, and stands for any road near it, in either direction.
    #[schema(value_type = Vec<Object>)]
    points: Capped<Position, MOST_POINTS>,
    /// The trip goes on from the end of this edge, which the answer leaves out.
    after: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct JoinedTrip<'a> {
    edges: Vec<String>,
    /// The streets, in order.
    names: Vec<&'a str>,
    geometry: Geometry,
}

/// The likeliest trip through some points that have no times
#[utoipa::path(request_body = Clicks, responses((status = 200, body = JoinedTrip)))]
#[post("/v1/predict/through")]
pub async fn through(_: Can<PREDICT>, node: Shared, body: Body) -> Response {
    let Clicks { points, after } = body.json()?;
    let points = points.within_limit("points")?.iter().map(Position::point).collect::<Outcome<_>>()?;
    let roads = node.roads()?;
    let question = Question::Through(encode(&Through { after, points }).into());
    let ids: Vec<String> = decode(&ask_owner(&node, "", question).await?)?;
    let edges: Option<Vec<EdgeIndex>> = ids.iter().map(|id| roads.find(id)).collect();
    let edges = edges.ok_or(Refusal::RoadsNotFetched)?;
    let mut names: Vec<&str> = edges.iter().filter_map(|&edge| roads.name(edge)).collect();
    names.dedup();
    Ok(HttpResponse::Ok().json(JoinedTrip { edges: ids, names, geometry: Geometry::line(roads.line(edges)) }))
}
