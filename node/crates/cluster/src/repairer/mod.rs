//! The Repairer fetches the rows and files that other nodes have and this one lacks, hands off what it no longer
//! holds, and moves the cut-off of `keep-days`. Between changes of the cluster, it only compares digests now and then.

pub(crate) mod expiry;
mod hand_off;

use std::sync::Arc;
use std::time::Duration;

use protocol::{Digest, Digests, Done, MemberState, PartitionSet, Scope};

use crate::census::Census;
use crate::compare::{self, Comparison};
use crate::mail::{Finish, Mail, ToMembership, ToWriter};
use crate::owners::{AT_ONCE, NEVER, Owner};
use crate::published::Repairing;
use crate::replica::Replica;
use crate::world::{Fallible, Responder, answer_all};
use crate::{files, glance};

/// A round that finds anything asks every member, so a larger cluster compares less often.
const SHORTEST_PERIOD: Duration = Duration::from_secs(2);
const PERIOD_PER_MEMBER: Duration = Duration::from_millis(300);
/// While something is unfinished, the pause after a round begins at this, and doubles up to the period.
const FIRST_PAUSE: Duration = Duration::from_millis(25);
/// A partition that is being written differs between replicas all the time. It is compared once in so many rounds.
const BUSY_ROUNDS: u64 = 32;

/// When to run next, for an owner that compares itself with the others.
pub(crate) struct Pace {
    pub next: Duration,
    pause: Duration,
    /// Whether the last round left nothing to do, and nothing has called for another.
    is_finished: bool,
    glances: u64,
}

impl Pace {
    pub fn new() -> Self {
        Self { next: AT_ONCE, pause: FIRST_PAUSE, is_finished: false, glances: 0 }
    }

    pub fn start_over(&mut self) {
        self.pause = FIRST_PAUSE;
        self.is_finished = false;
    }

    /// Whether a glance at a few members can stand for this round. If so, it rests.
    pub fn passes_with_a_glance(&mut self, replica: &Replica) -> bool {
        self.glances += 1;
        let passes = self.is_finished && glance::finds_all_at_rest(replica, self.glances);
        if passes {
            self.rest(replica, true);
        }
        passes
    }

    pub fn rest(&mut self, replica: &Replica, is_finished: bool) {
        let period = SHORTEST_PERIOD.max(PERIOD_PER_MEMBER * replica.presence.load().up.len() as u32);
        self.is_finished = is_finished;
        self.next = replica.world.uptime() + if is_finished { period } else { self.pause };
        self.pause = if is_finished { FIRST_PAUSE } else { period.min(2 * self.pause) };
    }
}

/// A change in any of these calls for a round.
#[derive(Default, PartialEq)]
struct Cue {
    epoch: u64,
    table: Digest,
    ready: PartitionSet,
}

pub(crate) struct Repairer {
    replica: Arc<Replica>,
    waiting: Vec<Responder<Done>>,
    last_cue: Cue,
    pace: Pace,
    rounds: u64,
    /// This node's at the last round.
    last_digests: Digests,
    /// Whether that round passed over partitions that were being written.
    has_passed_over: bool,
}

impl Repairer {
    pub fn new(replica: Arc<Replica>) -> Self {
        let last_cue = Cue::default();
        Self {
            replica,
            waiting: Vec::new(),
            last_cue,
            pace: Pace::new(),
            rounds: 0,
            last_digests: Digests::default(),
            has_passed_over: false,
        }
    }

    fn cue(&self) -> Cue {
        let epoch = self.replica.presence.load().epoch;
        Cue { epoch, table: self.replica.view.load().digest, ready: self.replica.ready() }
    }

    fn repair(&mut self, is_awaited: bool) -> Fallible<()> {
        let replica = &*self.replica;
        let census = Census::take(replica);
        if let Some(refusal) = replica.stepped_down() {
            return Err(refusal);
        }
        let files = files::load(replica);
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
            let is_complete = census.gap.is_none() && census.view.formed && pulled == census.view.share;
            replica.ask(|done| Mail::Membership(ToMembership::Repaired { epoch, partitions, is_complete, done }))?;
        }
        hand_off::advance(replica, &census)?;
        let expired = expiry::advance(replica, &census);
        if is_awaited {
            replica.ask(|done| Mail::Writer(ToWriter::Erase(done)))?;
        }
        let held = expired.err().map(|held| held.to_string());
        replica.repairing.store(Repairing { trouble: held }.into());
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
        let comparison = Comparison { replica, peer, ring, scope: Scope::Rows };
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
    fn take(&mut self, mail: Mail) {
        if let Mail::Repairer(Finish(done)) = mail {
            self.waiting.push(done);
        }
    }

    fn due(&self) -> Duration {
        if !self.waiting.is_empty() || self.cue() != self.last_cue {
            AT_ONCE
        } else if self.replica.presence.load().refused.is_some() {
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
        if self.waiting.is_empty() && is_still && self.pace.passes_with_a_glance(&self.replica) {
            return;
        }
        let waiting = std::mem::take(&mut self.waiting);
        let outcome = self.repair(!waiting.is_empty());
        if let Err(cause) = &outcome {
            tracing::debug!("repair: {cause}");
            self.replica.repairing.store(Repairing { trouble: Some(cause.to_string()) }.into());
        }
        self.pace.rest(&self.replica, outcome.is_ok() && !self.has_unfinished_work());
        answer_all(waiting, &outcome.map(|()| Done));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Solo;

    #[test]
    fn it_hurries_only_while_something_is_unfinished() {
        let solo = Solo::new();
        let mut pace = Pace::new();
        let mut rest = |is_finished| {
            pace.rest(&solo.replica, is_finished);
            pace.next - solo.replica.world.uptime()
        };
        assert_eq!(
            [false, false, true, false].map(&mut rest),
            [FIRST_PAUSE, 2 * FIRST_PAUSE, SHORTEST_PERIOD, FIRST_PAUSE]
        );
        assert_eq!((0..20).map(|_| rest(false)).last(), Some(SHORTEST_PERIOD));
    }
}
