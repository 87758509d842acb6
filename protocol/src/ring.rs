//! Which members hold which partitions: a function of the members alone.

use std::cmp::Reverse;

use crate::{MemberState, NodeId, Partition, PartitionSet, digest, encode, key_hash, mix};

/// How many copies a partition has before a pending change of that number, and after it.
pub type Copies = [usize; 2];

#[derive(Debug)]
pub struct Ring {
    copies: Copies,
    holders: Vec<Vec<(NodeId, MemberState)>>,
    id: u64,
}

impl Ring {
    /// Ranks the members for each partition by rendezvous hashing. The holders
    /// are those ranked down to the last active replica, so that they include
    /// the replicas of every ring that the pending changes can lead to.
    pub fn new(members: &[(NodeId, MemberState)], copies: Copies) -> Self {
        let replicas = copies[0].max(copies[1]);
        let present = members.iter().filter(|(_, state)| *state != MemberState::Left);
        let mut ranked: Vec<_> = present.map(|member| (0, key_hash(member.0.as_bytes()), member)).collect();
        let changing = ranked.iter().filter(|(.., (_, state))| *state != MemberState::Active).count();
        let depth = (replicas + changing).min(ranked.len());
        let holders_of = |partition: Partition| {
            let salt = mix(partition.index() as u64 + 1);
            ranked.iter_mut().for_each(|(score, seed, _)| *score = mix(*seed ^ salt));
            if depth < ranked.len() {
                ranked.select_nth_unstable_by_key(depth, |(score, ..)| Reverse(*score));
            }
            ranked[..depth].sort_unstable_by_key(|(score, ..)| Reverse(*score));
            let mut active = 0;
            let needed = ranked[..depth].iter().take_while(|(.., (_, state))| {
                let short = active < replicas;
                active += usize::from(*state == MemberState::Active);
                short
            });
            needed.map(|&(.., member)| member.clone()).collect()
        };
        let holders = Partition::all().map(holders_of).collect();
        Self { copies, holders, id: Self::id_of(members, copies) }
    }

    pub fn id_of(members: &[(NodeId, MemberState)], copies: Copies) -> u64 {
        digest(&encode(&(members, copies)))
    }

    /// Equal on two nodes exactly when they place everything alike.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn is_resizing(&self) -> bool {
        self.copies[0] != self.copies[1]
    }

    /// Everyone who should have the partition, best ranked first.
    pub fn holders(&self, partition: Partition) -> impl Iterator<Item = &NodeId> {
        self.holders[partition.index()].iter().map(|(id, _)| id)
    }

    pub fn holds(&self, node: &NodeId, partition: Partition) -> bool {
        self.holders(partition).any(|id| id == node)
    }

    pub fn share(&self, node: &NodeId) -> PartitionSet {
        PartitionSet::matching(|partition| self.holds(node, partition))
    }

    /// The replicas before the pending changes.
    pub fn old(&self, partition: Partition) -> impl Iterator<Item = &NodeId> {
        self.without(partition, MemberState::Joining).take(self.copies[0])
    }

    fn without(&self, partition: Partition, state: MemberState) -> impl Iterator<Item = &NodeId> {
        let others = self.holders[partition.index()].iter().filter(move |holder| holder.1 != state);
        others.map(|(id, _)| id)
    }

    /// Whether the nodes that `agree` are a majority of both the old and the new replicas.
    pub fn can_write(&self, partition: Partition, agree: impl Fn(&NodeId) -> bool) -> bool {
        let has_majority = |absent, copies| {
            let (yes, all) = tally(self.without(partition, absent).take(copies), &agree);
            all == 0 || 2 * yes > all
        };
        let copies = if self.is_resizing() { &self.copies[..] } else { &self.copies[..1] };
        copies.iter().all(|&n| has_majority(MemberState::Joining, n) && has_majority(MemberState::Leaving, n))
    }

    /// Whether no write can have succeeded without one of the nodes that `agree`.
    pub fn can_read(&self, partition: Partition, agree: impl Fn(&NodeId) -> bool) -> bool {
        let (yes, all) = tally(self.old(partition), &agree);
        2 * yes >= all
    }
}

fn tally<'a>(nodes: impl Iterator<Item = &'a NodeId>, agree: impl Fn(&NodeId) -> bool) -> (usize, usize) {
    nodes.fold((0, 0), |(yes, all), id| (yes + usize::from(agree(id)), all + 1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use MemberState::{Active, Joining};

    fn ring(states: &[MemberState], replicas: usize) -> Ring {
        let members: Vec<_> = states.iter().enumerate().map(|(i, &state)| (id(i), state)).collect();
        Ring::new(&members, [replicas; 2])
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
}
