//! The Writer owns the rows. It commits all writes that are waiting with one sync, tells the Learner and the Teller
//! what they changed, and carries out erasures a little at a time. When the disk fails it steps down, and tries again.

mod arrival;
mod covering;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use protocol::{Day, Digest, Done, Kind, Origin, Partition, PartitionSet, Refusal, RingId, Row, RowKey, Scope};

use self::arrival::{Arrival, Arrivals, add_arrival};
use self::covering::Covering;
use crate::records::Fallible;
use crate::records::rows::{Content, bytes_of};
use crate::runtime::mail::{Changed, ToLearner, ToTeller, ToWriter, Touch};
use crate::runtime::options::Safeguard;
use crate::runtime::owner::{AT_ONCE, NEVER, Owner};
use crate::runtime::published::Stored;
use crate::runtime::publisher::Publisher;
use crate::runtime::replica::Replica;
use crate::runtime::responder::{Responder, answer_all};
use crate::store::catalog::Catalog;
use crate::store::damage;
use crate::store::disk::{Change, Space};
use crate::store::edit::{Edit, times_of};

/// One commit erases from rows of about so many bytes, so that writes need not wait long.
const ERASE_BYTES: u64 = 256 << 10;
/// One commit deletes about so many keys of the log.
const EXPIRED_AT_ONCE: usize = 10_000;
/// More bytes of rows than this do not wait for a commit. They are refused as busy.
const WAITING_BYTES: usize = 256 << 20;
/// How often it tries a failed disk, or a Learner whose mailbox was full.
const RETRY: Duration = Duration::from_secs(1);

struct Put {
    ring: RingId,
    parts: Vec<(RowKey, Content)>,
    bytes: usize,
    origin: Origin,
    stored: Responder<Done>,
}

struct Drop {
    ring: RingId,
    partitions: Vec<(Partition, Digest)>,
    done: Responder<Done>,
}

struct Mended {
    partitions: PartitionSet,
    damaged_rows: u64,
    done: Responder<Done>,
}

pub(crate) struct Writer {
    replica: Arc<Replica>,
    publisher: Publisher<Stored>,
    /// Published after every change.
    stored: Stored,
    puts: Vec<Put>,
    waiting_bytes: usize,
    drops: Vec<Drop>,
    mended: Vec<Mended>,
    to_erase: BTreeSet<RowKey>,
    to_salvage: BTreeSet<RowKey>,
    covering: Covering,
    /// Rows of the log that were written before it are refused, and deleted.
    first_logged_day: Day,
    awaiting_view: Vec<Responder<Done>>,
    awaiting_erasure: Vec<Responder<Done>>,
    retry_at: Duration,
}

impl Writer {
    pub fn open(replica: Arc<Replica>, publisher: Publisher<Stored>) -> Fallible<Self> {
        let mut writer = Self {
            replica,
            publisher,
            stored: Stored::default(),
            puts: Vec::new(),
            waiting_bytes: 0,
            drops: Vec::new(),
            mended: Vec::new(),
            to_erase: BTreeSet::new(),
            to_salvage: BTreeSet::new(),
            covering: Covering::default(),
            first_logged_day: Day::default(),
            awaiting_view: Vec::new(),
            awaiting_erasure: Vec::new(),
            retry_at: AT_ONCE,
        };
        writer.load()?;
        writer.adopt_view();
        writer.publish();
        Ok(writer)
    }

    fn load(&mut self) -> Fallible<()> {
        (self.stored.catalog, self.to_salvage) = Catalog::load(&*self.replica.disk, Space::Segments)?;
        let unreadable: PartitionSet = self.to_salvage.iter().map(RowKey::partition).collect();
        self.stored.damaged = damage::load(&*self.replica.disk)?.or(&unreadable);
        self.stored.erasures = Arc::default();
        self.covering.forget();
        Ok(())
    }

    fn publish(&mut self) {
        self.stored.rows_to_erase = self.to_erase.len();
        self.publisher.publish(self.stored.clone());
    }

