//! A probe of a few members, in place of a census of all. A cluster at rest then costs a node the same at any size.
//!
//! Whatever one node has and another lacks shows in some pair's surveys. Each node that notices takes a census and
//! catches up, and so differs from the rest in turn: news spreads as a rumour does.

use std::collections::BTreeSet;

use protocol::{NodeId, Request, Survey, key_hash, mix};

use super::census::reachable;
use super::survey::survey;
use crate::records::event::DAYS_KEPT;
use crate::records::view::{View, first_kept_day};
use crate::runtime::call::call_all;
use crate::runtime::replica::Replica;

/// So many members are asked: one of any, and the others among those that share a partition with this node.
const ASKED: usize = 3;

fn members_to_ask(replica: &Replica, view: &View, others: &[NodeId], turn: u64) -> BTreeSet<NodeId> {
    let holders = view.share.iter().flat_map(|partition| view.ring.holders(partition));
    let holders: BTreeSet<&NodeId> = holders.collect();
    let partners: Vec<&NodeId> = others.iter().filter(|id| holders.contains(id)).collect();
    let mut asked = BTreeSet::new();
    if !partners.is_empty() {
        let first = turn as usize * (ASKED - 1);
        asked.extend((first..first + ASKED - 1).map(|place| partners[place % partners.len()].clone()));
    }
    let anywhere = mix(key_hash(replica.id().as_bytes()) ^ turn) as usize;
    for place in 0..others.len() {
        if asked.len() < ASKED {
            asked.insert(others[(anywhere % others.len() + place) % others.len()].clone());
        }
    }
    asked
}

/// Whether anything that this node knows of itself calls for a census.
fn has_own_reason(replica: &Replica, view: &View) -> bool {
    let presence = replica.presence.load();
    let has_strangers = presence.up.iter().any(|id| !view.members.contains_key(id));
    let has_faults = !presence.stepped_down.is_empty() || !presence.overdue.is_empty();
    let first_logged_day = first_kept_day(replica.world.now(), DAYS_KEPT);
    let has_old_events = replica.stored.load().catalog.logged_before(first_logged_day).next().is_some();
    has_strangers || has_faults || has_old_events || view.is_expiry_due(replica.world.now())
}

/// Whether a few members agree with this node in all that a census would show. False in a cluster so small that a
/// census costs no more.
pub(crate) fn finds_all_at_rest(replica: &Replica, turn: u64) -> bool {
    let view = replica.view();
    let others = reachable(replica).split_off(1);
    if others.len() <= ASKED || has_own_reason(replica, &view) {
        return false;
    }
    let ours = survey(replica);
    let agrees = |node: &NodeId, theirs: &Survey| {
        let shared = view.ring.share(node).and(&view.share);
        let is_in_step = theirs.table == ours.table && theirs.ring == ours.ring && theirs.caught_up;
        let has_same_model = theirs.counted == ours.counted && theirs.settlement == ours.settlement;
        is_in_step
            && has_same_model
            && theirs.stepped_down.is_none()
            && theirs.rows.differing(&ours.rows).and(&shared).is_empty()
    };
    let asked = members_to_ask(replica, &view, &others, turn).into_iter().map(|node| (node, Request::Survey));
    ours.caught_up
        && call_all(replica, asked)
            .iter()
            .all(|(node, theirs)| theirs.as_ref().is_ok_and(|theirs| agrees(node, theirs)))
}
