//! When a vehicle enters and leaves zones: once for each crossing, and not for jitter at a border.
//!
//! It has entered once it is well inside, and has left once it is well outside. In between, it is where it was.

use roads::{Plane, Point};
use traces::{Fix, reachable};
use zones::Lookup;

use crate::between;

/// How far from the border is well inside or outside, in degrees of latitude: 25 m.
const MARGIN: f64 = 25.0 / 111_195.0;
/// One that keeps near the border has entered once so many fixes in a row, over so many seconds, are inside.
const DWELL_FIXES: u32 = 10;
const DWELL_SECONDS: f32 = 120.0;
const AROUND: usize = 8;
/// After so long a silence, a vehicle is as if first seen.
const FORGOTTEN_SECONDS: f32 = 7.0 * 86_400.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Crossing {
    pub zone: u32,
    pub enters: bool,
    /// The first fix beyond the border. For a zone that lay between two fixes, a point on the way.
    pub fix: Fix,
}

/// A crossing that the fixes since have borne out, but not yet clearly.
#[derive(Clone)]
struct Unsure {
    crossing: Crossing,
    fixes: u32,
}

/// One vehicle, against one zone set.
#[derive(Clone)]
pub struct Whereabouts {
    last: Fix,
    /// None while it has been seen only once.
    before_last: Option<Fix>,
    /// Whether the last fix was a leap, and so was not looked at.
    has_leapt: bool,
    inside: Vec<u32>,
    unsure: Vec<Unsure>,
}

fn zones_at(zones: &impl Lookup, position: [f64; 2]) -> Vec<u32> {
    let mut found = Vec::new();
    zones.find(position, &mut found);
    found
}

/// The zones at each of the points at the margin around a place.
fn zones_around(zones: &impl Lookup, at: Point) -> [Vec<u32>; AROUND] {
    let [lon, lat] = at.lon_lat();
    let margin_east = MARGIN / lat.to_radians().cos();
    std::array::from_fn(|step| {
        let (north, east) = (step as f64 * std::f64::consts::TAU / AROUND as f64).sin_cos();
        zones_at(zones, [lon + margin_east * east, lat + MARGIN * north])
    })
}

/// Of a place that is in the zone. A zone that is narrower than twice the margin is entered anywhere.
fn is_well_inside(zones: &impl Lookup, zone: u32, at: Point) -> bool {
    let covered = zones_around(zones, at).map(|there| there.contains(&zone));
    let is_narrow = (0..AROUND / 2).any(|side| !covered[side] && !covered[side + AROUND / 2]);
    is_narrow || !covered.contains(&false)
}

impl Unsure {
    fn is_clear_at(&self, fix: &Fix, zones: &impl Lookup) -> bool {
        let Crossing { zone, enters, fix: first } = self.crossing;
        if !enters {
            return zones_around(zones, fix.at).iter().all(|there| !there.contains(&zone));
        }
        let dwells = self.fixes >= DWELL_FIXES && fix.seconds_since(&first) >= DWELL_SECONDS;
        dwells || is_well_inside(zones, zone, fix.at)
    }
}

impl Whereabouts {
    /// Where a vehicle is first seen is no crossing.
    pub fn new(fix: Fix, zones: &impl Lookup) -> Self {
        let inside = zones_at(zones, fix.at.lon_lat());
        Self { last: fix, before_last: None, has_leapt: false, inside, unsure: Vec::new() }
    }

    pub fn last(&self) -> Fix {
        self.last
    }

    pub fn inside(&self) -> &[u32] {
        &self.inside
    }

    /// Whether it has been seen once since it began, or began anew.
    pub fn is_first_seen(&self) -> bool {
        self.before_last.is_none()
    }

    /// Whether it is clear of every border. All crossings up to its last fix have then been given, and none that is still to
    /// come depends on any fix before its last two.
    pub fn is_settled(&self, zones: &impl Lookup) -> bool {
        if self.has_leapt || self.is_first_seen() || !self.unsure.is_empty() {
            return false;
        }
        let here = zones_at(zones, self.last.at.lon_lat());
        zones_around(zones, self.last.at).iter().all(|there| *there == here)
    }

    /// The crossings that a fix makes clear, in the order of their times, and leavings first.
    /// One that is no later than the last, or that leaps, makes none.
    pub fn advance(&mut self, fix: Fix, zones: &impl Lookup) -> Vec<Crossing> {
        if fix.time <= self.last.time {
            return Vec::new();
        }
        let leaps = !reachable(&self.last, &fix);
        let first_fix_was_wild = leaps && self.is_first_seen();
        if first_fix_was_wild || fix.seconds_since(&self.last) > FORGOTTEN_SECONDS {
            *self = Self::new(fix, zones);
            return Vec::new();
        }
        let mut crossings = Vec::new();
        if !leaps {
            let here = zones_at(zones, fix.at.lon_lat());
            crossings = self.passed_through(&fix, &here, zones);
            crossings.extend(self.arrive(fix, &here, zones));
            crossings.sort_by_key(|crossing| (crossing.fix.time, crossing.enters));
        }
        self.has_leapt = leaps;
        self.before_last = Some(self.last);
        self.last = fix;
        crossings
    }

