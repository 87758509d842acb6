//! The Counter owns this node's part of the trie. It takes every batch of the cluster once, counts the edges of its
//! own partitions, and publishes the model that queries read.

mod copies;
mod halt;
mod large_round;
mod ledger;
pub(crate) mod sharing;
mod snapshot;
mod tally;
mod trips;

use std::sync::Arc;
use std::time::Duration;

use protocol::{Digest, Done, Partition, PartitionSet, Refusal, Row, Scope, Settlement};

use self::halt::Halt;
use self::large_round::LargeRound;
use self::ledger::{Ledger, Taking};
use crate::records::Fallible;
use crate::records::rows::bytes_of;
use crate::records::view::View;
use crate::runtime::mail::ToCounter;
use crate::runtime::owner::{AT_ONCE, Owner};
use crate::runtime::published::Served;
use crate::runtime::publisher::Publisher;
use crate::runtime::replica::Replica;
use crate::runtime::responder::{Responder, answer_all};
use crate::sync::census::Census;
use crate::sync::pace::Pace;

/// More bytes of batches than this do not wait to be counted. They are fetched at the next comparison.
const WAITING_BYTES: usize = 64 << 20;
/// Unless someone waits, it rests this many times as long as it worked, within these bounds. Work then gathers into
/// larger, cheaper rounds.
const REST: u32 = 10;
const SHORTEST_REST: Duration = Duration::from_millis(100);
const LONGEST_REST: Duration = Duration::from_secs(20);

/// A change in any of these calls for a comparison.
#[derive(Default, PartialEq)]
struct Cue {
    epoch: u64,
    table: Digest,
    map_and_rules: Digest,
}

/// Why a round is to end in a whole model, even if it is large.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Urgency {
    None,
    /// The cluster has changed, or the round has lasted long enough.
    Due,
    Awaited,
}

pub(crate) struct Counter {
    replica: Arc<Replica>,
    publisher: Publisher<Served>,
    /// Published after every change.
    served: Served,
    /// None after a failure, until it is read from the disk again.
    ledger: Option<Ledger>,
    /// Whether the ledger has been whole. Until then, an older model goes on answering.
    is_ledger_served: bool,
    /// Whether the last round changed it.
    has_just_counted: bool,
    large_round: Option<LargeRound>,
    /// Whether another node waits for its summaries.
    is_offer_awaited: bool,
    halt: Option<Halt>,
    recoveries_seen: u64,
    arrived: Vec<Row>,
    arrived_bytes: usize,
    waiting: Vec<Responder<Done>>,
    awaited_settlement: Settlement,
    last_cue: Cue,
    pace: Pace,
    rest_until: Duration,
}

impl Counter {
    pub fn new(replica: Arc<Replica>, publisher: Publisher<Served>) -> Self {
        Self {
            served: Served::clone(&replica.served.load()),
            replica,
            publisher,
            ledger: None,
            is_ledger_served: false,
            has_just_counted: false,
            large_round: None,
            is_offer_awaited: false,
            halt: None,
            recoveries_seen: 0,
            arrived: Vec::new(),
            arrived_bytes: 0,
            waiting: Vec::new(),
            awaited_settlement: Settlement::default(),
            last_cue: Cue::default(),
            pace: Pace::new(),
            rest_until: AT_ONCE,
        }
    }

    fn cue(&self) -> Cue {
        let epoch = self.replica.presence.load().epoch;
        Cue { epoch, table: self.replica.view.load().digest, map_and_rules: self.replica.maps.load().map_and_rules() }
    }

    fn note_arrival(&mut self, rows: Vec<Row>) {
        let bytes: usize = bytes_of(&rows);
        if let Some(round) = &mut self.large_round
            && self.replica.options.large_round_bytes.is_some_and(|least| bytes as u64 >= least)
        {
            round.last_grew = self.replica.world.uptime();
        }
        if self.arrived_bytes < WAITING_BYTES {
            self.arrived_bytes += bytes;
            self.arrived.extend(rows);
        }
    }

    /// The ledger for the present settings and map. The caller puts it back, unless it fails on the disk.
    fn take_ledger(&mut self) -> Fallible<Ledger> {
        let view = self.replica.view();
        let maps = self.replica.maps();
        if !maps.has_roads_of(&view) {
            return Err(Refusal::RoadsNotFetched);
        }
        let recoveries = self.replica.stored.load().recoveries;
        let is_disk_as_it_was = std::mem::replace(&mut self.recoveries_seen, recoveries) == recoveries;
        match self.ledger.take() {
            Some(ledger) if is_disk_as_it_was && ledger.tally.layout == tally::layout(view.shape(), &maps) => {
                Ok(ledger)
            }
            _ => {
                self.is_ledger_served = false;
                self.halt = None;
                Ledger::restore(self.replica.clone(), &view, &maps)
            }
        }
    }

