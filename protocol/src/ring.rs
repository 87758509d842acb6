//! Which members hold which partitions: a function of the members alone.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Digest, MemberState, NodeId, Partition, PartitionSet, digest, encode, key_hash, mix};

/// How many copies a partition has before a pending change of that number, and after it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Copies {
    pub old: usize,
    pub new: usize,
}

/// Equal on two nodes exactly when they place everything alike.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RingId(Digest);

#[derive(Debug)]
pub struct Ring {
    copies: Copies,
    /// Those that have not left.
    members: Vec<(NodeId, MemberState)>,
    /// For each partition, places in `members`, best ranked first.
    holders: Vec<Vec<usize>>,
    id: RingId,
}

impl Ring {
    /// Ranks the members for each partition by rendezvous hashing. The holders
    /// are those ranked down to the last active replica, so that they include
    /// the replicas of every ring that the pending changes can lead to.
    pub fn new(all_members: &[(NodeId, MemberState)], copies: Copies) -> Self {
        let replicas = copies.old.max(copies.new);
        let members: Vec<_> = all_members.iter().filter(|(_, state)| *state != MemberState::Left).cloned().collect();
        let seeds: Vec<u64> = members.iter().map(|(id, _)| key_hash(id.as_bytes())).collect();
        let is_active = |member: usize| members[member].1 == MemberState::Active;
        let changing = (0..members.len()).filter(|&member| !is_active(member)).count();
        let depth = (replicas + changing).min(members.len());
        let mut ranked: Vec<usize> = (0..members.len()).collect();
        let holders_of = |partition: Partition| {
            let salt = mix(partition.index() as u64 + 1);
            let rank = |&member: &usize| Reverse(mix(seeds[member] ^ salt));
            if depth < ranked.len() {
                ranked.select_nth_unstable_by_key(depth, rank);
            }
            ranked[..depth].sort_unstable_by_key(rank);
            let last_replica = (0..depth).filter(|&at| is_active(ranked[at])).nth(replicas.saturating_sub(1));
            ranked[..last_replica.map_or(depth, |at| at + 1)].to_vec()
        };
        let holders = Partition::all().map(holders_of).collect();
        Self { copies, members, holders, id: Self::id_of(all_members, copies) }
    }

    pub fn id_of(members: &[(NodeId, MemberState)], copies: Copies) -> RingId {
        RingId(digest(&encode(&(members, copies))))
    }

    pub fn id(&self) -> RingId {
        self.id
    }

    pub fn is_resizing(&self) -> bool {
        self.copies.old != self.copies.new
    }

    /// Everyone who should have the partition, best ranked first.
    pub fn holders(&self, partition: Partition) -> impl Iterator<Item = &NodeId> {
        self.holders[partition.index()].iter().map(|&member| &self.members[member].0)
    }

    pub fn holds(&self, node: &NodeId, partition: Partition) -> bool {
        self.holders(partition).any(|id| id == node)
    }

    pub fn share(&self, node: &NodeId) -> PartitionSet {
        let Some(member) = self.members.iter().position(|(id, _)| id == node) else { return PartitionSet::NONE };
        PartitionSet::matching(|partition| self.holders[partition.index()].contains(&member))
    }

    /// The holders that may lead a partition, in order: its replicas before the pending changes, then those that join.
    pub fn candidates(&self, partition: Partition) -> impl Iterator<Item = &NodeId> {
        self.in_order_of_leading(partition).map(|member| &self.members[member].0)
    }

    /// The partitions that each node leads, as the first of their candidates that is `working`.
    pub fn leaders(&self, working: impl Fn(&NodeId) -> bool) -> BTreeMap<NodeId, PartitionSet> {
        let is_working = self.ask_each(working);
        let mut led = vec![PartitionSet::NONE; self.members.len()];
        for partition in Partition::all() {
            if let Some(leader) = self.in_order_of_leading(partition).find(|&member| is_working[member]) {
                led[leader].insert(partition);
            }
        }
        self.members.iter().map(|(id, _)| id.clone()).zip(led).filter(|(_, led)| !led.is_empty()).collect()
    }

    /// Whether the nodes that `agree` are a majority of both the old and the new replicas.
    pub fn can_write(&self, partition: Partition, agree: impl Fn(&NodeId) -> bool) -> bool {
        self.has_majorities(partition, |member| agree(&self.members[member].0))
    }

    /// The partitions that [`Self::can_write`] holds for.
    pub fn writable(&self, agree: impl Fn(&NodeId) -> bool) -> PartitionSet {
        let agrees = self.ask_each(agree);
        PartitionSet::matching(|partition| self.has_majorities(partition, |member| agrees[member]))
    }

