//! Writes rows to a majority of their replicas, and tries again while that fails for a passing cause.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use protocol::{NodeId, Origin, PartitionSet, Refusal, Request, RingId, Row};

use super::attempt::Attempt;
use crate::records::Fallible;
use crate::runtime::replica::Replica;

/// How long a write is tried, and how long it rests between tries.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);
pub(crate) const PAUSE: Duration = Duration::from_millis(50);

/// A write that a majority of the replicas have synced.
#[derive(Debug)]
pub struct Written {
    /// The rows that some holder may lack, and the nodes that have all of their share.
    unconfirmed: Vec<Row>,
    stored: BTreeSet<NodeId>,
    origin: Origin,
}

impl Written {
    /// What to send so that every leader has the rows that it is to learn.
    pub(crate) fn for_leaders(&self, leaders: &BTreeMap<NodeId, PartitionSet>, ring: RingId) -> Vec<(NodeId, Request)> {
        let mut requests = Vec::new();
        for (leader, led) in leaders.iter().filter(|(leader, _)| !self.stored.contains(*leader)) {
            let rows: Vec<Row> =
                self.unconfirmed.iter().filter(|row| led.contains(row.key.partition())).cloned().collect();
            if !rows.is_empty() {
                requests.push((leader.clone(), Request::Put { ring, rows, origin: self.origin.clone() }));
            }
        }
        requests
    }
}

/// Whether a write that failed so may succeed within moments.
pub(crate) fn is_worth_repeating(refusal: &Refusal) -> bool {
    refusal.is_passing() && *refusal != Refusal::NotFormed
}

/// After a failure the rows may be stored or not, and it is safe to repeat.
pub fn write(replica: &Replica, rows: &[Row], origin: Origin) -> Fallible<Written> {
    let deadline = replica.world.uptime() + PATIENCE;
    loop {
        let attempt = Attempt::make(replica, rows, &origin);
        match attempt.final_outcome(rows) {
            Ok(()) => {
                let unconfirmed = rows.iter().filter(|row| attempt.has_gap(row.key.partition())).cloned().collect();
                return Ok(Written { unconfirmed, stored: attempt.stored, origin });
            }
            Err(refusal) if is_worth_repeating(&refusal) && replica.world.uptime() < deadline => {
                replica.world.sleep(PAUSE);
            }
            Err(refusal) => return Err(refusal),
        }
    }
}
