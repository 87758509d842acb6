//! What the owners of one node share: its options, its disk, its world, their mailboxes, and what each of them has published.

use std::sync::Arc;
use std::time::Duration;

use protocol::{
    ClusterTable, Done, MemberState, NodeId, Partition, PartitionSet, Refusal, Reply, Request, Row, RowKey, Span, Time,
    VehicleId,
};
use traces::Fix;

use super::askers::Askers;
use super::call::{GLANCE, LONGEST_WORK};
use super::mail::{Dispatch, Mail, ToDispatcher, ToMembership, ToRegistrar, ToWriter};
use super::mailbox::{Mailbox, Message};
use super::options::{Options, Safeguard};
use super::outbox::Outbox;
use super::presence::{Presence, Stop};
use super::published::{Fitting, Learning, Meetings, Publishers, Repairing, Scrubbing, Served, Stored, Telling};
use super::publisher::Published;
use super::responder::Responder;
use super::world::World;
use crate::records::Fallible;
use crate::records::maps::Maps;
use crate::records::view::View;
use crate::store::catalog::Catalog;
use crate::store::disk::{Change, Disk};
use crate::store::reader::{DamageWitness, Reader};

/// A node that has not run for so long may have been given up for dead.
const PAUSE: Duration = Duration::from_secs(3);

/// A node lags once it has left a write unanswered for so long.
const LAGGING: Duration = Duration::from_millis(250);

/// Takes a request to the owner that it is for, or answers it. It is given to the layers that only make requests.
pub(crate) type Router = fn(&Replica, Request, Responder<Reply>);

pub struct Replica {
    pub(crate) options: Options,
    pub(crate) world: Arc<dyn World>,
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) mail: Mail,
    pub(crate) askers: Askers,
    pub(crate) outbox: Outbox,
    pub(super) router: Router,
    pub(crate) view: Published<View>,
    pub(crate) meetings: Published<Meetings>,
    pub(crate) presence: Published<Presence>,
    pub(crate) heartbeat: Published<Duration>,
    pub(crate) stored: Published<Stored>,
    pub(crate) maps: Published<Maps>,
    pub(crate) repairing: Published<Repairing>,
    pub(crate) learning: Published<Learning>,
    pub(crate) served: Published<Served>,
    pub(crate) fitting: Published<Fitting>,
    pub(crate) scrubbing: Published<Scrubbing>,
    pub(crate) telling: Published<Telling>,
}

impl Replica {
    pub(crate) fn new(
        options: Options,
        disk: Arc<dyn Disk>,
        world: Arc<dyn World>,
        router: Router,
        publishers: &Publishers,
    ) -> Self {
        Self {
            mail: Mail::new(&world),
            askers: Askers::default(),
            outbox: Outbox::default(),
            view: publishers.registrar.view.reader(),
            meetings: publishers.registrar.meetings.reader(),
            presence: publishers.membership.presence.reader(),
            heartbeat: publishers.membership.heartbeat.reader(),
            stored: publishers.stored.reader(),
            maps: publishers.repairer.maps.reader(),
            repairing: publishers.repairer.repairing.reader(),
            learning: publishers.learning.reader(),
            served: publishers.served.reader(),
            fitting: publishers.fitting.reader(),
            scrubbing: publishers.scrubbing.reader(),
            telling: publishers.telling.reader(),
            options,
            world,
            disk,
            router,
        }
    }

    /// Hands a small live write to the Dispatcher, to be sent together with others.
    pub fn dispatch(&self, rows: Vec<Row>, stored: Responder<Done>) {
        self.mail.dispatcher.post(ToDispatcher::Write(Dispatch { rows, stored }));
    }

    /// The failure detector's word on which other nodes are up. False if Membership's mailbox is full.
    pub fn tell_who_is_up(&self, others: Vec<NodeId>) -> bool {
        self.mail.membership.post(ToMembership::Up(others))
    }

    pub fn id(&self) -> &NodeId {
        &self.options.id
    }

    pub fn view(&self) -> Arc<View> {
        self.view.load_full()
    }

    pub fn presence(&self) -> Arc<Presence> {
        self.presence.load_full()
    }

    pub fn maps(&self) -> Arc<Maps> {
        self.maps.load_full()
    }

    pub fn catalog(&self) -> Catalog {
        self.stored.load().catalog.clone()
    }

    /// Why this node's disk takes no writes.
    pub fn stepped_down(&self) -> Option<Refusal> {
        self.failed_disk().or_else(|| self.stalled_disk())
    }

    pub(crate) fn stalled_disk(&self) -> Option<Refusal> {
        self.presence.load().is_stalled.then(|| Refusal::Stalled { node: self.options.name.clone() })
    }

    pub(crate) fn failed_disk(&self) -> Option<Refusal> {
        let cause = self.stored.load().stepped_down.clone()?;
        Some(Refusal::SteppedDown { node: self.options.name.clone(), cause })
    }

    /// The model, and the partitions that it may answer for.
    pub fn model(&self) -> (Arc<Served>, PartitionSet) {
        let served = self.served.load_full();
        let presence = self.presence.load();
        let is_whole = served.whole_in_epoch == Some(presence.sync_epoch) && !self.is_sync_epoch_over(&presence);
        let ready = if is_whole { served.partitions } else { PartitionSet::NONE };
        (served, ready)
    }

    pub fn ready(&self) -> PartitionSet {
        self.model().1
    }

    /// The partitions whose stored fixes this node may answer for.
    pub fn synced(&self) -> PartitionSet {
        let presence = self.presence.load();
        if self.is_sync_epoch_over(&presence) {
            PartitionSet::NONE
        } else {
            presence.synced.and(&self.view.load().share)
        }
    }

