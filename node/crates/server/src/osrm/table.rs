//! The table service. Each cell has the learned time and the length of one way.

use ppm::{Path, Planner, Stop, Symbols, Timer, Times};
use roads::{Place, Roads};
use serde_json::{Value, json};

use super::check_demand;
use super::grammar::Failure;
use super::options::Options;
use super::shapes::{tenths, waypoint};
use super::snapping::place_all;
use crate::jobs::Demand;
use crate::query::Ways;

#[derive(Clone, Copy)]
struct Cell {
    seconds: f64,
    metres: f64,
}

/// By destination, and then by source.
fn columns(
    options: &Options,
    planner: Planner,
    roads: &Roads,
    places: &[Place],
    demand: &Demand,
) -> Vec<Vec<Option<Cell>>> {
    let stops = |points: &[usize]| Vec::from_iter(points.iter().map(|&point| Stop::all_of(roads, &places[point])));
    let mut timer = Timer::new(planner.model, options.at).under(planner.conditions);
    let wants_metres = options.wants("distance");
    let mut cell = |path: Path| {
        let length = |edge| f64::from(roads.edge(Symbols::edge_of(edge)).length);
        let metres =
            if wants_metres { path.stretches().map(|stretch| stretch.share * length(stretch.edge)).sum() } else { 0.0 };
        Some(Cell { seconds: Times::new(planner.model).to_place(timer.total(path.stretches())?), metres })
    };
    let mut columns = vec![vec![None; options.sources.len()]; options.destinations.len()];
    planner.each_path(roads, &stops(&options.sources), &stops(&options.destinations), |row, column, path| {
        columns[column][row] = path.and_then(&mut cell);
        demand.lasts()
    });
    columns
}

pub fn answer(options: &Options, ways: Ways, roads: &Roads, demand: &Demand) -> Result<Value, Failure> {
    let places = place_all(options, roads, demand)?;
    let mut columns =
        ways.plan(options.prefer, options.avoided, |planner| columns(options, planner, roads, &places, demand));
    check_demand(demand)?;
    let position = |point: usize| {
        let snap = places[point].sides[0];
        if options.falls_back_from_roads { roads.point_at(snap.edge, snap.offset) } else { options.points[point] }
    };
    let mut estimated = Vec::new();
    if let Some(speed) = options.fallback_speed {
        for (row, &source) in options.sources.iter().enumerate() {
            for (column, &destination) in options.destinations.iter().enumerate() {
                columns[column][row].get_or_insert_with(|| {
                    estimated.push([row, column]);
                    let metres = position(source).haversine(position(destination));
                    Cell { seconds: metres / speed, metres }
                });
            }
        }
    }
    let matrix = |figure: &dyn Fn(Cell) -> f64| -> Value {
        let row =
            |row: usize| Value::from_iter(columns.iter().map(|column| column[row].map(|cell| tenths(figure(cell)))));
        (0..options.sources.len()).map(row).collect()
    };
    let waypoints =
        |points: &[usize]| Value::from_iter(points.iter().map(|&point| waypoint(roads, places[point].sides[0])));
    let mut answer =
        json!({"code": "Ok", "sources": waypoints(&options.sources), "destinations": waypoints(&options.destinations)});
    if options.wants("duration") {
        answer["durations"] = matrix(&|cell| options.scale_factor * cell.seconds);
    }
    if options.wants("distance") {
        answer["distances"] = matrix(&|cell| cell.metres);
    }
    if options.fallback_speed.is_some() {
        answer["fallback_speed_cells"] = json!(estimated);
    }
    Ok(answer)
}
