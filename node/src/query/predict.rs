//! Predictions from this node's part of the model.

use std::borrow::Cow;
use std::collections::BTreeMap;

use ppm::{BOUNDARY, Ending, Method, Model, Prediction, Query, Symbol, Walk};
use protocol::Partition;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use utoipa::ToSchema;
use zones::Lookup;

use crate::node::Node;
use crate::problem::Outcome;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum MethodName {
    Blend,
    PpmC,
    Paper,
}

/// A checked query.
#[derive(Clone, Serialize, Deserialize)]
pub struct History {
    pub edges: Vec<String>,
    pub from_start: bool,
    pub vehicle: Option<String>,
    pub method: Method,
    pub top: usize,
    pub geometry: bool,
    pub matched: Option<Matched>,
}

/// The edges that the query's points were matched to.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Matched {
    pub edges: Vec<String>,
    pub confidence: f32,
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

impl History {
    pub fn key(&self) -> &str {
        self.edges.last().map_or("", |edge| edge)
    }
}

fn json(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(1024);
    serde_json::to_writer(&mut bytes, value).expect("plain data always serialises into memory");
    bytes
}

impl Node {
    fn with_query<T>(&self, history: &History, answer: impl FnOnce(&Model, &Query) -> T) -> Outcome<T> {
        let (model, ready) = self.replica.model();
        if !ready.owns(history.key()) {
            return Err(self.replica.unserved(Partition::of(history.key())).into());
        }
        // Only the origin and the longest context matter.
        let recent = history.edges.iter().skip(history.edges.len().saturating_sub(model.shape().order).max(1));
        let symbols: Vec<Symbol> =
            history.edges.first().into_iter().chain(recent).map(|edge| model.symbols().find(edge)).collect();
        Ok(answer(
            &model,
            &Query { history: &symbols, from_start: history.from_start, vehicle: history.vehicle.as_deref() },
        ))
    }

    fn basis<'a>(&'a self, model: &Model, history: &'a History) -> Basis<'a> {
        let model_empty = model.is_empty().then_some(true);
        Basis { served_by: self.replica.id(), model_empty, matched: history.matched.as_ref() }
    }

    pub fn next(&self, history: &History) -> Outcome<Vec<u8>> {
        self.with_query(history, |model, query| {
            let (mut prediction, mut best) = (Prediction::default(), Vec::new());
            model.predict(query, history.method, &mut prediction);
            prediction.top(model, if model.is_empty() { 0 } else { history.top }, &mut best);
            let describe = |(symbol, probability)| {
                let road = model.symbols().on_roads(symbol);
                let geometry =
                    road.filter(|_| history.geometry).map(|(roads, edge)| Geometry::line(roads.line([edge])));
                NextEdge {
                    edge: model.symbols().name(symbol),
                    probability,
                    name: road.and_then(|(roads, edge)| roads.name(edge)),
                    geometry,
                }
            };
            json(&Next {
                next: best.into_iter().map(describe).collect(),
                end: prediction.end,
                order: prediction.order,
                basis: self.basis(model, history),
            })
        })
    }

    pub fn next_of_each(&self, histories: &[History]) -> Vec<Outcome<ByteBuf>> {
        histories.iter().map(|history| self.next(history).map(ByteBuf::from)).collect()
    }

    pub(super) fn walk(&self, mut walk: Walk) -> Outcome<Walk> {
        let (model, ready) = self.replica.model();
        if let Some(edge) = walk.waits_for().filter(|edge| !ready.owns(edge)) {
            return Err(self.replica.unserved(Partition::of(edge)).into());
        }
        walk.advance(&model, |edge| ready.owns(edge));
        Ok(walk)
    }

    pub(super) fn destinations(&self, history: &History, zones: Option<&str>) -> Outcome<Vec<u8>> {
        let zones = zones.map(|name| self.zones(name)).transpose()?;
        self.with_query(history, |model, query| {
            let (endings, symbols) = (model.endings(query), model.symbols());
            let zones_of = |edge| {
                let mut found = Vec::new();
                zones
                    .iter()
                    .zip(symbols.position(edge))
                    .for_each(|(zones, at)| zones.index.find(at.lon_lat(), &mut found));
                found.into_iter().filter_map(|zone| Some(zones.as_ref()?.set.zones[zone as usize].id.as_str()))
            };
            let destination = |ppm::Place { ending: Ending { edge, probability, seconds }, radius }| {
                let place = symbols.on_roads(edge).map(|(roads, at)| {
                    let [lon, lat] = roads.edge(at).end.lon_lat();
                    Place { lat, lon, radius: radius.round(), name: roads.name(at), zone: zones_of(edge).next() }
                });
                Destination { edge: symbols.name(edge), probability, seconds: seconds.map(f64::round), place }
            };
            let mut by_zone = BTreeMap::<_, Vec<Ending>>::new();
            endings.iter().for_each(|ending| {
                zones_of(ending.edge).for_each(|zone| by_zone.entry(zone).or_default().push(*ending))
            });
            let chance = |(zone, endings): (_, Vec<Ending>)| {
                let sum = Ending::together(BOUNDARY, endings.into_iter());
                ZoneChance { zone, probability: sum.probability, seconds: sum.seconds.map(f64::round) }
            };
            let mut chances: Vec<_> = by_zone.into_iter().map(chance).collect();
            chances.sort_by(|a, b| b.probability.total_cmp(&a.probability));
            json(&Destinations {
                destinations: model.places(&endings, history.top).into_iter().map(destination).collect(),
                zones: zones.is_some().then_some(chances),
                basis: self.basis(model, history),
            })
        })
    }
}
