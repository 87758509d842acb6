//! Closing roads, and opening them again.

use std::time::Duration;

use protocol::Refusal;

use crate::records::Fallible;
use crate::records::closure::{self, Closure};
use crate::runtime::replica::Replica;
use crate::sync::census::Census;

const MOST_CLOSURES: usize = 1000;
/// Of all their ids and polygons, since the table is sent whole.
const MOST_BYTES: usize = 1_000_000;
/// One that has been over for so long is deleted with the next change.
const KEPT: Duration = Duration::from_secs(24 * 3600);

fn check_limit(what: &str, amount: usize, limit: usize) -> Fallible<()> {
    if amount > limit { Err(Refusal::OverLimit { what: what.into(), amount, limit }) } else { Ok(()) }
}

/// With no closure, deletes the id. It ends once the nodes that are up have the change.
pub fn set(replica: &Replica, id: &str, wanted: Option<Closure>) -> Fallible<()> {
    Census::of_majority(replica)?;
    let now = replica.world.now();
    let id = id.to_owned();
    replica.amend(Vec::new(), move |view, table| {
        let mut kept = Vec::from_iter(&wanted);
        for (other_id, other) in view.closures.iter().filter(|(other_id, _)| **other_id != id) {
            let key = closure::key(other_id);
            // One for a replay is over by the clock when it is made.
            let is_old = table.written(&key).is_some_and(|written| written < now - KEPT);
            if is_old && other.is_over_at(now - KEPT) {
                table.set(&key, &None::<Closure>, now);
            } else {
                kept.push(other);
            }
        }
        if wanted.is_some() {
            check_limit("the number of closures", kept.len(), MOST_CLOSURES)?;
            check_limit("the bytes of all closures", kept.iter().map(|closure| closure.bytes()).sum(), MOST_BYTES)?;
        }
        if wanted.as_ref() != view.closures.get(&id) {
            table.set(&closure::key(&id), &wanted, now);
        }
        Ok(())
    })?;
    Census::of_majority(replica).map(drop)
}
