//! Learned times, as clients get them.

use cluster::Fallible;
use ppm::{Timer, Times, TravelTime};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::held::model_for;
use crate::clock::now;
use crate::node::Node;

/// All three are null where nothing is known of times.
#[derive(Clone, Copy, Serialize, ToSchema)]
pub struct Seconds {
    pub(super) seconds: Option<f64>,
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

#[derive(Clone, Copy, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TimedFrom {
    Trips,
    SpeedLimits,
}

/// What a route says beside its seconds.
#[derive(Clone, Default, Serialize, ToSchema)]
pub struct RouteTiming {
    /// `speed_limits` where no learned trip was timed on most of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    timed_from: Option<TimedFrom>,
    /// With `at`: the time without today's traffic, and the instant at its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    usual_seconds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arrives_at: Option<String>,
}

impl RouteTiming {
    pub fn new(time: Option<TravelTime>, at: Option<i64>) -> Self {
        let Some(time) = time else { return Self::default() };
        Self {
            timed_from: Some(if time.is_from_limits { TimedFrom::SpeedLimits } else { TimedFrom::Trips }),
            usual_seconds: at.map(|_| to_a_tenth(time.usual_seconds)),
            arrives_at: at.and_then(|at| instant(at, time.seconds)),
        }
    }
}

/// To the second, so many seconds after a time in Unix milliseconds.
pub(super) fn instant(time: i64, seconds: f64) -> Option<String> {
    traces::time::format(1000 * (time as f64 / 1000.0 + seconds).round() as i64)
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
    /// The same by the clocks of the cluster's time zone.
    #[schema(required = false)]
    seconds_by_local_hour: Vec<f64>,
}

pub(super) fn edge_times(node: &Node, id: &str) -> Fallible<EdgeTimes> {
    let model = &model_for(node, "")?.model;
    let edge = model.symbols().find(id);
    let mut timer = Timer::new(model, None);
    let in_tenths = |hours: Option<Vec<f64>>| hours.into_iter().flatten().map(to_a_tenth).collect();
    Ok(EdgeTimes {
        timed_trips: Times::new(model).timed_visits(edge),
        seconds: Times::new(model).seconds(edge).map(to_a_tenth),
        seconds_by_hour: in_tenths(timer.by_utc_hour(edge, now().0)),
        seconds_by_local_hour: in_tenths(timer.by_local_hour(edge)),
    })
}
