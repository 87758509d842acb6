//! The closures and the traffic that a query's drive meets.

use std::sync::Arc;

use ppm::{ClosedEdges, Conditions, Model, Today};
use protocol::Time;
use serde_json::Value;
use traces::time::Clock;

use crate::clock::now;
use crate::node::Node;

/// A client's `at`, in Unix milliseconds.
pub fn parse_at(node: &Node, at: &Value) -> Result<i64, &'static str> {
    if at.as_str().is_some_and(|text| text.eq_ignore_ascii_case("now")) {
        return Ok(node.present());
    }
    Clock::default().parse_json(at)
}

/// With no time, those of the present.
pub(super) fn closed_edges(node: &Node, model: &Model, at: Option<i64>) -> Option<Arc<ClosedEdges>> {
    let closures = node.replica.view().closures.clone();
    if closures.is_empty() {
        return None;
    }
    node.closed_roads.at(Time(at.unwrap_or_else(|| node.present())), &closures, model.roads()?)
}

fn today(node: &Node, model: &Model, at: i64, vehicle: Option<&str>) -> Option<Today> {
    let seen = vehicle.and_then(|vehicle| node.live.board().get(vehicle).cloned());
    let is_of_replay = seen.as_ref().is_some_and(|seen| seen.is_replayed && Today::is_near(at, seen.fix.time));
    let is_replayed = is_of_replay || !Today::is_near(at, now().0) || node.live.is_only_replay();
    let traffic = node.live.traffic(is_replayed).filter(|traffic| Today::is_near(at, traffic.time));
    let traffic = traffic.or_else(|| node.live.traffic(false))?;
    if !traffic.is_of(model.roads()?) {
        return None;
    }
    let mut today = Today::new(traffic, at)?;
    today.own_pace = seen.map_or(1.0, |seen| seen.pace.at(at));
    Some(today)
}

/// For a drive that begins at a time. With none, there is no traffic.
pub fn conditions(node: &Node, model: &Model, at: Option<i64>, vehicle: Option<&str>) -> Conditions {
    Conditions { closed: closed_edges(node, model, at), today: at.and_then(|at| today(node, model, at, vehicle)) }
}
