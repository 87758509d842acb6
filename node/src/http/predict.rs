//! Next edges, routes and destinations.

use std::collections::BTreeMap;
use std::sync::Arc;

use actix_web::web::Query;
use actix_web::{HttpResponse, get, post};
use futures::StreamExt;
use futures::future::join_all;
use ppm::{Method, Walk};
use protocol::{ModelKind, NodeId, Partition, decode};
use serde::de::value::SeqAccessDeserializer;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_bytes::ByteBuf;
use utoipa::{IntoParams, ToSchema};

use super::access::{Can, PREDICT, READ};
use super::body::Body;
use super::matches::{GpsPoint, history_of};
use super::{Response, Shared, json_bytes};
use crate::node::Node;
use crate::problem::{Outcome, Problem};
use crate::query::{Destinations, Geometry, History, Matched, MethodName, Next, Question};

const MAX_HISTORY: usize = 4096;
const MAX_TOP: usize = 10_000;
const MAX_ROUTES: usize = 32;
const MAX_PLACES: usize = 100;
const MAX_STEPS: usize = 1000;
const MAX_BATCH: usize = 10_000;
/// The most edges that one batch may ask for, over all its queries.
const MAX_BATCH_ANSWERS: usize = 200_000;

/// A list of ids, or text with commas between them. An untagged enum would parse a list twice.
#[derive(ToSchema)]
struct Edges(Vec<String>);

impl<'de> Deserialize<'de> for Edges {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Edges {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("edge ids as a list of text, or as text with commas between them")
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(Self(text.split([',', ' ']).filter(|id| !id.is_empty()).map(Into::into).collect()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list)).map(Self)
    }
}

#[derive(Default, Deserialize, ToSchema, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Asked {
    /// The edges driven so far, oldest first.
    #[param(value_type = Option<String>)]
    edges: Option<Edges>,
    /// In place of `edges`, by POST.
    #[param(ignore)]
    points: Option<Vec<GpsPoint>>,
    /// Whose habits to use. Needs the role read.
    vehicle: Option<String>,
    /// Whether the history begins where the trip did.
    from_start: Option<bool>,
    /// The cluster's model by default.
    method: Option<MethodName>,
    /// How many answers: 5 edges, 1 route or 5 destinations by default.
    top: Option<usize>,
    /// The longest route, in edges; 50 by default.
    steps: Option<usize>,
    /// For destinations: a zone set, to get the probability of each zone.
    zones: Option<String>,
    /// False leaves geometry out.
    geometry: Option<bool>,
}

pub fn method(node: &Node, asked: Option<MethodName>) -> Outcome<Method> {
    let settings = node.replica.view().settings;
    match (asked, settings.model) {
        (None | Some(MethodName::Paper), ModelKind::Paper) => Ok(Method::Frequency(settings.order)),
        (Some(MethodName::Paper), _) | (_, ModelKind::Paper) => Err(Problem::invalid(format!(
            "the paper's model is counted differently from the others, and this cluster's is {}",
            settings.model
        ))),
        (Some(MethodName::PpmC), _) | (None, ModelKind::PpmC) => Ok(Method::PpmC(settings.order)),
        _ => Ok(Method::Blend),
    }
}

impl Asked {
    /// `top` is the default and the limit.
    async fn checked(self, node: &Arc<Node>, caller: Can<PREDICT>, top: (usize, usize)) -> Outcome<History> {
        let vehicle = self.vehicle.filter(|vehicle| !vehicle.is_empty());
        vehicle.as_ref().map_or(Ok(()), |_| caller.need(READ))?;
        let (top, most, method) = (self.top.unwrap_or(top.0), top.1, method(node, self.method)?);
        Problem::check_limit("top", top, most)?;
        let (edges, matched) = match (self.edges, self.points) {
            (Some(_), Some(_)) => return Err(Problem::invalid("give edges or points, not both")),
            (None, Some(points)) => {
                let matched = node.compute(move |node| history_of(node, &points)).await?;
                (matched.edges.clone(), Some(matched))
            }
            (edges, None) => {
                let edges = edges.map(|edges| edges.0).unwrap_or_default();
                Problem::check_limit("the number of edges", edges.len(), MAX_HISTORY)?;
                edges.iter().try_for_each(|edge| traces::check_edge(edge)).map_err(Problem::invalid)?;
                (edges, None)
            }
        };
        let (from_start, geometry) = (self.from_start.unwrap_or(false), self.geometry.unwrap_or(true));
        Ok(History { edges, from_start, vehicle, method, top, geometry, matched })
    }

