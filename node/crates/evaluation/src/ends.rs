//! Scores from half a trip: where it ends, and when.

use ppm::{Model, Symbol};
use rayon::prelude::*;
use roads::{Plane, Point};
use serde::Serialize;

use crate::{Mean, Trip};

/// Mean absolute errors. Where no learned trip drove the edge, the destination is taken to be where the vehicle is.
#[derive(Clone, Default, Serialize)]
pub struct Ends {
    /// How often the first destination is the trip's very last edge.
    pub destination_edge_top1: Mean,
    pub destination_metres: Mean,
    pub where_it_is_now_metres: Mean,
    pub mean_end_metres: Mean,
    /// With the first destination's time.
    pub arrival_seconds: Mean,
    /// Over the true route.
    pub learned_times_seconds: Mean,
    pub speed_limits_seconds: Mean,
}

impl Ends {
    pub(crate) fn score(model: &Model, trips: &[&Trip]) -> Self {
        let mut means = [Mean::default(); 7];
        for errors in trips.par_iter().map(|trip| errors(model, trip)).collect::<Vec<_>>() {
            means.iter_mut().zip(errors).for_each(|(mean, error)| mean.note(error));
        }
        Self {
            destination_edge_top1: means[0],
            destination_metres: means[1],
            where_it_is_now_metres: means[2],
            mean_end_metres: means[3],
            arrival_seconds: means[4],
            learned_times_seconds: means[5],
            speed_limits_seconds: means[6],
        }
    }
}

/// In the order of the fields of [`Ends`].
fn errors(model: &Model, trip: &Trip) -> [Option<f64>; 7] {
    let (symbols, half, last) = (model.symbols(), trip.halfway(), trip.edges.len() - 1);
    let first = model.places(&model.endings(&trip.query(half, true)), 1).pop().map(|place| place.ending);
    let (here, end) = (symbols.position(trip.edges[half]), symbols.position(trip.edges[last]));
    let miss = |guess: Option<Point>| Some(guess.or(here)?.haversine(end?));
    let took = |until: usize| {
        trip.tenths.get(half + 1..until).map(|tenths| tenths.iter().copied().map(f64::from).sum::<f64>() / 10.0)
    };
    // The last edge is driven only in part, so it is left out of the true route.
    let over_route = |seconds: &dyn Fn(Symbol) -> Option<f64>| {
        Some((trip.edges[half + 1..last].iter().map(|&edge| seconds(edge)).sum::<Option<f64>>()? - took(last)?).abs())
    };
    [
        Some(first.is_some_and(|ending| ending.edge == trip.edges[last]).into()),
        miss(first.and_then(|ending| symbols.position(ending.edge))),
        miss(None),
        here.zip(end).map(|(here, end)| mean_end_error(model, trip.edges[half], here, end)),
        first.and_then(|ending| Some((ending.seconds? - took(last + 1)?).abs())),
        over_route(&|edge| model.seconds(edge)),
        over_route(&|edge| symbols.on_roads(edge).map(|(roads, edge)| roads.edge(edge).seconds_at_limit().into())),
    ]
}

fn mean_end_error(model: &Model, edge: Symbol, here: Point, end: Point) -> f64 {
    let flat = |point| Plane::at(here).place(point).map(f64::from);
    let ends = model.ends_through(edge).filter_map(|(end, trips)| Some((flat(model.symbols().position(end)?), trips)));
    let [x, y, trips] =
        ends.fold([0.0; 3], |sum, ([x, y], trips)| [sum[0] + x * trips, sum[1] + y * trips, sum[2] + trips]);
    (x / trips.max(1.0) - flat(end)[0]).hypot(y / trips.max(1.0) - flat(end)[1])
}
