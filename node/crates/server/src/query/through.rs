//! The likeliest trip through some points, each of which stands for any road near it, in either direction.

use cluster::Fallible;
use ppm::{Avoided, Path, Planner, Stop, Symbol, Symbols};
use protocol::{Prefer, Refusal};
use roads::{Point, Roads, Wish};
use serde::{Deserialize, Serialize};

use super::conditions::conditions;
use super::held::model_for;
use super::ways::{Ways, place};
use crate::node::Node;

/// A point stands for so many roads, of those at most so many metres further than the nearest.
const MOST_ROADS: usize = 8;
const LEEWAY: f32 = 45.0;
/// Each metre from a point to its road costs as much as so many of driving.
const MISS_COST: f64 = 2.0;
/// A trip that drives fewer metres of its first or last edge only touches the corner.
const CORNER_METRES: f64 = 25.0;

#[derive(Serialize, Deserialize)]
pub struct Through {
    /// The trip goes on from the end of this edge.
    pub after: Option<String>,
    pub points: Vec<Point>,
}

/// The best way so far that ends at one stop.
#[derive(Clone)]
struct Way {
    edges: Vec<Symbol>,
    /// The share of its first edge at which it begins.
    from: f64,
    end: Stop,
    cost: f64,
}

fn length(roads: &Roads, edge: Symbol) -> f64 {
    roads.edge(Symbols::edge_of(edge)).length.into()
}

/// Each with the cost of its distance from the point.
fn candidates(roads: &Roads, point: Point) -> Fallible<Vec<(Stop, f64)>> {
    let nearest = place(roads, point.lon_lat(), "a point")?.sides[0].distance;
    let mut stops = Vec::new();
    for snap in roads.places(point, Wish { radius: nearest + LEEWAY, ..Wish::default() }, MOST_ROADS) {
        let stop = Stop::at(roads, snap);
        let both_ways = [stop].into_iter().chain(stop.reversed(roads));
        stops.extend(both_ways.map(|stop| (stop, MISS_COST * f64::from(snap.distance))));
    }
    Ok(stops)
}

impl Way {
    fn at(end: Stop, cost: f64) -> Self {
        Self { edges: vec![end.edge], from: end.share, end, cost }
    }

    fn cost_with(&self, path: &Path, roads: &Roads) -> f64 {
        self.cost + path.stretches().map(|stretch| stretch.share * length(roads, stretch.edge)).sum::<f64>()
    }
}

/// Of the ways, which are in the order of their costs, the one that is cheapest once it has gone on to a stop.
fn best_to(planner: Planner, roads: &Roads, ways: &[Way], stop: Stop) -> Option<Way> {
    let position =
        |stop: Stop| roads.point_at(Symbols::edge_of(stop.edge), (stop.share * length(roads, stop.edge)) as f32);
    let mut best: Option<Way> = None;
    for way in ways {
        let least_cost = way.cost + position(way.end).haversine(position(stop));
        if best.as_ref().is_some_and(|best| best.cost <= least_cost) {
            continue;
        }
        let Some(path) = planner.path(&way.edges, &[way.end], &[stop]) else { continue };
        let cost = way.cost_with(&path, roads);
        if best.as_ref().is_none_or(|best| cost < best.cost) {
            best =
                Some(Way { edges: [&way.edges, &path.edges[1..]].concat(), from: way.from, end: path.ends()[1], cost });
        }
    }
    best
}

fn best_way(planner: Planner, roads: &Roads, mut ways: Vec<Way>, points: &[Point]) -> Fallible<Way> {
    for &point in points {
        let mut next = Vec::new();
        for (stop, miss) in candidates(roads, point)? {
            let way = if ways.is_empty() { Some(Way::at(stop, 0.0)) } else { best_to(planner, roads, &ways, stop) };
            next.extend(way.map(|way| Way { cost: way.cost + miss, ..way }));
        }
        if next.is_empty() {
            let from = ways.first().map(|way| roads.id(Symbols::edge_of(way.end.edge)));
            return Err(Refusal::NoRoute { from: from.unwrap_or_default() });
        }
        next.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        ways = next;
    }
    ways.into_iter().next().ok_or_else(|| Refusal::Invalid("give at least one point".into()))
}

/// The ids of its edges, without that of `after`.
pub(super) fn edges(node: &Node, Through { after, points }: Through) -> Fallible<Vec<String>> {
    let model = &model_for(node, "")?.model;
    let roads = model.roads().ok_or(Refusal::NoRoads)?;
    let unknown =
        |id: &String| Refusal::OffMap { what: format!("the edge {id:?}"), cause: "it is not on the roads".into() };
    let first = after.as_ref().map(|id| roads.find(id).ok_or_else(|| unknown(id))).transpose()?;
    let start = Vec::from_iter(first.map(|edge| Way::at(Stop::end_of(Symbols::of_edge(edge)), 0.0)));
    let conditions = conditions(node, model, None, None);
    let ways = Ways::new(node, model, &conditions);
    let Way { mut edges, from, end, .. } =
        ways.plan(Prefer::Likeliest, Avoided::default(), |planner| best_way(planner, roads, start, &points))?;
    if edges.len() > 1 && end.share * length(roads, end.edge) < CORNER_METRES && end.share < 0.5 {
        edges.pop();
    }
    let only_touches_first = edges.len() > 1 && (1.0 - from) * length(roads, edges[0]) < CORNER_METRES && from > 0.5;
    let skipped = usize::from(first.is_some() || only_touches_first);
    Ok(edges[skipped..].iter().map(|&edge| roads.id(Symbols::edge_of(edge))).collect())
}