    fn has_latest_view(&self) -> bool {
        let view = self.replica.view.load();
        self.stored.ring == view.ring.id()
            && Arc::ptr_eq(&self.stored.erasures, &view.erasures)
            && self.first_logged_day == view.first_logged_day
    }

    fn adopt_view(&mut self) {
        let view = self.replica.view();
        self.stored.ring = view.ring.id();
        self.first_logged_day = view.first_logged_day;
        if !Arc::ptr_eq(&self.stored.erasures, &view.erasures) {
            self.to_erase.extend(self.stored.catalog.to_erase(&view.erasures, &self.stored.erasures));
            self.stored.erasures = view.erasures.clone();
        }
    }

    fn take_put(&mut self, ring: RingId, rows: Vec<Row>, origin: Origin, stored: Responder<Done>) {
        if self.waiting_bytes > WAITING_BYTES {
            return stored.answer(Err(Refusal::Busy));
        }
        let bytes = bytes_of(&rows);
        let read = |row: Row| Content::read(&row).map(|content| (row.key, content));
        match rows.into_iter().map(read).collect() {
            Ok(parts) => {
                self.waiting_bytes += bytes;
                self.puts.push(Put { ring, parts, bytes, origin, stored });
            }
            Err(refusal) => stored.answer(Err(refusal)),
        }
    }

    /// Takes the waiting writes of this ring, less what is erased. Those who wait for them go to `waiting`.
    fn gather(&mut self, waiting: &mut Vec<Responder<Done>>) -> Arrivals {
        let mut arrivals = Arrivals::new();
        self.covering.follow(&self.replica.view.load(), self.replica.log_time().day());
        self.waiting_bytes = 0;
        for put in std::mem::take(&mut self.puts) {
            if put.ring != self.stored.ring {
                put.stored.answer(Err(Refusal::OtherRing));
                continue;
            }
            let can_take = |(key, content): &(RowKey, Content)| match content {
                Content::Batch(batch) => self.stored.catalog.can_take(key, batch),
                _ => true,
            };
            // It has missed a write, which the Repairer will fetch.
            if !put.parts.iter().all(can_take) {
                put.stored.answer(Err(Refusal::CatchingUp { nodes: self.replica.options.name.clone() }));
                continue;
            }
            waiting.push(put.stored);
            if put.origin == Origin::Copy {
                self.stored.repaired_bytes += put.bytes as u64;
            }
            for (key, content) in put.parts {
                self.admit(key, content, &put.origin, &mut arrivals);
            }
        }
        arrivals
    }

    /// Adds what is not erased or expired to the arrivals, and with live fixes their coverage.
    fn admit(&mut self, key: RowKey, content: Content, origin: &Origin, arrivals: &mut Arrivals) {
        if key.kind.is_of_log() && Day(key.bucket) < self.first_logged_day {
            return;
        }
        let items = content.items();
        let kept = content.without(self.stored.erasures.of(&key.vehicle));
        self.stored.erased += (items - kept.as_ref().map_or(0, Content::items)) as u64;
        let Some(content) = kept else { return };
        if let (Content::Fixes(fixes), Origin::Live) = (&content, origin)
            && let Some((key, coverage)) = times_of(fixes).and_then(|times| self.covering.cover(&key.vehicle, times))
        {
            self.admit(key, Content::Coverage(coverage), origin, arrivals);
        }
        add_arrival(arrivals, key, content, origin);
    }

