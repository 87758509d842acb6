//! The model as a whole, and what only an operator may change.

use actix_web::web::{Bytes, Path, Query};
use actix_web::{HttpResponse, delete, get, patch, post};
use futures::StreamExt;
use protocol::{Partition, PartitionSet, WantedSettings};
use serde::Deserialize;
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use super::access::{ADMIN, Can, READ};
use super::body::Body;
use super::write::VehicleIds;
use super::{Response, Shared};
use crate::problem::{Outcome, Problem};
use crate::query::{MethodName, Question};

const MAX_FORGOTTEN_AT_ONCE: usize = 10_000;

/// The model's settings, and the blend's fitted weights
#[utoipa::path(responses((status = 200, body = Object)))]
#[get("/v1/model")]
pub async fn model(_: Can<READ>, node: Shared) -> HttpResponse {
    let view = node.replica.view();
    HttpResponse::Ok()
        .json(json!({"model": view.settings.model, "order": view.settings.order, "weights": view.weights.1}))
}

/// The all-vehicle counts, as JSON Lines
///
/// If a replica fails part-way and none can stand in, the connection is broken off.
#[utoipa::path(responses((status = 200, body = String, content_type = "application/jsonl")))]
#[get("/v1/counts")]
pub async fn counts(_: Can<READ>, node: Shared) -> Response {
    node.replica.leaders()?;
    let all: Vec<_> = Partition::all().collect();
    let mut parts = all.chunks(8).map(|some| some.iter().copied().collect()).collect::<Vec<PartitionSet>>().into_iter();
    let fetch = move |part| {
        let node = node.clone();
        async move { Outcome::Ok(Bytes::from(node.ask_all(part, Question::Counts).await?.concat())) }
    };
    let head = fetch(parts.next().unwrap_or_default()).await?;
    let lines = futures::stream::iter([Ok(head)]).chain(futures::stream::iter(parts).map(fetch).buffered(2));
    Ok(HttpResponse::Ok().content_type("application/jsonl").streaming(lines))
}

/// The number of all-vehicle counts and a checksum of them, for comparing models
#[utoipa::path(responses((status = 200, body = Object)))]
#[get("/v1/counts/checksum")]
pub async fn checksum(_: Can<READ>, node: Shared) -> Response {
    let parts = node.ask_all(Partition::all().collect(), Question::Checksum).await?;
    let add = |sum: (u64, u64), part: &Vec<u8>| {
        protocol::decode(part).map(|(number, hash): (u64, u64)| (sum.0 + number, sum.1.wrapping_add(hash)))
    };
    let (number, hash) = parts.iter().try_fold((0, 0), add)?;
    Ok(HttpResponse::Ok().json(json!({"counts": number, "checksum": format!("{hash:016x}")})))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Change {
    replicas: Option<usize>,
    order: Option<usize>,
    #[schema(value_type = Option<MethodName>)]
    model: Option<protocol::ModelKind>,
}

/// Changes the cluster's settings, and waits until they are in force
#[utoipa::path(request_body = Change, responses((status = 204)))]
#[patch("/v1/cluster")]
pub async fn change_settings(_: Can<ADMIN>, node: Shared, body: Body) -> Response {
    let change: Change = body.json()?;
    let wanted = WantedSettings { replicas: change.replicas, order: change.order, model: change.model };
    node.errand(move |node| Ok(node.replica.change_settings(wanted)?)).await?;
    Ok(HttpResponse::NoContent().finish())
}

#[derive(Deserialize, IntoParams)]
struct Force {
    /// Go ahead with no majority, or where data may be lost.
    force: Option<bool>,
}

/// Removes a member, by id or by name
///
/// One that is up first hands off what it holds, and then stops.
#[utoipa::path(params(Force), responses((status = 202, body = Object)))]
#[delete("/v1/nodes/{node}")]
pub async fn remove(_: Can<ADMIN>, node: Shared, which: Path<String>, how: Query<Force>) -> Response {
    let (view, up) = (node.replica.view(), node.replica.up());
    let mut named: Vec<_> =
        view.present().filter(|id| ***id == **which || view.members[*id].name == *which).cloned().collect();
    // A machine that lost its disk comes back under its old name, and that name then means only the old member.
    if view.members.values().filter(|member| member.name == *which).count() > 1 {
        named.retain(|id| !up.contains(id));
    }
    let id = match &named[..] {
        [id] => id.clone(),
        _ => {
            return Err(Problem::not_found(format!(
                "{:?} is not the name or the id of exactly one member; see `wayahead status --json`",
                *which
            )));
        }
    };
    let response = HttpResponse::Accepted().json(json!({"id": id}));
    node.errand(move |node| Ok(node.replica.remove(&id, how.force == Some(true))?)).await.map(|()| response)
}

/// Erases vehicles' fixes, trips and counts on every node
#[utoipa::path(request_body = VehicleIds, responses((status = 200, body = Object)))]
#[post("/v1/forget")]
pub async fn forget(_: Can<ADMIN>, node: Shared, body: Body) -> Response {
    let VehicleIds { vehicles } = body.json()?;
    Problem::check_limit("the number of vehicles", vehicles.len(), MAX_FORGOTTEN_AT_ONCE)?;
    vehicles.iter().try_for_each(|vehicle| traces::check_vehicle(vehicle)).map_err(Problem::invalid)?;
    let (had, cutoff) =
        node.errand(move |node| Ok((node.replica.account(&vehicles)?, node.replica.forget(&vehicles)?))).await?;
    node.drop_forgotten();
    Ok(HttpResponse::Ok()
        .json(json!({"until": traces::time::format(cutoff), "vehicles": had.vehicles, "trips": had.trips})))
}
