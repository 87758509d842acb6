//! Predictions from this node's part of the model.

use std::borrow::Cow;

use cluster::Fallible;
use ppm::{Method, Model, Prediction, Predictor, Query, Route, Walk};
use protocol::{Answer, History, Matched, ModelKind, Partition, Prefer, Refusal, Settings};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use utoipa::ToSchema;

use super::conditions::conditions;
use super::held::{json, key_of_rest, with_query_at, with_usual_query};
use super::outset;
use super::ways::Journey;
use crate::node::Node;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum MethodName {
    Blend,
    PpmC,
    Paper,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[schema(as = Prefer)]
pub enum PreferName {
    Likeliest,
    Fastest,
}

impl PreferName {
    /// The one that was asked for, or the node's own.
    pub fn or_usual(asked: Option<Self>, node: &Node) -> Prefer {
        match asked {
            None => node.settings.prefer,
            Some(Self::Likeliest) => Prefer::Likeliest,
            Some(Self::Fastest) => Prefer::Fastest,
        }
    }
}

/// The edges that the query's points were matched to.
#[derive(ToSchema)]
#[schema(as = Matched)]
#[expect(dead_code, reason = "it describes the protocol's type in the OpenAPI document")]
pub struct MatchedSchema {
    edges: Vec<String>,
    confidence: f32,
}

/// The method that was asked for, or the cluster's own.
pub fn method(settings: Settings, asked: Option<MethodName>) -> Fallible<Method> {
    match (asked, settings.model) {
        (None | Some(MethodName::Paper), ModelKind::Paper) => Ok(Method::Frequency(settings.order)),
        (Some(MethodName::Paper), _) | (_, ModelKind::Paper) => Err(Refusal::Invalid(format!(
            "the paper's model is counted differently from the others, and this cluster's is {}",
            settings.model
        ))),
        (Some(MethodName::PpmC), _) | (None, ModelKind::PpmC) => Ok(Method::PpmC(settings.order)),
        _ => Ok(Method::Blend),
    }
}

/// A GeoJSON line of `[lon, lat]`.
#[derive(Serialize, ToSchema)]
pub struct Geometry {
    #[serde(rename = "type")]
    kind: &'static str,
    coordinates: Vec<[f64; 2]>,
}

impl Geometry {
    pub fn line(coordinates: Vec<[f64; 2]>) -> Self {
        Self { kind: "LineString", coordinates }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Next<'a> {
    next: Vec<NextEdge<'a>>,
    /// The chance that the trip ends here.
    end: f64,
    /// The longest context found.
    order: usize,
    /// How often learned trips drove the history's last edge.
    evidence: u64,
    #[serde(flatten)]
    basis: Basis<'a>,
}

/// What an answer rests on.
#[derive(Serialize, ToSchema)]
pub(super) struct Basis<'a> {
    /// The id of the node that answered, and its name.
    served_by: &'a str,
    served_by_name: &'a str,
    /// Present, and true, while nothing has been learned.
    #[serde(skip_serializing_if = "Option::is_none")]
    model_empty: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<MatchedSchema>)]
    matched: Option<&'a Matched>,
}

#[derive(Serialize, ToSchema)]
struct NextEdge<'a> {
    edge: Cow<'a, str>,
    /// Given that the trip goes on.
    probability: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    geometry: Option<Geometry>,
}

impl<'a> Basis<'a> {
    pub fn new(node: &'a Node, model: &Model, history: &'a History) -> Self {
        let model_empty = model.is_empty().then_some(true);
        Self {
            served_by: node.replica.id(),
            served_by_name: &node.settings.name,
            model_empty,
            matched: history.matched.as_ref(),
        }
    }
}

pub(super) fn next(node: &Node, history: &History) -> Fallible<Vec<u8>> {
    let answer = |model: &Model, query: &Query| {
        let mut prediction = Prediction::default();
        Predictor::new(model).predict(query, history.method, &mut prediction);
        if let Some(Journey { goal, path, .. }) = Journey::of(node, model, history, query)? {
            goal.steer(query, &path.edges, &mut prediction);
        }
        let mut best = Vec::new();
        prediction.top(model, if model.is_empty() && history.to.is_none() { 0 } else { history.top }, &mut best);
        let describe = |(symbol, probability)| {
            let road = model.symbols().on_roads(symbol);
            let drawn = if history.geometry { road } else { None };
            NextEdge {
                edge: model.symbols().name(symbol),
                probability,
                name: road.and_then(|(roads, edge)| roads.name(edge)),
                geometry: drawn.map(|(roads, edge)| Geometry::line(roads.line([edge]))),
            }
        };
        let next = best.into_iter().map(describe).collect();
        let evidence = query.history.last().map_or(model.trips(), |&edge| model.times_driven(edge));
        Ok(json(&Next {
            next,
            end: prediction.end,
            order: prediction.order,
            evidence,
            basis: Basis::new(node, model, history),
        }))
    };
    if history.to.is_some() {
        with_query_at(node, history.key(), history, answer)
    } else {
        with_usual_query(node, history, answer)
    }
}

pub(super) fn next_of_each(node: &Node, histories: &[History]) -> Vec<Answer> {
    histories.iter().map(|history| next(node, history).map(ByteBuf::from)).collect()
}

/// Empty where no learned trip goes on from the history, and the destination is not known.
pub(super) fn routes(node: &Node, history: &History, steps: usize) -> Fallible<Vec<Route>> {
    with_query_at(node, key_of_rest(history), history, |model, query| match Journey::of(node, model, history, query)? {
        Some(journey) => Ok(vec![journey.route(query.at, steps)]),
        None if history.outset.is_some() => outset::routes(node, model, history, query, steps),
        None => Ok(Route::of_similar_trips(model, query, history.top, steps)),
    })
}

pub(super) fn walk(node: &Node, mut walk: Walk) -> Fallible<Walk> {
    let (served, ready) = node.replica.model();
    if let Some(edge) = walk.waits_for().filter(|edge| !ready.owns(edge)) {
        return Err(node.replica.unserved(Partition::of(edge)));
    }
    let History { at, vehicle, .. } = walk.history();
    let conditions = conditions(node, &served.model, *at, vehicle.as_deref());
    walk.advance(&served.model, &conditions, |edge| ready.owns(edge));
    Ok(walk)
}