    async fn next(self, node: &Arc<Node>, caller: Can<PREDICT>) -> Response {
        ask_next(node, self.checked(node, caller, (5, MAX_TOP)).await?).await.map(json_bytes)
    }

    async fn routes(self, node: &Arc<Node>, caller: Can<PREDICT>) -> Response {
        let steps = self.steps.unwrap_or(50);
        Problem::check_limit("steps", steps, MAX_STEPS)?;
        Ok(HttpResponse::Ok().json(routes(node, self.checked(node, caller, (1, MAX_ROUTES)).await?, steps).await?))
    }

    async fn destinations(mut self, node: &Arc<Node>, caller: Can<PREDICT>) -> Response {
        let (zones, history) = (self.zones.take(), self.checked(node, caller, (5, MAX_PLACES)).await?);
        let key = history.key().to_owned();
        node.ask_owner(&key, Question::Destinations(history, zones)).await.map(json_bytes)
    }
}

async fn ask_next(node: &Arc<Node>, history: History) -> Outcome<Vec<u8>> {
    if let Some(answer) = node.replica.ready().owns(history.key()).then(|| node.next(&history).ok()).flatten() {
        return Ok(answer);
    }
    let key = history.key().to_owned();
    node.ask_owner(&key, Question::Next(history)).await
}

#[derive(Serialize, ToSchema)]
pub struct Routes {
    pub routes: Vec<Route>,
    #[serde(skip_serializing_if = "Option::is_none")]
    model_empty: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    matched: Option<Matched>,
}

#[derive(Serialize, ToSchema)]
pub struct Route {
    /// The predicted edges only.
    edges: Vec<String>,
    probability: f64,
    seconds: Option<f64>,
    /// The streets, in order.
    names: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    geometry: Option<Geometry>,
}

/// The walk goes to each owner in turn, which takes it as far as its own edges reach.
pub async fn routes(node: &Arc<Node>, history: History, steps: usize) -> Outcome<Routes> {
    let mut walk =
        Walk::new(&history.edges, history.from_start, history.vehicle, history.method, steps, history.top.max(1));
    while let Some(edge) = walk.waits_for().map(str::to_owned) {
        walk = decode(&node.ask_owner(&edge, Question::Walk(walk.into())).await?)?;
    }
    let (maps, is_empty) = (node.replica.maps(), walk.found_model_empty());
    let describe = |ppm::Route { edges, probability, seconds, .. }| {
        let on_roads = maps
            .roads
            .as_ref()
            .and_then(|roads| Some((roads, edges.iter().map(|id| roads.find(id)).collect::<Option<Vec<_>>>()?)));
        let mut names: Vec<_> = on_roads
            .iter()
            .flat_map(|(roads, edges)| edges.iter().filter_map(|&edge| roads.name(edge)))
            .map(String::from)
            .collect();
        names.dedup();
        let geometry = on_roads.filter(|_| history.geometry).map(|(roads, edges)| Geometry::line(roads.line(edges)));
        Route { edges, probability, seconds: seconds.map(|seconds| (seconds * 10.0).round() / 10.0), names, geometry }
    };
    let routes = walk.routes().into_iter().take(history.top).map(describe).collect();
    Ok(Routes { routes, model_empty: is_empty.then_some(true), matched: history.matched })
}

/// The most probable next edges
#[utoipa::path(params(Asked), responses((status = 200, body = Next)))]
#[get("/v1/predict")]
pub async fn next(caller: Can<PREDICT>, node: Shared, asked: Query<Asked>) -> Response {
    asked.0.next(&node, caller).await
}

/// The most probable next edges, after edges or GPS points
#[utoipa::path(request_body = Asked, responses((status = 200, body = Next)))]
#[post("/v1/predict")]
pub async fn next_posted(caller: Can<PREDICT>, node: Shared, body: Body) -> Response {
    body.json::<Asked>()?.next(&node, caller).await
}

/// The most probable continuations of a trip
#[utoipa::path(params(Asked), responses((status = 200, body = Routes)))]
#[get("/v1/predict/route")]
pub async fn route(caller: Can<PREDICT>, node: Shared, asked: Query<Asked>) -> Response {
    asked.0.routes(&node, caller).await
}

