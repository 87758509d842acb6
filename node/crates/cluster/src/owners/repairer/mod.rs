//! The Repairer fetches the rows and files that other nodes have and this one lacks, hands off what it no longer
//! holds, and moves the cut-offs of `keep-days` and of the log. Between changes of the cluster, it only compares digests now and then.

mod expiry;
mod files;
mod hand_off;

use std::sync::Arc;
use std::time::Duration;

use protocol::{Day, Digest, Digests, Done, MemberState, PartitionSet, Scope};

use crate::records::Fallible;
use crate::runtime::call::GLANCE;
use crate::runtime::mail::{Finish, ToMembership, ToWriter};
use crate::runtime::owner::{AT_ONCE, NEVER, Owner};
use crate::runtime::published::{RepairerPublishers, Repairing};
use crate::runtime::replica::Replica;
use crate::runtime::responder::{Responder, answer_all};
use crate::sync::census::Census;
use crate::sync::compare;
use crate::sync::compare::Comparison;
use crate::sync::pace::Pace;

/// A partition that is being written differs between replicas all the time. It is compared once in so many rounds.
const BUSY_ROUNDS: u64 = 32;

/// A change in any of these calls for a round.
#[derive(Default, PartialEq)]
struct Cue {
    epoch: u64,
    table: Digest,
    ready: PartitionSet,
}

pub(crate) struct Repairer {
    replica: Arc<Replica>,
    publishers: RepairerPublishers,
    waiting: Vec<Responder<Done>>,
    last_cue: Cue,
    pace: Pace,
    rounds: u64,
    /// This node's at the last round.
    last_digests: Digests,
    /// Whether that round passed over partitions that were being written.
    has_passed_over: bool,
    today: Day,
}

impl Repairer {
    pub fn new(replica: Arc<Replica>, publishers: RepairerPublishers) -> Self {
        let last_cue = Cue::default();
        Self {
            replica,
            publishers,
            waiting: Vec::new(),
            last_cue,
            pace: Pace::new(),
            rounds: 0,
            last_digests: Digests::default(),
            has_passed_over: false,
            today: Day::default(),
        }
    }

    fn cue(&self) -> Cue {
        let epoch = self.replica.presence.load().epoch;
        Cue { epoch, table: self.replica.view.load().digest, ready: self.replica.ready() }
    }

    /// By the middle one of the clocks, or the later of two. So one slow clock does not have new events expire.
    fn note_day(&mut self, census: &Census) {
        let mut days: Vec<Day> = census.surveys.values().map(|survey| survey.clock.day()).collect();
        days.sort_unstable();
        self.today = days.get(days.len() / 2).copied().unwrap_or(self.today);
        let trouble = self.replica.repairing.load().trouble.clone();
        self.publishers.repairing.publish(Repairing { today: self.today, trouble });
    }

    fn repair(&mut self, is_awaited: bool) -> Fallible<()> {
        let replica = &*self.replica.clone();
        let damaged_rows = replica.stored.load().damaged_rows;
        let census = Census::take(replica);
        if let Some(refusal) = replica.stepped_down() {
            return Err(refusal);
        }
        self.note_day(&census);
        let files = files::load(replica, &self.publishers.maps);
        self.rounds += 1;
        let is_thorough = is_awaited || !census.presence.is_repaired || self.rounds.is_multiple_of(BUSY_ROUNDS);
        let digests = replica.catalog().digests(Scope::Rows).clone();
        let busy = if is_thorough { PartitionSet::NONE } else { digests.differing(&self.last_digests) };
        self.last_digests = digests;
        self.has_passed_over = !busy.is_empty();
        let pulled = pull(replica, &census, census.view.share.without(&busy))?;
        if is_thorough {
            let epoch = census.presence.epoch;
            let partitions = census.covered().and(&pulled);
            let mended = partitions.and(&census.damage_of(replica.id()));
            if !mended.is_empty() {
                replica.ask(&replica.mail.writer, |done| ToWriter::Mended {
                    partitions: mended,
                    damaged_rows,
                    done,
                })?;
            }
            let is_complete = census.gap.is_none() && census.view.formed && pulled == census.view.share;
            replica.mail.membership.ask(GLANCE, |done| ToMembership::Repaired {
                epoch,
                partitions,
                is_complete,
                done,
            })?;
        }
        hand_off::advance(replica, &census)?;
        let expired = expiry::advance_log(replica, &census).and_then(|()| expiry::advance(replica, &census));
        if is_awaited {
            replica.ask(&replica.mail.writer, ToWriter::Erase)?;
        }
        let held = expired.err().map(|held| held.to_string());
        self.publishers.repairing.publish(Repairing { today: self.today, trouble: held });
        files.and(census.complete())
    }

    /// Whether a join, a leave or a change of replicas waits for another round.
    fn has_unfinished_work(&self) -> bool {
        let view = self.replica.view();
        let is_changing = view.present().any(|id| view.state(id) != Some(MemberState::Active));
        let has_strays = !view.share.covers(&self.replica.catalog().digests(Scope::Rows).filled());
        is_changing || has_strays || view.ring.is_resizing() || !self.replica.presence.load().is_repaired
    }
}

/// From every node that differs, and so also from one that has yet to hand a partition off.
/// Gives the partitions of which it has fetched all that was listed.
fn pull(replica: &Replica, census: &Census, partitions: PartitionSet) -> Fallible<PartitionSet> {
    let ring = census.view.ring.id();
    let mut pulled = partitions;
    for (peer, theirs) in census.surveys.iter().filter(|(peer, _)| *peer != replica.id()) {
        let differing = theirs.rows.differing(replica.catalog().digests(Scope::Rows));
        let comparison = Comparison::new(replica, census, peer, Scope::Rows);
        for part in compare::parts(differing.and(&theirs.rows.filled()).and(&partitions)) {
            let difference = comparison.of_partitions(&replica.catalog(), part)?;
            if !compare::copy(replica, peer, replica.id(), ring, &difference.theirs)? {
                pulled = pulled.without(&part);
            }
        }
    }
    Ok(pulled)
}

impl Owner for Repairer {
    type Message = Finish;

    fn take(&mut self, Finish(done): Finish) {
        self.waiting.push(done);
    }

    fn due(&self) -> Duration {
        if !self.waiting.is_empty() || self.cue() != self.last_cue {
            AT_ONCE
        } else if self.replica.meetings.load().refused.is_some() {
            NEVER
        } else {
            self.pace.next
        }
    }

    fn work(&mut self) {
        let cue = self.cue();
        if cue != self.last_cue {
            self.pace.start_over();
            self.last_cue = cue;
        }
        let is_still = !self.has_passed_over && *self.replica.catalog().digests(Scope::Rows) == self.last_digests;
        if self.waiting.is_empty() && is_still && self.pace.passes_with_a_probe(&self.replica) {
            return;
        }
        let waiting = std::mem::take(&mut self.waiting);
        let outcome = self.repair(!waiting.is_empty());
        if let Err(cause) = &outcome {
            tracing::debug!("repair: {cause}");
            self.publishers.repairing.publish(Repairing { today: self.today, trouble: Some(cause.to_string()) });
        }
        self.pace.rest(&self.replica, outcome.is_ok() && !self.has_unfinished_work());
        answer_all(waiting, &outcome.map(|()| Done));
    }
}
