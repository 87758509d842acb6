//! Learned times, as clients get them.

use cluster::Fallible;
use ppm::{Timer, Times, TravelTime};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::held::model_for;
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
    /// How many learned trips were timed over all of it. With few or none, times follow its class of road.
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