/// The most probable continuations, after edges or GPS points
#[utoipa::path(request_body = Asked, responses((status = 200, body = Routes)))]
#[post("/v1/predict/route")]
pub async fn route_posted(caller: Can<PREDICT>, node: Shared, body: Body) -> Response {
    body.json::<Asked>()?.routes(&node, caller).await
}

/// Where and when a trip probably ends
#[utoipa::path(params(Asked), responses((status = 200, body = Destinations)))]
#[get("/v1/predict/destination")]
pub async fn destination(caller: Can<PREDICT>, node: Shared, asked: Query<Asked>) -> Response {
    asked.0.destinations(&node, caller).await
}

/// Where and when a trip probably ends, after edges or GPS points
#[utoipa::path(request_body = Asked, responses((status = 200, body = Destinations)))]
#[post("/v1/predict/destination")]
pub async fn destination_posted(caller: Can<PREDICT>, node: Shared, body: Body) -> Response {
    body.json::<Asked>()?.destinations(&node, caller).await
}

#[derive(Deserialize, ToSchema)]
struct Batch<'a> {
    #[serde(borrow)]
    #[schema(value_type = Vec<Asked>)]
    queries: Vec<&'a serde_json::value::RawValue>,
}

/// Many next-edge queries at once
///
/// `results` has an answer or a problem for each query, in order.
#[utoipa::path(request_body = Batch, responses((status = 200, body = Object)))]
#[post("/v1/predict/batch")]
pub async fn batch(caller: Can<PREDICT>, node: Shared, body: Body) -> Response {
    let Batch { queries } = body.json()?;
    Problem::check_limit("the number of queries", queries.len(), MAX_BATCH)?;
    let (mut results, ready, mut answers) = (vec![Ok(Vec::new()); queries.len()], node.replica.ready(), 0);
    let mut by_owner = BTreeMap::<NodeId, (Vec<usize>, Vec<History>)>::new();
    let mut owners = vec![None; protocol::PARTITIONS];
    for (at, query) in queries.into_iter().enumerate() {
        let checked = async {
            serde_json::from_str::<Asked>(query.get())
                .map_err(Problem::invalid)?
                .checked(&node, caller, (5, MAX_TOP))
                .await
        };
        match checked.await {
            Ok(history) => {
                let partition = Partition::of(history.key());
                let other =
                    || node.replica.candidates(partition).into_iter().next().filter(|_| !ready.contains(partition));
                let owner = owners[partition.index()]
                    .get_or_insert_with(|| other().unwrap_or_else(|| node.replica.id().clone()));
                answers += history.top;
                let (places, histories) = by_owner.entry(owner.clone()).or_default();
                places.push(at);
                histories.push(history);
            }
            Err(problem) => results[at] = Err(problem),
        }
    }
    Problem::check_limit("the sum of top over the queries", answers, MAX_BATCH_ANSWERS)?;
    for (at, result) in
        join_all(by_owner.into_iter().map(|(owner, share)| ask_share(&node, owner, share))).await.into_iter().flatten()
    {
        results[at] = result;
    }
    let results: Vec<_> = results
        .into_iter()
        .map(|result| result.unwrap_or_else(|problem| serde_json::json!(problem).to_string().into()))
        .collect();
    Ok(json_bytes([b"{\"results\":[", &results.join(&b',')[..], b"]}"].concat()))
}

/// What one owner cannot answer is asked again singly, of any replica.
async fn ask_share(
    node: &Arc<Node>,
    owner: NodeId,
    (places, histories): (Vec<usize>, Vec<History>),
) -> Vec<(usize, Outcome<Vec<u8>>)> {
    let histories = Arc::new(histories);
    let answers = if owner == *node.replica.id() {
        let own = histories.clone();
        node.compute(move |node| Ok(node.next_of_each(&own))).await
    } else {
        node.ask(&owner, &Question::NextOfEach(histories.clone())).await.and_then(|reply| Ok(decode(&reply)?))
    };
    let answers = answers.unwrap_or_else(|problem| vec![Err(problem); places.len()]);
    let (mut results, mut again) = (Vec::new(), Vec::new());
    for ((at, history), answer) in places.into_iter().zip(histories.iter()).zip(answers) {
        match answer {
            Err(problem) if problem.status == 503 => again.push((at, history.clone())),
            answer => results.push((at, answer.map(ByteBuf::into_vec))),
        }
    }
    let retries = futures::stream::iter(again).map(|(at, history)| async move { (at, ask_next(node, history).await) });
    results.extend(retries.buffer_unordered(512).collect::<Vec<_>>().await);
    results
}
