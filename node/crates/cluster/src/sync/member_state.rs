//! Changes a member's state in the table.

use protocol::{Member, MemberState, NodeId, RingId};

use crate::records::Fallible;
use crate::records::view::set_member;
use crate::runtime::replica::Replica;

/// Moves a member on to `state`, unless the ring is no longer `ring`.
pub(crate) fn set_state(replica: &Replica, id: NodeId, state: MemberState, ring: Option<RingId>) -> Fallible<()> {
    let now = replica.world.now();
    replica.amend(Vec::new(), move |view, table| {
        if let Some(member) = view.members.get(&id)
            && member.state != state
            && ring.is_none_or(|ring| ring == view.ring.id())
        {
            // One that is leaving vouches for old writes, which a joiner may lack. What it brought, it still hands off.
            let was_joining = member.state == MemberState::Joining;
            let state = if was_joining && state == MemberState::Leaving { MemberState::Left } else { state };
            tracing::info!(member = member.name, ?state, "a member changes state");
            set_member(table, &id, &Member { state, ..member.clone() }, now);
        }
        Ok(())
    })
}
