//! Route search. The walk goes to each owner in turn, which takes it as far as its own edges reach.

use std::sync::Arc;

use cluster::Fallible;
use ppm::Walk;
use protocol::{History, Matched, Question, decode, encode};
use roads::{EdgeIndex, Roads};
use serde::Serialize;
use utoipa::ToSchema;

use super::ask::ask_owner;
use super::predict::{Geometry, MatchedSchema};
use crate::node::Node;

#[derive(Serialize, ToSchema)]
pub struct Routes {
    pub routes: Vec<Route>,
    #[serde(skip_serializing_if = "Option::is_none")]
    model_empty: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<MatchedSchema>)]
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

impl Route {
    fn new(ppm::Route { edges, probability, seconds, .. }: ppm::Route, roads: Option<&Roads>, is_drawn: bool) -> Self {
        let seconds = seconds.map(|seconds| (seconds * 10.0).round() / 10.0);
        let mut route = Self { edges, probability, seconds, names: Vec::new(), geometry: None };
        if let Some(roads) = roads
            && let Some(edges) = route.edges.iter().map(|id| roads.find(id)).collect::<Option<Vec<EdgeIndex>>>()
        {
            route.names = edges.iter().filter_map(|&edge| roads.name(edge)).map(String::from).collect();
            route.names.dedup();
            route.geometry = is_drawn.then(|| Geometry::line(roads.line(edges)));
        }
        route
    }
}

pub async fn routes(node: &Arc<Node>, history: History, steps: usize) -> Fallible<Routes> {
    let History { edges, from_start, vehicle, method, top, geometry, matched } = history;
    let mut walk = Walk::new(&edges, from_start, vehicle, method, steps, top.max(1));
    while let Some(edge) = walk.waits_for().map(str::to_owned) {
        walk = decode(&ask_owner(node, &edge, Question::Walk(encode(&walk).into())).await?)?;
    }
    let maps = node.replica.maps();
    let model_empty = walk.found_model_empty().then_some(true);
    let routes = walk.routes().into_iter().take(top).map(|route| Route::new(route, maps.roads.as_deref(), geometry));
    Ok(Routes { routes: routes.collect(), model_empty, matched })
}
