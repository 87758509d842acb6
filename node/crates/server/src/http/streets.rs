//! Streets by name, for a map's labels and its search.

use actix_web::web::Query;
use actix_web::{HttpResponse, get};
use foldhash::HashMap;
use roads::{Bounds, EdgeIndex, Plane, Roads};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::access::{Can, PREDICT};
use super::reply::{Response, Shared};
use super::roads::parse_box;
use super::street_names::Typed;
use crate::problem::Problem;

const MOST_FOUND: usize = 10;
const MOST_LABELS: usize = 600;
/// A box is cut into so many parts each way, and a street gets a label in each part that it runs through.
const PARTS: f64 = 3.0;

#[derive(Deserialize, IntoParams)]
struct Wanted {
    /// Part of a name, in any letter case, and with or without punctuation and abbreviations.
    name: Option<String>,
    /// In place of that: west,south,east,north.
    bbox: Option<String>,
}

/// A point on a street.
#[derive(Serialize, ToSchema)]
struct Street {
    name: String,
    lat: f64,
    lon: f64,
    /// Its direction there, in degrees clockwise from north.
    bearing: i32,
}

#[derive(Serialize, ToSchema)]
struct Streets {
    streets: Vec<Street>,
}

fn at_middle(roads: &Roads, edge: EdgeIndex) -> Street {
    let half = roads.edge(edge).length / 2.0;
    let [lon, lat] = roads.point_at(edge, half).lon_lat();
    let bearing = roads.bearing(edge, half);
    Street { name: roads.name(edge).unwrap_or_default().into(), lat, lon, bearing }
}

/// Those that begin with the text come first, and then the longer streets.
fn search(roads: &Roads, text: &str) -> Vec<EdgeIndex> {
    let typed = Typed::new(text);
    let mut by_name = HashMap::<&str, Option<Vec<EdgeIndex>>>::default();
    for edge in 0..roads.edges().len() as EdgeIndex {
        let Some(name) = roads.name(edge) else { continue };
        let found = by_name.entry(name).or_insert_with(|| typed.fit(name).map(|_| Vec::new()));
        if let Some(edges) = found {
            edges.push(edge);
        }
    }
    let mut found: Vec<_> = by_name.into_iter().filter_map(|(name, edges)| Some((name, edges?))).collect();
    found.sort_by_cached_key(|(name, edges)| (typed.fit(name), usize::MAX - edges.len(), *name));
    found.into_iter().take(MOST_FOUND).map(|(_, edges)| halfway(roads, edges)).collect()
}

/// The edge that is half-way along a street, as seen from its far end.
fn halfway(roads: &Roads, mut edges: Vec<EdgeIndex>) -> EdgeIndex {
    for _ in 0..2 {
        let from = Plane::at(roads.start(edges[edges.len() - 1]));
        edges.sort_by_key(|&edge| from.distance(roads.start(edge)) as u32);
    }
    edges[edges.len() / 2]
}

/// The larger roads come first.
fn labels(roads: &Roads, bounds: Bounds) -> Vec<EdgeIndex> {
    let mut longest = HashMap::<(&str, [i32; 2]), EdgeIndex>::default();
    for edge in roads.within(bounds) {
        let [lon, lat] = roads.start(edge).lon_lat();
        let Some(name) = roads.name(edge).filter(|_| bounds.contains([lon, lat])) else { continue };
        let across = PARTS * (lon - bounds.west) / (bounds.east - bounds.west);
        let up = PARTS * (lat - bounds.south) / (bounds.north - bounds.south);
        let best = longest.entry((name, [across as i32, up as i32])).or_insert(edge);
        if roads.edge(edge).length > roads.edge(*best).length {
            *best = edge;
        }
    }
    let mut edges: Vec<EdgeIndex> = longest.into_values().collect();
    edges.sort_by_key(|&edge| (roads.edge(edge).class, u32::MAX - roads.edge(edge).length as u32, edge));
    edges.truncate(MOST_LABELS);
    edges
}

/// Streets by part of their name, or labels for those in a box
#[utoipa::path(params(Wanted), responses((status = 200, body = Streets)))]
#[get("/v1/streets")]
pub async fn streets(_: Can<PREDICT>, node: Shared, wanted: Query<Wanted>) -> Response {
    let streets = node.compute(move |node| {
        let roads = node.roads()?;
        let edges = match (&wanted.name, &wanted.bbox) {
            (Some(name), None) => search(&roads, name),
            (None, Some(bbox)) => labels(&roads, parse_box(bbox)?),
            _ => return Err(Problem::invalid("give name or bbox")),
        };
        Ok(edges.into_iter().map(|edge| at_middle(&roads, edge)).collect())
    });
    Ok(HttpResponse::Ok().json(Streets { streets: streets.await? }))
}
