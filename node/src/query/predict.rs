//! Predictions from this node's part of the model.

use std::borrow::Cow;
use std::collections::BTreeMap;

use cluster::{Fallible, NamedZones};
use ppm::{BOUNDARY, Ending, Method, Model, Prediction, Query, Symbol, Walk};
use protocol::{Answer, History, Matched, ModelKind, Partition, Refusal, Settings};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use utoipa::ToSchema;
use zones::Lookup;

use crate::node::Node;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum MethodName {
    Blend,
    PpmC,
    Paper,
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
    #[serde(flatten)]
    basis: Basis<'a>,
}

/// What an answer rests on.
#[derive(Serialize, ToSchema)]
struct Basis<'a> {
    served_by: &'a str,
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

#[derive(Serialize, ToSchema)]
pub struct Destinations<'a> {
    destinations: Vec<Destination<'a>>,
    /// With `zones`: the chance of ending in each, the most probable first.
    #[serde(skip_serializing_if = "Option::is_none")]
    zones: Option<Vec<ZoneChance<'a>>>,
    #[serde(flatten)]
    basis: Basis<'a>,
}

#[derive(Serialize, ToSchema)]
struct Destination<'a> {
    edge: Cow<'a, str>,
    /// Of ending within `radius` metres, and in none of the other places.
    probability: f64,
    seconds: Option<f64>,
    #[serde(flatten)]
    place: Option<Place<'a>>,
}

#[derive(Serialize, ToSchema)]
struct Place<'a> {
    lat: f64,
    lon: f64,
    radius: f32,
    name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    zone: Option<&'a str>,
}

#[derive(Serialize, ToSchema)]
struct ZoneChance<'a> {
    zone: &'a str,
    probability: f64,
    seconds: Option<f64>,
}

fn json(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(1024);
    serde_json::to_writer(&mut bytes, value).expect("plain data always serialises into memory");
    bytes
}

fn with_query<T>(node: &Node, history: &History, answer: impl FnOnce(&Model, &Query) -> T) -> Fallible<T> {
    let (served, ready) = node.replica.model();
    if !ready.owns(history.key()) {
        return Err(node.replica.unserved(Partition::of(history.key())));
    }
    let model = &served.model;
    // Only the origin and the longest context matter.
    let recent = history.edges.iter().skip(history.edges.len().saturating_sub(model.shape().order).max(1));
    let symbols: Vec<Symbol> =
        history.edges.first().into_iter().chain(recent).map(|edge| model.symbols().find(edge)).collect();
    Ok(answer(model, &Query { history: &symbols, from_start: history.from_start, vehicle: history.vehicle.as_deref() }))
}

impl<'a> Basis<'a> {
    fn new(node: &'a Node, model: &Model, history: &'a History) -> Self {
        let model_empty = model.is_empty().then_some(true);
        Self { served_by: node.replica.id(), model_empty, matched: history.matched.as_ref() }
    }
}

pub(super) fn next(node: &Node, history: &History) -> Fallible<Vec<u8>> {
    with_query(node, history, |model, query| {
        let mut prediction = Prediction::default();
        model.predict(query, history.method, &mut prediction);
        let mut best = Vec::new();
        prediction.top(model, if model.is_empty() { 0 } else { history.top }, &mut best);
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
        json(&Next { next, end: prediction.end, order: prediction.order, basis: Basis::new(node, model, history) })
    })
}

pub(super) fn next_of_each(node: &Node, histories: &[History]) -> Vec<Answer> {
    histories.iter().map(|history| next(node, history).map(ByteBuf::from)).collect()
}

pub(super) fn walk(node: &Node, mut walk: Walk) -> Fallible<Walk> {
    let (served, ready) = node.replica.model();
    if let Some(edge) = walk.waits_for().filter(|edge| !ready.owns(edge)) {
        return Err(node.replica.unserved(Partition::of(edge)));
    }
    walk.advance(&served.model, |edge| ready.owns(edge));
    Ok(walk)
}

/// The ids of the zones that cover an edge's end.
fn zones_of<'a>(zones: &'a NamedZones, model: &Model, edge: Symbol) -> Vec<&'a str> {
    let mut found = Vec::new();
    if let Some(end) = model.symbols().position(edge) {
        zones.index.find(end.lon_lat(), &mut found);
    }
    found.into_iter().map(|zone| zones.set.zones[zone as usize].id.as_str()).collect()
}

fn zone_chances<'a>(zones: &'a NamedZones, model: &Model, endings: &[Ending]) -> Vec<ZoneChance<'a>> {
    let mut by_zone = BTreeMap::<&str, Vec<Ending>>::new();
    for ending in endings {
        for zone in zones_of(zones, model, ending.edge) {
            by_zone.entry(zone).or_default().push(*ending);
        }
    }
    let chance = |(zone, endings): (_, Vec<Ending>)| {
        let sum = Ending::together(BOUNDARY, endings.into_iter());
        ZoneChance { zone, probability: sum.probability, seconds: sum.seconds.map(f64::round) }
    };
    let mut chances: Vec<_> = by_zone.into_iter().map(chance).collect();
    chances.sort_by(|a, b| b.probability.total_cmp(&a.probability));
    chances
}

pub(super) fn destinations(node: &Node, history: &History, zones: Option<&str>) -> Fallible<Vec<u8>> {
    let zones = zones.map(|name| node.zones(name)).transpose()?;
    with_query(node, history, |model, query| {
        let endings = model.endings(query);
        let destination = |ppm::Place { ending: Ending { edge, probability, seconds }, radius }| {
            let place = model.symbols().on_roads(edge).map(|(roads, at)| {
                let [lon, lat] = roads.edge(at).end.lon_lat();
                let zone = zones.as_ref().and_then(|zones| zones_of(zones, model, edge).first().copied());
                Place { lat, lon, radius: radius.round(), name: roads.name(at), zone }
            });
            Destination { edge: model.symbols().name(edge), probability, seconds: seconds.map(f64::round), place }
        };
        json(&Destinations {
            destinations: model.places(&endings, history.top).into_iter().map(destination).collect(),
            zones: zones.as_ref().map(|zones| zone_chances(zones, model, &endings)),
            basis: Basis::new(node, model, history),
        })
    })
}
