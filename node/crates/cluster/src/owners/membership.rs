//! Membership owns who is up, and this node's access to each partition. It never waits, not even for the disk, so it
//! is the one that notices when that stalls.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use protocol::{Done, NodeId, PARTITIONS, Partition, PartitionSet};

use crate::records::view::View;
use crate::runtime::mail::ToMembership;
use crate::runtime::options::Safeguard;
use crate::runtime::owner::{AT_ONCE, Owner};
use crate::runtime::presence::Presence;
use crate::runtime::published::MembershipPublishers;
use crate::runtime::replica::Replica;

/// After a stall, a node that has peers stays down until its disk has kept up for so long.
const CALM: Duration = Duration::from_secs(3);
/// It runs this often, so that the node can tell if it was paused.
const HEARTBEAT: Duration = Duration::from_millis(250);

/// What this node may do with the rows of one partition.
#[derive(Clone, Copy, PartialEq)]
enum Access {
    NotHeld,
    /// It takes writes, but may lack earlier ones.
    CatchingUp,
    Serving,
}

pub(crate) struct Membership {
    replica: Arc<Replica>,
    publishers: MembershipPublishers,
    view: Arc<View>,
    /// Published after every change.
    presence: Presence,
    access: Vec<Access>,
    /// The uptime at which each member that is down was first seen so.
    down_since: BTreeMap<NodeId, Duration>,
    /// The uptime until which the disk counts as stalled.
    stalled_until: Duration,
    next_beat: Duration,
}

fn places_otherwise(one: &View, other: &View) -> bool {
    one.ring.id() != other.ring.id() || one.formed != other.formed
}

impl Membership {
    pub fn new(replica: Arc<Replica>, publishers: MembershipPublishers) -> Self {
        let mut membership = Self {
            view: replica.view(),
            presence: Presence { up: [replica.id().clone()].into(), ..Presence::default() },
            access: vec![Access::NotHeld; PARTITIONS],
            down_since: BTreeMap::new(),
            stalled_until: AT_ONCE,
            next_beat: AT_ONCE,
            replica,
            publishers,
        };
        membership.begin_epoch(false);
        membership.work();
        membership
    }

    fn publish(&mut self) {
        self.presence.synced = PartitionSet::matching(|partition| self.access[partition.index()] == Access::Serving);
        self.publishers.presence.publish(self.presence.clone());
        self.replica.world.wake_all();
    }

    /// Gives up the partitions in which this node could now miss a write; if it may have missed some, all of them.
    fn begin_epoch(&mut self, may_have_missed_writes: bool) {
        let Self { view, presence, replica, .. } = self;
        let is_working = |id: &NodeId| presence.is_working(id);
        // With no other member, nothing can be written that this node would miss, even while its disk has failed.
        let is_alone = view.present().all(|id| id == replica.id());
        let can_read = |id: &NodeId| is_alone || is_working(id);
        let is_minority = view.is_minority(is_working);
        let readable = if is_minority { view.ring.readable_hereafter(can_read) } else { view.ring.readable(can_read) };
        let writable = if view.formed { view.ring.writable(is_working) } else { PartitionSet::NONE };
        let led = view.ring.leaders(is_working).remove(replica.id()).unwrap_or_default();
        // The other side of a split may go on learning trips, and those may cross any edge.
        let is_cut_off = is_minority && readable != PartitionSet::ALL && replica.keeps(Safeguard::CatchingUp);
        for (partition, access) in Partition::all().zip(&mut self.access) {
            let stays_synced = *access == Access::Serving && readable.contains(partition) && !may_have_missed_writes;
            *access = match view.share.contains(partition) {
                false => Access::NotHeld,
                true if stays_synced => Access::Serving,
                true => Access::CatchingUp,
            };
        }
        presence.ring = view.ring.id();
        presence.writable = writable;
        presence.led = led;
        presence.is_repaired = false;
        presence.epoch += 1;
        presence.sync_epoch += u64::from(may_have_missed_writes || is_cut_off);
        self.publish();
    }

    fn set_up(&mut self, others: Vec<NodeId>) {
        let up = others.into_iter().chain([self.replica.id().clone()]).collect();
        if self.presence.up != up {
            self.presence.up = up;
            self.presence.stepped_down.retain(|node, _| self.presence.up.contains(node));
            self.begin_epoch(false);
        }
    }

    fn set_disk_failure(&mut self, node: NodeId, failure: Option<String>) {
        if self.presence.stepped_down.get(&node) == failure.as_ref() || !self.presence.up.contains(&node) {
            return;
        }
        match failure {
            Some(cause) => self.presence.stepped_down.insert(node, cause),
            None => self.presence.stepped_down.remove(&node),
        };
        self.begin_epoch(false);
    }

