//! What every working member has, asked at the start of a repair, a count or an operator's command.
//! Taking a census also spreads the cluster table.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use protocol::{
    Greeting, MemberState, NodeId, Partition, PartitionSet, Refusal, Reply, Request, Settlement, Survey, Time,
};

use crate::records::Fallible;
use crate::records::view::View;
use crate::runtime::call::{call, call_all, send};
use crate::runtime::mail::{ToMembership, ToRegistrar};
use crate::runtime::options::{Options, Safeguard};
use crate::runtime::presence::Presence;
use crate::runtime::replica::Replica;
use crate::runtime::responder::Responder;

/// A majority is sought so many times, with a pause between.
const TRIES: usize = 20;
const PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct Census {
    pub view: Arc<View>,
    /// As it was before anyone was asked.
    pub presence: Arc<Presence>,
    /// Of the working nodes that answered under the same ring, this one included.
    pub surveys: BTreeMap<NodeId, Survey>,
    /// Why some working member is not among them.
    pub gap: Option<Refusal>,
    /// Those who answered at all.
    answered: BTreeSet<NodeId>,
}

impl Census {
    pub fn take(replica: &Replica) -> Self {
        let (census, has_news) = Self::take_once(replica);
        if has_news { Self::take_once(replica).0 } else { census }
    }

    /// The table changes only with a majority of the members, whose own tables are merged first.
    pub fn of_majority(replica: &Replica) -> Fallible<Self> {
        for _ in 0..TRIES {
            let census = Self::take(replica);
            if census.has_majority() {
                return Ok(census);
            }
            replica.world.sleep(PAUSE);
        }
        Err(replica.unserved(Partition::of("")))
    }

    /// Also says whether this node or a peer has learned something from it.
    fn take_once(replica: &Replica) -> (Self, bool) {
        let presence = replica.presence();
        let view = replica.view();
        let mut has_news = presence.ring != view.ring.id();
        let mut census = Self { view, presence, surveys: BTreeMap::new(), gap: None, answered: BTreeSet::new() };
        let asked = reachable(replica).into_iter().map(|node| (node, Request::Survey));
        for (node, survey) in call_all::<Survey>(replica, asked) {
            let survey = match survey {
                Ok(survey) => survey,
                Err(cause) => {
                    if census.presence.is_working(&node) {
                        census.gap = Some(cause);
                    }
                    continue;
                }
            };
            census.answered.insert(node.clone());
            if node != *replica.id() && census.presence.stepped_down.get(&node) != survey.stepped_down.as_ref() {
                let failure = survey.stepped_down.clone();
                replica.mail.membership.post(ToMembership::PeerDisk { node: node.clone(), failure });
                has_news |= replica.fresh_presence().is_ok();
            }
            if survey.stepped_down.is_some() {
                continue;
            }
            // One meeting often tells all that the next would.
            if survey.table != census.view.digest {
                has_news |= survey.table == replica.view.load().digest || meet(replica, &node).is_ok();
            }
            if survey.ring == census.view.ring.id() {
                census.surveys.insert(node, survey);
            } else {
                census.gap = Some(Refusal::OtherRing);
            }
        }
        for stranger in census.presence.up.iter().filter(|id| !replica.view.load().members.contains_key(*id)) {
            has_news |= meet(replica, stranger).is_ok() && replica.view.load().digest != census.view.digest;
        }
        (census, has_news)
    }

    /// The partitions of which those who answered have every acknowledged write between them.
    pub fn covered(&self) -> PartitionSet {
        let has_answered = |id: &NodeId| self.surveys.contains_key(id);
        let damaged = self.surveys.values().fold(PartitionSet::NONE, |all, survey| all.or(&survey.damaged));
        // A node that has lost a row cannot vouch for its partition. With every holder there, no more is to be had.
        let is_in_doubt = |&partition: &Partition| {
            let can_vouch = |id: &NodeId| has_answered(id) && !self.damage_of(id).contains(partition);
            !self.view.ring.holders(partition).all(has_answered) && !self.readable(can_vouch).contains(partition)
        };
        let in_doubt: PartitionSet = damaged.iter().filter(is_in_doubt).collect();
        self.readable(has_answered).without(&in_doubt)
    }

    fn readable(&self, is_witness: impl Fn(&NodeId) -> bool) -> PartitionSet {
        if !self.view.formed {
            PartitionSet::NONE
        } else if self.is_minority() {
            self.view.ring.readable_hereafter(is_witness)
        } else {
            self.view.ring.readable(is_witness)
        }
    }

