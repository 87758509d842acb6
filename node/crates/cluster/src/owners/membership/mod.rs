//! Membership owns the cluster table, who is up, and this node's access to each partition.

pub(crate) mod meeting;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use protocol::{
    ClusterTable, Done, Greeting, Member, MemberState, NodeId, PARTITIONS, Partition, PartitionSet, Refusal, Time,
    decode, encode,
};

use self::meeting::{FOUNDER, JOINER, Meeting};
use crate::records::view::{View, key, set_member, settings_of};
use crate::records::{Fallible, damaged};
use crate::runtime::mail::ToMembership;
use crate::runtime::options::{Options, Safeguard};
use crate::runtime::owner::{AT_ONCE, Owner};
use crate::runtime::presence::Presence;
use crate::runtime::published::MembershipPublishers;
use crate::runtime::replica::Replica;
use crate::store::disk::{Change, Disk, Space, meta};
use crate::sync::census::greeting;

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
    next_beat: Duration,
}

/// The table of the last run, or a new one if that never met another node.
pub(crate) fn stored_table(options: &Options, disk: &dyn Disk, now: Time) -> Fallible<ClusterTable> {
    let stored = disk.get(Space::Meta, meta::TABLE)?;
    let table: ClusterTable = stored.map(|bytes| decode(&bytes)).transpose().map_err(damaged)?.unwrap_or_default();
    if table.counter(key::FORMED) == 0 && table.under::<Member>(key::MEMBER).count() <= 1 {
        let mut table = ClusterTable::default();
        let rank = if options.joins { JOINER } else { FOUNDER };
        table.set_at(key::SETTINGS, &options.wanted.over(Default::default()), rank, now);
        return Ok(table);
    }
    if let Some(conflict) = options.wanted.conflict(settings_of(&table)) {
        if table.counter(key::SETTINGS) <= FOUNDER {
            return Err(Refusal::OtherSettings { conflict });
        }
        tracing::warn!("{conflict}; the cluster's stands, since it was set with `wayahead cluster set`");
    }
    Ok(table)
}