    /// Whether it may have missed a write, and Membership has yet to see that.
    fn is_sync_epoch_over(&self, presence: &Presence) -> bool {
        self.was_paused() || self.stored.load().losses != presence.losses_seen
    }

    pub fn was_paused(&self) -> bool {
        self.world.uptime() > **self.heartbeat.load() + PAUSE && self.keeps(Safeguard::CatchingUp)
    }

    /// Whether it answers for all of its share.
    pub fn is_serving(&self) -> bool {
        self.synced().and(&self.ready()).covers(&self.view.load().share)
    }

    /// The working holders of a partition. The first leads it.
    pub fn candidates(&self, partition: Partition) -> Vec<NodeId> {
        self.presence.load().candidates(&self.view.load(), partition).cloned().collect()
    }

    /// Says why nobody can serve a partition.
    pub fn unserved(&self, partition: Partition) -> Refusal {
        let view = self.view.load();
        match self.out_of_memory() {
            Some(refusal) if self.synced().contains(partition) => refusal,
            _ => self.presence.load().unserved(&view, partition),
        }
    }

    pub fn memory_limit(&self) -> Option<u64> {
        self.options.memory_limit
    }

    /// Why this node has no model.
    pub fn out_of_memory(&self) -> Option<Refusal> {
        let limit = self.options.memory_limit.filter(|_| self.served.load().is_halted)?;
        Some(Refusal::OutOfMemory { node: self.options.name.clone(), megabytes: limit / 1_000_000 })
    }

    /// Whether a node is working, and has been answering this one's writes in good time.
    pub(crate) fn is_prompt(&self, node: &NodeId) -> bool {
        self.presence.load().is_working(node) && self.outbox.lag(node, self.world.uptime()) < LAGGING
    }

    pub fn should_stop(&self) -> Option<Stop> {
        if let Some(refusal) = &self.meetings.load().refused {
            return Some(Stop::Refused(refusal.clone()));
        }
        let has_left = self.view.load().state(self.id()) == Some(MemberState::Left);
        (has_left && self.stored.load().catalog.len() == 0).then_some(Stop::Left)
    }

    /// In order.
    pub fn fixes(&self, vehicle: &VehicleId, times: Span) -> Fallible<Vec<Fix>> {
        self.reader().fixes(&self.stored.load_full().catalog, vehicle, times)
    }

    /// Reads the Writer's rows, and tells it of any that is damaged.
    pub(crate) fn reader(&self) -> Reader<'_> {
        Reader { disk: &*self.disk, witness: self }
    }

    /// The partitions that this node leads, and has all the rows and the map for.
    pub(crate) fn learnable(&self, maps: &Maps) -> PartitionSet {
        let presence = self.presence.load();
        if maps.has_roads_of(&self.view.load()) { presence.led.and(&presence.synced) } else { PartitionSet::NONE }
    }

    /// The partitions that this node leads, has all the rows of, and can write.
    pub fn tellable(&self) -> PartitionSet {
        let presence = self.presence.load();
        presence.led.and(&presence.synced).and(&presence.writable)
    }

    /// What the log takes the time to be. A slow clock would have its events expire at once.
    pub fn log_time(&self) -> Time {
        let earliest_day = self.repairing.load().today.max(self.view.load().first_logged_day);
        self.world.now().max(earliest_day.span().first)
    }

    pub(crate) fn has_writer_the_ring(&self) -> bool {
        self.stored.load().ring == self.view.load().ring.id()
    }

    pub(crate) fn keeps(&self, safeguard: Safeguard) -> bool {
        self.options.without != Some(safeguard)
    }

    /// For the owners other than the Writer, which steps down when any commit fails.
    pub(crate) fn commit(&self, changes: Vec<Change>, synced: bool) -> Fallible<()> {
        let outcome = self.disk.commit(changes, synced);
        if let Err(Refusal::Disk(cause)) = &outcome {
            self.mail.writer.post(ToWriter::DiskFailed(cause.clone()));
        }
        outcome
    }

    /// Has the asker refused if the disk stalls before the answer comes. None if it is stalled now.
    pub(crate) fn unless_stalled<T: 'static>(&self, asker: Responder<T>) -> Option<Responder<T>> {
        match self.stalled_disk() {
            Some(refusal) => {
                asker.answer(Err(refusal));
                None
            }
            None => Some(self.askers.enter(asker)),
        }
    }

    /// Waits for an owner that uses the disk, for as long as that works.
    pub(crate) fn ask<M: Message, T: Send + 'static>(
        &self,
        owner: &Mailbox<M>,
        message: impl FnOnce(Responder<T>) -> M,
    ) -> Fallible<T> {
        self.stalled_disk().map_or(Ok(()), Err)?;
        owner.ask(LONGEST_WORK, |asker| message(self.askers.enter(asker)))
    }

    /// Waits until Membership has taken all earlier messages, and the latest view, into account.
    pub(crate) fn fresh_presence(&self) -> Fallible<Arc<Presence>> {
        self.mail.membership.ask(GLANCE, ToMembership::Presence)
    }

    /// Has the Registrar change the table, durably.
    pub(crate) fn amend(
        &self,
        files: Vec<Change>,
        amendment: impl FnOnce(&View, &mut ClusterTable) -> Fallible<()> + Send + 'static,
    ) -> Fallible<()> {
        let amendment = Box::new(amendment);
        self.ask(&self.mail.registrar, |done| ToRegistrar::Amend { amendment, files, done }).map(|Done| ())
    }
}

impl DamageWitness for Replica {
    fn note_damage(&self, key: &RowKey) {
        self.mail.writer.post(ToWriter::Damaged(key.clone()));
    }
}
