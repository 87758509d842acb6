//! Who is up, and what that lets this node do. Membership publishes it.

use std::collections::{BTreeMap, BTreeSet};

use protocol::{NodeId, Partition, PartitionSet, Refusal, RingId};

use crate::records::view::View;

/// Why a node should not go on.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    Refused(Refusal),
    /// It is no longer a member, and has handed off all that it held.
    Left,
}

#[derive(Clone, Debug, Default)]
pub struct Presence {
    /// By the failure detector. Includes this node.
    pub up: BTreeSet<NodeId>,
    /// Those that are up but whose disks take no writes, with the cause. They hold and lead nothing meanwhile.
    pub stepped_down: BTreeMap<NodeId, String>,
    /// Whether this node is among those because its syncs stall.
    pub(crate) is_stalled: bool,
    /// The members that have been down for the whole grace period.
    pub(crate) overdue: Vec<NodeId>,
    /// The one that all of this was worked out for.
    pub(crate) ring: RingId,
    /// Raised whenever the ring or who is up changes, and with every `sync_epoch`.
    pub(crate) epoch: u64,
    /// Raised whenever this node may have missed any write: it was paused or cut off, or its disk failed.
    pub sync_epoch: u64,
    /// The Writer's `losses` that `sync_epoch` has taken into account.
    pub(crate) losses_seen: u64,
    /// The partitions of which this node has every acknowledged row.
    pub(crate) synced: PartitionSet,
    /// Whether it has compared itself with everyone who is up, in this epoch.
    pub(crate) is_repaired: bool,
    /// The partitions whose vehicles it learns, and those that a majority of replicas can take writes for.
    pub led: PartitionSet,
    pub(crate) writable: PartitionSet,
}

impl Presence {
    /// Up, and not stepped down.
    pub fn is_working(&self, node: &NodeId) -> bool {
        self.up.contains(node) && !self.stepped_down.contains_key(node)
    }

    /// Whether more than half of the members are up.
    pub fn has_majority(&self, view: &View) -> bool {
        2 * view.present().filter(|id| self.up.contains(*id)).count() > view.present().count()
    }

    /// The working holders of a partition, those that have long had it first. The first leads it.
    pub fn candidates<'a>(&'a self, view: &'a View, partition: Partition) -> impl Iterator<Item = &'a NodeId> {
        view.ring.candidates(partition).filter(|id| self.is_working(id))
    }

    /// The partitions that each node leads. Fails where one has no working holder.
    pub fn leaders(&self, view: &View) -> Result<BTreeMap<NodeId, PartitionSet>, Refusal> {
        let leaders = view.ring.leaders(|id| self.is_working(id));
        let unled = leaders.values().fold(PartitionSet::ALL, |unled, led| unled.without(led));
        unled.iter().next().map_or(Ok(leaders), |partition| Err(self.unserved(view, partition)))
    }

    /// Says why nobody can serve a partition.
    pub fn unserved(&self, view: &View, partition: Partition) -> Refusal {
        let names = |nodes: Vec<&NodeId>| nodes.iter().map(|id| view.name(id)).collect::<Vec<_>>().join(", ");
        if !view.formed {
            return Refusal::NotFormed;
        }
        let down: Vec<_> = view.present().filter(|id| !self.up.contains(*id)).collect();
        if !down.is_empty() {
            return Refusal::TooFewUp { down: names(down) };
        }
        let mut holders = view.ring.holders(partition);
        match holders.find_map(|id| self.stepped_down.get_key_value(id)) {
            Some((node, cause)) => Refusal::SteppedDown { node: view.name(node).into(), cause: cause.clone() },
            None => Refusal::CatchingUp { nodes: names(view.ring.holders(partition).collect()) },
        }
    }
}