    fn store(&mut self, arrivals: Arrivals) -> Fallible<()> {
        let replica = self.replica.clone();
        let mut edit = Edit::new(&*replica.disk, self.stored.catalog.clone());
        let mut changes = Vec::new();
        let mut touches = Vec::new();
        let tellable = if self.covering.has_zones() { replica.tellable() } else { PartitionSet::NONE };
        for (key, arrival) in arrivals {
            let is_plain = arrival.is_plain();
            let is_awaited = is_plain && self.covering.has_zones() && tellable.owns(&key.vehicle);
            let fixes = is_awaited.then(|| arrival.appended(&key, &edit.catalog)).flatten();
            let Arrival { content, origin, .. } = arrival;
            let news = edit.merge(&key, content)?;
            let is_fed = key.kind == Kind::Fixes && matches!(origin, Origin::Live | Origin::File);
            if is_fed {
                edit.catalog.set_live(&key.vehicle, origin == Origin::Live);
            }
            let is_own_work = matches!(&origin, Origin::Learner(node) | Origin::Teller(node) if node == replica.id());
            let news = news.filter(|_| !is_own_work);
            if let Some(times) = news
                && (key.kind == Kind::Fixes || key.kind.is_of_log())
            {
                touches.push(Touch { vehicle: key.vehicle.clone(), times, is_plain, fixes });
            }
            // A file ends an open trip, even if it brings nothing new.
            if (news.is_some() && key.kind.is_of_model()) || (is_fed && origin == Origin::File) {
                let is_live = is_fed && origin == Origin::Live;
                changes.push(Changed { vehicle: key.vehicle, times: if is_live { news } else { None } });
            }
        }
        self.commit(edit, changes)?;
        self.tell_teller(touches);
        Ok(())
    }

    /// A Teller that is told of new zones looks at everything, so with none it needs no word.
    fn tell_teller(&mut self, touches: Vec<Touch>) {
        if touches.is_empty() || self.replica.view.load().zones.is_empty() {
            return;
        }
        self.stored.touches_told += 1;
        self.publish();
        if !self.replica.mail.teller.post(ToTeller::Touched(touches)) {
            self.stored.touches_lost += 1;
        }
    }

    fn has_expired_rows(&self) -> bool {
        self.stored.catalog.logged_before(self.first_logged_day).next().is_some()
    }

    fn expire_some(&mut self) -> Fallible<()> {
        let replica = self.replica.clone();
        let mut edit = Edit::new(&*replica.disk, self.stored.catalog.clone());
        for key in self.stored.catalog.logged_before(self.first_logged_day) {
            edit.drop_row(key)?;
            if edit.changes.len() >= EXPIRED_AT_ONCE {
                break;
            }
        }
        self.commit(edit, Vec::new())
    }

    fn drop_partitions(&mut self, ring: RingId, partitions: &[(Partition, Digest)]) -> Fallible<()> {
        // Under another ring, a node that confirmed a hand-off may in turn be counting on this one.
        if ring != self.stored.ring {
            return Err(Refusal::OtherRing);
        }
        let replica = self.replica.clone();
        let mut edit = Edit::new(&*replica.disk, self.stored.catalog.clone());
        for &(partition, digest) in partitions {
            if self.stored.catalog.digests(Scope::Rows).of(partition) == digest {
                edit.drop_partition(partition)?;
                self.covering.forget();
            }
        }
        self.commit(edit, Vec::new())
    }

    fn erase_some(&mut self) -> Fallible<()> {
        let replica = self.replica.clone();
        let mut edit = Edit::new(&*replica.disk, self.stored.catalog.clone());
        let mut changes = Vec::new();
        let mut bytes = 0;
        while bytes < ERASE_BYTES
            && let Some(key) = self.to_erase.pop_first()
        {
            bytes += edit.catalog.get(&key).map_or(0, |summary| summary.bytes);
            self.stored.erased += edit.erase(&key, self.stored.erasures.of(&key.vehicle))?;
            changes.push(Changed { vehicle: key.vehicle, times: None });
        }
        if !edit.changes.is_empty() {
            edit.changes.push(Change::call_for_scrub());
        }
        self.commit(edit, changes)
    }

    fn salvage(&mut self) -> Fallible<()> {
        let replica = self.replica.clone();
        let mut edit = Edit::new(&*replica.disk, self.stored.catalog.clone());
        for key in std::mem::take(&mut self.to_salvage) {
            edit.salvage(&key)?;
        }
        self.commit(edit, Vec::new())
    }

    /// Does nothing if it has found more than `damaged_rows` by now, since the repair may have missed the last.
    fn note_mended(&mut self, partitions: PartitionSet, damaged_rows: u64) -> Fallible<()> {
        if damaged_rows == self.stored.damaged_rows {
            let damaged = self.stored.damaged.without(&partitions);
            self.replica.disk.commit(vec![damage::save(damaged)], true)?;
            self.stored.damaged = damaged;
        }
        Ok(())
    }

