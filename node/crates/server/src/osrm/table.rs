//! The table service. Each cell has the learned time and the length of the likeliest way.

use ppm::{Matrix, Model, Path, Stop, Symbols, Timer, Times};
use roads::Roads;
use serde_json::{Value, json};

use super::check_demand;
use super::options::{Failure, Options};
use super::shapes::{tenths, waypoint};
use super::snapping::{Snapped, snap_all};
use crate::jobs::Demand;

#[derive(Clone, Copy)]
struct Cell {
    seconds: f64,
    metres: f64,
}

/// By destination, and then by source.
fn columns(
    options: &Options,
    model: &Model,
    roads: &Roads,
    points: &[Snapped],
    demand: &Demand,
) -> Result<Vec<Vec<Option<Cell>>>, Failure> {
    let starts: Vec<Vec<Stop>> = options.sources.iter().map(|&source| points[source].stops.clone()).collect();
    let mut matrix = Matrix::new(model, roads, starts, options.destinations.len());
    let mut timer = Timer::new(model, options.at);
    let mut cell = |path: Path| {
        let metres = path
            .stretches()
            .map(|stretch| stretch.share * f64::from(roads.edge(Symbols::edge_of(stretch.edge)).length))
            .sum();
        Some(Cell { seconds: Times::new(model).to_place(timer.total(path.stretches())?).seconds, metres })
    };
    let column = |&destination: &usize| {
        check_demand(demand)?;
        let paths = matrix.paths_to(&points[destination].stops);
        Ok(paths.into_iter().map(|path| cell(path?)).collect())
    };
    options.destinations.iter().map(column).collect()
}

pub fn answer(options: &Options, model: &Model, roads: &Roads, demand: &Demand) -> Result<Value, Failure> {
    let mut points = snap_all(options, roads, false)?;
    // A point on a scrap of road that the extract has cut off is moved, unless all are on such scraps.
    let is_connected = |point: &Snapped| point.stops.iter().any(|stop| roads.is_connected(Symbols::edge_of(stop.edge)));
    if points.iter().any(is_connected) && !points.iter().all(is_connected) {
        points = snap_all(options, roads, true)?;
    }
    let mut columns = columns(options, model, roads, &points, demand)?;
    let mut estimated = Vec::new();
    if let Some(speed) = options.fallback_speed {
        for (row, &source) in options.sources.iter().enumerate() {
            for (column, &destination) in options.destinations.iter().enumerate() {
                columns[column][row].get_or_insert_with(|| {
                    estimated.push([row, column]);
                    let metres = options.points[source].haversine(options.points[destination]);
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
        |places: &[usize]| Value::from_iter(places.iter().map(|&point| waypoint(roads, points[point].snap)));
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
