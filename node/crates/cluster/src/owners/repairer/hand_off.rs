//! Finishes joins, leaves and changes of replicas, drops what has been handed off, and removes members long gone.

use protocol::{Done, MemberState, NodeId, Partition, PartitionSet, Scope};

use crate::records::Fallible;
use crate::records::view::key;
use crate::runtime::mail::ToWriter;
use crate::runtime::options::Safeguard;
use crate::runtime::replica::Replica;
use crate::store::catalog::Catalog;
use crate::sync::census::Census;
use crate::sync::compare;
use crate::sync::compare::Comparison;
use crate::sync::member_state::set_state;
use crate::sync::survey::is_caught_up;

/// One commit drops at most so many partitions, so that writes need not wait long.
const DROPPED_AT_ONCE: usize = 16;

/// Takes the next step of whatever change is under way.
pub(super) fn advance(replica: &Replica, census: &Census) -> Fallible<()> {
    let catalog = replica.catalog();
    let stored = catalog.digests(Scope::Rows).filled();
    drop_strays(replica, census, &catalog, stored.without(&census.view.share))?;
    if census.gap.is_some() {
        return Ok(());
    }
    let ring = census.view.ring.id();
    if can_finish_resizing(census) {
        let now = replica.world.now();
        replica.amend(Vec::new(), move |view, table| {
            if view.ring.id() == ring {
                table.set(key::FORMER_REPLICAS, &None::<usize>, now);
            }
            Ok(())
        })?;
    } else if let Some((member, state)) = next_state(replica, census, &catalog)? {
        set_state(replica, member, state, Some(ring))?;
    } else {
        return Ok(());
    }
    // Tells the others.
    Census::take(replica);
    Ok(())
}

/// Whether a majority of each partition's new replicas have all that the old ones had.
fn can_finish_resizing(census: &Census) -> bool {
    let ring = &census.view.ring;
    ring.is_resizing() && ring.writable(|id| census.is_caught_up(id)) == PartitionSet::ALL
}

fn next_state(replica: &Replica, census: &Census, catalog: &Catalog) -> Fallible<Option<(NodeId, MemberState)>> {
    let own = replica.id().clone();
    let view = &census.view;
    // Every member may have been given up by the others in turn. They then stay until a new one has joined.
    let has_heir = view.present().any(|id| view.state(id) == Some(MemberState::Active));
    match view.state(&own) {
        // Without a majority, a member that is down could return and answer by a ring that has since changed.
        Some(MemberState::Joining) if census.has_majority() && is_caught_up(replica, view.ring.id()) => {
            Ok(Some((own, MemberState::Active)))
        }
        Some(MemberState::Leaving) if has_heir && census.is_calm() => {
            let stored = catalog.digests(Scope::Rows).filled();
            let is_handed_off = confirmed(replica, census, catalog, stored)? == stored;
            Ok(is_handed_off.then_some((own, MemberState::Left)))
        }
        _ => Ok(next_state_of_absent(census, has_heir)),
    }
}

/// A member that is down cannot hand off. It leaves once the others have all of its share between them, and it begins
/// to when a majority have seen it down for the grace period. The only copy of a write is never given up.
fn next_state_of_absent(census: &Census, has_heir: bool) -> Option<(NodeId, MemberState)> {
    let view = &census.view;
    let mut absent = view.present().filter(|id| !census.presence.is_working(id)).peekable();
    absent.peek()?;
    if !census.has_majority() || census.covered() != PartitionSet::ALL {
        return None;
    }
    absent.find_map(|member| {
        let votes = census.surveys.values().filter(|survey| survey.overdue.contains(member)).count();
        let has_all = |id: &NodeId| census.is_caught_up(id) || view.state(id) == Some(MemberState::Leaving);
        if view.state(member) == Some(MemberState::Leaving) {
            let is_replaced = has_heir && census.is_calm() && view.ring.writable(has_all) == PartitionSet::ALL;
            is_replaced.then(|| (member.clone(), MemberState::Left))
        } else {
            (2 * votes > view.present().count()).then(|| (member.clone(), MemberState::Leaving))
        }
    })
}

fn drop_strays(replica: &Replica, census: &Census, catalog: &Catalog, strays: PartitionSet) -> Fallible<()> {
    let handed_off =
        if replica.keeps(Safeguard::HandOff) { confirmed(replica, census, catalog, strays)? } else { strays };
    let digests = catalog.digests(Scope::Rows);
    let handed_off: Vec<_> = handed_off.iter().map(|partition| (partition, digests.of(partition))).collect();
    for some in handed_off.chunks(DROPPED_AT_ONCE) {
        let ring = census.view.ring.id();
        let Done =
            replica.ask(&replica.mail.writer, |done| ToWriter::Drop { ring, partitions: some.to_vec(), done })?;
    }
    Ok(())
}

/// Gives every holder what it lacks of these partitions, and says of which all holders now have all of the catalog.
fn confirmed(
    replica: &Replica,
    census: &Census,
    catalog: &Catalog,
    partitions: PartitionSet,
) -> Fallible<PartitionSet> {
    let ring = &census.view.ring;
    let have_all_answered = |&partition: &Partition| {
        ring.holders(partition).next().is_some() && ring.holders(partition).all(|id| census.surveys.contains_key(id))
    };
    let partitions: PartitionSet = partitions.iter().filter(have_all_answered).collect();
    if partitions.is_empty() {
        return Ok(partitions);
    }
    for (peer, theirs) in census.surveys.iter().filter(|(peer, _)| *peer != replica.id()) {
        let differing = theirs.rows.differing(catalog.digests(Scope::Rows)).and(&partitions);
        let comparison = Comparison::new(replica, census, peer, Scope::Rows);
        for part in compare::parts(differing.iter().filter(|&partition| ring.holds(peer, partition)).collect()) {
            let difference = comparison.of_partitions(catalog, part)?;
            compare::copy(replica, replica.id(), peer, ring.id(), &difference.ours)?;
        }
    }
    Ok(partitions)
}