    fn commit(&mut self, mut edit: Edit, mut changes: Vec<Changed>) -> Fallible<()> {
        if !edit.damaged.is_empty() {
            edit.damaged.iter().for_each(|key| self.stored.damaged.insert(key.partition()));
            edit.changes.push(damage::save(self.stored.damaged));
        }
        if !edit.changes.is_empty() {
            self.replica.disk.commit(edit.changes, true)?;
        }
        self.stored.catalog = edit.catalog;
        for key in edit.damaged {
            let damage = Refusal::Damaged { vehicle: key.vehicle.clone() };
            let cure = "what other replicas have of it is fetched again; with none, ingest it again";
            tracing::error!(kind = ?key.kind, bucket = key.bucket, "{damage}; {cure}");
            self.stored.last_damage = Some(format!("{damage}; {cure}"));
            self.covering.forget();
            self.stored.damaged_rows += 1;
            self.stored.losses += 1;
            changes.push(Changed { vehicle: key.vehicle, times: None });
            self.replica.world.wake_all();
        }
        if !changes.is_empty() {
            self.tell(changes);
        }
        Ok(())
    }

    /// Publishes first, so that the Learner finds in the catalog what it is told of.
    fn tell(&mut self, changes: Vec<Changed>) {
        self.stored.changes_told += 1;
        self.publish();
        let number = self.stored.changes_told;
        self.stored.has_untold_changes = !self.replica.mail.learner.post(ToLearner::Changed { number, changes });
        self.retry_at = self.replica.world.uptime() + RETRY;
    }

    fn step_down(&mut self, cause: String) {
        self.retry_at = self.replica.world.uptime() + RETRY;
        if self.stored.stepped_down.is_some() || !self.replica.keeps(Safeguard::SteppingDown) {
            return;
        }
        tracing::error!("the disk takes no writes, so this node steps down until it does: {cause}");
        self.stored.stepped_down = Some(cause);
        // With no other member, nothing can be written that this node would miss.
        if self.replica.view.load().present().count() > 1 {
            self.stored.losses += 1;
        }
        self.publish();
        self.replica.world.wake_all();
    }

    fn try_to_recover(&mut self) {
        self.retry_at = self.replica.world.uptime() + RETRY;
        if self.replica.disk.recover().and_then(|()| self.load()).is_err() {
            return;
        }
        tracing::warn!("the disk takes writes again; this node catches up");
        self.stored.stepped_down = None;
        self.stored.losses += 1;
        self.stored.recoveries += 1;
        self.adopt_view();
        self.publish();
        self.replica.world.wake_all();
    }

    /// Does one job, unless it has stepped down; and steps down if that fails on the disk.
    fn attempt(&mut self, job: impl FnOnce(&mut Self) -> Fallible<()>) -> Fallible<Done> {
        if let Some(refusal) = self.replica.failed_disk() {
            return Err(refusal);
        }
        let outcome = job(self);
        if let Err(Refusal::Disk(cause)) = &outcome {
            self.step_down(cause.clone());
        }
        self.publish();
        outcome.map(|()| Done).map_err(|refusal| self.replica.failed_disk().unwrap_or(refusal))
    }
}

impl Owner for Writer {
    type Message = ToWriter;

    fn take(&mut self, message: ToWriter) {
        match message {
            ToWriter::Put { ring, rows, origin, stored } => self.take_put(ring, rows, origin, stored),
            ToWriter::Drop { ring, partitions, done } => self.drops.push(Drop { ring, partitions, done }),
            ToWriter::Adopt(done) => self.awaiting_view.push(done),
            ToWriter::Erase(done) => self.awaiting_erasure.push(done),
            ToWriter::Damaged(key) => _ = self.to_salvage.insert(key),
            ToWriter::Mended { partitions, damaged_rows, done } => {
                self.mended.push(Mended { partitions, damaged_rows, done });
            }
            ToWriter::DiskFailed(cause) => self.step_down(cause),
        }
    }

