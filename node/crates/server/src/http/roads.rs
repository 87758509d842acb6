//! The road map and its edges.

use std::sync::Arc;

use actix_web::web::{Path, Query};
use actix_web::{HttpResponse, get, put};
use protocol::{Question, Refusal, decode};
use roads::{Bounds, EdgeIndex, Extract, Point, Roads};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use super::access::{ADMIN, Can, PREDICT, READ};
use super::body::{Body, FILE};
use super::reply::{Response, Shared};
use crate::node::Node;
use crate::problem::{Outcome, Problem};
use crate::query::{EdgeTimes, Geometry, ask_owner};

/// A wider view gets only its larger roads.
const MAX_LINES: usize = 30_000;

#[derive(Deserialize, IntoParams)]
pub struct Position {
    pub lat: f64,
    pub lon: f64,
}

impl Position {
    pub fn point(&self) -> Outcome<Point> {
        Point::from_degrees(self.lat, self.lon)
            .ok_or_else(|| Problem::invalid("lat must be within 90 degrees and lon within 180"))
    }
}

pub fn parse_box(text: &str) -> Outcome<Bounds> {
    match text.split(',').map(|number| number.trim().parse().ok().filter(|n: &f64| n.is_finite())).collect::<Vec<_>>()[..]
    {
        [Some(west), Some(south), Some(east), Some(north)] if west <= east && south <= north => {
            Ok(Bounds { west, south, east, north })
        }
        _ => Err(Problem::invalid("bbox must be west,south,east,north in degrees")),
    }
}

#[derive(Serialize, ToSchema)]
struct Summary {
    version: Option<String>,
    edges: usize,
    /// West, south, east, north.
    bbox: [f64; 4],
}

/// The loaded map
#[utoipa::path(responses((status = 200, body = Summary)))]
#[get("/v1/roads")]
pub async fn summary(_: Can<PREDICT>, node: Shared) -> Response {
    let (roads, version) = (node.roads()?, node.replica.maps().roads_version.clone());
    let Bounds { west, south, east, north } = roads.bounds();
    Ok(HttpResponse::Ok().json(Summary { version, edges: roads.edges().len(), bbox: [west, south, east, north] }))
}

#[derive(Deserialize, IntoParams)]
struct Replace {
    replace: Option<bool>,
}

/// Loads a map that `wayahead roads load` has packed
#[utoipa::path(params(Replace), request_body(content = String, content_type = "application/octet-stream"), responses((status = 200, body = Object)))]
#[put("/v1/roads")]
pub async fn load(_: Can<ADMIN>, node: Shared, how: Query<Replace>, body: Body<FILE>) -> Response {
    let version = node.blocking(move |node| {
        let extract = Extract::from_bytes(&body.bytes).map_err(Problem::invalid)?;
        drop(body);
        if extract.ways.is_empty() {
            return Err(Problem::invalid("the map has no roads"));
        }
        Ok(cluster::admin::load_roads(&node.replica, &extract, how.replace == Some(true))?)
    });
    Ok(HttpResponse::Ok().json(json!({"version": version.await?})))
}

/// The map as `wayahead roads load` packed it
#[utoipa::path(responses((status = 200, body = String, content_type = "application/octet-stream")))]
#[get("/v1/roads/packed")]
pub async fn packed(_: Can<READ>, node: Shared) -> Response {
    let bytes = node.blocking(|node| Ok(cluster::admin::packed_roads(&node.replica)?)).await?;
    Ok(HttpResponse::Ok().content_type("application/octet-stream").body(bytes))
}

#[derive(Deserialize, IntoParams)]
struct Window {
    /// west,south,east,north
    bbox: String,
}

/// The roads in a box, for drawing: one GeoJSON feature for each class
#[utoipa::path(params(Window), responses((status = 200, body = Object)))]
#[get("/v1/roads/lines")]
pub async fn lines(_: Can<PREDICT>, node: Shared, window: Query<Window>) -> Response {
    let collection = node.compute(move |node| {
        let roads = node.roads()?;
        let mut edges: Vec<_> = roads.within(parse_box(&window.bbox)?).map(|id| (roads.edge(id).class, id)).collect();
        edges.sort_unstable();
        // A class is drawn whole or not at all, unless it is the largest.
        let cut = edges.get(MAX_LINES).map(|first_out| edges.partition_point(|other| other.0 < first_out.0)).filter(|&cut| cut > 0);
        edges.truncate(cut.unwrap_or(MAX_LINES));
        let feature = |same: &[(roads::Class, EdgeIndex)]| {
            let coordinates: Vec<_> = same.iter().map(|(_, id)| roads.line([*id])).collect();
            json!({"type": "Feature", "properties": {"class": same[0].0}, "geometry": {"type": "MultiLineString", "coordinates": coordinates}})
        };
        Ok(json!({"type": "FeatureCollection", "features": edges.chunk_by(|a, b| a.0 == b.0).rev().map(feature).collect::<Vec<_>>()}))
    });
    Ok(HttpResponse::Ok().json(collection.await?))
}

#[derive(Serialize, ToSchema)]
struct Edge<'a> {
    id: String,
    name: Option<&'a str>,
    #[schema(value_type = String)]
    class: roads::Class,
    /// In metres.
    length: f32,
    geometry: Geometry,
    /// The edges that can legally follow.
    next: Vec<String>,
    /// The same road in the other direction.
    reverse: Option<String>,
    /// Left out while no node can answer from its model.
    #[serde(flatten)]
    times: Option<EdgeTimes>,
}

async fn describe(node: &Arc<Node>, roads: &Roads, index: EdgeIndex) -> HttpResponse {
    let times = ask_owner(node, "", Question::EdgeTimes(roads.id(index))).await;
    let found = roads.edge(index);
    HttpResponse::Ok().json(Edge {
        id: roads.id(index),
        name: roads.name(index),
        class: found.class,
        length: (found.length * 10.0).round() / 10.0,
        geometry: Geometry::line(roads.line([index])),
        next: roads.turns(index).iter().map(|turn| roads.id(turn.to)).collect(),
        reverse: found.twin.map(|twin| roads.id(twin)),
        times: times.ok().and_then(|times| decode(&times).ok()),
    })
}

/// The edge nearest to a point
#[utoipa::path(params(Position), responses((status = 200, body = Edge)))]
#[get("/v1/edges")]
pub async fn nearest(_: Can<PREDICT>, node: Shared, position: Query<Position>) -> Response {
    let (roads, point) = (node.roads()?, position.point()?);
    let searched = roads.clone();
    let (found, _) = node.compute(move |_| Ok(searched.nearest(point).ok_or(Refusal::NoRoads)?)).await?;
    Ok(describe(&node, &roads, found).await)
}

/// One edge, with its learned times
#[utoipa::path(responses((status = 200, body = Edge)))]
#[get("/v1/edges/{id}")]
pub async fn edge(_: Can<PREDICT>, node: Shared, id: Path<String>) -> Response {
    let roads = node
        .roads()
        .map_err(|cause| if cause == Refusal::NoRoads { Problem::not_found(cause) } else { cause.into() })?;
    let found =
        roads.find(&id).ok_or_else(|| Problem::not_found(format!("the loaded roads have no edge {:?}", *id)))?;
    Ok(describe(&node, &roads, found).await)
}
