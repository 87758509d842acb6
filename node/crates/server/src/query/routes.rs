//! Whole routes. The owner of the history's last edge finds them from similar trips, and any node searches for a
//! known destination. Failing that, a walk goes to each owner in turn, which takes it as far as its own edges reach.

use std::sync::Arc;

use cluster::Fallible;
use ppm::Walk;
use protocol::{History, Matched, Method, Question, decode, encode};
use roads::{EdgeIndex, Roads};
use serde::Serialize;
use utoipa::ToSchema;

use super::ask::ask_owner;
use super::held::key_of_rest;
use super::predict::{Geometry, MatchedSchema};
use super::seconds::{RouteTiming, Seconds};
use crate::node::Node;

pub const MAX_STEPS: usize = 1000;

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
    /// False where `steps` cut it short. Its time is then not one of arrival.
    complete: bool,
    #[serde(flatten)]
    pub(super) seconds: Seconds,
    #[serde(flatten)]
    pub(super) timing: RouteTiming,
    /// The streets, in order.
    names: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    geometry: Option<Geometry>,
}

impl Route {
    fn new(found: ppm::Route, at: Option<i64>, roads: Option<&Roads>, is_drawn: bool) -> Self {
        let ppm::Route { edges, probability, is_complete, time } = found;
        let seconds = Seconds::in_tenths(time);
        let timing = RouteTiming::new(time, at);
        let mut route =
            Self { edges, probability, complete: is_complete, seconds, timing, names: Vec::new(), geometry: None };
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

/// With no `steps`, routes are whole.
pub async fn routes(node: &Arc<Node>, mut history: History, steps: Option<usize>) -> Fallible<Routes> {
    let matched = history.matched.take();
    let mut found: Vec<ppm::Route> = Vec::new();
    let mut model_empty = None;
    if history.method == Method::Blend || history.to.is_some() || history.outset.is_some() {
        let question = Question::Routes { history: history.clone(), steps: steps.unwrap_or(usize::MAX) };
        found = decode(&ask_owner(node, key_of_rest(&history), question).await?)?;
    }
    if found.is_empty() && history.outset.is_none() {
        let mut walk = Walk::new(History { top: history.top.max(1), ..history.clone() }, steps.unwrap_or(MAX_STEPS));
        while let Some(edge) = walk.waits_for().map(str::to_owned) {
            walk = decode(&ask_owner(node, &edge, Question::Walk(encode(&walk).into())).await?)?;
        }
        model_empty = walk.found_model_empty().then_some(true);
        found = walk.routes();
    }
    let maps = node.replica.maps();
    let describe = |route| Route::new(route, history.at, maps.roads.as_deref(), history.geometry);
    Ok(Routes { routes: found.into_iter().take(history.top).map(describe).collect(), model_empty, matched })
}