    /// The partitions in which a node said that it has lost a row.
    pub fn damage_of(&self, node: &NodeId) -> PartitionSet {
        self.surveys.get(node).map_or(PartitionSet::NONE, |survey| survey.damaged)
    }

    fn is_minority(&self) -> bool {
        self.view.is_minority(|id| self.answered.contains(id))
    }

    pub fn is_caught_up(&self, node: &NodeId) -> bool {
        self.surveys.get(node).is_some_and(|survey| survey.caught_up)
    }

    /// Whether every working member answered, and is caught up.
    pub fn is_calm(&self) -> bool {
        self.gap.is_none() && self.surveys.values().all(|survey| survey.caught_up)
    }

    pub fn has_majority(&self) -> bool {
        self.is_majority(|id| self.surveys.contains_key(id))
    }

    /// Whether a majority have exactly this node's table.
    pub fn has_agreeing_majority(&self) -> bool {
        self.is_majority(|id| self.surveys.get(id).is_some_and(|survey| survey.table == self.view.digest))
    }

    /// Joiners have no vote while there are others: a member that has not heard of them counts its quorums without them.
    fn is_majority(&self, agrees: impl Fn(&NodeId) -> bool) -> bool {
        let mut voters: Vec<&NodeId> = self.view.present().collect();
        let has_joined = |id: &&NodeId| self.view.state(id) != Some(MemberState::Joining);
        if voters.iter().any(has_joined) {
            voters.retain(has_joined);
        }
        let agreeing = voters.iter().filter(|id| agrees(id)).count();
        self.view.formed && 2 * agreeing > voters.len()
    }

    /// Whether most members gave no answer, whatever the failure detector says. They may be going on without it.
    pub fn is_cut_off(&self, replica: &Replica) -> bool {
        self.is_minority() && self.covered() != PartitionSet::ALL && replica.keeps(Safeguard::CatchingUp)
    }

    pub fn settlement(&self) -> Settlement {
        self.surveys.values().map(|survey| survey.settlement).max().unwrap_or_default()
    }

    /// The latest time that the clocks of a majority of all members have reached.
    pub fn clock(&self, replica: &Replica) -> Option<Time> {
        let mut clocks: Vec<Time> = self.surveys.values().map(|survey| survey.clock).collect();
        clocks.sort_unstable_by(|a, b| b.cmp(a));
        let outvoted = if replica.keeps(Safeguard::MajorityClock) { self.view.present().count() / 2 } else { 0 };
        clocks.get(outvoted).copied()
    }

    pub fn complete(&self) -> Fallible<()> {
        self.gap.clone().map_or(Ok(()), Err)
    }
}

/// This node, and then the members that are up.
pub(crate) fn reachable(replica: &Replica) -> Vec<NodeId> {
    let view = replica.view();
    let presence = replica.presence();
    let others = view.present().filter(|id| presence.up.contains(*id) && *id != replica.id());
    [replica.id()].into_iter().chain(others).cloned().collect()
}

pub(crate) fn greeting(replica: &Replica) -> Greeting {
    let Options { id, wanted, joins, .. } = &replica.options;
    Greeting { from: id.clone(), table: replica.view.load().table.clone(), wanted: *wanted, joins: *joins }
}

/// Exchanges tables with a peer, member or not. A newcomer needs a second exchange to be taken in.
pub fn meet(replica: &Replica, peer: &NodeId) -> Fallible<()> {
    for _ in 0..2 {
        let theirs: Greeting = call(replica, peer, Request::Meet(greeting(replica)))?;
        let their_table = theirs.table.digest();
        let before = replica.view.load().digest;
        replica.ask(&replica.mail.registrar, |ours| ToRegistrar::Meet { theirs, ours })?;
        let after = replica.view.load().digest;
        if after == their_table || after == before {
            break;
        }
    }
    Ok(())
}

/// One exchange of tables with a member, which nobody waits for.
pub(crate) fn meet_soon(replica: &Replica, peer: &NodeId) {
    let registrar = replica.mail.registrar.clone();
    let reply = Responder::new(move |reply: Fallible<Reply>| {
        if let Ok(theirs) = reply.and_then(Greeting::try_from) {
            registrar.post(ToRegistrar::Meet { theirs, ours: Responder::new(drop) });
        }
    });
    send(replica, peer, Request::Meet(greeting(replica)), reply);
}

/// Tells Membership if a refusal says that a peer has stepped down.
pub(crate) fn note_peer_disk(replica: &Replica, node: &NodeId, refusal: &Refusal) {
    let failure = refusal.disk_failure();
    if failure.is_some() && node != replica.id() && replica.presence.load().is_working(node) {
        replica.mail.membership.post(ToMembership::PeerDisk { node: node.clone(), failure });
    }
}
