//! The copies of the batches together with the model that is their sum. Every change goes to both.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use protocol::{Digest, NodeId, PartitionSet, Row, RowKey, Scope};

use super::copies::BatchCopies;
use super::halt::with_room;
use super::snapshot;
use super::tally::Tally;
use crate::records::Fallible;
use crate::records::batch::Batch;
use crate::records::maps::Maps;
use crate::records::rows::{Content, bytes_of};
use crate::records::view::{Erasures, View};
use crate::runtime::options::Safeguard;
use crate::runtime::published::Offer;
use crate::runtime::replica::Replica;
use crate::sync::census::Census;
use crate::sync::compare;
use crate::sync::compare::Comparison;

/// A fetch costs as much as all summaries, so a large round is also at least one part in so many of all batches.
const LARGE_SHARE: u64 = 256;

/// How a batch from a peer meets this node's copy.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Taking {
    Merge,
    /// All holders agree, though some have yet to catch up. A copy of another map that they lack is dropped first: its
    /// source is gone, so nobody would learn it again. It adds nothing to the counts.
    DropStale,
    /// All holders agree, so whatever else the copy has was never acknowledged, or went with a removed node.
    Replace,
}

pub(super) struct Ledger {
    replica: Arc<Replica>,
    pub copies: BatchCopies,
    pub tally: Tally,
    /// Those that the copies are rid of.
    pub erasures: Arc<Erasures>,
    /// The partitions that it sums in a large round.
    pub summed_in_large_rounds: PartitionSet,
    /// Bytes of batches and summaries fetched from other nodes.
    pub fetched_bytes: u64,
}

impl Ledger {
    pub fn restore(replica: Arc<Replica>, view: &View, maps: &Maps) -> Fallible<Self> {
        let mut copies = BatchCopies::load(replica.clone())?;
        let mut tally = snapshot::restore(&replica, &mut copies, view, maps)?;
        tally.changed_bytes = 0;
        Ok(Self {
            replica,
            copies,
            tally,
            erasures: Arc::default(),
            summed_in_large_rounds: PartitionSet::ALL,
            fetched_bytes: 0,
        })
    }

    pub fn counted(&self) -> Digest {
        self.copies.catalog.digests(Scope::Trips).sum()
    }

    /// Whether so much has changed since the model was last whole that fetching summaries costs less than summing.
    pub fn is_round_large(&self) -> bool {
        let least = |least: u64| least.max(self.copies.catalog.batch_bytes / LARGE_SHARE);
        self.replica.options.large_round_bytes.map(least).is_some_and(|least| self.tally.changed_bytes >= least)
    }

    /// Nothing may be staged.
    pub fn offer(&self) -> Offer {
        let Tally { builder, layout, countable, .. } = &self.tally;
        Offer {
            summaries: builder.summaries(),
            catalog: self.copies.catalog.clone(),
            trips: builder.model().trips(),
            layout: *layout,
            countable: countable.clone(),
        }
    }

    fn change(&mut self, key: &RowKey, change: impl FnOnce(Option<Batch>) -> Option<Batch>) -> Fallible<()> {
        let before = self.copies.get(key)?;
        let after = change(before.clone()).and_then(|batch| batch.without(self.erasures.of(&key.vehicle)));
        if !self.replica.keeps(Safeguard::Deduplication) {
            self.tally.replace(&key.vehicle, None, after.as_ref());
        } else if before.as_ref().map(Batch::trips_digest) != after.as_ref().map(Batch::trips_digest) {
            self.tally.replace(&key.vehicle, before.as_ref(), after.as_ref());
        } else {
            return Ok(());
        }
        if self.is_round_large() {
            self.tally.builder.sum_only(self.summed_in_large_rounds);
        }
        self.tally.flush_if_full(&self.replica);
        self.copies.set(key, before.as_ref(), after.as_ref());
        Ok(())
    }

    pub fn take(&mut self, rows: &[Row], taking: Taking) -> Fallible<()> {
        let mut batches = BTreeMap::<&RowKey, Batch>::new();
        for row in rows {
            let Ok(Content::Batch(batch)) = Content::read(row) else { continue };
            let earlier = batches.get_mut(&row.key);
            let follows_earlier = earlier.as_ref().is_some_and(|earlier| batch.fits(Some(earlier.generation())));
            // A delta whose batch it has missed is left to the next comparison, which fetches that whole.
            if !follows_earlier && !self.copies.catalog.can_take(&row.key, &batch) {
                continue;
            }
            match earlier {
                Some(earlier) => earlier.merge(batch),
                None => _ = batches.insert(&row.key, batch),
            }
        }
        for (key, mut batch) in batches {
            self.change(key, |copy| {
                if let Some(copy) = copy.filter(|_| taking != Taking::Replace) {
                    batch.merge(copy);
                }
                Some(batch)
            })?;
        }
        self.copies.commit()
    }

