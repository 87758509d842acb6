//! What a node does with a peer's table. Both sides come to the same conclusion, and a cluster takes nothing from
//! a newcomer until that has taken the cluster's table. So a join never changes a cluster's map, zones or settings.

use std::cmp::Reverse;

use protocol::{ClusterTable, FileRef, Greeting, Member, Refusal, WantedSettings};

use crate::records::settings::JOINER;
use crate::records::view::{key, zones_of};
use crate::records::{identity, settings};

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
        [Some(_), Some(_)] if is_one_cluster(&ours.table, &theirs.table) => Meeting::Merge,
        [None, Some(_)] => adopt_if_settings_allow(ours, theirs),
        [Some(_), None] => Meeting::Wait,
        [Some(_), Some(_)] => meet_stranger(ours, theirs),
    }
}

/// Both have formed. Nodes from before there were ids know each other by the moment of founding and a common member.
fn is_one_cluster(ours: &ClusterTable, theirs: &ClusterTable) -> bool {
    let are_upgraded = identity::is_from_upgrade(ours) && identity::is_from_upgrade(theirs);
    let formed_together = ours.written(key::FORMED) == theirs.written(key::FORMED) && share_a_member(ours, theirs);
    identity::read(ours) == identity::read(theirs) || (are_upgraded && formed_together)
}

fn share_a_member(ours: &ClusterTable, theirs: &ClusterTable) -> bool {
    members(ours).any(|id| members(theirs).any(|other| other == id))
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
            (
                !is_alone(side),
                !side.joins,
                has_roads,
                Reverse(side.table.written(key::FORMED)),
                identity::read(&side.table),
            )
        };
        let is_newcomer = claim_to_stay(ours) < claim_to_stay(theirs);
        return if is_newcomer { adopt_if_settings_allow(ours, theirs) } else { Meeting::Wait };
    }
    // Founders that form at one moment each write an id of their own.
    if share_a_member(&ours.table, &theirs.table) || setup(&ours.table) == setup(&theirs.table) {
        Meeting::Merge
    } else {
        Meeting::StayApart
    }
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
    !is_alone(side) && table.counter(key::SETTINGS) <= JOINER && !settings::were_changed(table) && !is_set_up
}

/// What a join must not change.
pub(super) fn setup(table: &ClusterTable) -> impl PartialEq {
    let keep_days: u32 = table.get(key::KEEP_DAYS).unwrap_or_default();
    (settings::read(table), table.get::<FileRef>(key::ROADS), zones_of(table), keep_days)
}

/// The settings that a node insists on: those it was given, until it has met another.
fn claims(side: &Greeting) -> WantedSettings {
    if is_alone(side) { side.wanted } else { WantedSettings::default() }
}

fn merge_if_settings_allow(ours: &Greeting, theirs: &Greeting) -> Meeting {
    let mut merged = ours.table.clone();
    merged.merge(&theirs.table);
    let settings = settings::read(&merged);
    match (claims(ours).conflict(settings), claims(theirs).conflict(settings)) {
        (Some(conflict), _) => Meeting::Stop(Refusal::OtherSettings { conflict }),
        (None, Some(_)) => Meeting::Wait,
        (None, None) => Meeting::Merge,
    }
}

/// A node that has formed a cluster may hold data, so it is not refused over what an operator has changed elsewhere.
fn adopt_if_settings_allow(ours: &Greeting, theirs: &Greeting) -> Meeting {
    let yields = ours.table.counter(key::FORMED) > 0 && settings::were_changed(&theirs.table);
    match claims(ours).conflict(settings::read(&theirs.table)) {
        Some(conflict) if !yields => Meeting::Stop(Refusal::OtherSettings { conflict }),
        _ => Meeting::Adopt,
    }
}

#[cfg(test)]
mod tests {
    use protocol::{MemberState, Settings, Time};

    use super::*;
    use crate::records::identity::Source;
    use crate::records::settings::FOUNDER;
    use crate::records::view::set_member;

    fn cluster(members: &[&str], formed: i64, map: &str) -> Greeting {
        with_id_from(Source::Founding, members, formed, map)
    }

    fn with_id_from(source: Source, members: &[&str], formed: i64, map: &str) -> Greeting {
        let mut table = ClusterTable::default();
        identity::write(&mut table, &members[0].into(), source);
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
    fn two_lone_nodes_that_formed_in_one_millisecond_are_two_clusters() {
        for source in [Source::Founding, Source::Upgrade] {
            let [one, other] = [["a"], ["b"]].map(|members| with_id_from(source, &members, 5, "one map"));
            let meetings = both_ways(&one, &other);
            assert!(meetings.contains(&Meeting::Adopt) && meetings.contains(&Meeting::Wait), "{meetings:?}");
        }
    }

    #[test]
    fn a_founder_from_before_ids_knows_a_joiner_that_it_had_not_yet_heard_from() {
        let founder = with_id_from(Source::Upgrade, &["a"], 5, "one map");
        let joiner = with_id_from(Source::Upgrade, &["b", "a"], 5, "one map");
        assert_eq!(both_ways(&founder, &joiner), [Meeting::Merge, Meeting::Merge]);
    }

    #[test]
    fn two_clusters_become_one_only_if_they_are_set_up_alike() {
        let one = cluster(&["a", "b"], 1, "one map");
        assert_eq!(both_ways(&one, &cluster(&["c", "d"], 2, "one map")), [Meeting::Merge, Meeting::Merge]);
        assert_eq!(both_ways(&one, &cluster(&["c", "d"], 2, "another")), [Meeting::StayApart, Meeting::StayApart]);
    }
}
