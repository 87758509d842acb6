//! Learned times, as clients get them.

use cluster::Fallible;
use ppm::{Matrix, Stop, Symbols, Timer, Times, TravelTime};
use protocol::Refusal;
use roads::{EdgeIndex, Plane, Point};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::held::{model_for, snap};
use crate::node::Node;

/// All three are null where nothing is known of times.
#[derive(Clone, Copy, Serialize, ToSchema)]
pub struct Seconds {
    seconds: Option<f64>,
    /// Four true times in five lie between these two.
    seconds_low: Option<f64>,
    seconds_high: Option<f64>,
}

pub fn to_a_tenth(seconds: f64) -> f64 {
    (seconds * 10.0).round() / 10.0
}

impl Seconds {
    fn new(time: Option<TravelTime>, round: fn(f64) -> f64) -> Self {
        Self {
            seconds: time.map(|time| round(time.seconds)),
            seconds_low: time.map(|time| round(time.low)),
            seconds_high: time.map(|time| round(time.high)),
        }
    }

    pub(super) fn whole(time: Option<TravelTime>) -> Self {
        Self::new(time, f64::round)
    }

    pub(super) fn in_tenths(time: Option<TravelTime>) -> Self {
        Self::new(time, to_a_tenth)
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct EdgeTimes {
    /// How many learned trips were timed over all of it. With none, times are at the speed limit.
    #[schema(required = false)]
    timed_trips: u64,
    /// The mean over all hours.
    seconds: Option<f64>,
    /// For each of the 168 hours of the week, from Monday's first in UTC.
    #[schema(required = false)]
    seconds_by_hour: Vec<f64>,
}

pub(super) fn edge_times(node: &Node, id: &str) -> Fallible<EdgeTimes> {
    let model = &model_for(node, "")?.model;
    let edge = model.symbols().find(id);
    Ok(EdgeTimes {
        timed_trips: Times::new(model).timed_visits(edge),
        seconds: Times::new(model).seconds(edge).map(to_a_tenth),
        seconds_by_hour: Timer::new(model, None).by_hour(edge).into_iter().flatten().map(to_a_tenth).collect(),
    })
}

/// Where a vehicle is, and the edge that it drives on if that is known.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Start(pub Point, pub Option<EdgeIndex>);

#[derive(Serialize, Deserialize)]
pub(super) struct Approaches {
    pub starts: Vec<Start>,
    pub to: Point,
    /// Unix milliseconds.
    pub at: i64,
}

/// The seconds from each start; none where there is no way.
pub(super) fn approaches(node: &Node, Approaches { starts, to, at }: Approaches) -> Fallible<Vec<Option<f64>>> {
    let model = &model_for(node, "")?.model;
    let roads = model.roads().ok_or(Refusal::NoRoads)?;
    let stops =
        |Start(point, edge)| match edge.filter(|&edge| model.symbols().on_roads(Symbols::of_edge(edge)).is_some()) {
            Some(edge) => vec![Stop::at(roads, roads.project(edge, &Plane::at(point)))],
            None => snap(roads, point.lon_lat(), "a vehicle").map_or(Vec::new(), |snap| Stop::both_ways(roads, snap)),
        };
    let destination = Stop::both_ways(roads, snap(roads, to.lon_lat(), "the place")?);
    let ways = Matrix::new(model, roads, starts.into_iter().map(stops).collect(), 1).paths_to(&destination);
    let mut timer = Timer::new(model, Some(at));
    Ok(ways.into_iter().map(|way| Some(Times::new(model).to_place(timer.total(way?.stretches())?).seconds)).collect())
}
