//! The cluster table: founding it, merging it, and this node's entry in it.

use std::sync::Arc;

use protocol::{
    ClusterTable, Member, MemberState, NodeId, Refusal, Reply, Request, STORE_FORMAT, Stage, WantedSettings, decode,
    encode,
};

use crate::store::Edit;
use crate::view::key;
use crate::world::{damaged, unexpected};
use crate::{Disk, Fallible, Options, Replica, Space, View};

const FORMAT: &[u8] = b"format";
const TABLE: &[u8] = b"table";
/// Counters of the settings: a joiner's yield to a founder's, and those to an operator's change.
const JOINER: u64 = 1;
pub(crate) const FOUNDER: u64 = 2;

/// Why a node should not go on.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    Refused(String),
    /// It is no longer a member, and has handed off all that it held.
    Left,
}

pub(crate) fn stored_table(options: &Options, disk: &dyn Disk, now: i64) -> Fallible<ClusterTable> {
    match disk.get(Space::Meta, FORMAT)?.map(|bytes| decode::<u32>(&bytes)).transpose().map_err(damaged)? {
        None => disk.commit(vec![(Space::Meta, FORMAT.into(), Some(encode(&STORE_FORMAT)))], true)?,
        Some(STORE_FORMAT) => {}
        Some(newer) => {
            let cure = "run the newer wayahead that wrote it";
            return Err(Refusal::Invalid(format!(
                "the store has format {newer}, and this version reads {STORE_FORMAT}; {cure}"
            )));
        }
    }
    let stored =
        disk.get(Space::Meta, TABLE)?.map(|bytes| decode::<ClusterTable>(&bytes)).transpose().map_err(damaged)?;
    let Some(table) =
        stored.filter(|table| table.counter(key::FORMED) > 0 || table.under::<Member>(key::MEMBER).count() > 1)
    else {
        let (mut table, rank) = (ClusterTable::default(), if options.joins { JOINER } else { FOUNDER });
        table.set_at(key::SETTINGS, &options.wanted.over(Default::default()), rank, now);
        return Ok(table);
    };
    match options.wanted.conflict(table.get(key::SETTINGS).unwrap_or_default()) {
        Some(conflict) if table.counter(key::SETTINGS) <= FOUNDER => return Err(other_settings(&conflict)),
        Some(conflict) => {
            tracing::warn!("{conflict}; the cluster's stands, since it was set with `wayahead cluster set`")
        }
        None => {}
    }
    Ok(table)
}

/// A node that has formed a cluster may hold data, so it is not refused over what an operator has changed elsewhere.
fn conflict(claims: WantedSettings, claimant: &ClusterTable, cluster: &ClusterTable) -> Option<String> {
    let yields = claimant.counter(key::FORMED) > 0 && cluster.counter(key::SETTINGS) > FOUNDER;
    claims.conflict(cluster.get(key::SETTINGS).unwrap_or_default()).filter(|_| !yields)
}

fn other_settings(conflict: &str) -> Refusal {
    Refusal::OtherSettings(format!(
        "{conflict}; leave the setting out, or change the cluster's with `wayahead cluster set`"
    ))
}

/// A member's counter begins with its state, so that no state is ever undone.
pub(crate) fn set_member(table: &mut ClusterTable, id: &NodeId, member: &Member, now: i64) {
    let key = format!("{}{id}", key::MEMBER);
    table.set_at(&key, member, (member.state as u64) << 32 | ((table.counter(&key) + 1) % (1 << 32)), now);
}

impl Replica {
    /// Changes the table durably, in one commit with `edit` and with erasing what it now forgets.
    pub(crate) fn amend(&self, mut edit: Edit, change: impl FnOnce(&View, &mut ClusterTable)) -> Fallible<()> {
        let _writing = self.writing.lock();
        let before = self.view();
        let mut table = before.table.clone();
        change(&before, &mut table);
        if table == before.table {
            return self.store.apply(edit);
        }
        let view = Arc::new(View::new(table, self.id(), Some(&before)));
        let mut forgotten = view.cutoffs.iter().filter(|(vehicle, cutoff)| !before.forgets(vehicle, **cutoff));
        forgotten.try_for_each(|(vehicle, _)| self.store.forget(vehicle, &view, &mut edit))?;
        edit.changes.push((Space::Meta, TABLE.into(), Some(encode(&view.table))));
        self.store.apply(edit)?;
        *self.view.write() = view.clone();
        if view.ring.id() != before.ring.id() {
            self.shift(false);
        }
        [Stage::Repair, Stage::Count].into_iter().for_each(|stage| self.world.wake(stage));
        Ok(())
    }

