//! What a node does with a peer's table. Both sides come to the same conclusion, and a cluster takes nothing from
//! a newcomer until that has taken the cluster's table. So a join never changes a cluster's map, zones or settings.

use std::cmp::Reverse;

use protocol::{ClusterTable, FileRef, Greeting, Member, Refusal, WantedSettings};

use crate::records::view::{key, settings_of, zones_of};

/// Counters of the settings: a joiner's yield to a founder's, and those to an operator's change.
pub(crate) const JOINER: u64 = 1;
pub(crate) const FOUNDER: u64 = 2;

#[derive(Debug, PartialEq)]
pub(super) enum Meeting {
    /// They are of one cluster, or of two that become one.
    Merge,
    /// This node is the newcomer, and gives up its own table.
    Adopt,
    /// The peer is the newcomer, or must stop.
    Wait,
    /// This node was started with other settings than the cluster's.
    Stop(Refusal),
    /// Two clusters that differ stay apart.
    StayApart,
}

pub(super) fn meet(ours: &Greeting, theirs: &Greeting) -> Meeting {
    let formed = [ours, theirs].map(|side| side.table.written(key::FORMED));
    match formed {
        [None, None] => merge_if_settings_allow(ours, theirs),
        [Some(one), Some(other)] if one == other => Meeting::Merge,
        [None, Some(_)] => adopt_if_settings_allow(ours, theirs),
        [Some(_), None] => Meeting::Wait,
        [Some(_), Some(_)] => meet_stranger(ours, theirs),
    }
}

fn meet_stranger(ours: &Greeting, theirs: &Greeting) -> Meeting {
    let was_sent_to_join = |side: &Greeting| is_alone(side) && side.joins;
    let has_joiner = was_sent_to_join(ours) || was_sent_to_join(theirs);
    if !has_joiner && is_blank(ours) != is_blank(theirs) {
        return if is_blank(ours) { Meeting::Adopt } else { Meeting::Wait };
    }
    if is_alone(ours) || is_alone(theirs) {
        let claim_to_stay = |side: &Greeting| {
            let has_roads = side.table.counter(key::ROADS) > 0;
            (!is_alone(side), !side.joins, has_roads, Reverse(side.table.written(key::FORMED)))
        };
        let is_newcomer = claim_to_stay(ours) < claim_to_stay(theirs);
        return if is_newcomer { adopt_if_settings_allow(ours, theirs) } else { Meeting::Wait };
    }
    // Founders that form at one moment each write the time of their own clock.
    let shares_a_member = members(&ours.table).any(|id| members(&theirs.table).any(|other| other == id));
    if shares_a_member || setup(&ours.table) == setup(&theirs.table) { Meeting::Merge } else { Meeting::StayApart }
}

fn members(table: &ClusterTable) -> impl Iterator<Item = &str> {
    table.under::<Member>(key::MEMBER).map(|(id, _)| id)
}

/// Whether it has never had another member.
fn is_alone(side: &Greeting) -> bool {
    members(&side.table).count() <= 1
}

/// Whether it is a cluster of joiners that met each other before they met a founder, and have set nothing up.
fn is_blank(side: &Greeting) -> bool {
    let table = &side.table;
    let is_set_up = table.counter(key::ROADS) + table.counter(key::KEEP_DAYS) > 0 || !zones_of(table).is_empty();
    !is_alone(side) && table.counter(key::SETTINGS) <= JOINER && !is_set_up
}

/// What a join must not change.
pub(super) fn setup(table: &ClusterTable) -> impl PartialEq {
    let keep_days: u32 = table.get(key::KEEP_DAYS).unwrap_or_default();
    (settings_of(table), table.get::<FileRef>(key::ROADS), zones_of(table), keep_days)
}

/// The settings that a node insists on: those it was given, until it has met another.
fn claims(side: &Greeting) -> WantedSettings {
    if is_alone(side) { side.wanted } else { WantedSettings::default() }
}

fn merge_if_settings_allow(ours: &Greeting, theirs: &Greeting) -> Meeting {
    let mut merged = ours.table.clone();
    merged.merge(&theirs.table);
    let settings = settings_of(&merged);
    match (claims(ours).conflict(settings), claims(theirs).conflict(settings)) {
        (Some(conflict), _) => Meeting::Stop(Refusal::OtherSettings { conflict }),
        (None, Some(_)) => Meeting::Wait,
        (None, None) => Meeting::Merge,
    }
}

/// A node that has formed a cluster may hold data, so it is not refused over what an operator has changed elsewhere.
fn adopt_if_settings_allow(ours: &Greeting, theirs: &Greeting) -> Meeting {
    let yields = ours.table.counter(key::FORMED) > 0 && theirs.table.counter(key::SETTINGS) > FOUNDER;
    match claims(ours).conflict(settings_of(&theirs.table)) {
        Some(conflict) if !yields => Meeting::Stop(Refusal::OtherSettings { conflict }),
        _ => Meeting::Adopt,
    }
}

#[cfg(test)]
mod tests {
    use protocol::{MemberState, Settings, Time};

    use super::*;
    use crate::records::view::set_member;

    fn cluster(members: &[&str], formed: i64, map: &str) -> Greeting {
        let mut table = ClusterTable::default();
        table.set_at(key::SETTINGS, &Settings::default(), FOUNDER, Time(formed));
        table.set(key::FORMED, &true, Time(formed));
        table.set(key::ROADS, &FileRef { id: map.into(), pieces: 1 }, Time(formed));
        for &id in members {
            let member = Member { name: id.into(), addresses: vec![], version: "".into(), state: MemberState::Active };
            set_member(&mut table, &id.into(), &member, Time(formed));
        }
        Greeting { from: members[0].into(), table, wanted: WantedSettings::default(), joins: false }
    }

    fn both_ways(a: &Greeting, b: &Greeting) -> [Meeting; 2] {
        [meet(a, b), meet(b, a)]
    }

    #[test]
    fn a_lone_node_yields_however_old_it_is() {
        let old = Greeting { joins: true, ..cluster(&["old"], 1, "one map") };
        for members in [&["a"][..], &["a", "b"]] {
            assert_eq!(both_ways(&old, &cluster(members, 9, "another")), [Meeting::Adopt, Meeting::Wait]);
        }
    }

    #[test]
    fn two_clusters_become_one_only_if_they_are_set_up_alike() {
        let one = cluster(&["a", "b"], 1, "one map");
        assert_eq!(both_ways(&one, &cluster(&["c", "d"], 2, "one map")), [Meeting::Merge, Meeting::Merge]);
        assert_eq!(both_ways(&one, &cluster(&["c", "d"], 2, "another")), [Meeting::StayApart, Meeting::StayApart]);
    }
}
