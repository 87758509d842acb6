//! Named zone sets, which every node holds.

use actix_web::web::{Path, Query};
use actix_web::{HttpRequest, HttpResponse, delete, get, post, put};
use cluster::admin;
use futures::future::try_join_all;
use protocol::{Question, Refusal, decode};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};
use zones::{Zone, ZoneSet};

use super::access::{ADMIN, Can, PREDICT, header};
use super::body::{Body, FILE};
use super::reply::{Response, Shared, json_bytes};
use super::roads::Position;
use crate::lenient::Capped;
use crate::problem::{Outcome, Problem};
use crate::query::ask;

const MAX_POINTS: usize = 200_000;
/// Fewer points are not worth sending to another node.
const SMALLEST_SHARE: usize = 10_000;

#[derive(Serialize, ToSchema)]
struct SetSummary<'a> {
    name: &'a str,
    version: &'a str,
    zones: usize,
}

#[derive(Serialize, ToSchema)]
struct Sets<'a> {
    sets: Vec<SetSummary<'a>>,
}

/// The loaded sets
#[utoipa::path(responses((status = 200, body = Sets)))]
#[get("/v1/zones")]
pub async fn list(_: Can<PREDICT>, node: Shared) -> Response {
    let view = node.replica.view();
    if !view.formed {
        return Err(Refusal::NotFormed.into());
    }
    let maps = node.replica.maps();
    if view.zones.keys().any(|name| !maps.zones.contains_key(name)) {
        return Err(Refusal::ZonesNotFetched.into());
    }
    let sets = maps.zones.iter().map(|(name, zones)| SetSummary {
        name,
        version: &zones.version,
        zones: zones.set.zones.len(),
    });
    Ok(HttpResponse::Ok().json(Sets { sets: sets.collect() }))
}

/// One set as GeoJSON; a feature's id is its zone's
#[utoipa::path(responses((status = 200, body = Object)))]
#[get("/v1/zones/{name}")]
pub async fn fetch(_: Can<PREDICT>, node: Shared, name: Path<String>) -> Response {
    node.compute(move |node| Ok(node.zones(&name)?.set.to_geojson())).await.map(json_bytes)
}

#[derive(Deserialize, IntoParams)]
struct IdProperty {
    /// The property that names a zone.
    id: Option<String>,
}

/// Gives a set to every node, from GeoJSON; a set of that name is replaced
#[utoipa::path(params(IdProperty), request_body = Object, responses((status = 200, body = Object)))]
#[put("/v1/zones/{name}")]
pub async fn load(
    _: Can<ADMIN>,
    node: Shared,
    name: Path<String>,
    how: Query<IdProperty>,
    request: HttpRequest,
    body: Body<FILE>,
) -> Response {
    if name.len() > 64 || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)) {
        return Err(Problem::invalid("a set's name takes up to 64 letters, digits, dots, hyphens and underscores"));
    }
    let packed = header(&request, "content-type") == Some("application/msgpack");
    let count = node.blocking(move |node| {
        let set: ZoneSet = if packed {
            decode(&body.bytes)?
        } else {
            zones::parse(&body.bytes, how.id.as_deref()).map_err(Problem::invalid)?
        };
        set.zones.iter().try_for_each(Zone::check).map_err(Problem::invalid)?;
        Ok(admin::load_zones(&node.replica, &name, Some(&set)).map(|()| set.zones.len())?)
    });
    Ok(HttpResponse::Ok().json(json!({"zones": count.await?})))
}

/// Deletes a set from every node
#[utoipa::path(responses((status = 204)))]
#[delete("/v1/zones/{name}")]
pub async fn unload(_: Can<ADMIN>, node: Shared, name: Path<String>) -> Response {
    node.zones(&name).map(drop).or_else(|problem| if problem.is_passing() { Ok(()) } else { Err(problem) })?;
    node.blocking(move |node| Ok(admin::load_zones(&node.replica, &name, None)?)).await?;
    Ok(HttpResponse::NoContent().finish())
}

/// Spreads the points over the nodes that are up. This node does the share of any that fails.
async fn locate(node: &Shared, name: &str, points: &[zones::Position]) -> Outcome<Vec<Vec<String>>> {
    node.zones(name)?;
    let up = &node.replica.presence().up;
    let own = node.replica.id();
    let helpers = [own].into_iter().chain(up.iter().filter(|peer| *peer != own));
    let shares = points.chunks(points.len().div_ceil(up.len()).max(SMALLEST_SHARE)).zip(helpers).map(
        |(share, helper)| async move {
            let question = Question::Locate { zones: name.into(), points: share.to_vec() };
            let answer = match ask(node, helper, &question).await {
                Ok(answer) => answer,
                Err(_) => ask(node, own, &question).await?,
            };
            Outcome::Ok(decode::<Vec<Vec<String>>>(&answer)?)
        },
    );
    Ok(try_join_all(shares).await?.concat())
}

/// The zones that cover one point
#[utoipa::path(params(Position), responses((status = 200, body = Object)))]
#[get("/v1/zones/{name}/lookup")]
pub async fn lookup(_: Can<PREDICT>, node: Shared, name: Path<String>, position: Query<Position>) -> Response {
    position.point()?;
    Ok(HttpResponse::Ok().json(json!({"zones": locate(&node, &name, &[[position.lon, position.lat]]).await?.concat()})))
}

#[derive(Deserialize, ToSchema)]
#[serde(expecting = "a point as [lon, lat], or with lat and lon named")]
struct LookedUp {
    lon: f64,
    lat: f64,
}

#[derive(ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it describes both forms of a point in the OpenAPI document")]
enum PointSchema {
    Pair([f64; 2]),
    Named(LookedUp),
}

#[derive(Deserialize, ToSchema)]
struct Lookups {
    #[schema(value_type = Vec<PointSchema>)]
    points: Capped<LookedUp, MAX_POINTS>,
}

/// The zones that cover each of many points
#[utoipa::path(request_body = Lookups, responses((status = 200, body = Object)))]
#[post("/v1/zones/{name}/lookup")]
pub async fn lookup_many(_: Can<PREDICT>, node: Shared, name: Path<String>, body: Body) -> Response {
    let Lookups { points } = node.compute(move |_| body.json()).await?;
    let points: Vec<_> = points.within_limit("points")?.into_iter().map(|LookedUp { lon, lat }| [lon, lat]).collect();
    Ok(HttpResponse::Ok().json(json!({"zones": locate(&node, &name, &points).await?})))
}
