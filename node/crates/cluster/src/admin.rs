//! An operator's changes to the cluster's members, settings, map and zones.

use std::time::Duration;

use protocol::{Account, Member, MemberState, NodeId, Partition, Refusal, Request, RingId, VehicleId, WantedSettings};
use roads::Extract;
use zones::ZoneSet;

use crate::barrier::{self, Step};
use crate::census::Census;
use crate::files::{in_pieces, pack};
use crate::measure::by_leader;
use crate::membership::FOUNDER;
use crate::replica::Replica;
use crate::serve::call_all;
use crate::view::{key, set_member};
use crate::world::Fallible;

const TRIES: usize = 20;
const PAUSE: Duration = Duration::from_millis(100);

/// The table changes only with a majority of the members, whose own tables are merged first.
pub(crate) fn census_of_majority(replica: &Replica) -> Fallible<Census> {
    for _ in 0..TRIES {
        let census = Census::take(replica);
        if census.has_majority() {
            return Ok(census);
        }
        replica.world.sleep(PAUSE);
    }
    Err(replica.unserved(Partition::of("")))
}

/// Another number of replicas is a hand-off: the old ones vouch for reads until the new have caught up.
pub fn change_settings(replica: &Replica, wanted: WantedSettings) -> Fallible<()> {
    wanted.check().map_err(Refusal::Invalid)?;
    census_of_majority(replica)?;
    let now = replica.world.now();
    replica.amend(Vec::new(), move |view, table| {
        let settings = wanted.over(view.settings);
        if settings.replicas != view.settings.replicas {
            if view.ring.is_resizing() {
                return Err(Refusal::Conflict(
                    "the last change of replicas is not finished; see `wayahead status`".into(),
                ));
            }
            table.set(key::FORMER_REPLICAS, &Some(view.settings.replicas), now);
        }
        table.set_at(key::SETTINGS, &settings, table.counter(key::SETTINGS).max(FOUNDER) + 1, now);
        Ok(())
    })?;
    barrier::settle(replica)?;
    if replica.view().ring.is_resizing() { barrier::settle(replica) } else { Ok(()) }
}

/// A member that is up hands off first, and for one that is down the others do. With `force` that one goes at once,
/// also where it may have the only copy of a write, or no majority is left.
pub fn remove(replica: &Replica, member: &NodeId, force: bool) -> Fallible<()> {
    let view = replica.view();
    let presence = replica.presence();
    let is_working = presence.is_working(member);
    if !view.present().any(|id| id != member && view.state(id) != Some(MemberState::Leaving)) {
        return Err(Refusal::Conflict("the last member cannot leave; stop it instead".into()));
    }
    if !force {
        census_of_majority(replica).map_err(|_| Refusal::NoMajorityToRemove)?;
        let at_risk = view.ring.share(member).without(&view.ring.readable(|id| presence.is_working(id))).len();
        if at_risk > 0 && !is_working {
            let name = view.name(member);
            let cure = "start it again, or pass --force to give that data up";
            return Err(Refusal::Conflict(format!("{name} may have the only copy of {at_risk} partitions; {cure}")));
        }
    }
    let state = if is_working || !force { MemberState::Leaving } else { MemberState::Left };
    set_state(replica, member.clone(), state, None)?;
    Census::take(replica);
    Ok(())
}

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

/// Gives the map's version, once every node that is up has learned all stored fixes on it.
pub fn load_roads(replica: &Replica, extract: &Extract, replace: bool) -> Fallible<String> {
    census_of_majority(replica)?;
    let (file, pieces) = in_pieces(&extract.to_bytes());
    let version = file.id.clone();
    let now = replica.world.now();
    replica.amend(pieces, move |view, table| match &view.roads {
        Some(loaded) if *loaded != file && !replace => {
            let cure = "pass --replace to match all stored fixes again on the new one";
            Err(Refusal::Conflict(format!("another road map ({}) is loaded; {cure}", loaded.id)))
        }
        _ => {
            table.set(key::ROADS, &file, now);
            Ok(())
        }
    })?;
    barrier::settle(replica).map(|()| version)
}

/// With no set, deletes the name.
pub fn load_zones(replica: &Replica, name: &str, set: Option<&ZoneSet>) -> Fallible<()> {
    census_of_majority(replica)?;
    let (file, pieces) = set.map(|set| in_pieces(&pack(set))).unzip();
    let key = format!("{}{name}", key::ZONES);
    let now = replica.world.now();
    replica.amend(pieces.unwrap_or_default(), move |_, table| {
        table.set(&key, &file, now);
        Ok(())
    })?;
    barrier::run(replica, &[Step::Repair])
}

/// What was learned from all that is stored of some vehicles.
pub fn account(replica: &Replica, vehicles: &[VehicleId]) -> Fallible<Account> {
    let shares = by_leader(replica, vehicles)?;
    let mut account = Account::default();
    for (_, reply) in
        call_all(replica, shares.into_iter().map(|(node, vehicles)| (node, Request::Account { vehicles })))
    {
        account.add(&reply?);
    }
    Ok(account)
}
