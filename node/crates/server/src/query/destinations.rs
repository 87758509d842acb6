//! Where and when a trip probably ends, from this node's part of the model.

use std::borrow::Cow;
use std::collections::BTreeMap;

use cluster::{Fallible, NamedZones};
use ppm::{End, Endings, Model, Times};
use protocol::History;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use zones::Lookup;

use super::held::{json, key_of_rest, with_query_at};
use super::outset;
use super::predict::Basis;
use super::seconds::Seconds;
use super::ways::Journey;
use crate::node::Node;

#[derive(Serialize, ToSchema)]
pub struct Destinations<'a> {
    /// Places of walkable size, the most probable first.
    destinations: Vec<Destination<'a>>,
    /// The point with the least expected error. Its radius holds half of the chance.
    #[serde(skip_serializing_if = "Option::is_none")]
    best_guess: Option<Destination<'a>>,
    /// With `zones`: the chance of ending in each, the most probable first.
    #[serde(skip_serializing_if = "Option::is_none")]
    zones: Option<Vec<ZoneChance<'a>>>,
    #[serde(flatten)]
    basis: Basis<'a>,
}

#[derive(Serialize, ToSchema)]
pub struct Destination<'a> {
    edge: Cow<'a, str>,
    /// Of ending within `radius` metres, and in none of the other places.
    probability: f64,
    #[serde(flatten)]
    seconds: Seconds,
    #[serde(flatten)]
    place: Option<Location<'a>>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Place)]
struct Location<'a> {
    #[schema(required = false)]
    lat: f64,
    #[schema(required = false)]
    lon: f64,
    #[schema(required = false)]
    radius: f32,
    name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    zone: Option<&'a str>,
}

#[derive(Serialize, ToSchema)]
struct ZoneChance<'a> {
    zone: &'a str,
    probability: f64,
    #[serde(flatten)]
    seconds: Seconds,
}

/// How one similar trip ended, on the roads.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Ending {
    pub edge: roads::EdgeIndex,
    pub share: f64,
    pub seconds: f64,
}

/// The ids of the zones that cover an end.
fn zones_of(zones: &NamedZones, End(_, point): End) -> Vec<&str> {
    let mut found = Vec::new();
    if let Some(point) = point {
        zones.index.find(point.lon_lat(), &mut found);
    }
    found.into_iter().map(|zone| zones.set.zones[zone as usize].id.as_str()).collect()
}

fn zone_chances<'a>(zones: &'a NamedZones, endings: &Endings) -> Vec<ZoneChance<'a>> {
    let mut by_zone = BTreeMap::<&str, (f64, Vec<usize>)>::new();
    for (number, (end, share, _)) in endings.each().enumerate() {
        for zone in zones_of(zones, end) {
            let (sum, members) = by_zone.entry(zone).or_default();
            *sum += share;
            members.push(number);
        }
    }
    let chance = |(zone, (sum, members)): (_, (f64, Vec<usize>))| ZoneChance {
        zone,
        probability: sum.min(1.0),
        seconds: Seconds::whole(endings.time_to(&members)),
    };
    let mut chances: Vec<_> = by_zone.into_iter().map(chance).collect();
    chances.sort_by(|a, b| b.probability.total_cmp(&a.probability));
    chances
}

fn describe<'a>(found: ppm::Place, model: &'a Model, zones: Option<&'a NamedZones>) -> Destination<'a> {
    let place = model.symbols().on_roads(found.edge).map(|(roads, edge)| {
        let [lon, lat] = roads.edge(edge).end.lon_lat();
        let zone = zones.and_then(|zones| zones_of(zones, End::of(model.symbols(), found.edge)).first().copied());
        Location { lat, lon, radius: found.radius.round(), name: roads.name(edge), zone }
    });
    let edge = model.symbols().name(found.edge);
    Destination { edge, probability: found.probability, seconds: Seconds::whole(found.time), place }
}

pub(super) fn destinations(node: &Node, history: &History, zones: Option<&str>) -> Fallible<Vec<u8>> {
    let zones = zones.map(|name| node.zones(name)).transpose()?;
    let zones = zones.as_deref();
    with_query_at(node, key_of_rest(history), history, |model, query| {
        let (places, best_guess, chances) = match Journey::of(node, model, history, query)? {
            Some(journey) => {
                let route = journey.route(query.at, usize::MAX);
                let edge = route.edges.last().map_or(journey.from, |id| model.symbols().find(id));
                let place = ppm::Place { edge, radius: 0.0, probability: 1.0, time: route.time };
                let certain = |zone| ZoneChance { zone, probability: 1.0, seconds: Seconds::whole(route.time) };
                let chances = zones
                    .map(|zones| zones_of(zones, End::of(model.symbols(), edge)).into_iter().map(certain).collect());
                (vec![place], Some(place), chances)
            }
            None if history.outset.is_some() => {
                let endings = outset::endings(model, history)?;
                let timed = |place| outset::timed(node, model, history, query, place);
                let places = endings.places(history.top).into_iter().map(timed).collect();
                (places, endings.best_guess().map(timed), zones.map(|zones| zone_chances(zones, &endings)))
            }
            None => {
                let endings = Endings::new(model, query);
                (endings.places(history.top), endings.best_guess(), zones.map(|zones| zone_chances(zones, &endings)))
            }
        };
        Ok(json(&Destinations {
            destinations: places.into_iter().take(history.top).map(|place| describe(place, model, zones)).collect(),
            best_guess: best_guess.map(|place| describe(place, model, zones)),
            zones: chances,
            basis: Basis::new(node, model, history),
        }))
    })
}

pub(super) fn endings(node: &Node, history: &History) -> Fallible<Vec<Ending>> {
    with_query_at(node, history.key(), history, |model, query| {
        let ending = |(End(edge, _), share, seconds): (End, f64, Option<f64>)| {
            let (_, edge) = model.symbols().on_roads(edge)?;
            Some(Ending { edge, share, seconds: Times::new(model).to_place(seconds?) })
        };
        Ok(Endings::new(model, query).each().filter_map(ending).collect())
    })
}
