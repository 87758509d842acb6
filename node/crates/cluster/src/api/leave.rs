//! Makes sure that some member stays, also when all are asked to leave at once.
//!
//! A wish to leave is put in the table, and a majority's tables are merged. Of any two wishes, at least one so comes to
//! know of the other. Where they would leave nobody, the member with the greatest id withdraws its wish.

use std::time::Duration;

use protocol::{MemberState, NodeId, Refusal};

use crate::records::Fallible;
use crate::records::view::{View, key};
use crate::runtime::replica::Replica;
use crate::sync::census::Census;

/// The others' wishes are waited for so many times, with a pause between.
const TRIES: usize = 50;
const PAUSE: Duration = Duration::from_millis(100);
/// An older wish is of a node that was stopped before it had its answer.
const LONGEST_WISH: Duration = Duration::from_secs(60);

fn last_member() -> Refusal {
    Refusal::Conflict("the last member cannot leave; stop it instead".into())
}

/// The other members that are not leaving.
fn others<'a>(view: &'a View, member: &'a NodeId) -> impl Iterator<Item = &'a NodeId> {
    view.present().filter(move |id| *id != member && view.state(id) != Some(MemberState::Leaving))
}

pub(super) fn check_another_stays(view: &View, member: &NodeId) -> Fallible<()> {
    others(view, member).next().map(drop).ok_or_else(last_member)
}

fn wish_key(member: &NodeId) -> String {
    format!("{}{member}", key::WISH_TO_LEAVE)
}

fn set_wish(replica: &Replica, member: &NodeId, wishes: bool) -> Fallible<()> {
    let key = wish_key(member);
    let now = replica.world.now();
    replica.amend(Vec::new(), move |_, table| {
        table.set(&key, &wishes, now);
        Ok(())
    })
}

/// If it succeeds, the caller marks the member as leaving.
pub(super) fn agree(replica: &Replica, member: &NodeId) -> Fallible<()> {
    set_wish(replica, member, true)?;
    let outcome = await_a_stayer(replica, member);
    if outcome.is_err() {
        set_wish(replica, member, false)?;
        Census::take(replica);
    }
    outcome
}

fn await_a_stayer(replica: &Replica, member: &NodeId) -> Fallible<()> {
    for _ in 0..TRIES {
        let census = Census::of_majority(replica).map_err(|_| Refusal::NoMajorityToRemove)?;
        let view = replica.view();
        let wishes = |id: &NodeId| {
            let is_recent = view.table.written(&wish_key(id)).is_some_and(|at| at + LONGEST_WISH > replica.world.now());
            is_recent && view.table.get(&wish_key(id)) == Some(true)
        };
        if others(&view, member).all(wishes) {
            if others(&view, member).all(|other| other < member) {
                break;
            }
        } else if census.has_agreeing_majority() {
            return Ok(());
        }
        replica.world.sleep(PAUSE);
    }
    Err(last_member())
}
