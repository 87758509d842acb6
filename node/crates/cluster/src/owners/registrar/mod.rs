//! The Registrar owns the cluster table. It makes each change durable, and then publishes it as the view.

mod meeting;

use std::sync::Arc;
use std::time::Duration;

use protocol::{ClusterTable, Done, Greeting, Member, MemberState, Refusal, Time, decode, encode};

use self::meeting::Meeting;
use crate::records::identity::{self, Source};
use crate::records::settings::{self, FOUNDER, JOINER};
use crate::records::view::{View, key, set_member};
use crate::records::{Fallible, damaged};
use crate::runtime::mail::{ToMembership, ToRegistrar};
use crate::runtime::options::Options;
use crate::runtime::owner::{AT_ONCE, NEVER, Owner};
use crate::runtime::published::{Meetings, RegistrarPublishers};
use crate::runtime::replica::Replica;
use crate::store::disk::{Change, Disk, Space, meta};
use crate::sync::census::greeting;

/// After a failure of the disk.
const RETRY: Duration = Duration::from_millis(250);

pub(crate) struct Registrar {
    replica: Arc<Replica>,
    publishers: RegistrarPublishers,
    view: Arc<View>,
    /// Published after every change.
    meetings: Meetings,
    retry_at: Duration,
}

/// The table of the last run, or a new one if that never met another node.
pub(crate) fn stored_table(options: &Options, disk: &dyn Disk, now: Time) -> Fallible<ClusterTable> {
    let stored = disk.get(Space::Meta, meta::TABLE)?;
    let mut table: ClusterTable = stored.map(|bytes| decode(&bytes)).transpose().map_err(damaged)?.unwrap_or_default();
    let is_formed = table.counter(key::FORMED) > 0;
    if !is_formed && table.under::<Member>(key::MEMBER).count() <= 1 {
        let mut table = ClusterTable::default();
        let rank = if options.joins { JOINER } else { FOUNDER };
        table.set_at(key::SETTINGS, &options.wanted.over(Default::default()), rank, now);
        return Ok(table);
    }
    if let Some(conflict) = options.wanted.conflict(settings::read(&table)) {
        if !settings::were_changed(&table) {
            return Err(Refusal::OtherSettings { conflict });
        }
        tracing::warn!("{conflict}; the cluster's stands, since it was set with `wayahead cluster set`");
    }
    if is_formed && identity::read(&table).is_none() {
        identity::write(&mut table, &options.id, Source::Upgrade);
    }
    Ok(table)
}

impl Registrar {
    pub fn new(replica: Arc<Replica>, publishers: RegistrarPublishers) -> Self {
        let view = replica.view();
        let mut registrar = Self { replica, publishers, view, meetings: Meetings::default(), retry_at: AT_ONCE };
        registrar.tend_table();
        registrar
    }

    /// Makes a table durable, and then the view.
    fn adopt(&mut self, table: ClusterTable, mut changes: Vec<Change>) -> Fallible<()> {
        let is_changed = table != self.view.table;
        if !is_changed && changes.is_empty() {
            return Ok(());
        }
        if let Some(refusal) = self.replica.stepped_down() {
            return Err(refusal);
        }
        changes.push(Change::set(Space::Meta, meta::TABLE, encode(&table)));
        self.replica.commit(changes, true)?;
        self.view = Arc::new(View::new(table, self.replica.id(), Some(&self.view)));
        self.publishers.view.publish(self.view.clone());
        self.replica.world.wake_all();
        Ok(())
    }

    /// Does a job. If that changed the view, Membership follows it before anyone is answered.
    fn with_membership<T>(&mut self, job: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.view.digest;
        let outcome = job(self);
        if self.view.digest != before {
            // Should this fail, Membership still finds the view by itself.
            _ = self.replica.fresh_presence();
        }
        outcome
    }

    fn meet(&mut self, theirs: &Greeting) -> Fallible<Greeting> {
        match meeting::meet(&greeting(&self.replica), theirs) {
            Meeting::Merge => {
                let mut table = self.view.table.clone();
                table.merge(&theirs.table);
                self.adopt(table, Vec::new())?;
            }
            Meeting::Adopt => self.join(&theirs.table)?,
            Meeting::Wait => {}
            Meeting::Stop(refusal) => {
                self.meetings.refused = Some(refusal);
                self.publishers.meetings.publish(self.meetings.clone());
            }
            Meeting::StayApart => {
                let member = theirs.table.get::<Member>(&format!("{}{}", key::MEMBER, theirs.from));
                let node = member.map_or_else(|| theirs.from.to_string(), |member| member.name);
                self.give_notice(format!("{}, so they stay apart", Refusal::OtherCluster { node }));
            }
        }
        Ok(greeting(&self.replica))
    }

