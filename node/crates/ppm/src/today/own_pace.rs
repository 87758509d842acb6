//! How much longer than the others one vehicle has lately taken.

use serde::{Deserialize, Serialize};

use super::recent::{Driving, Recent};

/// Its last hours are pulled toward the others' pace, and its present trip toward those, as by so many seconds of driving.
const HOURS_PULL_SECONDS: f32 = 3000.0;
const TRIP_PULL_SECONDS: f32 = 3000.0;
/// More than this is the road's doing, and not the driver's.
const MOST_FACTOR: f32 = 1.3;

/// The usual seconds in it are those that today's traffic led one to expect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OwnPace(Recent<14_400>, Recent<1800>);

impl OwnPace {
    /// Times are in Unix milliseconds.
    pub fn add(&mut self, driving: Driving, time: i64) {
        let Self(hours, trip) = self;
        hours.add(driving, time);
        trip.add(driving, time);
    }

    pub fn end_trip(&mut self) {
        self.1 = Recent::default();
    }

    pub fn at(self, time: i64) -> f32 {
        let Self(hours, trip) = self;
        let of_hours = hours.at(time).pace(1.0, HOURS_PULL_SECONDS);
        trip.at(time).pace(of_hours, TRIP_PULL_SECONDS).clamp(1.0 / MOST_FACTOR, MOST_FACTOR)
    }
}
