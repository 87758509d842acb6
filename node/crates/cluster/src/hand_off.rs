//! Finishes joins, leaves and changes of replicas, drops what has been handed off, and removes members long gone.

use std::collections::BTreeSet;

use protocol::{MemberState, NodeId, Partition, PartitionSet, Request, Survey};

use crate::census::Census;
use crate::repair::present;
use crate::store::Edit;
use crate::view::key;
use crate::{Fallible, Replica, Safeguard};

impl Replica {
    pub(crate) fn hand_off(&self, census: &Census) -> Fallible<()> {
        let (ring, ours) = (&census.view.ring, self.survey());
        let stored = ours.digests.iter().map(|digest| digest.0);
        self.drop_strays(census, &ours, stored.clone().filter(|&p| !ring.holds(self.id(), p)).collect())?;
        if census.gap.is_some() {
            return Ok(());
        }
        if census.can_finish_resizing() {
            self.amend(Edit::default(), |view, table| {
                if view.ring.id() == ring.id() {
                    table.set(key::FORMER_REPLICAS, &None::<usize>, self.world.now());
                }
            })?;
            self.census();
            return Ok(());
        }
        let next = match census.view.state(self.id()) {
            Some(MemberState::Joining) if ours.caught_up => MemberState::Active,
            Some(MemberState::Leaving) if census.surveys.values().all(|survey| survey.caught_up) => {
                let stored = stored.collect();
                if self.confirmed(census, &ours, stored)? != stored {
                    return Ok(());
                }
                MemberState::Left
            }
            _ => return self.remove_overdue(census),
        };
        self.set_state(self.id(), next, Some(ring.id()))?;
        self.census();
        Ok(())
    }

    fn drop_strays(&self, census: &Census, ours: &Survey, strays: PartitionSet) -> Fallible<()> {
        let unchecked = self.options.without == Some(Safeguard::HandOff);
        let confirmed = if unchecked { strays } else { self.confirmed(census, ours, strays)? };
        let _writing = self.writing.lock();
        // Under another ring, a node that confirmed may in turn be counting on this one.
        if confirmed.is_empty() || self.view().ring.id() != census.view.ring.id() {
            return Ok(());
        }
        let mut edit = Edit::default();
        confirmed
            .iter()
            .filter(|&p| self.store.sum(p) == ours.rows(p))
            .try_for_each(|p| self.store.clear(p, &mut edit))?;
        self.store.apply(edit)
    }

    /// Gives every holder what it lacks of these partitions, and says of which all holders now have everything.
    fn confirmed(&self, census: &Census, ours: &Survey, partitions: PartitionSet) -> Fallible<PartitionSet> {
        if partitions.is_empty() {
            return Ok(partitions);
        }
        let ring = &census.view.ring;
        let answered = |&p: &Partition| {
            ring.holders(p).next().is_some() && ring.holders(p).all(|id| census.surveys.contains_key(id))
        };
        let partitions: PartitionSet = partitions.iter().filter(answered).collect();
        for (peer, theirs) in &census.surveys {
            let differing = partitions
                .iter()
                .filter(|&p| peer != self.id() && ring.holds(peer, p) && theirs.rows(p) != ours.rows(p));
            self.push(peer, differing.collect(), ring.id())?;
        }
        Ok(partitions)
    }

    fn push(&self, peer: &NodeId, partitions: PartitionSet, ring: u64) -> Fallible<()> {
        if partitions.is_empty() {
            return Ok(());
        }
        let theirs: BTreeSet<_> = self.list(peer, partitions, false)?.into_iter().collect();
        let lacking: Vec<_> = self
            .store
            .keys(partitions, false)
            .into_iter()
            .filter(|row| !theirs.contains(row))
            .map(|row| row.0)
            .collect();
        let put = |rows| self.call(peer, Request::Put { ring, rows, live: false }).map(drop);
        self.fetch(self.id(), &lacking, |keys| Request::Fetch { keys }, |values| put(present(values)))?;
        // Even with nothing to send, the peer must say that its list was of this ring.
        put(Vec::new())
    }

    /// The members that this node has seen down for the whole grace period.
    pub(crate) fn overdue(&self) -> Vec<NodeId> {
        let (view, up, now, mut since) = (self.view(), self.up(), self.world.now(), self.down_since.lock());
        let down = view.present().filter(|id| !up.contains(*id));
        *since = down.map(|id| (id.clone(), since.get(id).copied().unwrap_or(now))).collect();
        since.iter().filter(|(_, since)| now - **since >= self.options.grace).map(|(id, _)| id.clone()).collect()
    }

    /// Takes a majority's vote, and never gives up the only copy of a write.
    fn remove_overdue(&self, census: &Census) -> Fallible<()> {
        let votes = |member: &NodeId| census.surveys.values().filter(|survey| survey.overdue.contains(member)).count();
        let condemned = self.overdue().into_iter().find(|member| 2 * votes(member) > census.view.present().count());
        match condemned.filter(|_| Partition::all().all(|partition| census.covers(partition))) {
            Some(member) => self.set_state(&member, MemberState::Left, Some(census.view.ring.id())),
            None => Ok(()),
        }
    }
}
