//! An operator's changes to the cluster's members, settings, map and zones.

use ppm::Clocks;
use protocol::{Account, MemberState, NodeId, Refusal, Request, VehicleId, WantedSettings};
use roads::Extract;
use zones::ZoneSet;

use super::backup::stored_file;
use super::leave;
use super::measure::by_leader;
use crate::records::packing::pack;
use crate::records::view::key;
use crate::records::{Fallible, settings};
use crate::runtime::call::call_all;
use crate::runtime::replica::Replica;
use crate::store::files::in_pieces;
use crate::sync::barrier;
use crate::sync::barrier::Step;
use crate::sync::census::Census;
use crate::sync::member_state::set_state;

/// Another number of replicas is a hand-off: the old ones vouch for reads until the new have caught up.
pub fn change_settings(replica: &Replica, wanted: WantedSettings) -> Fallible<()> {
    wanted.check().map_err(Refusal::Invalid)?;
    Census::of_majority(replica)?;
    let now = replica.world.now();
    replica.amend(Vec::new(), move |view, table| {
        if wanted.over(view.settings).replicas != view.settings.replicas {
            if view.ring.is_resizing() {
                return Err(Refusal::Conflict(
                    "the last change of replicas is not finished; see `wayahead status`".into(),
                ));
            }
            table.set(key::FORMER_REPLICAS, &Some(view.settings.replicas), now);
        }
        settings::change(table, wanted, now);
        Ok(())
    })?;
    barrier::settle(replica)?;
    if replica.view().ring.is_resizing() {
        barrier::settle(replica)?;
    }
    let in_force = replica.view().settings;
    if wanted.over(in_force) != in_force {
        let cause = "the same setting was changed on another node at the same time, and that change stands";
        return Err(Refusal::Conflict(format!("{cause}; see `wayahead status`")));
    }
    Ok(())
}

/// Ends once every node that is up has summed its times by those clocks.
pub fn set_time_zone(replica: &Replica, clocks: Clocks) -> Fallible<()> {
    Census::of_majority(replica)?;
    let now = replica.world.now();
    replica.amend(Vec::new(), move |_, table| {
        table.set(key::TIMEZONE, &clocks.name(), now);
        Ok(())
    })?;
    barrier::settle(replica)
}

/// A member that is up hands off first, and for one that is down the others do. With `force` that one goes at once,
/// also where it may have the only copy of a write, or no majority is left.
pub fn remove(replica: &Replica, member: &NodeId, force: bool) -> Fallible<()> {
    let view = replica.view();
    let presence = replica.presence();
    let is_working = presence.is_working(member);
    leave::check_another_stays(&view, member)?;
    if !force {
        Census::of_majority(replica).map_err(|_| Refusal::NoMajorityToRemove)?;
        let at_risk = view.ring.share(member).without(&view.ring.readable(|id| presence.is_working(id))).len();
        if at_risk > 0 && !is_working {
            let name = view.name(member);
            let cure = "start it again, or pass --force to give that data up";
            return Err(Refusal::Conflict(format!("{name} may have the only copy of {at_risk} partitions; {cure}")));
        }
        leave::agree(replica, member)?;
    }
    let state = if is_working || !force { MemberState::Leaving } else { MemberState::Left };
    set_state(replica, member.clone(), state, None)?;
    Census::take(replica);
    Ok(())
}

/// Gives the map's version, once every node that is up has learned all stored fixes on it.
pub fn load_roads(replica: &Replica, extract: &Extract, replace: bool) -> Fallible<String> {
    Census::of_majority(replica)?;
    let (file, pieces) = in_pieces(&extract.to_bytes());
    let version = file.id.clone();
    // The same file, as an earlier release read it, is no other map.
    let (unmarked, _) = in_pieces(&Extract { marks: None, ..extract.clone() }.to_bytes());
    let now = replica.world.now();
    replica.amend(pieces, move |view, table| match &view.roads {
        Some(loaded) if *loaded != file && *loaded != unmarked && !replace => {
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

/// The map as it was loaded.
pub fn packed_roads(replica: &Replica) -> Fallible<Vec<u8>> {
    stored_file(replica, replica.view().roads.as_ref().ok_or(Refusal::NoRoads)?)
}

/// With no set, deletes the name.
pub fn load_zones(replica: &Replica, name: &str, set: Option<&ZoneSet>) -> Fallible<()> {
    load_packed_zones(replica, name, set.map(pack).as_deref())
}

pub(super) fn load_packed_zones(replica: &Replica, name: &str, packed: Option<&[u8]>) -> Fallible<()> {
    Census::of_majority(replica)?;
    let (file, pieces) = packed.map(in_pieces).unzip();
    let key = format!("{}{name}", key::ZONES);
    let now = replica.world.now();
    replica.amend(pieces.unwrap_or_default(), move |_, table| {
        table.set(&key, &file, now);
        Ok(())
    })?;
    barrier::run(replica, &[Step::Repair]).map(drop)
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
