//! Writes rows to a majority of their replicas.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use protocol::{Done, NodeId, Origin, Partition, PartitionSet, Refusal, Request, Row};

use super::census::meet;
use crate::records::Fallible;
use crate::runtime::call::call_all;
use crate::runtime::mail::ToMembership;
use crate::runtime::replica::Replica;

/// How long a write is tried, and how long it rests between tries.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);
pub(crate) const PAUSE: Duration = Duration::from_millis(50);

/// A write that a majority of the replicas have synced.
#[derive(Clone, Copy, Debug)]
pub struct Written {
    /// Whether every working holder has it, and so whoever leads.
    pub reached_all: bool,
}

/// One try at a write.
pub(crate) struct Attempt {
    /// The partitions of which no majority has the rows, and why. They may be stored or not.
    failed: PartitionSet,
    cause: Refusal,
    reached_all: bool,
}

impl Attempt {
    /// Returns once every holder that is up has answered.
    pub fn make<'a>(replica: &Replica, rows: impl IntoIterator<Item = &'a Row>, origin: &Origin) -> Self {
        let view = replica.view();
        let presence = replica.presence();
        let mut attempt = Self { failed: PartitionSet::NONE, cause: Refusal::OtherRing, reached_all: true };
        let mut partitions = PartitionSet::NONE;
        let mut shares = BTreeMap::<&NodeId, Vec<Row>>::new();
        for row in rows {
            let partition = row.key.partition();
            let mut holders = view.ring.holders(partition).filter(|id| presence.up.contains(*id)).peekable();
            let may_succeed = view.formed && view.ring.can_write(partition, |id| presence.up.contains(id));
            if !may_succeed || holders.peek().is_none() {
                attempt.fail(partition, || presence.unserved(&view, partition));
                continue;
            }
            partitions.insert(partition);
            for holder in holders {
                shares.entry(holder).or_default().push(row.clone());
            }
        }
        let put = |rows| Request::Put { ring: view.ring.id(), rows, origin: origin.clone() };
        let mut stored = BTreeSet::new();
        let mut failure = Refusal::OtherRing;
        for (node, reply) in call_all(replica, shares.into_iter().map(|(node, rows)| (node.clone(), put(rows)))) {
            attempt.reached_all &= reply.is_ok() || !presence.is_working(&node);
            match reply {
                Ok(Done) => _ = stored.insert(node),
                Err(Refusal::OtherRing) if node != *replica.id() => _ = meet(replica, &node),
                Err(Refusal::SteppedDown { node: name, cause }) => {
                    failure = Refusal::Disk(format!("{name}: {cause}"));
                    if node != *replica.id() && presence.is_working(&node) {
                        replica.mail.membership.post(ToMembership::PeerDisk { node, failure: Some(cause) });
                    }
                }
                Err(refusal) => failure = refusal,
            }
        }
        for partition in partitions.iter() {
            if !view.ring.can_write(partition, |id| stored.contains(id)) {
                attempt.fail(partition, || failure.clone());
            }
        }
        attempt
    }

    fn fail(&mut self, partition: Partition, cause: impl FnOnce() -> Refusal) {
        if self.failed.is_empty() {
            self.cause = cause();
        }
        self.failed.insert(partition);
    }

    /// What became of some of its rows.
    pub fn outcome(&self, rows: &[Row]) -> Fallible<Written> {
        let has_failed = !self.failed.is_empty() && rows.iter().any(|row| self.failed.contains(row.key.partition()));
        if has_failed { Err(self.cause.clone()) } else { Ok(Written { reached_all: self.reached_all }) }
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
        match Attempt::make(replica, rows, &origin).outcome(rows) {
            Err(refusal) if is_worth_repeating(&refusal) && replica.world.uptime() < deadline => {
                replica.world.sleep(PAUSE);
            }
            outcome => return outcome,
        }
    }
}