    /// Takes in what has arrived. Unless a large round goes on, it then finishes the model.
    fn count(&mut self, census: Option<&Census>, urgency: Urgency) -> Fallible<()> {
        let arrived = std::mem::take(&mut self.arrived);
        self.served.shuffled_bytes += std::mem::take(&mut self.arrived_bytes) as u64;
        let is_offer_awaited = std::mem::take(&mut self.is_offer_awaited);
        let earlier_round = self.large_round.take();
        if let Some(refusal) = self.replica.stepped_down() {
            return Err(refusal);
        }
        let view = self.replica.view();
        let mut ledger = self.take_ledger()?;
        ledger.summed_in_large_rounds = self.partitions_to_sum(&view);
        ledger.erase(&view.erasures)?;
        ledger.take(&arrived, Taking::Merge)?;
        drop(arrived);
        if self.halt.as_ref().is_some_and(|halt| halt.is_over(&view, self.replica.world.uptime())) {
            self.halt = None;
            drop(ledger);
            ledger = self.take_ledger()?;
            ledger.erase(&view.erasures)?;
        }
        if is_offer_awaited {
            ledger.tally.flush(&self.replica);
        }
        if urgency > Urgency::None || !self.is_ledger_served || !ledger.is_round_large() {
            return self.finish(ledger, &view, census, urgency == Urgency::Awaited);
        }
        let now = self.replica.world.uptime();
        self.large_round = earlier_round.or(Some(LargeRound { began: now, last_grew: now }));
        if is_offer_awaited {
            self.publish_offer(&ledger);
        }
        self.ledger = Some(ledger);
        Ok(())
    }

    /// Its own, and those that no working node would give it.
    fn partitions_to_sum(&self, view: &View) -> PartitionSet {
        let presence = self.replica.presence();
        if view.present().all(|id| presence.is_working(id)) {
            return view.share;
        }
        let led = view.ring.leaders(|id| presence.is_working(id)).into_values();
        led.fold(PartitionSet::ALL, |unled, led| unled.without(&led)).or(&view.share)
    }

    fn publish_offer(&mut self, ledger: &Ledger) {
        self.served.offer = Some(ledger.offer().into());
        self.publish();
    }

    /// Counts what is staged. With a census, also what the others have; and then fails unless the model is whole.
    fn finish(&mut self, mut ledger: Ledger, view: &View, census: Option<&Census>, is_awaited: bool) -> Fallible<()> {
        let compared = census.map(|census| ledger.catch_up(census));
        if let Some(Err(cause @ (Refusal::Disk(_) | Refusal::Damaged { .. }))) = compared {
            return Err(cause);
        }
        ledger.finish(view.share)?;
        if ledger.tally.is_halted {
            return self.give_up_model(ledger, view);
        }
        self.served.offer = Some(ledger.offer().into());
        if ledger.tally.builder.summed() != PartitionSet::ALL && ledger.tally.stale_batches == 0 {
            // The others may be waiting for this node's, as it is about to wait for theirs.
            self.publish();
            sharing::complete(&self.replica, &mut ledger)?;
            self.served.offer = Some(ledger.offer().into());
        }
        let has_counted = std::mem::take(&mut ledger.tally.changed_bytes) > 0;
        let outcome = match (census, compared) {
            _ if ledger.tally.stale_batches > 0 => Err(Refusal::Relearning),
            (Some(census), Some(Ok(true))) => {
                self.is_ledger_served = true;
                self.served.whole_in_epoch = Some(census.presence.sync_epoch);
                self.served.settlement = self.served.settlement.max(census.settlement()).max(self.awaited_settlement);
                Ok(())
            }
            (Some(census), Some(Ok(false))) => {
                let uncovered = PartitionSet::ALL.without(&census.covered()).iter().next();
                Err(census.gap.clone().unwrap_or_else(|| self.replica.unserved(uncovered.unwrap_or(Partition::of("")))))
            }
            (_, Some(Err(cause))) => Err(cause),
            _ => Ok(()),
        };
        if self.is_ledger_served && ledger.tally.stale_batches == 0 {
            self.served.table = view.digest;
            ledger.tally.builder.set_weights(&view.weights);
            self.served.model = ledger.tally.builder.model().clone();
            self.served.partitions = view.share;
            self.served.counted = ledger.counted();
            self.served.counted_by_partition = ledger.copies.catalog.digests(Scope::Trips).clone().into();
            self.served.layout = ledger.tally.layout;
            self.served.is_halted = false;
        }
        self.served.erasures = ledger.erasures.clone();
        self.served.catalog_bytes = ledger.copies.catalog.bytes();
        self.served.batches = ledger.copies.catalog.len();
        self.served.shuffled_bytes += std::mem::take(&mut ledger.fetched_bytes);
        self.publish();
        // In the middle of a long ingest, a snapshot would be stale at once.
        self.has_just_counted = has_counted;
        if self.is_ledger_served && (is_awaited || !self.has_just_counted) {
            snapshot::save_if_due(&self.replica, &mut ledger.copies, &ledger.tally)?;
        }
        self.ledger = Some(ledger);
        outcome
    }

