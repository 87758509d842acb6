//! The route service: the way that drivers take or the fastest, with the learned time.

use matching::Visit;
use ppm::{Path, Planner, Stop, Symbol, Symbols, Timer, TravelTime};
use roads::{Place, Roads};
use serde_json::{Value, json};

use super::check_demand;
use super::grammar::Failure;
use super::options::Options;
use super::shapes::{Shapes, waypoint};
use super::snapping::place_all;
use crate::jobs::Demand;
use crate::query::{RouteTiming, Ways};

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

/// Their times add up to `seconds`.
fn visits(path: &Path, timer: &mut Timer, roads: &Roads, seconds: f64) -> Vec<Visit> {
    let each: Vec<f64> = timer.each(path.stretches()).map(Option::unwrap_or_default).collect();
    let scale = seconds / each.iter().sum::<f64>().max(f64::MIN_POSITIVE);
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
    let places = place_all(options, roads, demand)?;
    let paths = ways.plan(options.prefer, options.avoided, |planner| paths(options, planner, roads, &places, demand));
    let paths = paths.ok_or(Failure::new("NoRoute", "Impossible route between points"))?;
    let mut legs: Vec<Vec<Visit>> = Vec::new();
    let mut whole = TravelTime::default();
    let mut seconds_from_limits = 0.0;
    for (from, path) in paths.iter().enumerate() {
        let start = options.at.map(|at| at + (1000.0 * whole.seconds) as i64);
        let conditions = ways.conditions.later(whole.seconds);
        let mut timer = Timer::new(ways.model, start).under(&conditions);
        let time = timer.until_end_of(path.stretches()).unwrap_or_default();
        whole.seconds += time.seconds;
        whole.usual_seconds += time.usual_seconds;
        if time.is_from_limits {
            seconds_from_limits += time.seconds;
        }
        let visits = visits(path, &mut timer, roads, time.seconds);
        match legs.last_mut().filter(|_| !options.is_waypoint(from)) {
            Some(leg) => extend(leg, visits),
            None => legs.push(visits),
        }
    }
    whole.is_from_limits = 2.0 * seconds_from_limits > whole.seconds;
    let mut route = Shapes { options, roads }.route(&legs.concat(), &legs);
    if let (Some(fields), Value::Object(timing)) =
        (route.as_object_mut(), json!(RouteTiming::new(Some(whole), options.at)))
    {
        fields.extend(timing);
    }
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
