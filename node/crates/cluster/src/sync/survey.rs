//! What this node tells the others of what it holds.

use protocol::{RingId, Scope, Survey};

use crate::runtime::replica::Replica;

/// Whether it answers for all of its share under a ring, and has compared itself with everyone who is up now.
pub(crate) fn is_caught_up(replica: &Replica, ring: RingId) -> bool {
    let presence = replica.presence.load();
    presence.ring == ring && presence.is_repaired && replica.is_serving() && replica.view.load().ring.id() == ring
}

pub(crate) fn survey(replica: &Replica) -> Survey {
    let stored = replica.stored.load();
    Survey {
        table: replica.view.load().digest,
        ring: stored.ring,
        rows: stored.catalog.digests(Scope::Rows).clone(),
        trips: stored.catalog.digests(Scope::Trips).clone(),
        counted: replica.served.load().counted,
        caught_up: is_caught_up(replica, stored.ring),
        overdue: replica.presence.load().overdue.clone(),
        clock: replica.world.now(),
        settlement: replica.served.load().settlement,
        stepped_down: replica.stepped_down().and_then(|refusal| refusal.disk_failure()),
    }
}