    /// It goes on keeping its copies, so that erasures still reach them.
    fn give_up_model(&mut self, ledger: Ledger, view: &View) -> Fallible<()> {
        let is_new = self.halt.is_none();
        // A new model that did not fit beside the old one may fit by itself.
        let held_two = !self.is_ledger_served && self.served.model.trips() > 0;
        let until = if held_two { AT_ONCE } else { self.replica.world.uptime() + halt::LONGEST };
        self.halt.get_or_insert_with(|| Halt { share: view.share, erasures: ledger.erasures.clone(), until });
        self.is_ledger_served = false;
        self.served = Served {
            erasures: ledger.erasures.clone(),
            shuffled_bytes: self.served.shuffled_bytes,
            is_halted: true,
            ..Served::new(ledger.tally.builder.model().clone())
        };
        self.ledger = Some(ledger);
        self.publish();
        let refusal = self.replica.out_of_memory().unwrap_or(Refusal::Internal);
        if is_new {
            tracing::error!("{refusal}");
            self.replica.world.release_memory();
        }
        Err(refusal)
    }

    /// Whether nothing has arrived, and the model has all that this node stores, and is saved if it needs to be.
    fn is_still(&self) -> bool {
        let Some(ledger) = &self.ledger else { return false };
        if !self.arrived.is_empty() || self.has_just_counted || self.large_round.is_some() || self.is_offer_awaited {
            return false;
        }
        let stored = self.replica.stored.load();
        let differing = stored.catalog.digests(Scope::Trips).differing(ledger.copies.catalog.digests(Scope::Trips));
        stored.recoveries == self.recoveries_seen && differing.and(&self.replica.view.load().share).is_empty()
    }

    fn publish(&self) {
        let ready_before = self.replica.ready();
        self.publisher.publish(self.served.clone());
        if self.replica.ready() != ready_before {
            self.replica.world.wake_all();
        }
    }
}

impl Owner for Counter {
    type Message = ToCounter;

    fn take(&mut self, message: ToCounter) {
        match message {
            ToCounter::Count(rows) => self.note_arrival(rows),
            ToCounter::Offer => self.is_offer_awaited = true,
            ToCounter::Finish { settlement, done } => {
                self.awaited_settlement = self.awaited_settlement.max(settlement);
                self.waiting.push(done);
            }
        }
    }

    fn due(&self) -> Duration {
        if !self.waiting.is_empty() || self.is_offer_awaited || self.cue() != self.last_cue {
            return AT_ONCE;
        }
        let next = if self.arrived.is_empty() { self.pace.next.max(self.rest_until) } else { self.rest_until };
        self.large_round.map_or(next, |round| next.min(round.due()))
    }

    fn work(&mut self) {
        let start = self.replica.world.uptime();
        let waiting = std::mem::take(&mut self.waiting);
        let cue = self.cue();
        let is_cued = cue != self.last_cue;
        if is_cued {
            self.pace.start_over();
            self.last_cue = cue;
        }
        if waiting.is_empty() && self.is_still() && self.pace.passes_with_a_probe(&self.replica) {
            return;
        }
        let is_due = is_cued || self.large_round.is_some_and(|round| start >= round.due());
        let compares = is_due || !waiting.is_empty() || start >= self.pace.next;
        let census = compares.then(|| Census::take(&self.replica));
        let has_missed_barrier = census.as_ref().is_some_and(|census| census.settlement() > self.served.settlement);
        let urgency = if !waiting.is_empty() {
            Urgency::Awaited
        } else if is_due || has_missed_barrier {
            Urgency::Due
        } else {
            Urgency::None
        };
        let outcome = self.count(census.as_ref(), urgency);
        if let Some(census) = census {
            // Someone has been told, or may be, that the cluster has settled on a model that this node lacks.
            if census.settlement() > self.served.settlement || census.is_cut_off(&self.replica) {
                self.served.whole_in_epoch = None;
            }
            self.pace.rest(&self.replica, outcome.is_ok());
            self.served.trouble = outcome.as_ref().err().map(Refusal::to_string);
            self.publish();
        }
        let end = self.replica.world.uptime();
        let rest = (REST * (end - start)).clamp(SHORTEST_REST, LONGEST_REST);
        self.rest_until = if outcome.is_ok() && !is_cued { end + rest } else { AT_ONCE };
        answer_all(waiting, &outcome.map(|()| Done));
    }
}

#[cfg(test)]
mod tests;