    pub fn erase(&mut self, erasures: &Arc<Erasures>) -> Fallible<()> {
        if Arc::ptr_eq(erasures, &self.erasures) {
            return Ok(());
        }
        let keys = self.copies.catalog.to_erase(erasures, &self.erasures);
        self.erasures = erasures.clone();
        if !keys.is_empty() {
            snapshot::remove(&self.replica, &mut self.copies)?;
            keys.iter().try_for_each(|key| self.change(key, |copy| copy))?;
            self.copies.call_for_scrub();
        }
        self.copies.commit()
    }

    /// Says whether it now has every batch that was acknowledged when the census was taken.
    pub fn catch_up(&mut self, census: &Census) -> Fallible<bool> {
        let replica = self.replica.clone();
        let covered = census.covered();
        let mut has_all = covered == PartitionSet::ALL;
        for ((peer, taking), partitions) in self.sources(census, covered) {
            let comparison = Comparison::new(&replica, census, peer, Scope::Trips);
            for part in compare::parts(partitions) {
                let difference = comparison.of_partitions(&self.copies.catalog, part)?;
                if taking == Taking::DropStale {
                    self.drop_stale(&difference.ours)?;
                }
                has_all &= compare::fetch(&replica, peer, &difference.theirs, |rows| {
                    if peer != replica.id() {
                        self.fetched_bytes += bytes_of(&rows) as u64;
                    }
                    self.take(&rows, taking)
                })?;
                if taking == Taking::Replace {
                    let lost = difference.ours.iter().filter(|key| difference.theirs.binary_search(key).is_err());
                    lost.into_iter().try_for_each(|key| self.change(key, |_| None))?;
                    self.copies.commit()?;
                }
            }
        }
        Ok(has_all)
    }

    fn drop_stale(&mut self, keys: &[RowKey]) -> Fallible<()> {
        let countable = self.tally.countable.clone();
        for key in keys {
            self.change(key, |copy| copy.filter(|batch| countable.has(batch)))?;
        }
        self.copies.commit()
    }

    /// How to take a partition on which all holders agree.
    fn taking_of_agreed(&self, census: &Census) -> Taking {
        if census.is_calm() {
            Taking::Replace
        } else if self.tally.stale_batches > 0 && census.gap.is_none() {
            Taking::DropStale
        } else {
            Taking::Merge
        }
    }

    /// Whom to compare with, and for which partitions: one node for each state that a partition is in.
    fn sources<'a>(&self, census: &'a Census, covered: PartitionSet) -> BTreeMap<(&'a NodeId, Taking), PartitionSet> {
        let ours = self.copies.catalog.digests(Scope::Trips);
        let taking_of_agreed = self.taking_of_agreed(census);
        // Own rows are the cheapest to read.
        let mut surveys: Vec<_> = census.surveys.iter().collect();
        surveys.sort_by_key(|(node, _)| *node != self.replica.id());
        let mut sources = BTreeMap::<_, PartitionSet>::new();
        let mut differing = PartitionSet::NONE;
        for (node, survey) in &surveys {
            let has_a_say = census.view.ring.share(node).or(&survey.trips.filled());
            differing = differing.or(&survey.trips.differing(ours).and(&has_a_say));
        }
        for partition in differing.iter() {
            let differs = |digest: Digest| digest != ours.of(partition);
            let mut seen = BTreeSet::new();
            let mut states = Vec::new();
            for &(node, survey) in &surveys {
                let digest = survey.trips.of(partition);
                if (digest != Digest::ZERO || census.view.ring.holds(node, partition)) && seen.insert(digest) {
                    states.push((node, digest));
                }
            }
            let is_agreed = states.len() == 1 && covered.contains(partition);
            let taking = if is_agreed { taking_of_agreed } else { Taking::Merge };
            for (node, digest) in states {
                if differs(digest) && (taking != Taking::Merge || digest != Digest::ZERO) {
                    sources.entry((node, taking)).or_default().insert(partition);
                }
            }
        }
        sources
    }

    /// Counts the partitions that are gained, drops those that are lost, and brings the model up to date.
    pub fn finish(&mut self, partitions: PartitionSet) -> Fallible<()> {
        let Self { replica, copies, tally, .. } = self;
        if tally.builder.is_sample_short() {
            tally.builder.clear_sample();
            copies.for_each(|key, batch| tally.offer(&key.vehicle, batch))?;
        }
        tally.flush(replica);
        if !with_room(replica, |room| tally.builder.set_partitions(partitions, room)) {
            tally.halt();
        }
        tally.builder.shrink();
        Ok(())
    }
}
