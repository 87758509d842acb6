//! How far a vehicle has come on its way to a destination.

use roads::{Plane, Point};
use traces::{Fix, reachable};

/// A smaller move, in metres, may be a standing receiver's drift.
const LEAST_MOVE: f32 = 35.0;
/// A detour makes the way longer than so many times the usual one, plus so many metres.
const DETOUR_FACTOR: f64 = 1.6;
const DETOUR_SLACK: f64 = 100.0;
/// A fare that ends within so many metres of its destination has arrived.
const DROPOFF_METRES: f64 = 100.0;

pub struct Progress {
    pub start: Point,
    pub last: Fix,
    /// Where it was when `driven_metres` last grew.
    moved_to: Point,
    pub driven_metres: f64,
}

impl Progress {
    pub fn new(first: Fix) -> Self {
        Self { start: first.at, last: first, moved_to: first.at, driven_metres: 0.0 }
    }

    /// Takes the next fix, and says whether the vehicle is then at the door. A leap is passed over.
    pub fn advance(&mut self, fix: Fix, door: Point, is_at_door: impl Fn(Point) -> bool) -> bool {
        if !reachable(&self.last, &fix) {
            return false;
        }
        let metres = Plane::at(self.moved_to).distance(fix.at);
        if metres >= LEAST_MOVE {
            self.driven_metres += f64::from(metres);
            self.moved_to = fix.at;
        }
        let is_dropoff = self.last.occupied == Some(true) && fix.occupied == Some(false);
        self.last = fix;
        is_at_door(fix.at) || (is_dropoff && fix.at.haversine(door) <= DROPOFF_METRES)
    }
}

/// Whether a whole way of so many metres is far more than drivers usually take.
pub fn is_detour(metres: f64, usual_metres: f64) -> bool {
    metres > DETOUR_FACTOR * usual_metres + DETOUR_SLACK
}
