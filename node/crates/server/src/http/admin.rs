//! The model as a whole, and what only an operator may change.

use actix_web::web::{Bytes, Path, Query};
use actix_web::{HttpResponse, delete, get, patch};
use cluster::{admin, erase};
use futures::StreamExt;
use ppm::Clocks;
use protocol::{Partition, PartitionSet, Question, WantedSettings};
use serde::Deserialize;
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use super::access::{ADMIN, Can, READ};
use super::body::Body;
use super::erase::Erasure;
use super::reply::{Response, Shared};
use crate::problem::{Outcome, Problem};
use crate::query::{MethodName, ask_all};

/// The model's settings, and the blend's fitted weights
#[utoipa::path(responses((status = 200, body = Object)))]
#[get("/v1/model")]
pub async fn model(_: Can<READ>, node: Shared) -> HttpResponse {
    let view = node.replica.view();
    HttpResponse::Ok()
        .json(json!({"model": view.settings.model, "order": view.settings.order, "weights": view.weights}))
}

/// The all-vehicle counts, as JSON Lines
///
/// If a replica fails part-way and none can stand in, the connection is broken off.
#[utoipa::path(responses((status = 200, body = String, content_type = "application/jsonl")))]
#[get("/v1/counts")]
pub async fn counts(_: Can<READ>, node: Shared) -> Response {
    if node.replica.ready() != PartitionSet::ALL {
        node.replica.presence().leaders(&node.replica.view())?;
    }
    let all: Vec<_> = Partition::all().collect();
    let mut parts = all.chunks(8).map(|some| some.iter().copied().collect()).collect::<Vec<PartitionSet>>().into_iter();
    let fetch = move |part| {
        let node = node.clone();
        async move { Outcome::Ok(Bytes::from(ask_all(&node, part, Question::Counts).await?.concat())) }
    };
    let head = fetch(parts.next().unwrap_or_default()).await?;
    let lines = futures::stream::iter([Ok(head)]).chain(futures::stream::iter(parts).map(fetch).buffered(2));
    Ok(HttpResponse::Ok().content_type("application/jsonl").streaming(lines))
}

/// The number of all-vehicle counts and a checksum of them, for comparing models
#[utoipa::path(responses((status = 200, body = Object)))]
#[get("/v1/counts/checksum")]
pub async fn checksum(_: Can<READ>, node: Shared) -> Response {
    let parts = ask_all(&node, PartitionSet::ALL, Question::Checksum).await?;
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
    /// Such as America/Los_Angeles. Times are summed again by its clocks.
    timezone: Option<String>,
    /// Erases whatever is older than today and so many days before it, from now on. 0 keeps everything.
    keep_days: Option<u32>,
    /// With `keep_days` alone: changes nothing, and says how much would go.
    #[serde(default)]
    dry_run: bool,
}

/// Changes the cluster's settings, and waits until they are in force
///
/// With `keep_days`, the answer says how much was erased.
#[utoipa::path(request_body = Change, responses((status = 204), (status = 200, body = Erasure)))]
#[patch("/v1/cluster")]
pub async fn change_settings(_: Can<ADMIN>, node: Shared, body: Body) -> Response {
    let Change { replicas, order, model: kind, timezone, keep_days, dry_run } = body.json()?;
    let wanted = WantedSettings { replicas, order, model: kind };
    let changes_model = wanted != WantedSettings::default();
    let no_zone = |name: &str| Problem::invalid(format!("{name:?} is not a time zone such as America/Los_Angeles"));
    let clocks = timezone.map(|name| Clocks::named(&name).ok_or_else(|| no_zone(&name))).transpose()?;
    if dry_run && (changes_model || clocks.is_some() || keep_days.is_none()) {
        return Err(Problem::invalid("dry_run goes with keep_days alone; nothing was changed"));
    }
    let erased = node.blocking(move |node| {
        if let Some(clocks) = clocks {
            admin::set_time_zone(&node.replica, clocks)?;
        }
        if changes_model || keep_days.is_none() && clocks.is_none() {
            admin::change_settings(&node.replica, wanted)?;
        }
        let keep = if dry_run { erase::try_keep_days } else { erase::keep_days };
        Ok(keep_days.map(|days| keep(&node.replica, days)).transpose()?)
    });
    Ok(match erased.await? {
        Some(erased) => HttpResponse::Ok().json(Erasure::from(erased)),
        None => HttpResponse::NoContent().finish(),
    })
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
    let view = node.replica.view();
    let up = &node.replica.presence().up;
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
    node.blocking(move |node| Ok(admin::remove(&node.replica, &id, how.force == Some(true))?)).await.map(|()| response)
}
