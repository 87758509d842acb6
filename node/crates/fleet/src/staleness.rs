//! Which vehicles can no longer be taken to be where they were last seen.

use crate::Sighting;

/// As of one moment. All are Unix milliseconds.
#[derive(Clone, Copy, Debug)]
pub struct Staleness {
    /// A vehicle is stale if it was last heard before this.
    pub heard_before: i64,
    /// So is a real one whose newest fix is older than this.
    pub real_fix_before: i64,
    /// And a replayed one whose newest fix is older than this, which is by the replay's clock.
    pub replayed_fix_before: i64,
}

impl Staleness {
    /// By this, every vehicle is stale.
    pub const STRICTEST: Self =
        Self { heard_before: i64::MAX, real_fix_before: i64::MAX, replayed_fix_before: i64::MAX };

    /// Loosens it just so far that a vehicle is not stale.
    pub fn spare(&mut self, seen: &Sighting) {
        let fix_before = if seen.is_replayed { &mut self.replayed_fix_before } else { &mut self.real_fix_before };
        *fix_before = seen.fix.time.min(*fix_before);
        self.heard_before = seen.heard.min(self.heard_before);
    }

    /// Whether all that is stale by this is stale by the other too.
    pub fn is_no_stricter_than(&self, other: &Self) -> bool {
        self.heard_before <= other.heard_before
            && self.real_fix_before <= other.real_fix_before
            && self.replayed_fix_before <= other.replayed_fix_before
    }

    pub fn is_stale(&self, seen: &Sighting) -> bool {
        let fix_before = if seen.is_replayed { self.replayed_fix_before } else { self.real_fix_before };
        seen.heard < self.heard_before || seen.fix.time < fix_before
    }

    pub fn is_free(&self, seen: &Sighting) -> bool {
        seen.fix.occupied != Some(true) && !self.is_stale(seen)
    }
}

#[cfg(test)]
mod tests {
    use roads::Point;
    use traces::Fix;

    use super::*;

    #[test]
    fn a_staleness_is_stricter_than_one_that_spares_some_vehicles_just_if_one_of_them_is_stale() {
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut sighting = || {
                let fix = Fix { time: rng.i64(0..10), at: Point { lat: 0, lon: 0 }, occupied: None };
                let mut seen = Sighting::first("cab".into(), 0, fix, rng.i64(0..10));
                seen.is_replayed = rng.bool();
                seen
            };
            let vehicles = [sighting(), sighting()];
            let mut sparing = Staleness::STRICTEST;
            vehicles.iter().for_each(|seen| sparing.spare(seen));
            let [heard_before, real_fix_before, replayed_fix_before] = std::array::from_fn(|_| rng.i64(0..5));
            let staleness = Staleness { heard_before, real_fix_before, replayed_fix_before };
            let are_all_fresh = vehicles.iter().all(|seen| !staleness.is_stale(seen));
            assert_eq!(staleness.is_no_stricter_than(&sparing), are_all_fresh, "seed {seed}");
        }
    }
}
