//! What one vehicle is doing at a moment, told from its last few fixes.

use roads::{Plane, Point};
use traces::Fix;
use zones::{Index, Lookup};

/// A vehicle is under way if it was so many metres off within so many seconds.
const MOVED_METRES: f32 = 80.0;
const MOVED_SECONDS: f32 = 150.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Situation {
    pub at: Point,
    pub is_free: bool,
    /// The quarter of the compass that it is heading into; none while it stands.
    pub(crate) quarter: Option<u8>,
}

impl Situation {
    /// `earlier` are the fixes before `last`, in order.
    pub(crate) fn new(earlier: &[Fix], last: &Fix) -> Self {
        let plane = Plane::at(last.at);
        let recent = earlier.iter().rev().take_while(|fix| last.seconds_since(fix) <= MOVED_SECONDS);
        let came_from =
            recent.map(|fix| plane.place(fix.at)).find(|[x, y]| x * x + y * y > MOVED_METRES * MOVED_METRES);
        let quarter = came_from.map(|[x, y]| 2 * u8::from(x + y > 0.0) + u8::from(x > y));
        Self { at: last.at, is_free: last.occupied != Some(true), quarter }
    }

    /// None where the vehicle has been silent for too long. The fixes are sorted, and those after `time` are not read.
    pub fn at(fixes: &[Fix], time: i64, stale_seconds: u32) -> Option<Self> {
        let (last, earlier) = fixes[..fixes.partition_point(|fix| fix.time <= time)].split_last()?;
        (time - last.time <= 1000 * i64::from(stale_seconds)).then(|| Self::new(earlier, last))
    }

    /// Fills `zones` with those in which it is free: none if it is occupied.
    pub(crate) fn free_in(&self, index: &Index, zones: &mut Vec<u32>) {
        zones.clear();
        if self.is_free {
            index.find(self.at.lon_lat(), zones);
        }
    }
}

/// How many are free in each of so many zones.
pub fn free_by_zone(situations: &[Situation], index: &Index, zones: usize) -> Vec<f64> {
    let mut counts = vec![0.0; zones];
    let mut found = Vec::new();
    for situation in situations {
        situation.free_in(index, &mut found);
        found.iter().for_each(|&zone| counts[zone as usize] += 1.0);
    }
    counts
}
