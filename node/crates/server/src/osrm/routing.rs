//! The route service: the way that drivers take, with the learned time.

use matching::Visit;
use ppm::{Model, Path, Stop, Symbols, Timer, Times, likeliest_path};
use roads::Roads;
use serde_json::{Value, json};

use super::check_demand;
use super::options::{Failure, Options};
use super::shapes::{Shapes, waypoint};
use super::snapping::{Snapped, snap_all};
use crate::jobs::Demand;

/// From each coordinate to the next.
fn paths(options: &Options, model: &Model, points: &[Snapped], demand: &Demand) -> Option<Vec<Path>> {
    let mut paths: Vec<Path> = Vec::new();
    for [from, to] in points.array_windows() {
        check_demand(demand).ok()?;
        let arrived = paths.last().filter(|_| options.continues_straight);
        let onward = arrived.map(|path| Stop { edge: path.edges[path.edges.len() - 1], share: path.to });
        let straight_on = onward.and_then(|stop| likeliest_path(model, &[stop], &to.stops));
        paths.push(straight_on.or_else(|| likeliest_path(model, &from.stops, &to.stops))?);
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

pub fn answer(options: &Options, model: &Model, roads: &Roads, demand: &Demand) -> Result<Value, Failure> {
    let mut points = snap_all(options, roads, false)?;
    let mut found = paths(options, model, &points, demand);
    // The nearest road may be a scrap that the extract has cut off.
    if found.is_none() {
        points = snap_all(options, roads, true)?;
        found = paths(options, model, &points, demand);
    }
    let paths = found.ok_or(Failure::new("NoRoute", "Impossible route between points"))?;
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
    let waypoints: Vec<Value> = options.waypoints.iter().map(|&point| waypoint(roads, points[point].snap)).collect();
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
