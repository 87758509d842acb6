//! Writes rows to a majority of their replicas.

use std::collections::{BTreeMap, BTreeSet};

use protocol::{NodeId, PartitionSet, Refusal, Request, Row};

use crate::{Fallible, Replica};

/// How long a write is tried, in milliseconds.
const PATIENCE: i64 = 5000;

impl Replica {
    /// Returns once the rows are synced on a majority, and every holder that is up has
    /// answered. After a failure they may be stored or not, and it is safe to repeat.
    pub fn write(&self, rows: &[Row], live: bool) -> Fallible<()> {
        let deadline = self.world.now() + PATIENCE;
        loop {
            match self.try_write(rows, live) {
                Err(Refusal::Unavailable(_) | Refusal::OtherRing | Refusal::Busy)
                    if self.world.now() < deadline && self.view().formed =>
                {
                    self.world.sleep(50);
                }
                outcome => return outcome,
            }
        }
    }

    pub(crate) fn try_write(&self, rows: &[Row], live: bool) -> Fallible<()> {
        let (view, up) = (self.view(), self.up());
        let partitions: PartitionSet = rows.iter().map(|row| row.key.partition()).collect();
        let short = |nodes: &BTreeSet<NodeId>| {
            let held = |p| view.formed && view.ring.holders(p).next().is_some();
            partitions.iter().find(|&p| !held(p) || !view.ring.can_write(p, |id| nodes.contains(id)))
        };
        if let Some(partition) = short(&up) {
            return Err(self.unserved(partition));
        }
        let mut shares = BTreeMap::<&NodeId, Vec<Row>>::new();
        for row in rows {
            let holders = view.ring.holders(row.key.partition()).filter(|id| up.contains(*id));
            holders.for_each(|holder| shares.entry(holder).or_default().push(row.clone()));
        }
        let puts =
            shares.into_iter().map(|(node, rows)| (node.clone(), Request::Put { ring: view.ring.id(), rows, live }));
        let (mut stored, mut failure) = (BTreeSet::new(), Refusal::OtherRing);
        for (node, reply) in self.call_all(puts) {
            match reply {
                Ok(_) => drop(stored.insert(node)),
                Err(Refusal::OtherRing) => drop(self.meet(&node)),
                Err(Refusal::Disk(cause)) => failure = Refusal::Disk(format!("{}: {cause}", view.name(&node))),
                Err(Refusal::Unavailable(cause)) => {
                    failure = Refusal::Unavailable(format!("{}: {cause}", view.name(&node)))
                }
                Err(other) => failure = other,
            }
        }
        short(&stored).map_or(Ok(()), |_| Err(failure))
    }

    pub(crate) fn put(&self, ring: u64, rows: &[Row], live: bool) -> Fallible<()> {
        let _writing = self.writing.lock();
        let view = self.view();
        if view.ring.id() != ring {
            return Err(Refusal::OtherRing);
        }
        self.store.apply(self.store.merge(rows, &view, Some(live))?)
    }
}
