//! The edges that are slower or faster than usual now.

use cluster::Fallible;
use ppm::{Conditions, Symbols, Timer};
use roads::{Bounds, EdgeIndex};
use serde_json::{Value, json};

use super::conditions::conditions;
use super::held::{json, model_for};
use super::predict::Geometry;
use super::seconds::to_a_tenth;
use crate::node::Node;

/// An edge is shown if it has had more than one vehicle's visit lately, and its time differs by this factor.
const LEAST_VISITS: f32 = 1.2;
const LEAST_FACTOR: f64 = 1.15;
/// Of more, those that differ most are shown.
const MOST_EDGES: usize = 10_000;

struct Unusual {
    edge: EdgeIndex,
    seconds: f64,
    usual_seconds: f64,
}

impl Unusual {
    fn factor(&self) -> f64 {
        (self.seconds / self.usual_seconds).max(self.usual_seconds / self.seconds)
    }
}

/// As GeoJSON. The box is west, south, east and north.
pub(super) fn slow_roads(node: &Node, bbox: Option<[f64; 4]>, at: i64) -> Fallible<Vec<u8>> {
    let model = &model_for(node, "")?.model;
    let roads = model.roads().ok_or(protocol::Refusal::NoRoads)?;
    let bounds = bbox.map_or(roads.bounds(), |[west, south, east, north]| Bounds { west, south, east, north });
    let conditions = Conditions { closed: None, ..conditions(node, model, Some(at), None) };
    let mut usual = Timer::new(model, Some(at));
    let mut present = Timer::new(model, Some(at)).under(&conditions);
    let mut found = Vec::new();
    if let Some(today) = &conditions.today {
        let edges = roads.within(bounds).flat_map(|road| [road].into_iter().chain(roads.edge(road).twin));
        for edge in edges.filter(|&edge| today.traffic.visits(edge) >= LEAST_VISITS) {
            let drive = [Symbols::of_edge(edge)];
            let times = present.total(drive).zip(usual.total(drive));
            found.extend(times.map(|(seconds, usual_seconds)| Unusual { edge, seconds, usual_seconds }));
        }
    }
    found.retain(|unusual| unusual.factor() >= LEAST_FACTOR);
    found.sort_by(|a, b| b.factor().total_cmp(&a.factor()).then(a.edge.cmp(&b.edge)));
    found.dedup_by_key(|unusual| unusual.edge);
    let feature = |&Unusual { edge, seconds, usual_seconds }: &Unusual| {
        let properties = json!({
            "edge": roads.id(edge),
            "name": roads.name(edge),
            "seconds": to_a_tenth(seconds),
            "usual_seconds": to_a_tenth(usual_seconds),
        });
        json!({"type": "Feature", "properties": properties, "geometry": Geometry::line(roads.line([edge]))})
    };
    let features: Value = found.iter().take(MOST_EDGES).map(feature).collect();
    Ok(json(&json!({"type": "FeatureCollection", "time": traces::time::format(at), "features": features})))
}
