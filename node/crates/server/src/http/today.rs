//! Today's traffic, and closed roads.

use actix_web::web::{Path, Query};
use actix_web::{HttpResponse, delete, get, put};
use cluster::{Closure, closures};
use protocol::{Question, Time};
use roads::{Bounds, EdgeIndex, Roads};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use super::access::{Can, PREDICT, WRITE};
use super::body::Body;
use super::reply::{Response, Shared, json_bytes};
use super::roads::parse_box;
use crate::closures::edges_of;
use crate::lenient::{Capped, Scalar};
use crate::node::Node;
use crate::problem::{Outcome, Problem};
use crate::query::{ask_owner, parse_at};

const MAX_ID_BYTES: usize = 128;
const MAX_GIVEN_EDGES: usize = 5000;
const MAX_GEOMETRY_BYTES: usize = 100_000;
const MAX_CLOSED_EDGES: usize = 100_000;

#[derive(Deserialize, IntoParams)]
struct Window {
    /// west,south,east,north; the whole map by default.
    bbox: Option<String>,
}

/// The edges that are slower or faster than usual now, as GeoJSON with `seconds` and `usual_seconds`
#[utoipa::path(params(Window), responses((status = 200, body = Object)))]
#[get("/v1/traffic")]
pub async fn traffic(_: Can<PREDICT>, node: Shared, window: Query<Window>) -> Response {
    let bounds = window.bbox.as_deref().map(parse_box).transpose()?;
    let bbox = bounds.map(|Bounds { west, south, east, north }| [west, south, east, north]);
    Ok(json_bytes(ask_owner(&node, "", Question::SlowRoads { bbox, at: Time(node.present()) }).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct WantedClosure {
    /// Each is closed in its own direction.
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    edges: Capped<String, MAX_GIVEN_EDGES>,
    /// A GeoJSON Polygon or MultiPolygon. Every road that reaches into it is closed, both ways.
    #[schema(value_type = Option<Object>)]
    geometry: Option<Box<RawValue>>,
    /// RFC 3339, or seconds or milliseconds since 1970. By default it holds at once, and until it is deleted.
    #[serde(default)]
    #[schema(value_type = Value)]
    from: Scalar,
    #[serde(default)]
    #[schema(value_type = Value)]
    until: Scalar,
}

impl WantedClosure {
    fn checked(self, node: &Node, roads: &Roads) -> Outcome<(Closure, Vec<EdgeIndex>)> {
        let time = |name: &str, given: &Scalar| {
            let parsed = (!given.0.is_null()).then(|| parse_at(node, &given.0).map(Time)).transpose();
            parsed.map_err(|cause| Problem::invalid(format!("{name}: {cause}")))
        };
        let closure = Closure {
            from: time("from", &self.from)?,
            until: time("until", &self.until)?,
            edges: self.edges.within_limit("edges")?,
            geometry: self.geometry.map(|geometry| geometry.get().into()),
        };
        if closure.from.is_some_and(|from| closure.is_over_at(from)) {
            return Err(Problem::invalid("until must be after from"));
        }
        if let Some(unknown) = closure.edges.iter().find(|id| roads.find(id).is_none()) {
            return Err(Problem::invalid(format!(
                "the loaded roads have no edge {:?}",
                &unknown[..unknown.floor_char_boundary(64)]
            )));
        }
        Problem::check_limit(
            "the bytes of geometry",
            closure.geometry.as_ref().map_or(0, String::len),
            MAX_GEOMETRY_BYTES,
        )?;
        let edges = edges_of(&closure, roads).map_err(|cause| Problem::invalid(format!("geometry: {cause}")))?;
        Problem::check_limit("the number of closed edges", edges.len(), MAX_CLOSED_EDGES)?;
        match (edges.is_empty(), &closure.geometry) {
            (false, _) => Ok((closure, edges)),
            (true, Some(_)) => Err(Problem::invalid("no road reaches into the geometry; a position is [lon, lat]")),
            (true, None) => Err(Problem::invalid("give edges, or a polygon as geometry")),
        }
    }
}

#[derive(Serialize, ToSchema)]
struct ShownClosure {
    id: String,
    /// All that it closes, also by its geometry.
    edges: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    geometry: Option<Box<RawValue>>,
    from: Option<String>,
    until: Option<String>,
}

impl ShownClosure {
    fn new(id: &str, closure: &Closure, edges: &[EdgeIndex], roads: &Roads) -> Self {
        let shown = |time: Option<Time>| traces::time::format(time?.0);
        Self {
            id: id.into(),
            edges: edges.iter().map(|&edge| roads.id(edge)).collect(),
            geometry: closure.geometry.clone().and_then(|text| RawValue::from_string(text).ok()),
            from: shown(closure.from),
            until: shown(closure.until),
        }
    }
}

#[derive(Default, Serialize, ToSchema)]
struct ShownClosures {
    closures: Vec<ShownClosure>,
}

/// The closures that are not over
#[utoipa::path(responses((status = 200, body = ShownClosures)))]
#[get("/v1/closures")]
pub async fn list(_: Can<PREDICT>, node: Shared) -> Response {
    let shown = node.compute(|node| {
        let closures = node.replica.view().closures.clone();
        if closures.is_empty() {
            return Ok(ShownClosures::default());
        }
        let roads = node.roads()?;
        let present = Time(node.present());
        let all = closures.iter().zip(node.closed_roads.of_each(&closures, &roads));
        let lasting = all.filter(|((_, closure), _)| !closure.is_over_at(present));
        let closures = lasting.map(|((id, closure), edges)| ShownClosure::new(id, closure, &edges, &roads)).collect();
        Ok(ShownClosures { closures })
    });
    Ok(HttpResponse::Ok().json(shown.await?))
}

/// Closes roads to routes, in place of any closure of this id
#[utoipa::path(request_body = WantedClosure, responses((status = 200, body = ShownClosure)))]
#[put("/v1/closures/{id}")]
pub async fn close(_: Can<WRITE>, node: Shared, id: Path<String>, body: Body) -> Response {
    Problem::check_limit("the bytes of the id", id.len(), MAX_ID_BYTES)?;
    let shown = node.blocking(move |node| {
        let roads = node.roads()?;
        let (closure, edges) = body.json::<WantedClosure>()?.checked(node, &roads)?;
        closures::set(&node.replica, &id, Some(closure.clone()))?;
        Ok(ShownClosure::new(&id, &closure, &edges, &roads))
    });
    Ok(HttpResponse::Ok().json(shown.await?))
}

/// Opens them again. It is safe to repeat
#[utoipa::path(responses((status = 204)))]
#[delete("/v1/closures/{id}")]
pub async fn open(_: Can<WRITE>, node: Shared, id: Path<String>) -> Response {
    node.blocking(move |node| Ok(closures::set(&node.replica, &id, None)?)).await?;
    Ok(HttpResponse::NoContent().finish())
}
