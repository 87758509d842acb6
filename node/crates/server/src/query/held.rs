//! This node's model, and a query in its terms.

use std::sync::Arc;

use cluster::{Fallible, Served};
use ppm::{Goal, Model, Query, Stop, Symbol};
use protocol::{Bound, History, Partition, Refusal};
use roads::{Point, Roads, Snap};
use serde::Serialize;

use crate::node::Node;

/// A place that is further from every road is off the map.
const FURTHEST_METRES: f32 = 1000.0;

pub(super) fn json(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(1024);
    serde_json::to_writer(&mut bytes, value).expect("plain data always serialises into memory");
    bytes
}

/// Fails unless this node may answer for an edge. The empty id stands for what every node holds.
pub fn model_for(node: &Node, edge: &str) -> Fallible<Arc<Served>> {
    let (served, ready) = node.replica.model();
    if ready.owns(edge) { Ok(served) } else { Err(node.replica.unserved(Partition::of(edge))) }
}

pub(super) fn with_query<T>(
    node: &Node,
    history: &History,
    answer: impl FnOnce(&Model, &Query) -> Fallible<T>,
) -> Fallible<T> {
    with_query_at(node, history.key(), history, answer)
}

/// The edge whose owner finds the rest of a trip. The way to a known destination needs only what every node holds.
pub fn key_of_rest(history: &History) -> &str {
    if history.to.is_some() { "" } else { history.key() }
}

pub(super) fn with_query_at<T>(
    node: &Node,
    key: &str,
    history: &History,
    answer: impl FnOnce(&Model, &Query) -> Fallible<T>,
) -> Fallible<T> {
    let model = &model_for(node, key)?.model;
    let symbols: Vec<Symbol> = Query::essentials(&history.edges).map(|edge| model.symbols().find(edge)).collect();
    answer(model, &Query::of(history, &symbols))
}

/// The nearest point of the roads. `what` names the place for the client.
pub(super) fn snap(roads: &Roads, [lon, lat]: [f64; 2], what: &str) -> Fallible<Snap> {
    let off_map = |cause: String| Refusal::OffMap { what: what.into(), cause };
    let point = Point::from_degrees(lat, lon).ok_or_else(|| off_map("its degrees are out of range".into()))?;
    let nearest = roads.nearest_few(point, 1, |_| true).pop().ok_or(Refusal::NoRoads)?;
    if nearest.distance <= FURTHEST_METRES {
        return Ok(nearest);
    }
    let hint = if roads.bounds().contains([lat, lon]) { "; latitude and longitude look swapped" } else { "" };
    Err(off_map(format!("the nearest road is {:.1} km away{hint}", nearest.distance / 1000.0)))
}

/// A history that is bound for a known destination.
pub(super) struct Journey<'a> {
    pub goal: Goal<'a>,
    pub from: Symbol,
    /// Fails with this where there is no way.
    pub no_route: Refusal,
}

impl<'a> Journey<'a> {
    /// None where the destination is not known.
    pub fn of(model: &'a Model, history: &History, query: &Query) -> Fallible<Option<Self>> {
        let Some(bound) = &history.to else { return Ok(None) };
        let known = |id: &str| {
            let cause = "it is not on the roads, and no learned trip has driven it".into();
            model.symbols().known(id).ok_or_else(|| Refusal::OffMap { what: format!("the edge {id:?}"), cause })
        };
        let stops = match bound {
            Bound::Edge(id) => vec![Stop::end_of(known(id)?)],
            Bound::Place(place) => {
                let roads = model.roads().ok_or(Refusal::NoRoads)?;
                Stop::both_ways(roads, snap(roads, *place, "the destination")?)
            }
        };
        let from = known(history.key())?;
        let no_route = Refusal::NoRoute { from: history.key().into() };
        Ok(Some(Self { goal: Goal::new(model, query.history, stops, history.vehicle.as_deref()), from, no_route }))
    }
}
