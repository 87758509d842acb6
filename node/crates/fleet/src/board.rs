//! The latest sighting of every vehicle.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use roads::Point;

use crate::Sighting;

struct Slot {
    sighting: Arc<Sighting>,
    /// The board's version when this last changed.
    version: u64,
    /// On the unit sphere, where a nearer point has a shorter chord.
    direction: [f64; 3],
}

#[derive(Default)]
pub struct Board {
    slots: Vec<Slot>,
    places: HashMap<Arc<str>, usize>,
    /// The places of the slots, so that a reader finds what changed without a scan.
    by_version: BTreeMap<u64, usize>,
    version: u64,
    removals: u64,
    /// When a real vehicle was last heard, and a replayed one.
    last_heard: [i64; 2],
}

fn direction(point: Point) -> [f64; 3] {
    let [(sin_lon, cos_lon), (sin_lat, cos_lat)] = point.lon_lat().map(|degrees| degrees.to_radians().sin_cos());
    [cos_lat * cos_lon, cos_lat * sin_lon, sin_lat]
}

impl Board {
    pub fn get(&self, vehicle: &str) -> Option<&Arc<Sighting>> {
        Some(&self.slots[*self.places.get(vehicle)?].sighting)
    }

    /// Keeps the later of this sighting and the present one.
    pub fn post(&mut self, sighting: Arc<Sighting>) {
        let at = *self.places.entry(sighting.vehicle.clone()).or_insert(self.slots.len());
        if self.slots.get(at).is_some_and(|slot| !sighting.supersedes(&slot.sighting)) {
            return;
        }
        if let Some(earlier) = self.slots.get(at) {
            self.by_version.remove(&earlier.version);
        }
        self.version += 1;
        let last_heard = &mut self.last_heard[usize::from(sighting.is_replayed)];
        *last_heard = sighting.heard.max(*last_heard);
        self.by_version.insert(self.version, at);
        let slot = Slot { direction: direction(sighting.fix.at), sighting, version: self.version };
        if at == self.slots.len() { self.slots.push(slot) } else { self.slots[at] = slot }
    }

    pub fn retain(&mut self, keep: impl Fn(&Sighting) -> bool) {
        let before = self.slots.len();
        self.slots.retain(|slot| keep(&slot.sighting));
        self.removals += (before - self.slots.len()) as u64;
        let slots = || self.slots.iter().enumerate();
        self.places = slots().map(|(at, slot)| (slot.sighting.vehicle.clone(), at)).collect();
        self.by_version = slots().map(|(at, slot)| (slot.version, at)).collect();
    }

    /// Whether any real vehicle, or any replayed one, was heard at that time or later.
    pub fn has_heard(&self, is_replayed: bool, since: i64) -> bool {
        self.last_heard[usize::from(is_replayed)] >= since
    }

    /// What time it is for those: that of their newest fixes, a few wrong clocks aside.
    pub fn clock(&self, is_replayed: bool, since: i64) -> Option<i64> {
        if !self.has_heard(is_replayed, since) {
            return None;
        }
        let heard = self.all().filter(|seen| seen.heard >= since && seen.is_replayed == is_replayed);
        let mut times: Vec<i64> = heard.map(|seen| seen.fix.time).collect();
        let place = times.len() * 9 / 10;
        (place < times.len()).then(|| *times.select_nth_unstable(place).1)
    }

    /// How many vehicles were ever taken off it.
    pub fn removals(&self) -> u64 {
        self.removals
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Sighting>> {
        self.slots.iter().map(|slot| &slot.sighting)
    }

    /// In the order of their changes, each with the version that it made.
    pub fn changed_after(&self, version: u64) -> impl Iterator<Item = (u64, &Arc<Sighting>)> {
        self.by_version.range(version.saturating_add(1)..).map(|(&version, &at)| (version, &self.slots[at].sighting))
    }

    /// Those that have not changed after `version`.
    pub fn unchanged_after(&self, version: u64) -> impl Iterator<Item = &Arc<Sighting>> {
        self.slots.iter().filter(move |slot| slot.version <= version).map(|slot| &slot.sighting)
    }

    /// The `k` nearest that are `wanted`, nearest first and ties by vehicle.
    pub fn nearest(&self, point: Point, k: usize, wanted: impl Fn(&Sighting) -> bool) -> Vec<Arc<Sighting>> {
        let goal = direction(point);
        let mut best: Vec<(f64, &Arc<Sighting>)> = Vec::new();
        for Slot { sighting, direction, .. } in &self.slots {
            let chord: f64 = direction.iter().zip(goal).map(|(a, b)| (a - b) * (a - b)).sum();
            if (best.len() < k || best.last().is_some_and(|last| chord <= last.0)) && wanted(sighting) {
                let at = best.partition_point(|other| (other.0, &other.1.vehicle) < (chord, &sighting.vehicle));
                best.insert(at, (chord, sighting));
                best.truncate(k);
            }
        }
        best.into_iter().map(|(_, sighting)| sighting.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use traces::Fix;

    use super::*;

    fn sighting(vehicle: usize, time: i64, at: Point, occupied: bool) -> Arc<Sighting> {
        Sighting::first(vehicle.to_string().into(), 0, Fix { time, at, occupied: Some(occupied) }, time).into()
    }

    #[test]
    fn a_reader_gets_only_what_changed() {
        let mut board = Board::default();
        for (vehicle, time) in [(0, 10), (1, 20), (2, 30), (0, 40), (1, 5)] {
            board.post(sighting(vehicle, time, Point { lat: 0, lon: 0 }, false));
        }
        board.retain(|seen| &*seen.vehicle != "2");
        let changed =
            |version| Vec::from_iter(board.changed_after(version).map(|(version, seen)| (version, seen.heard)));
        assert_eq!([changed(0), changed(2), changed(4)], [vec![(2, 20), (4, 40)], vec![(4, 40)], vec![]]);
        assert_eq!(Vec::from_iter(board.unchanged_after(3).map(|seen| seen.heard)), [20]);
        assert_eq!(board.removals(), 1);
    }

    #[test]
    fn nearest_equals_brute_force_over_the_latest_fixes() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let spread = if seed % 2 == 0 { 900_000_000 } else { 100_000 };
            let mut point = || Point { lat: rng.i32(-spread..spread), lon: 2 * rng.i32(-spread..spread) };
            let (mut board, goal) = (Board::default(), point());
            let latest: Vec<_> = (0..60).map(|vehicle| sighting(vehicle, 2, point(), vehicle % 3 == 0)).collect();
            for (vehicle, newest) in latest.iter().enumerate() {
                [sighting(vehicle, 1, point(), false), newest.clone(), sighting(vehicle, 0, goal, false)]
                    .into_iter()
                    .for_each(|s| board.post(s));
            }
            let free = |sighting: &Sighting| sighting.fix.occupied == Some(false);
            let mut expected: Vec<_> = latest.into_iter().filter(|sighting| free(sighting)).collect();
            expected.sort_by(|a, b| goal.haversine(a.fix.at).total_cmp(&goal.haversine(b.fix.at)));
            expected.truncate(seed as usize % 50);
            assert_eq!(board.nearest(goal, seed as usize % 50, free), expected, "seed {seed}");
        }
    }
}