    /// In and out of each zone that lay on the way to a fix, and that neither end of the step is in.
    fn passed_through(&self, fix: &Fix, here: &[u32], zones: &impl Lookup) -> Vec<Crossing> {
        let is_short = Plane::at(fix.at).distance(self.last.at) < between::SPACING;
        if is_short || self.has_leapt {
            return Vec::new();
        }
        let way = between::way(self.before_last.as_ref(), &self.last, fix);
        let there = zones_at(zones, self.last.at.lon_lat());
        let is_new = |zone: &u32| !here.contains(zone) && !there.contains(zone) && !self.inside.contains(zone);
        let mut found = Vec::new();
        let mut hits: Vec<(u32, usize)> = Vec::new();
        for (number, point) in way.iter().enumerate() {
            zones.find(point.at.lon_lat(), &mut found);
            hits.extend(found.iter().filter(|zone| is_new(zone)).map(|&zone| (zone, number)));
        }
        hits.sort_unstable();
        let mut crossings = Vec::new();
        for in_zone in hits.chunk_by(|a, b| a.0 == b.0) {
            let (zone, first) = in_zone[0];
            let (_, last) = in_zone[in_zone.len() - 1];
            if in_zone.iter().any(|&(_, number)| is_well_inside(zones, zone, way[number].at)) {
                crossings.push(Crossing { zone, enters: true, fix: way[first] });
                crossings.push(Crossing { zone, enters: false, fix: *way.get(last + 1).unwrap_or(fix) });
            }
        }
        crossings
    }

    /// `here` are the zones of the fix.
    fn arrive(&mut self, fix: Fix, here: &[u32], zones: &impl Lookup) -> Vec<Crossing> {
        self.unsure.retain(|unsure| here.contains(&unsure.crossing.zone) == unsure.crossing.enters);
        for &zone in self.inside.iter().chain(here) {
            let enters = here.contains(&zone);
            if enters != self.inside.contains(&zone) && self.unsure.iter().all(|unsure| unsure.crossing.zone != zone) {
                self.unsure.push(Unsure { crossing: Crossing { zone, enters, fix }, fixes: 0 });
            }
        }
        for unsure in &mut self.unsure {
            unsure.fixes += 1;
        }
        let clear = self.unsure.extract_if(.., |unsure| unsure.is_clear_at(&fix, zones));
        let crossings: Vec<Crossing> = clear.map(|unsure| unsure.crossing).collect();
        for crossing in &crossings {
            self.inside.retain(|&zone| zone != crossing.zone);
            if crossing.enters {
                self.inside.push(crossing.zone);
            }
        }
        crossings
    }
}

/// All crossings of sorted fixes.
pub fn crossings(fixes: &[Fix], zones: &impl Lookup) -> Vec<Crossing> {
    let Some(&first) = fixes.first() else { return Vec::new() };
    let mut whereabouts = Whereabouts::new(first, zones);
    fixes.iter().flat_map(|&fix| whereabouts.advance(fix, zones)).collect()
}

#[cfg(test)]
pub(crate) mod tests {
    use zones::Position;

    use super::*;

    /// Zone 0 lies west of 0 m and zone 1 east of it. Zone 2 is a strip from 500 to 520 m.
    pub struct Strips;

    impl Lookup for Strips {
        fn find(&self, [lon, _]: Position, zones: &mut Vec<u32>) {
            let metres = (lon - 1.0) * 111_195.0;
            zones.splice(.., [u32::from(metres > 0.0)]);
            zones.extend((500.0..520.0).contains(&metres).then_some(2));
        }
    }

    /// Twenty seconds apart, each so many metres east.
    pub fn fixes(places: &[f64]) -> Vec<Fix> {
        let fix = |(number, metres): (i64, &f64)| Fix {
            time: 20_000 * number,
            at: Point::from_degrees(0.0, 1.0 + metres / 111_195.0).unwrap(),
            occupied: None,
        };
        (0..).zip(places).map(fix).collect()
    }

    /// Each crossing's zone, its direction and the number of its fix.
    fn crossed(places: &[f64]) -> Vec<(u32, bool, i64)> {
        let found = crossings(&fixes(places), &Strips);
        found.iter().map(|crossing| (crossing.zone, crossing.enters, crossing.fix.time / 20_000)).collect()
    }

    #[test]
    fn jitter_at_a_border_is_one_crossing_or_none() {
        let jitter = [12.0, -9.0, 15.0, 4.0, -14.0].repeat(20);
        assert_eq!(crossed(&[&[-200.0], &jitter[..], &[-200.0]].concat()), []);
        assert_eq!(crossed(&[&[-200.0], &jitter[..], &[8.0, 200.0]].concat()), [(0, false, 101), (1, true, 101)]);
    }

    #[test]
    fn a_narrow_zone_and_a_long_wait_just_inside_are_entered() {
        assert_eq!(crossed(&[400.0, 510.0, 525.0, 515.0, 600.0]), [(2, true, 1), (2, false, 4)]);
        assert_eq!(crossed(&[&[-200.0], &[10.0; 12][..]].concat()), [(1, true, 1)]);
    }

    #[test]
    fn one_wild_fix_is_no_crossing_even_as_the_first() {
        assert_eq!(crossed(&[-200.0, -200.0, 9000.0, -200.0, -200.0]), []);
        assert_eq!(crossed(&[9000.0, -200.0, -200.0, -200.0]), []);
    }

    #[test]
    fn a_zone_between_two_fixes_counts_on_a_straight_way_and_not_after_a_turn() {
        assert_eq!(crossed(&[100.0, 400.0, 700.0]), [(2, true, 1), (2, false, 1)]);
        assert_eq!(crossed(&[450.0, 400.0, 700.0]), []);
    }
}
