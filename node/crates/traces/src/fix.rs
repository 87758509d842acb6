//! One GPS reading.

use roads::Point;
use serde::{Deserialize, Serialize};

/// The longest vehicle, trip or edge id.
pub const MAX_ID_BYTES: usize = 256;

/// Ordered by time and then by value, so that sorting never depends on arrival.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Fix {
    /// Unix milliseconds. Negative for a track that had no times, where it only gives the order.
    pub time: i64,
    pub at: Point,
    pub occupied: Option<bool>,
}

impl Fix {
    /// A position that a receiver can have measured. 0,0 is what one reports before it has a fix.
    pub fn position(lat: f64, lon: f64) -> Result<Point, &'static str> {
        match Point::from_degrees(lat, lon) {
            None if lat.abs() <= 180.0 && lon.abs() <= 90.0 => Err("latitude beyond 90 (swapped with longitude?)"),
            None => Err("position out of range (WGS84 degrees are expected)"),
            Some(Point { lat: 0, lon: 0 }) => Err("position 0,0"),
            Some(point) => Ok(point),
        }
    }

    pub fn is_timed(&self) -> bool {
        self.time >= 0
    }

    #[inline]
    pub fn seconds_since(&self, earlier: &Self) -> f32 {
        (self.time - earlier.time) as f32 / 1000.0
    }

    /// Orders a track that has no times as a drive at 10 m/s, on a day before 1970
    /// that its points select: the same track always gives the same fixes.
    pub fn without_times(points: &[Point]) -> Vec<Self> {
        let seed = points.iter().fold(0, |seed, p| protocol::mix(seed ^ ((p.lat as u64) << 32) ^ p.lon as u32 as u64));
        let mut time = -((seed % 600_000) as i64 + 1000) * crate::time::DAY;
        let mut previous = None;
        let place = |&at: &Point| {
            let metres = previous.replace(at).map_or(0.0, |before: Point| before.haversine(at));
            time = (time + 1 + (metres * 100.0) as i64).min(-1);
            Self { time, at, occupied: None }
        };
        points.iter().map(place).collect()
    }
}

pub fn check_vehicle(vehicle: &str) -> Result<(), &'static str> {
    match vehicle.len() {
        0 => Err("empty vehicle id"),
        length if length > MAX_ID_BYTES => Err("vehicle id over 256 bytes"),
        _ if vehicle.bytes().any(|byte| byte < b' ') => Err("control character in the vehicle id"),
        _ => Ok(()),
    }
}