    fn note_repair(&mut self, epoch: u64, partitions: PartitionSet, is_complete: bool) {
        let caught_up = partitions.and(&self.view.share).without(&self.presence.synced);
        if epoch != self.presence.epoch || (caught_up.is_empty() && is_complete == self.presence.is_repaired) {
            return;
        }
        for partition in caught_up.iter() {
            self.access[partition.index()] = Access::Serving;
        }
        self.presence.is_repaired = is_complete;
        self.publish();
    }

    fn follow_writer(&mut self) {
        let stored = self.replica.stored.load_full();
        if stored.losses != self.presence.losses_seen {
            self.presence.losses_seen = stored.losses;
            self.begin_epoch(true);
        }
        self.set_disk_failure(self.replica.id().clone(), self.own_disk_failure());
    }

    fn own_disk_failure(&self) -> Option<String> {
        self.replica.stepped_down()?.disk_failure()
    }

    fn follow_view(&mut self) {
        let before = std::mem::replace(&mut self.view, self.replica.view());
        if places_otherwise(&before, &self.view) {
            self.begin_epoch(false);
        }
    }

    /// While the disk stalls, nobody waits for the owners that are stuck on it.
    fn watch_disk(&mut self, uptime: Duration) {
        let has_peers = self.view.present().count() > 1;
        let stalls = self.replica.disk.is_stalled() && self.replica.keeps(Safeguard::StallWatch);
        if stalls && has_peers {
            self.stalled_until = uptime + CALM;
        }
        let is_stalled = stalls || uptime < self.stalled_until;
        if is_stalled != self.presence.is_stalled {
            if is_stalled {
                tracing::error!("the disk's syncs have stalled, so this node steps down until they go on");
            } else {
                tracing::warn!("the disk's syncs go on; this node catches up");
            }
            self.presence.is_stalled = is_stalled;
            self.begin_epoch(has_peers);
            self.follow_writer();
        }
        if let Some(refusal) = self.replica.stalled_disk() {
            self.replica.askers.refuse_all(&refusal);
        }
    }

    fn note_overdue(&mut self, uptime: Duration) {
        let down = self.view.present().filter(|id| !self.presence.up.contains(*id));
        self.down_since = down.map(|id| (id.clone(), self.down_since.get(id).copied().unwrap_or(uptime))).collect();
        let overdue = self.down_since.iter().filter(|(_, since)| uptime - **since >= self.replica.options.grace);
        let overdue: Vec<NodeId> = overdue.map(|(id, _)| id.clone()).collect();
        if overdue != self.presence.overdue {
            self.presence.overdue = overdue;
            self.publish();
        }
    }
}

impl Owner for Membership {
    type Message = ToMembership;

    fn take(&mut self, message: ToMembership) {
        self.follow_view();
        match message {
            ToMembership::Up(others) => self.set_up(others),
            ToMembership::PeerDisk { node, failure } => self.set_disk_failure(node, failure),
            ToMembership::Joined => self.begin_epoch(true),
            ToMembership::Repaired { epoch, partitions, is_complete, done } => {
                self.note_repair(epoch, partitions, is_complete);
                done.answer(Ok(Done));
            }
            ToMembership::Presence(answer) => {
                self.follow_writer();
                answer.answer(Ok(self.replica.presence()));
            }
        }
    }

    fn due(&self) -> Duration {
        let stored = self.replica.stored.load();
        let knows_disk = self.presence.stepped_down.get(self.replica.id()) == self.own_disk_failure().as_ref();
        let knows_ring = !places_otherwise(&self.view, &self.replica.view.load());
        let is_informed = stored.losses == self.presence.losses_seen && knows_disk && knows_ring;
        if is_informed { self.next_beat } else { AT_ONCE }
    }

    fn work(&mut self) {
        self.follow_view();
        if self.replica.was_paused() {
            tracing::warn!("this node was paused; it catches up before it answers again");
            self.down_since.clear();
            self.begin_epoch(true);
        }
        let uptime = self.replica.world.uptime();
        self.publishers.heartbeat.publish(uptime);
        self.next_beat = uptime + HEARTBEAT;
        self.follow_writer();
        self.watch_disk(uptime);
        self.note_overdue(uptime);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::role::Role;
    use crate::testing::Solo;

    #[test]
    fn a_node_that_was_paused_answers_for_nothing_until_it_has_caught_up() {
        let solo = Solo::new();
        assert!(solo.replica.is_serving());
        solo.jump(Duration::from_secs(4));
        assert!(solo.replica.ready().is_empty() && solo.replica.synced().is_empty());
        solo.owners.run(Role::Membership);
        assert!(solo.replica.ready().is_empty() && solo.replica.synced().is_empty());
        solo.pass(Duration::from_secs(1));
        assert!(solo.replica.is_serving());
    }
}
