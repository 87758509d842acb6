//! Next edges, routes and destinations.

use std::sync::Arc;

use actix_web::{HttpRequest, get, post};
use protocol::{Bound, History, Question};
use serde::de::value::SeqAccessDeserializer;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use super::access::{Can, PREDICT, READ};
use super::body::Body;
use super::matches::{GpsPoint, GpsPoints, history_of};
use super::reply::{Response, Shared, json_bytes};
use super::roads::Position;
use super::unknown::Ignored;
use crate::lenient::{Capped, Id, Scalar};
use crate::node::Node;
use crate::problem::{Outcome, Problem};
use crate::query::{self, Destinations, MAX_STEPS, MethodName, Next, PreferName, Routes};

const MAX_HISTORY: usize = 4096;
const USUAL_STEPS: usize = 50;
const MAX_BATCH: usize = 10_000;
/// The most edges that one batch may ask for, over all its queries.
const MAX_BATCH_ANSWERS: usize = 200_000;

/// A list of ids, or text with commas between them. An untagged enum would parse a list twice.
#[derive(Default)]
struct Edges(Capped<String, MAX_HISTORY>);

impl<'de> Deserialize<'de> for Edges {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Edges {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("edge ids as a list of text, or as text with commas between them")
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(Self(Capped::of(text.split([',', ' ']).filter(|id| !id.is_empty()))))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self, A::Error> {
        Capped::deserialize(SeqAccessDeserializer::new(list)).map(Self)
    }
}

#[derive(Default, Deserialize, ToSchema, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Asked {
    /// The edges driven so far, oldest first.
    #[param(value_type = Option<String>)]
    #[schema(value_type = Option<Vec<String>>)]
    edges: Option<Edges>,
    /// In place of `edges`, by POST.
    #[param(ignore, value_type = Option<String>)]
    #[schema(value_type = Option<Vec<GpsPoint>>)]
    points: Option<GpsPoints>,
    /// In place of either, for routes and destinations: where a trip is to begin.
    from_lat: Option<f64>,
    from_lon: Option<f64>,
    /// Whether the drive is a fare.
    occupied: Option<bool>,
    /// Whose habits to use. Needs the role read.
    #[param(value_type = Option<String>)]
    #[schema(value_type = Option<String>)]
    vehicle: Option<Id>,
    /// Whether the history begins where the trip did.
    from_start: Option<bool>,
    /// The time at the end of the history: `now`, RFC 3339, or seconds or milliseconds since 1970. By default that of the
    /// last point; with none, times are the mean over all hours. Near the present, today's traffic counts.
    #[serde(default)]
    #[param(value_type = Option<String>)]
    #[schema(value_type = Value)]
    at: Scalar,
    /// The destination, if it is known: an edge, or a place.
    to_edge: Option<String>,
    to_lat: Option<f64>,
    to_lon: Option<f64>,
    /// Which way to it. The setting prefer gives the default.
    prefer: Option<PreferName>,
    /// The cluster's model by default.
    method: Option<MethodName>,
    /// How many answers: 5 edges, 1 route or 5 destinations by default.
    top: Option<usize>,
    /// The longest route, in edges; 50 by default, and whole where the destination is known.
    steps: Option<usize>,
    /// For destinations: a zone set, to get the probability of each zone.
    zones: Option<String>,
    /// False leaves geometry out.
    geometry: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Destination {
    /// The destination, if it is known: an edge, or a place.
    to_edge: Option<String>,
    to_lat: Option<f64>,
    to_lon: Option<f64>,
    /// Which way to it. The setting prefer gives the default.
    pub prefer: Option<PreferName>,
}

impl Destination {
    pub fn checked(self) -> Outcome<Option<Bound>> {
        match (self.to_edge, self.to_lat, self.to_lon) {
            (None, None, None) => Ok(None),
            (Some(edge), None, None) => {
                traces::check_edge(&edge).map_err(|cause| Problem::invalid(format!("to_edge: {cause}")))?;
                Ok(Some(Bound::Edge(edge)))
            }
            (None, Some(lat), Some(lon)) => Ok(Some(Bound::Place(Position { lat, lon }.point()?.lon_lat()))),
            _ => Err(Problem::invalid("give to_edge, or both to_lat and to_lon")),
        }
    }
}

/// How many answers a kind of query gives by default, and at most.
struct Top {
    usual: usize,
    most: usize,
    takes_outset: bool,
}

const TOP_EDGES: Top = Top { usual: 5, most: 10_000, takes_outset: false };
const TOP_ROUTES: Top = Top { usual: 1, most: 32, takes_outset: true };
const TOP_PLACES: Top = Top { usual: 5, most: 100, takes_outset: true };

impl Asked {
    async fn checked(self, node: &Arc<Node>, caller: Can<PREDICT>, limits: Top) -> Outcome<History> {
        let vehicle = self.vehicle.map(|Id(vehicle)| vehicle).filter(|vehicle| !vehicle.is_empty());
        if vehicle.is_some() {
            caller.need(READ)?;
        }
        let method = query::method(node.replica.view().settings, self.method)?;
        let top = self.top.unwrap_or(limits.usual);
        Problem::check_limit("top", top, limits.most)?;
        let prefer = PreferName::or_usual(self.prefer, node);
        let Self { to_edge, to_lat, to_lon, .. } = self;
        let to = Destination { to_edge, to_lat, to_lon, prefer: None }.checked()?;
        let at = (!self.at.0.is_null()).then(|| query::parse_at(node, &self.at.0)).transpose();
        let mut at = at.map_err(|cause| Problem::invalid(format!("at: {cause}")))?;
        let mut position = None;
        let (edges, matched) = match (self.edges, self.points) {
            (Some(_), Some(_)) => return Err(Problem::invalid("give edges or points, not both")),
            (None, Some(points)) => {
                let (matched, last) = node.compute(move |node| history_of(node, points)).await?;
                at = at.or(last.is_timed().then_some(last.time));
                position = Some(last.at.lon_lat());
                (matched.edges.clone(), Some(matched))
            }
            (edges, None) => {
                let edges = edges.unwrap_or_default().0.within_limit("edges")?;
                edges.iter().try_for_each(|edge| traces::check_edge(edge)).map_err(Problem::invalid)?;
                (edges, None)
            }
        };
        let outset = match (self.from_lat, self.from_lon) {
            (None, None) => None,
            (Some(lat), Some(lon)) if edges.is_empty() && matched.is_none() => {
                Some(Position { lat, lon }.point()?.lon_lat())
            }
            _ => return Err(Problem::invalid("give both from_lat and from_lon, and then no edges or points")),
        };
        if outset.is_some() && !limits.takes_outset {
            return Err(Problem::invalid(
                "from_lat and from_lon are for /v1/predict/route and /v1/predict/destination",
            ));
        }
        if to.is_some() && edges.is_empty() && outset.is_none() {
            return Err(Problem::invalid("a destination needs a start: give edges or points"));
        }
        let from_start = self.from_start.unwrap_or(false);
        let geometry = self.geometry.unwrap_or(true);
        Ok(History {
            edges,
            from_start,
            vehicle,
            at,
            occupied: self.occupied,
            to,
            prefer,
            position,
            outset,
            method,
            top,
            geometry,
            matched,
        })
    }
}

async fn answer_next(node: &Arc<Node>, caller: Can<PREDICT>, (asked, ignored): (Asked, Ignored)) -> Response {
    let history = asked.checked(node, caller, TOP_EDGES).await?;
    Ok(json_bytes(ignored.name_in(query::ask_next(node, history).await?)))
}

async fn answer_routes(node: &Arc<Node>, caller: Can<PREDICT>, (asked, ignored): (Asked, Ignored)) -> Response {
    let steps = asked.steps;
    Problem::check_limit("steps", steps.unwrap_or(0), MAX_STEPS)?;
    let history = asked.checked(node, caller, TOP_ROUTES).await?;
    let steps = steps.or((history.to.is_none() && history.outset.is_none()).then_some(USUAL_STEPS));
    let routes = query::routes(node, history, steps).await?;
    Ok(json_bytes(ignored.name_in(serde_json::to_vec(&routes).map_err(Problem::invalid)?)))
}

async fn answer_destinations(
    node: &Arc<Node>,
    caller: Can<PREDICT>,
    (mut asked, ignored): (Asked, Ignored),
) -> Response {
    let zones = asked.zones.take();
    let history = asked.checked(node, caller, TOP_PLACES).await?;
    let edge = query::key_of_rest(&history).to_owned();
    Ok(json_bytes(ignored.name_in(query::ask_owner(node, &edge, Question::Destinations { history, zones }).await?)))
}

/// The most probable next edges
#[utoipa::path(params(Asked), responses((status = 200, body = Next)))]
#[get("/v1/predict")]
pub async fn next(caller: Can<PREDICT>, node: Shared, request: HttpRequest) -> Response {
    answer_next(&node, caller, Ignored::from_query(&request)?).await
}

/// The most probable next edges, after edges or GPS points
#[utoipa::path(request_body = Asked, responses((status = 200, body = Next)))]
#[post("/v1/predict")]
pub async fn next_posted(caller: Can<PREDICT>, node: Shared, request: HttpRequest, body: Body) -> Response {
    answer_next(&node, caller, body.query(Ignored::parameters(&request))?).await
}

/// The most probable continuations of a trip
#[utoipa::path(params(Asked), responses((status = 200, body = Routes)))]
#[get("/v1/predict/route")]
pub async fn route(caller: Can<PREDICT>, node: Shared, request: HttpRequest) -> Response {
    answer_routes(&node, caller, Ignored::from_query(&request)?).await
}

/// The most probable continuations, after edges or GPS points
#[utoipa::path(request_body = Asked, responses((status = 200, body = Routes)))]
#[post("/v1/predict/route")]
pub async fn route_posted(caller: Can<PREDICT>, node: Shared, request: HttpRequest, body: Body) -> Response {
    answer_routes(&node, caller, body.query(Ignored::parameters(&request))?).await
}

/// Where and when a trip probably ends
#[utoipa::path(params(Asked), responses((status = 200, body = Destinations)))]
#[get("/v1/predict/destination")]
pub async fn destination(caller: Can<PREDICT>, node: Shared, request: HttpRequest) -> Response {
    answer_destinations(&node, caller, Ignored::from_query(&request)?).await
}

/// Where and when a trip probably ends, after edges or GPS points
#[utoipa::path(request_body = Asked, responses((status = 200, body = Destinations)))]
#[post("/v1/predict/destination")]
pub async fn destination_posted(caller: Can<PREDICT>, node: Shared, request: HttpRequest, body: Body) -> Response {
    answer_destinations(&node, caller, body.query(Ignored::parameters(&request))?).await
}

#[derive(Deserialize, ToSchema)]
struct Batch<'a> {
    #[serde(borrow)]
    #[schema(value_type = Vec<Asked>)]
    queries: Capped<&'a RawValue, MAX_BATCH>,
}