    fn join(&mut self, cluster: &ClusterTable) -> Fallible<()> {
        let gives_up_setup = self.view.formed && meeting::setup(&self.view.table) != meeting::setup(cluster);
        let mut table = cluster.clone();
        self.enter_self(&mut table);
        self.adopt(table, Vec::new())?;
        self.replica.mail.membership.post(ToMembership::Joined);
        if gives_up_setup {
            self.give_notice("it has adopted the map, zones and settings of the cluster that it joined".into());
        }
        Ok(())
    }

    fn give_notice(&mut self, notice: String) {
        if self.meetings.notice.as_ref() != Some(&notice) {
            tracing::warn!("{notice}");
            self.meetings.notice = Some(notice);
            self.publishers.meetings.publish(self.meetings.clone());
        }
    }

    fn own_entry(&self, state: MemberState) -> Member {
        let Options { name, addresses, version, .. } = &self.replica.options;
        Member { name: name.clone(), addresses: addresses.clone(), version: version.clone(), state }
    }

    fn is_own_entry_true(&self) -> bool {
        self.view.members.get(self.replica.id()).is_some_and(|entered| *entered == self.own_entry(entered.state))
    }

    /// Makes this node's entry true.
    fn enter_self(&self, table: &mut ClusterTable) {
        let id = self.replica.id();
        let entered = table.get::<Member>(&format!("{}{id}", key::MEMBER));
        let member = self.own_entry(entered.as_ref().map_or(MemberState::Joining, |member| member.state));
        if entered.as_ref() != Some(&member) {
            set_member(table, id, &member, self.replica.world.now());
        }
    }

    /// The uptime at which it forms the cluster, once enough members have met.
    fn forms_at(&self) -> Duration {
        let Options { joins, expect_nodes, listen_until, .. } = &self.replica.options;
        let expected = (*expect_nodes).max(1 + usize::from(*joins));
        if self.view.formed || self.view.present().count() < expected { NEVER } else { *listen_until }
    }

    /// Keeps this node's entry true, and forms the cluster when it is time. The Writer hears of a failed disk.
    fn tend_table(&mut self) {
        let mut table = self.view.table.clone();
        self.enter_self(&mut table);
        let uptime = self.replica.world.uptime();
        let mut outcome = self.adopt(table, Vec::new());
        if outcome.is_ok() && uptime >= self.forms_at() {
            outcome = self.form();
        }
        self.retry_at = if outcome.is_ok() { AT_ONCE } else { uptime + RETRY };
    }

    /// Nothing can have been written yet, so there is nothing to hand off.
    fn form(&mut self) -> Fallible<()> {
        let now = self.replica.world.now();
        let mut table = self.view.table.clone();
        table.set(key::FORMED, &true, now);
        identity::write(&mut table, self.replica.id(), Source::Founding);
        for (id, member) in &self.view.members {
            set_member(&mut table, id, &Member { state: MemberState::Active, ..member.clone() }, now);
        }
        self.adopt(table, Vec::new())
    }
}

impl Owner for Registrar {
    type Message = ToRegistrar;

    fn take(&mut self, message: ToRegistrar) {
        match message {
            ToRegistrar::Meet { theirs, ours } => {
                ours.answer(self.with_membership(|registrar| registrar.meet(&theirs)))
            }
            ToRegistrar::Amend { amendment, files, done } => {
                let amended = self.with_membership(|registrar| {
                    let mut table = registrar.view.table.clone();
                    amendment(&registrar.view, &mut table)?;
                    registrar.adopt(table, files)
                });
                done.answer(amended.map(|()| Done));
            }
        }
    }

    fn due(&self) -> Duration {
        let due = if self.is_own_entry_true() { self.forms_at() } else { AT_ONCE };
        due.max(self.retry_at)
    }

    fn work(&mut self) {
        self.with_membership(Self::tend_table);
    }
}