impl Membership {
    pub fn new(replica: Arc<Replica>, publishers: MembershipPublishers) -> Self {
        let mut membership = Self {
            view: replica.view(),
            presence: Presence { up: [replica.id().clone()].into(), ..Presence::default() },
            access: vec![Access::NotHeld; PARTITIONS],
            down_since: BTreeMap::new(),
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
        let readable = view.ring.readable(|id| is_alone || is_working(id));
        let writable = if view.formed { view.ring.writable(is_working) } else { PartitionSet::NONE };
        let led = view.ring.leaders(is_working).remove(replica.id()).unwrap_or_default();
        // The other side of a split may go on learning trips, and those may cross any edge.
        let is_minority = 2 * view.present().filter(|id| is_working(id)).count() < view.present().count();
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

    /// Makes a table durable, and then the view.
    fn adopt(&mut self, table: ClusterTable, mut changes: Vec<Change>) -> Fallible<()> {
        let is_changed = table != self.view.table;
        if !is_changed && changes.is_empty() {
            return Ok(());
        }
        if let Some(refusal) = self.replica.stepped_down() {
            return Err(refusal);
        }
        changes.push(Change::set(Space::Meta, meta::TABLE, encode(&table)));
        self.replica.commit(changes, true)?;
        let view = Arc::new(View::new(table, self.replica.id(), Some(&self.view)));
        let before = std::mem::replace(&mut self.view, view);
        self.publishers.view.publish(self.view.clone());
        if before.ring.id() != self.view.ring.id() || before.formed != self.view.formed {
            self.begin_epoch(false);
        }
        self.replica.world.wake_all();
        Ok(())
    }

    fn meet(&mut self, theirs: &Greeting) -> Fallible<Greeting> {
        match meeting::meet(&greeting(&self.replica), theirs) {
            Meeting::Merge => {
                let mut table = self.view.table.clone();
                table.merge(&theirs.table);
                self.adopt(table, Vec::new())?;
            }
            Meeting::Adopt => self.join(&theirs.table)?,
            Meeting::Wait => {}
            Meeting::Stop(refusal) => {
                self.presence.refused = Some(refusal);
                self.publish();
            }
            Meeting::StayApart => {
                let member = theirs.table.get::<Member>(&format!("{}{}", key::MEMBER, theirs.from));
                let node = member.map_or_else(|| theirs.from.to_string(), |member| member.name);
                self.give_notice(format!("{}, so they stay apart", Refusal::OtherCluster { node }));
            }
        }
        Ok(greeting(&self.replica))
    }

    fn join(&mut self, cluster: &ClusterTable) -> Fallible<()> {
        let gives_up_setup = self.view.formed && meeting::setup(&self.view.table) != meeting::setup(cluster);
        let mut table = cluster.clone();
        self.enter_self(&mut table);
        self.adopt(table, Vec::new())?;
        self.begin_epoch(true);
        if gives_up_setup {
            self.give_notice("it has adopted the map, zones and settings of the cluster that it joined".into());
        }
        Ok(())
    }

    fn give_notice(&mut self, notice: String) {
        if self.presence.notice.as_ref() != Some(&notice) {
            tracing::warn!("{notice}");
            self.presence.notice = Some(notice);
            self.publish();
        }
    }

    /// Makes this node's entry true.
    fn enter_self(&self, table: &mut ClusterTable) {
        let Options { id, name, addresses, version, .. } = &self.replica.options;
        let entered = table.get::<Member>(&format!("{}{id}", key::MEMBER));
        let state = entered.as_ref().map_or(MemberState::Joining, |member| member.state);
        let member = Member { name: name.clone(), addresses: addresses.clone(), version: version.clone(), state };
        if entered.as_ref() != Some(&member) {
            set_member(table, id, &member, self.replica.world.now());
        }
    }

    /// Keeps this node's entry true, and forms the cluster once enough members have met.
    fn tend_table(&mut self) -> Fallible<()> {
        let replica = self.replica.clone();
        let Options { id, name, addresses, version, joins, expect_nodes, listen_until, .. } = &replica.options;
        let is_true = |own: &Member| own.name == *name && own.addresses == *addresses && own.version == *version;
        if !self.view.members.get(id).is_some_and(is_true) {
            let mut table = self.view.table.clone();
            self.enter_self(&mut table);
            self.adopt(table, Vec::new())?;
        }
        let expected = (*expect_nodes).max(1 + usize::from(*joins));
        if self.view.formed || self.view.present().count() < expected || replica.world.uptime() < *listen_until {
            return Ok(());
        }
        // Nothing can have been written yet, so there is nothing to hand off.
        let now = replica.world.now();
        let mut table = self.view.table.clone();
        table.set(key::FORMED, &true, now);
        for (id, member) in &self.view.members {
            set_member(&mut table, id, &Member { state: MemberState::Active, ..member.clone() }, now);
        }
        self.adopt(table, Vec::new())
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
        self.set_disk_failure(self.replica.id().clone(), stored.stepped_down.clone());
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
        match message {
            ToMembership::Up(others) => self.set_up(others),
            ToMembership::PeerDisk { node, failure } => self.set_disk_failure(node, failure),
            ToMembership::Meet { theirs, ours } => ours.answer(self.meet(&theirs)),
            ToMembership::Amend { amendment, files, done } => {
                let mut table = self.view.table.clone();
                let amended = amendment(&self.view, &mut table).and_then(|()| self.adopt(table, files));
                done.answer(amended.map(|()| Done));
            }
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
        let knows_disk = self.presence.stepped_down.get(self.replica.id()) == stored.stepped_down.as_ref();
        if stored.losses == self.presence.losses_seen && knows_disk { self.next_beat } else { AT_ONCE }
    }

    fn work(&mut self) {
        if self.replica.was_paused() {
            tracing::warn!("this node was paused; it catches up before it answers again");
            self.down_since.clear();
            self.begin_epoch(true);
        }
        let uptime = self.replica.world.uptime();
        self.publishers.heartbeat.publish(uptime);
        self.next_beat = uptime + HEARTBEAT;
        self.follow_writer();
        self.note_overdue(uptime);
        // The Writer hears of a failed disk, and the next beat tries again.
        _ = self.tend_table();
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
