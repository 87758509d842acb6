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
    pub fn is_stale(&self, seen: &Sighting) -> bool {
        let fix_before = if seen.is_replayed { self.replayed_fix_before } else { self.real_fix_before };
        seen.heard < self.heard_before || seen.fix.time < fix_before
    }

    pub fn is_free(&self, seen: &Sighting) -> bool {
        seen.fix.occupied != Some(true) && !self.is_stale(seen)
    }
}
