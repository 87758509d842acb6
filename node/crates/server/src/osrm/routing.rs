//! The route service: the way that drivers take or the fastest, with the learned time.

use matching::Visit;
use ppm::{Model, Path, Planner, Stop, Symbol, Symbols, Timer, Times};
use roads::{Place, Roads};
use serde_json::{Value, json};

use super::check_demand;
use super::grammar::Failure;
use super::options::Options;
use super::shapes::{Shapes, waypoint};
use super::snapping::place_all;
use crate::jobs::Demand;
use crate::query::Ways;

/// From where a path ends. The vehicle turns round there only if it may, or must.
fn onward(
    options: &Options,
    planner: Planner,
    roads: &Roads,
    driven: &[Symbol],
    arrived: Stop,
    to: &[Stop],
) -> Option<Path> {
    let either: Vec<Stop> = [arrived].into_iter().chain(arrived.reversed(roads)).collect();
    let straight_on = if options.continues_straight { planner.path(driven, &[arrived], to) } else { None };
    straight_on.or_else(|| planner.path(driven, &either, to))
}

/// From each coordinate to the next.
fn paths(options: &Options, planner: Planner, roads: &Roads, places: &[Place], demand: &Demand) -> Option<Vec<Path>> {
    let mut paths: Vec<Path> = Vec::new();
    let mut driven: Vec<Symbol> = Vec::new();
    for (leg, [from, to]) in places.array_windows().enumerate() {
        check_demand(demand).ok()?;
        let is_last = leg + 2 == places.len();
        let mut stops = Stop::all_of(roads, to);
        // A coordinate on the way is there to choose a road, so no other will do.
        stops.retain(|stop| is_last || !stop.is_spare);
        let path = match paths.last().map(Path::ends) {
            None => planner.path(&[], &Stop::all_of(roads, from), &stops)?,
            Some([_, arrived]) => onward(options, planner, roads, &driven, arrived, &stops)?,
        };
        driven.pop_if(|last| *last == path.edges[0]);
        driven.extend(&path.edges);
        paths.push(path);
    }
    Some(paths)
}

/// Their seconds add up to the time that a query with this destination gives.
fn visits(path: &Path, model: &Model, roads: &Roads, start: Option<i64>) -> Vec<Visit> {
    let each: Vec<f64> = Timer::new(model, start).each(path.stretches()).map(Option::unwrap_or_default).collect();
    let learned: f64 = each.iter().sum();
    let scale = Times::new(model).to_place(learned).seconds / learned.max(f64::MIN_POSITIVE);
    let visit = |(at, (stretch, seconds)): (usize, (ppm::Stretch, f64))| {
        let edge = Symbols::edge_of(stretch.edge);
        let length = roads.edge(edge).length;
        let from = if at == 0 { path.from } else { 0.0 };
        Visit {
            edge,
            from: from as f32 * length,
            to: (from + stretch.share) as f32 * length,
            seconds: (scale * seconds) as f32,
        }
    };
    path.stretches().zip(each).enumerate().map(visit).collect()
}

pub fn answer(options: &Options, ways: Ways, roads: &Roads, demand: &Demand) -> Result<Value, Failure> {
    let model = ways.model;
    let places = place_all(options, roads, demand)?;
    let paths = ways.plan(options.prefer, options.avoided, |planner| paths(options, planner, roads, &places, demand));
    let paths = paths.ok_or(Failure::new("NoRoute", "Impossible route between points"))?;
    let mut legs: Vec<Vec<Visit>> = Vec::new();
    let mut time = options.at;
    for (from, path) in paths.iter().enumerate() {
        let visits = visits(path, model, roads, time);
        time = time.map(|time| time + (1000.0 * visits.iter().map(|visit| visit.seconds).sum::<f32>()) as i64);
        match legs.last_mut().filter(|_| !options.is_waypoint(from)) {
            Some(leg) => extend(leg, visits),
            None => legs.push(visits),
        }
    }
    let route = Shapes { options, roads }.route(&legs.concat(), &legs);
    let passed = |&point: &usize| {
        let stop = if point == 0 { paths[0].ends()[0] } else { paths[point - 1].ends()[1] };
        let Place { sides, spares } = &places[point];
        let used = sides.iter().chain(spares).find(|side| Symbols::of_edge(side.edge) == stop.edge);
        waypoint(roads, *used.unwrap_or(&sides[0]))
    };
    let waypoints: Vec<Value> = options.waypoints.iter().map(passed).collect();
    Ok(json!({"code": "Ok", "routes": [route], "waypoints": waypoints}))
}

/// An edge that both parts drive becomes one visit.
fn extend(leg: &mut Vec<Visit>, mut more: Vec<Visit>) {
    if let Some(last) = leg.pop_if(|last| last.edge == more[0].edge) {
        more[0].from = last.from;
        more[0].seconds += last.seconds;
    }
    leg.extend(more);
}
