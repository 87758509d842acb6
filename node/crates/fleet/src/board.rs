//! The latest sighting of every vehicle.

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
    version: u64,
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
        self.version += 1;
        let slot = Slot { direction: direction(sighting.fix.at), sighting, version: self.version };
        if at == self.slots.len() { self.slots.push(slot) } else { self.slots[at] = slot }
    }

    pub fn retain(&mut self, keep: impl Fn(&Sighting) -> bool) {
        self.slots.retain(|slot| keep(&slot.sighting));
        self.places = self.slots.iter().enumerate().map(|(at, slot)| (slot.sighting.vehicle.clone(), at)).collect();
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    /// Each sighting, with whether it changed after `version`.
    pub fn since(&self, version: u64) -> impl Iterator<Item = (&Arc<Sighting>, bool)> {
        self.slots.iter().map(move |slot| (&slot.sighting, slot.version > version))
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
