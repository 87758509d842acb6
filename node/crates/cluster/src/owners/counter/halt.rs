//! At the memory limit the Counter gives up its model, until there is a reason to think that one would fit.

use std::sync::Arc;
use std::time::Duration;

use ppm::Room;
use protocol::PartitionSet;

use crate::records::view::{Erasures, View};
use crate::runtime::replica::Replica;

/// With no other reason, it tries again after so long.
pub(super) const LONGEST: Duration = Duration::from_secs(600);

/// What there was too little memory for.
pub(super) struct Halt {
    pub share: PartitionSet,
    pub erasures: Arc<Erasures>,
    /// An uptime.
    pub until: Duration,
}

impl Halt {
    pub fn is_over(&self, view: &View, uptime: Duration) -> bool {
        self.share != view.share || !Arc::ptr_eq(&self.erasures, &view.erasures) || uptime >= self.until
    }
}

/// One step of counting takes at most one part in so many of the limit.
const STEPS: u64 = 8;

pub(super) fn with_room<T>(replica: &Replica, work: impl FnOnce(&Room) -> T) -> T {
    let step_bytes = replica.options.memory_limit.map_or(u64::MAX, |limit| limit / STEPS);
    work(&Room { step_bytes, is_left: &|| !is_memory_full(replica) })
}

pub(super) fn is_memory_full(replica: &Replica) -> bool {
    let is_full = || replica.options.memory_limit.is_some_and(|limit| replica.world.resident_bytes() >= limit);
    if !is_full() {
        return false;
    }
    replica.world.release_memory();
    is_full()
}
