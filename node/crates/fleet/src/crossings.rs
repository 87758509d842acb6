//! When a vehicle enters and leaves zones: once for each crossing, and not for jitter at a border.
//!
//! It has entered once it is well inside, and has left once it is well outside. In between, it is where it was.

use roads::Point;
use traces::{Fix, reachable};
use zones::Lookup;

/// How far from the border is well inside or outside, in degrees of latitude: 25 m.
const MARGIN: f64 = 25.0 / 111_195.0;
/// One that keeps near the border has entered once so many fixes in a row, over so many seconds, are inside.
const DWELL_FIXES: u32 = 10;
const DWELL_SECONDS: f32 = 120.0;
const AROUND: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Crossing {
    pub zone: u32,
    pub enters: bool,
    /// The first fix beyond the border.
    pub fix: Fix,
}

/// A crossing that the fixes since have borne out, but not yet clearly.
struct Unsure {
    crossing: Crossing,
    fixes: u32,
}

/// One vehicle, against one zone set.
pub struct Whereabouts {
    last: Fix,
    inside: Vec<u32>,
    unsure: Vec<Unsure>,
}

fn zones_at(zones: &impl Lookup, position: [f64; 2]) -> Vec<u32> {
    let mut found = Vec::new();
    zones.find(position, &mut found);
    found
}

/// Whether a zone covers each of the points at the margin around a place.
fn covered_around(zones: &impl Lookup, zone: u32, at: Point) -> [bool; AROUND] {
    let [lon, lat] = at.lon_lat();
    std::array::from_fn(|step| {
        let (north, east) = (step as f64 * std::f64::consts::TAU / AROUND as f64).sin_cos();
        zones_at(zones, [lon + MARGIN * east / lat.to_radians().cos(), lat + MARGIN * north]).contains(&zone)
    })
}

impl Unsure {
    fn is_clear_at(&self, fix: &Fix, zones: &impl Lookup) -> bool {
        let covered = covered_around(zones, self.crossing.zone, fix.at);
        if !self.crossing.enters {
            return !covered.contains(&true);
        }
        // A zone that is narrower than twice the margin has no place that is well inside.
        let is_narrow = (0..AROUND / 2).any(|side| !covered[side] && !covered[side + AROUND / 2]);
        let dwells = self.fixes >= DWELL_FIXES && fix.seconds_since(&self.crossing.fix) >= DWELL_SECONDS;
        !covered.contains(&false) || is_narrow || dwells
    }
}

impl Whereabouts {
    /// Where a vehicle is first seen is no crossing.
    pub fn new(fix: Fix, zones: &impl Lookup) -> Self {
        Self { last: fix, inside: zones_at(zones, fix.at.lon_lat()), unsure: Vec::new() }
    }

    /// The crossings that a fix makes clear, leavings first. One that is late, or that leaps, makes none.
    pub fn advance(&mut self, fix: Fix, zones: &impl Lookup) -> Vec<Crossing> {
        if fix <= self.last {
            return Vec::new();
        }
        let before = std::mem::replace(&mut self.last, fix);
        if !reachable(&before, &fix) {
            return Vec::new();
        }
        let here = zones_at(zones, fix.at.lon_lat());
        self.unsure.retain(|unsure| here.contains(&unsure.crossing.zone) == unsure.crossing.enters);
        for &zone in self.inside.iter().chain(&here) {
            let enters = here.contains(&zone);
            if enters != self.inside.contains(&zone) && self.unsure.iter().all(|unsure| unsure.crossing.zone != zone) {
                self.unsure.push(Unsure { crossing: Crossing { zone, enters, fix }, fixes: 0 });
            }
        }
        for unsure in &mut self.unsure {
            unsure.fixes += 1;
        }
        let clear = self.unsure.extract_if(.., |unsure| unsure.is_clear_at(&fix, zones));
        let mut crossings: Vec<Crossing> = clear.map(|unsure| unsure.crossing).collect();
        crossings.sort_by_key(|crossing| crossing.enters);
        for crossing in &crossings {
            self.inside.retain(|&zone| zone != crossing.zone);
            if crossing.enters {
                self.inside.push(crossing.zone);
            }
        }
        crossings
    }
}

#[cfg(test)]
mod tests {
    use zones::Position;

    use super::*;

    /// Zone 0 lies west of 0 m and zone 1 east of it. Zone 2 is a strip from 500 to 520 m.
    struct Strips;

    impl Lookup for Strips {
        fn find(&self, [lon, _]: Position, zones: &mut Vec<u32>) {
            let metres = (lon - 1.0) * 111_195.0;
            zones.splice(.., [u32::from(metres > 0.0)]);
            zones.extend((500.0..520.0).contains(&metres).then_some(2));
        }
    }

    /// The fixes are twenty seconds apart. Gives each crossing's zone, direction and the number of its fix.
    fn crossings(places: &[f64]) -> Vec<(u32, bool, i64)> {
        let fix = |(number, metres): (i64, &f64)| Fix {
            time: 20_000 * number,
            at: Point::from_degrees(0.0, 1.0 + metres / 111_195.0).unwrap(),
            occupied: None,
        };
        let fixes: Vec<Fix> = (0..).zip(places).map(fix).collect();
        let mut whereabouts = Whereabouts::new(fixes[0], &Strips);
        let found = fixes.iter().flat_map(|&fix| whereabouts.advance(fix, &Strips));
        found.map(|crossing| (crossing.zone, crossing.enters, crossing.fix.time / 20_000)).collect()
    }

    #[test]
    fn jitter_at_a_border_is_one_crossing_or_none() {
        let jitter = [12.0, -9.0, 15.0, 4.0, -14.0].repeat(20);
        assert_eq!(crossings(&[&[-200.0], &jitter[..], &[-200.0]].concat()), []);
        assert_eq!(crossings(&[&[-200.0], &jitter[..], &[8.0, 200.0]].concat()), [(0, false, 101), (1, true, 101)]);
    }

    #[test]
    fn a_narrow_zone_and_a_long_wait_just_inside_are_entered() {
        assert_eq!(crossings(&[400.0, 510.0, 525.0, 515.0, 600.0]), [(2, true, 1), (2, false, 4)]);
        assert_eq!(crossings(&[&[-200.0], &[10.0; 12][..]].concat()), [(1, true, 1)]);
    }

    #[test]
    fn one_wild_fix_is_no_crossing() {
        assert_eq!(crossings(&[-200.0, -200.0, 9000.0, -200.0, -200.0]), []);
    }
}