/// Many next-edge queries at once
///
/// `results` has an answer or a problem for each query, in order.
#[utoipa::path(request_body = Batch, responses((status = 200, body = Object)))]
#[post("/v1/predict/batch")]
pub async fn batch(caller: Can<PREDICT>, node: Shared, request: HttpRequest, body: Body) -> Response {
    let (Batch { queries }, ignored_in_batch) = body.query(Ignored::parameters(&request))?;
    let queries = queries.within_limit("queries")?;
    let mut results = vec![Ok(Vec::new()); queries.len()];
    let mut ignored = Vec::new();
    let mut histories = Vec::new();
    for (place, query) in queries.into_iter().enumerate() {
        let (history, ignored_here) = match Ignored::from_json::<Asked>(query.get().as_bytes()) {
            Ok((asked, ignored)) => (asked.checked(&node, caller, TOP_EDGES).await, ignored),
            Err(cause) => (Err(Problem::invalid(cause)), Ignored::default()),
        };
        ignored.push(ignored_here);
        match history {
            Ok(history) => histories.push((place, history)),
            Err(problem) => results[place] = Err(problem),
        }
    }
    let answers = histories.iter().map(|(_, history)| history.top).sum();
    Problem::check_limit("the sum of top over the queries", answers, MAX_BATCH_ANSWERS)?;
    for (place, answer) in query::ask_next_of_each(&node, histories).await {
        results[place] = answer.map(|answer| ignored[place].name_in(answer)).map_err(Problem::from);
    }
    let as_json =
        |result: Outcome<Vec<u8>>| result.unwrap_or_else(|problem| serde_json::json!(problem).to_string().into());
    let results: Vec<_> = results.into_iter().map(as_json).collect();
    Ok(json_bytes(ignored_in_batch.name_in([b"{\"results\":[", &results.join(&b',')[..], b"]}"].concat())))
}
