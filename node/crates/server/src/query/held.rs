//! This node's model, and a query in its terms.

use std::sync::Arc;

use cluster::{Fallible, Served};
use ppm::{Model, Query, Symbol};
use protocol::{History, Partition};
use serde::Serialize;

use super::conditions::conditions;
use crate::node::Node;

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

/// For an answer that has no route and no time.
pub(super) fn with_usual_query<T>(
    node: &Node,
    history: &History,
    answer: impl FnOnce(&Model, &Query) -> Fallible<T>,
) -> Fallible<T> {
    let model = &model_for(node, history.key())?.model;
    answer(model, &Query::of(history, &symbols(model, history), Default::default()))
}

fn symbols(model: &Model, history: &History) -> Vec<Symbol> {
    Query::essentials(&history.edges).map(|edge| model.symbols().find(edge)).collect()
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
    let conditions = conditions(node, model, history.at, history.vehicle.as_deref());
    answer(model, &Query::of(history, &symbols(model, history), &conditions))
}
