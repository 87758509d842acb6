//! Positions, and the distances between them.

use geo::{Distance, Haversine};
use serde::{Deserialize, Serialize};

/// Metres in a ten-millionth of a degree of latitude.
pub(crate) const UNIT: f32 = 0.011_119_508;

/// A WGS84 position in ten-millionths of a degree, as OpenStreetMap stores it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Point {
    pub lat: i32,
    pub lon: i32,
}

impl Point {
    /// None where the degrees are out of range or not numbers.
    pub fn from_degrees(lat: f64, lon: f64) -> Option<Self> {
        let scale = |degrees: f64| (degrees * 1e7 + 0.5f64.copysign(degrees)) as i32;
        (lat.abs() <= 90.0 && lon.abs() <= 180.0).then(|| Self { lat: scale(lat), lon: scale(lon) })
    }

    pub fn lon_lat(self) -> [f64; 2] {
        [f64::from(self.lon) / 1e7, f64::from(self.lat) / 1e7]
    }

    /// Great-circle metres on a sphere of radius 6,371,008.8 m.
    pub fn haversine(self, other: Self) -> f64 {
        const HALF_RADIANS: f64 = std::f64::consts::PI / 3.6e9;
        let half_angle = |a: i32, sign: f64, b: i32| (f64::from(a) + sign * f64::from(b)) * HALF_RADIANS;
        let [north, east] = [half_angle(self.lat, -1.0, other.lat), half_angle(self.lon, -1.0, other.lon)];
        if north.abs().max(east.abs()) > 1e-3 {
            return Haversine.distance(geo::Point::from(self.lon_lat()), geo::Point::from(other.lon_lat()));
        }
        // Within about ten kilometres, two terms of each series are exact, and one cosine does for five calls.
        let [north, east] = [north, east].map(|angle| (angle - angle.powi(3) * (1.0 / 6.0)).powi(2));
        let half_chord = (north + (half_angle(self.lat, 1.0, other.lat).cos().powi(2) - north).max(0.0) * east).sqrt();
        2.0 * Haversine.radius() * (half_chord + half_chord.powi(3) * (1.0 / 6.0))
    }

    /// The point `share` of the way to `other`.
    pub fn towards(self, other: Self, share: f32) -> Self {
        let blend = |a: i32, b: i32| (f64::from(a) + (f64::from(b) - f64::from(a)) * f64::from(share)) as i32;
        Self { lat: blend(self.lat, other.lat), lon: blend(self.lon, other.lon) }
    }
}

/// A flat map in metres east and north of one point, good for tens of kilometres.
#[derive(Clone, Copy, Debug)]
pub struct Plane {
    origin: Point,
    pub(crate) east: f32,
}

impl Plane {
    pub fn at(origin: Point) -> Self {
        Self { origin, east: UNIT * (origin.lat as f32 * 1e-7).to_radians().cos().max(0.01) }
    }

    /// No distance on it is shorter than on the true one, and it takes no cosine.
    #[inline]
    pub fn stretched_at(origin: Point) -> Self {
        Self { origin, east: UNIT }
    }

    /// No distance on it is longer than on the true one, and it takes no cosine.
    #[inline]
    pub fn shrunk_at(origin: Point) -> Self {
        const ROUNDING: f32 = 1e-5;
        let radians = (origin.lat as f32 * 1e-7).to_radians();
        let under_cosine = 1.0 - ROUNDING - radians * radians / 2.0;
        Self { origin, east: UNIT * under_cosine.max(0.0) }
    }

    #[inline]
    pub fn place(&self, point: Point) -> [f32; 2] {
        let east = (i64::from(point.lon) - i64::from(self.origin.lon)) as f32;
        [east * self.east, point.lat.wrapping_sub(self.origin.lat) as f32 * UNIT]
    }

    #[inline]
    pub fn distance(&self, point: Point) -> f32 {
        let [x, y] = self.place(point);
        (x * x + y * y).sqrt()
    }

    /// Radians clockwise from north.
    pub fn bearing(&self, point: Point) -> f32 {
        let [x, y] = self.place(point);
        x.atan2(y)
    }

    /// The squared distance to a segment, and how far along it (0 to 1) the nearest point is.
    pub fn project(&self, a: Point, b: Point) -> (f32, f32) {
        let ([ax, ay], [bx, by]) = (self.place(a), self.place(b));
        let (dx, dy) = (bx - ax, by - ay);
        let share = (-(ax * dx + ay * dy) / (dx * dx + dy * dy).max(1e-9)).clamp(0.0, 1.0);
        let (x, y) = (ax + share * dx, ay + share * dy);
        (x * x + y * y, share)
    }
}

/// A box in degrees.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bounds {
    pub west: f64,
    pub south: f64,
    pub east: f64,
    pub north: f64,
}

impl Bounds {
    pub fn around(points: impl IntoIterator<Item = Point>) -> Self {
        let empty = Self { west: 180.0, south: 90.0, east: -180.0, north: -90.0 };
        points.into_iter().map(Point::lon_lat).fold(empty, |b, [lon, lat]| Self {
            west: b.west.min(lon),
            south: b.south.min(lat),
            east: b.east.max(lon),
            north: b.north.max(lat),
        })
    }

    /// The box that holds all within so many metres of a point.
    pub fn near(point: Point, metres: f32) -> Self {
        let [lon, lat] = point.lon_lat();
        let [east, north] = [Plane::at(point).east, UNIT].map(|unit| f64::from(metres / unit) / 1e7);
        Self { west: lon - east, south: lat - north, east: lon + east, north: lat + north }
    }

    pub fn contains(&self, [lon, lat]: [f64; 2]) -> bool {
        (self.west..=self.east).contains(&lon) && (self.south..=self.north).contains(&lat)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_planes_that_take_no_cosine_bound_the_true_one() {
        for lat in (-900..=900).map(|tenths| tenths * 1_000_000) {
            let origin = Point { lat, lon: 0 };
            let east = Point { lat, lon: 50_000 };
            let metres = Plane::at(origin).distance(east);
            assert!(Plane::shrunk_at(origin).distance(east) <= metres, "{lat}");
            assert!(Plane::stretched_at(origin).distance(east) >= metres, "{lat}");
        }
    }

    #[test]
    fn short_distances_equal_the_full_formula() {
        for (lat, step) in
            [0, 377_000_000, -890_000_000].into_iter().flat_map(|lat| [0, 1, 999, 1_100_000].map(|step| (lat, step)))
        {
            let (a, b) = (Point { lat, lon: 5 }, Point { lat: lat + step, lon: 5 - step });
            let full = Haversine.distance(geo::Point::from(a.lon_lat()), geo::Point::from(b.lon_lat()));
            assert!((a.haversine(b) - full).abs() < 1e-7, "{a:?} {b:?}");
        }
    }
}
