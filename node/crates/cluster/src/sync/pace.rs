//! How often an owner compares itself with the other nodes.

use std::time::Duration;

use super::probe;
use crate::runtime::owner::AT_ONCE;
use crate::runtime::replica::Replica;

/// A round that finds anything asks every member, so a larger cluster compares less often.
const SHORTEST_PERIOD: Duration = Duration::from_secs(2);
const PERIOD_PER_MEMBER: Duration = Duration::from_millis(300);
/// While something is unfinished, the pause after a round begins at this, and doubles up to the period.
const FIRST_PAUSE: Duration = Duration::from_millis(25);

/// When to run next, for an owner that compares itself with the others.
pub(crate) struct Pace {
    pub next: Duration,
    pause: Duration,
    /// Whether the last round left nothing to do, and nothing has called for another.
    is_finished: bool,
    probes: u64,
}

impl Pace {
    pub fn new() -> Self {
        Self { next: AT_ONCE, pause: FIRST_PAUSE, is_finished: false, probes: 0 }
    }

    pub fn start_over(&mut self) {
        self.pause = FIRST_PAUSE;
        self.is_finished = false;
    }

    /// Whether a probe of a few members can stand for this round. If so, it rests.
    pub fn passes_with_a_probe(&mut self, replica: &Replica) -> bool {
        self.probes += 1;
        let passes = self.is_finished && probe::finds_all_at_rest(replica, self.probes);
        if passes {
            self.rest(replica, true);
        }
        passes
    }

    pub fn rest(&mut self, replica: &Replica, is_finished: bool) {
        let period = SHORTEST_PERIOD.max(PERIOD_PER_MEMBER * replica.presence.load().up.len() as u32);
        self.is_finished = is_finished;
        self.next = replica.world.uptime() + if is_finished { period } else { self.pause };
        self.pause = if is_finished { FIRST_PAUSE } else { period.min(2 * self.pause) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Solo;

    #[test]
    fn it_hurries_only_while_something_is_unfinished() {
        let solo = Solo::new();
        let mut pace = Pace::new();
        let mut rest = |is_finished| {
            pace.rest(&solo.replica, is_finished);
            pace.next - solo.replica.world.uptime()
        };
        assert_eq!(
            [false, false, true, false].map(&mut rest),
            [FIRST_PAUSE, 2 * FIRST_PAUSE, SHORTEST_PERIOD, FIRST_PAUSE]
        );
        assert_eq!((0..20).map(|_| rest(false)).last(), Some(SHORTEST_PERIOD));
    }
}
