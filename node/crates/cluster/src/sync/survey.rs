//! What this node tells the others of what it holds.

use protocol::{RingId, Scope, Survey};

use crate::runtime::replica::Replica;

/// Whether it answers for all of its share under a ring, and has compared itself with everyone who is up now.
pub(crate) fn is_caught_up(replica: &Replica, ring: RingId) -> bool {
    let presence = replica.presence.load();
    let view = replica.view.load();
    // One that has no room for a model must not hold up a change of members, which may be the cure.
    let has_all_that_it_can = replica.out_of_memory().is_some() && replica.synced().covers(&view.share);
    presence.ring == ring
        && presence.is_repaired
        && (replica.is_serving() || has_all_that_it_can)
        && view.ring.id() == ring
}

pub(crate) fn survey(replica: &Replica) -> Survey {
    let stored = replica.stored.load();
    Survey {
        table: replica.view.load().digest,
        ring: stored.ring,
        rows: stored.catalog.digests(Scope::Rows).clone(),
        trips: stored.catalog.digests(Scope::Trips).clone(),
        damaged: stored.damaged,
        counted: replica.served.load().counted,
        caught_up: is_caught_up(replica, stored.ring),
        overdue: replica.presence.load().overdue.clone(),
        clock: replica.world.now(),
        settlement: replica.served.load().settlement,
        stepped_down: replica.stepped_down().and_then(|refusal| refusal.disk_failure()),
    }
}
