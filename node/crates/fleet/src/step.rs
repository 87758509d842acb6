//! A step joins two consecutive fixes of one vehicle, and belongs to the time and place of the later.

use serde::{Deserialize, Serialize};
use traces::Fix;

/// Unix milliseconds.
pub type Period = std::ops::Range<i64>;
/// Tracks that have no times fall outside it.
pub const ALWAYS: Period = 0..i64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// A longer step, in seconds, adds no distance and no time.
    pub max_step: f64,
    /// A faster step, in metres a second, adds no distance.
    pub max_speed: f64,
    /// Longer idle time, in seconds, ends a shift.
    pub max_idle: f64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_step: 600.0, max_speed: 55.0, max_idle: 3.0 * 3600.0 }
    }
}

impl Limits {
    pub fn check(&self) -> Result<(), &'static str> {
        let sound = (0.0..=10_800.0).contains(&self.max_step)
            && (0.0..=350.0).contains(&self.max_speed)
            && self.max_idle >= 0.0;
        sound
            .then_some(())
            .ok_or("the longest step must be 0 to 10,800 s, the top speed 0 to 350 m/s, and idle time not negative")
    }
}

pub(crate) struct Step<'a> {
    pub from: &'a Fix,
    pub to: &'a Fix,
    /// Of the fix after `to`, or the end of time.
    pub next_time: i64,
    pub pickup: bool,
    pub dropoff: bool,
    pub millimetres: u32,
    pub milliseconds: u32,
    pub was_occupied: bool,
    /// Why it adds no distance.
    pub is_too_long: bool,
    pub is_too_fast: bool,
}

/// One step for each of the sorted fixes that has a time. The first goes nowhere.
pub(crate) fn steps<'a>(fixes: &'a [Fix], limits: &'a Limits) -> impl Iterator<Item = Step<'a>> {
    let fixes = &fixes[fixes.partition_point(|fix| !fix.is_timed())..];
    // In a pass of their own, the processor works on several at once.
    let lengths: Vec<f64> = fixes.array_windows().map(|[from, to]| from.at.haversine(to.at)).collect();
    fixes.iter().enumerate().map(move |(number, to)| {
        let from = &fixes[number.saturating_sub(1)];
        let seconds = (to.time - from.time) as f64 / 1000.0;
        let metres = number.checked_sub(1).map_or(0.0, |before| lengths[before]);
        let counts = seconds <= limits.max_step;
        let is_too_fast = counts && metres > limits.max_speed * seconds;
        Step {
            is_too_long: !counts,
            is_too_fast,
            from,
            to,
            next_time: fixes.get(number + 1).map_or(i64::MAX, |next| next.time),
            pickup: (from.occupied, to.occupied) == (Some(false), Some(true)),
            dropoff: (from.occupied, to.occupied) == (Some(true), Some(false)),
            millimetres: if counts && !is_too_fast { (metres * 1e3 + 0.5) as u32 } else { 0 },
            milliseconds: if counts { (to.time - from.time) as u32 } else { 0 },
            was_occupied: from.occupied == Some(true),
        }
    })
}