    /// Moves a member on to `state`, unless the ring is no longer `ring`.
    pub(crate) fn set_state(&self, id: &NodeId, state: MemberState, ring: Option<u64>) -> Fallible<()> {
        self.amend(Edit::default(), |view, table| {
            if let Some(member) =
                view.members.get(id).filter(|m| m.state != state && ring.is_none_or(|ring| ring == view.ring.id()))
            {
                tracing::info!(member = member.name, ?state, "a member changes state");
                set_member(table, id, &Member { state, ..member.clone() }, self.world.now());
            }
        })
    }

    /// Keeps this node's entry true, and forms the cluster once enough members have met.
    pub(crate) fn tend_membership(&self) -> Fallible<()> {
        let (Options { id, name, addresses, version, .. }, now) = (&self.options, self.world.now());
        let entry = |view: &View| {
            let state = view.state(id).unwrap_or(MemberState::Joining);
            Member { name: name.clone(), addresses: addresses.clone(), version: version.clone(), state }
        };
        if self.view().members.get(id) != Some(&entry(&self.view())) {
            self.amend(Edit::default(), |view, table| set_member(table, id, &entry(view), now))?;
        }
        let (view, expected) = (self.view(), self.options.expect_nodes.max(1 + usize::from(self.options.joins)));
        if view.formed || view.present().count() < expected || now < self.options.listen_until {
            return Ok(());
        }
        // Nothing can have been written yet, so there is nothing to hand off.
        self.amend(Edit::default(), |view, table| {
            if !view.formed {
                table.set(key::FORMED, &true, now);
                let active = |member: &Member| Member { state: MemberState::Active, ..member.clone() };
                view.members.iter().for_each(|(id, member)| set_member(table, id, &active(member), now));
            }
        })
    }

    /// The settings that this node insists on: those it was given, until it has met another.
    fn claims(&self, view: &View) -> WantedSettings {
        if view.members.len() == 1 { self.options.wanted } else { WantedSettings::default() }
    }

    /// Exchanges tables with a peer, member or not.
    pub fn meet(&self, peer: &NodeId) -> Fallible<()> {
        let view = self.view();
        match self.call(peer, Request::Meet { table: view.table.clone(), wanted: self.claims(&view) }) {
            Ok(Reply::Table(table)) => self.merge_table(&table, WantedSettings::default()),
            Ok(other) => unexpected(other),
            Err(refusal) => Err(self.note_refusal(refusal)),
        }
    }

    pub(crate) fn merge_table(&self, theirs: &ClusterTable, their_claims: WantedSettings) -> Fallible<()> {
        let view = self.view();
        if !theirs.outranks(&view.table, key::SETTINGS) {
            conflict(their_claims, theirs, &view.table).map_or(Ok(()), |conflict| Err(other_settings(&conflict)))?;
        } else if let Some(conflict) = conflict(self.claims(&view), &view.table, theirs) {
            self.note_refusal(other_settings(&conflict));
            return Err(Refusal::Unavailable("the peer names other settings, and is stopping".into()));
        }
        self.amend(Edit::default(), |_, table| table.merge(theirs))
    }

    fn note_refusal(&self, refusal: Refusal) -> Refusal {
        if let Refusal::OtherSettings(cause) = &refusal {
            *self.refused.lock() = Some(Stop::Refused(cause.clone()));
        }
        refusal
    }

    pub fn should_stop(&self) -> Option<Stop> {
        let left = self.view().state(self.id()) == Some(MemberState::Left) && self.store.digests().is_empty();
        self.refused.lock().clone().or(left.then_some(Stop::Left))
    }
}
