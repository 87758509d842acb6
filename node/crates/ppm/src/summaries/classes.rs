//! How the roads of each class are driven, and an edge's time as pulled toward that.

use roads::{Class, Edge, HIGHEST_LIMIT};

use super::spent::EdgeTime;

/// An edge's time is pulled toward what its class implies as by so many visits.
pub(crate) const PULL_VISITS: f64 = 2.0;
/// A class is pulled toward its speed limits as by so many seconds of driving.
const PULL_SECONDS: i64 = 600;
/// An edge counts for no more visits, so that a class is that of its usual roads and not of its busiest.
const MOST_VISITS: i64 = 5;
/// And for no more than so many times its time at the limit, so that a cab that was parked does not slow its class.
const MOST_SLOWING: i64 = 5;
/// In km/h. No time implies more, unless the limit does.
const TOP_SPEED: u8 = 130;

/// In milliseconds. Whole numbers do not depend on the order of changes.
#[derive(Clone, Copy, Default)]
struct Sums {
    taken: i64,
    at_limit: i64,
}

#[derive(Clone)]
pub(crate) struct Classes {
    sums: [Sums; Class::COUNT],
    /// How many times as long as at the speed limit.
    paces: [f32; Class::COUNT],
}

impl Default for Classes {
    fn default() -> Self {
        Self { sums: Default::default(), paces: [1.0; Class::COUNT] }
    }
}

impl Classes {
    /// Adds one edge's time, or with a `sign` of -1 takes it out.
    pub fn add_edge(&mut self, edge: &Edge, time: EdgeTime, sign: i64) {
        let spent = time.weighted;
        if spent.visits <= 0 {
            return;
        }
        let at_limit = (1000.0 * edge.seconds_at_limit()) as i64;
        let taken = (100 * spent.tenths / spent.visits).clamp(at_limit / MOST_SLOWING, at_limit * MOST_SLOWING);
        let weight = sign * (time.worth() as i64).min(MOST_VISITS);
        let sums = &mut self.sums[edge.class as usize];
        sums.taken += weight * taken;
        sums.at_limit += weight * at_limit;
        let pull = 1000 * PULL_SECONDS;
        self.paces[edge.class as usize] = (sums.taken + pull) as f32 / (sums.at_limit + pull) as f32;
    }

    /// Of an edge that nobody has driven.
    pub fn seconds(&self, edge: &Edge) -> f32 {
        edge.seconds_at_limit() * self.paces[edge.class as usize]
    }
}

pub(crate) fn least_seconds(edge: &Edge) -> f32 {
    edge.length * 3.6 / f32::from(edge.speed_limit.clamp(TOP_SPEED, HIGHEST_LIMIT))
}

/// An edge's mean time, all but its class's pace, which any trip may change.
#[derive(Clone, Copy)]
pub(crate) struct MeanTime {
    own_part: f32,
    /// To be multiplied by the pace.
    class_part: f32,
    least: f32,
    class: Class,
}

impl MeanTime {
    /// None where it was never timed. Off the roads nothing pulls.
    pub fn new(time: EdgeTime, edge: Option<&Edge>) -> Option<Self> {
        let mean = time.weighted.mean_seconds()? as f32;
        let Some(edge) = edge else {
            return Some(Self { own_part: mean, class_part: 0.0, least: 0.0, class: Class::Service });
        };
        let pull = (PULL_VISITS / (PULL_VISITS + time.worth())) as f32;
        let class_part = pull * edge.seconds_at_limit();
        Some(Self { own_part: (1.0 - pull) * mean, class_part, least: least_seconds(edge), class: edge.class })
    }

    pub fn seconds(self, classes: &Classes) -> f32 {
        (self.own_part + self.class_part * classes.paces[self.class as usize]).max(self.least)
    }
}