    /// The partitions of which no write can have succeeded without one of the nodes that `agree`.
    pub fn readable(&self, agree: impl Fn(&NodeId) -> bool) -> PartitionSet {
        let agrees = self.ask_each(agree);
        PartitionSet::matching(|partition| {
            let (yes, all) = tally(self.old(partition), |member| agrees[member]);
            2 * yes >= all
        })
    }

    /// Those of them for which that also holds once the pending changes are done. The others may have finished those
    /// without a minority, which must therefore ask this.
    pub fn readable_hereafter(&self, agree: impl Fn(&NodeId) -> bool) -> PartitionSet {
        let agrees = self.ask_each(&agree);
        let in_new_ring = PartitionSet::matching(|partition| {
            let new = self.without(partition, MemberState::Leaving).take(self.copies.new);
            let (yes, all) = tally(new, |member| agrees[member]);
            2 * yes >= all
        });
        in_new_ring.and(&self.readable(agree))
    }

    fn ask_each(&self, agree: impl Fn(&NodeId) -> bool) -> Vec<bool> {
        self.members.iter().map(|(id, _)| agree(id)).collect()
    }

    fn without(&self, partition: Partition, state: MemberState) -> impl Iterator<Item = usize> {
        self.holders[partition.index()].iter().copied().filter(move |&member| self.members[member].1 != state)
    }

    /// The replicas before the pending changes.
    fn old(&self, partition: Partition) -> impl Iterator<Item = usize> {
        self.without(partition, MemberState::Joining).take(self.copies.old)
    }

    fn in_order_of_leading(&self, partition: Partition) -> impl Iterator<Item = usize> {
        let holders = self.holders[partition.index()].iter().copied();
        self.old(partition).chain(holders.filter(|&member| self.members[member].1 == MemberState::Joining))
    }

    fn has_majorities(&self, partition: Partition, agrees: impl Fn(usize) -> bool) -> bool {
        let has_majority = |absent, copies| {
            let (yes, all) = tally(self.without(partition, absent).take(copies), &agrees);
            all == 0 || 2 * yes > all
        };
        let in_both_rings =
            |copies| has_majority(MemberState::Joining, copies) && has_majority(MemberState::Leaving, copies);
        in_both_rings(self.copies.old) && (!self.is_resizing() || in_both_rings(self.copies.new))
    }
}

/// How many agree, and how many there are.
fn tally(members: impl Iterator<Item = usize>, agrees: impl Fn(usize) -> bool) -> (usize, usize) {
    members.fold((0, 0), |(yes, all), member| (yes + usize::from(agrees(member)), all + 1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use MemberState::{Active, Joining};

    fn ring(states: &[MemberState], replicas: usize) -> Ring {
        let members: Vec<_> = states.iter().enumerate().map(|(i, &state)| (id(i), state)).collect();
        Ring::new(&members, Copies { old: replicas, new: replicas })
    }

    fn id(index: usize) -> NodeId {
        format!("node-{index}").into()
    }

    #[test]
    fn a_join_moves_only_the_newcomers_share() {
        let (before, after) = (ring(&[Active; 5], 3), ring(&[Active; 6], 3));
        assert!((0..5).all(|i| before.share(&id(i)).covers(&after.share(&id(i)))));
        assert!((460..565).contains(&after.share(&id(5)).len()));
    }

    #[test]
    fn holders_cover_every_outcome_of_two_joins() {
        let during = ring(&[Active, Active, Active, Joining, Joining], 2);
        for size in 3..=5 {
            let outcome = ring(&vec![Active; size], 2);
            assert!((0..size).all(|i| during.share(&id(i)).covers(&outcome.share(&id(i)))));
        }
    }

    #[test]
    fn a_write_during_hand_off_needs_the_old_and_the_new() {
        let during = ring(&[Active, Joining], 1);
        let moving = during.share(&id(1)).iter().next().unwrap();
        assert!((0..2).all(|i| !during.can_write(moving, |node| *node == id(i))));
        assert!(during.can_write(moving, |_| true));
    }

    #[test]
    fn one_of_two_has_every_write_only_until_a_third_has_joined() {
        let states = [("a", MemberState::Active), ("b", MemberState::Active), ("c", MemberState::Joining)];
        let ring = Ring::new(&states.map(|(id, state)| (NodeId::from(id), state)), Copies { old: 3, new: 3 });
        assert!(ring.readable(|id| &**id == "a") == PartitionSet::ALL);
        assert!(ring.readable_hereafter(|id| &**id == "a").is_empty());
        assert!(ring.readable_hereafter(|id| &**id != "b") == PartitionSet::ALL);
    }
}