    fn due(&self) -> Duration {
        let has_writes = !(self.puts.is_empty() && self.drops.is_empty() && self.mended.is_empty());
        let is_awaited = !(self.awaiting_view.is_empty() && self.awaiting_erasure.is_empty());
        let has_chores = !(self.to_erase.is_empty() && self.to_salvage.is_empty()) || self.has_expired_rows();
        let is_down = self.stored.stepped_down.is_some();
        if has_writes || is_awaited || !self.has_latest_view() || (has_chores && !is_down) {
            AT_ONCE
        } else if is_down || self.stored.has_untold_changes {
            self.retry_at
        } else {
            NEVER
        }
    }

    fn work(&mut self) {
        let is_time_to_retry = self.replica.world.uptime() >= self.retry_at;
        if self.stored.stepped_down.is_some() && is_time_to_retry {
            self.try_to_recover();
        }
        if self.stored.has_untold_changes && is_time_to_retry {
            self.tell(Vec::new());
        }
        if !self.has_latest_view() {
            self.adopt_view();
            self.publish();
        }
        answer_all(self.awaiting_view.drain(..), &Ok(Done));
        if !self.to_salvage.is_empty() {
            _ = self.attempt(Self::salvage);
        }
        if !self.puts.is_empty() {
            let mut waiting = Vec::new();
            let arrivals = self.gather(&mut waiting);
            let outcome = self.attempt(|writer| writer.store(arrivals));
            if outcome.is_err() {
                self.covering.forget();
            }
            answer_all(waiting, &outcome);
        }
        for Drop { ring, partitions, done } in std::mem::take(&mut self.drops) {
            done.answer(self.attempt(|writer| writer.drop_partitions(ring, &partitions)));
        }
        for Mended { partitions, damaged_rows, done } in std::mem::take(&mut self.mended) {
            done.answer(self.attempt(|writer| writer.note_mended(partitions, damaged_rows)));
        }
        if self.has_expired_rows() {
            _ = self.attempt(Self::expire_some);
        }
        let erased = if self.to_erase.is_empty() { Ok(Done) } else { self.attempt(Self::erase_some) };
        if erased.is_err() || self.to_erase.is_empty() {
            answer_all(self.awaiting_erasure.drain(..), &erased);
        }
    }
}

#[cfg(test)]
mod tests {
    use protocol::Request;

    use super::*;
    use crate::api::serve::serve;
    use crate::records::rows::fix_rows;
    use crate::runtime::role::Role;
    use crate::testing::{Solo, fixes_at};

    #[test]
    fn writes_that_wait_together_share_one_sync() {
        let solo = Solo::new();
        let (answers, answered) = std::sync::mpsc::channel();
        for number in 0..100 {
            let rows = fix_rows(&format!("cab-{number}").into(), &fixes_at(&[1000])).collect();
            let put = Request::Put { ring: solo.replica.view().ring.id(), rows, origin: Origin::Live };
            let answers = answers.clone();
            serve(&solo.replica, put, Responder::new(move |answer| answers.send(answer.is_ok()).unwrap()));
        }
        let before = solo.disk.syncs();
        solo.owners.run(Role::Writer);
        assert_eq!(solo.disk.syncs(), before + 1);
        assert_eq!(answered.try_iter().filter(|&is_stored| is_stored).count(), 100);
        assert_eq!(solo.replica.catalog().fixes, 100);
    }

    #[test]
    fn it_steps_down_on_a_full_disk_and_recovers_when_there_is_room() {
        let solo = Solo::new();
        solo.disk.set_full(true);
        assert!(matches!(solo.write("cab", &fixes_at(&[1000]), Origin::Live), Err(Refusal::Disk(_))));
        solo.pass(Duration::from_secs(5));
        assert!(solo.replica.stepped_down().is_some());
        solo.disk.set_full(false);
        solo.pass(Duration::from_secs(5));
        solo.write("cab", &fixes_at(&[1000]), Origin::Live).unwrap();
        assert!(solo.replica.is_serving());
    }
}
