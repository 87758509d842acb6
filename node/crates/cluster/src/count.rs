//! The count pass: makes the model the sum of this node's part of every batch, each taken once.
//!
//! A node pulls those parts, the frames, and keeps them, so that a restart needs no network.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::RwLock;
use protocol::{NodeId, Partition, PartitionSet, Request, RowKey, Stage, decode, digest, encode};
use serde_bytes::ByteBuf;

use crate::census::Census;
use crate::tally::{Cut, Ledger, StoredFrame, Tally, write};
use crate::view::shape;
use crate::world::damaged;
use crate::{Fallible, Replica, Safeguard, Space, View};

const SCRUBBED: &[u8] = b"scrubbed";

impl Replica {
    pub(crate) fn count(&self, hurried: bool) -> Fallible<()> {
        let census = self.census();
        let (view, maps, mut ledger) = (&census.view, self.maps(), self.ledger.lock());
        maps.has_roads_of(view)?;
        let cut = Cut { shape: shape(view.settings), partitions: view.share };
        let bytes_before = ledger.bytes;
        let outcome = match &mut ledger.basis {
            Some((had, roads)) if had.serves(&cut) && *roads == maps.roads_version => {
                if std::mem::replace(had, cut) != cut {
                    write(&self.model).retain(|edge| cut.partitions.owns(edge));
                }
                self.catch_up(&census, &mut Tally::new(&self.model, cut), &mut ledger)
            }
            _ => {
                // The old model goes on answering until the new one is whole.
                ledger.basis = None;
                let (model, mut fresh) = self.restore(view, cut, &maps)?;
                let model = RwLock::new(model);
                let outcome = self.catch_up(&census, &mut Tally::new(&model, cut), &mut fresh);
                let (mut model, whole) = (model.into_inner(), outcome == Ok(true));
                if outcome.is_ok() || self.standing().ready.is_empty() {
                    model.set_weights(&view.weights.1);
                    let mut serving = write(&self.model);
                    let mut standing = self.standing.write();
                    standing.ready = if whole { standing.ready.and(&cut.partitions) } else { PartitionSet::default() };
                    std::mem::swap(&mut *serving, &mut model);
                    *ledger = fresh;
                }
                outcome
            }
        };
        if !self.model.read().has_weights(&view.weights.1) {
            write(&self.model).set_weights(&view.weights.1);
        }
        self.note_counted(&ledger, view);
        let whole = outcome?;
        let mut standing = self.standing.write();
        if whole && standing.epoch == census.standing.epoch && standing.ready != cut.partitions {
            standing.ready = cut.partitions;
            self.world.wake(Stage::Repair);
        }
        drop(standing);
        self.scrub(view, &mut ledger)?;
        // In the middle of a long ingest, a snapshot would be stale at once.
        if hurried || ledger.bytes == bytes_before {
            self.save_snapshot(&mut ledger);
        }
        census.complete()
    }

    fn note_counted(&self, ledger: &Ledger, view: &View) {
        let counted = ledger.frames.values().fold(0u64, |sum, digest| sum.wrapping_add(*digest));
        let basis = ledger.basis.as_ref().map(|(cut, roads)| (cut.shape, roads));
        let mut passes = self.passes.lock();
        (passes.counted, passes.fit_basis, passes.weights_basis) =
            (counted, digest(&encode(&(counted, basis))), view.weights.0);
        passes.counted_under = if ledger.basis.is_some() { view.digest } else { 0 };
    }

    /// Says whether the model now has every batch that was acknowledged when the census was taken.
    fn catch_up(&self, census: &Census, tally: &mut Tally, ledger: &mut Ledger) -> Fallible<bool> {
        let outcome = self.exchange(census, tally, ledger);
        tally.flush();
        outcome.map(|whole| whole && Partition::all().all(|partition| census.covers(partition)))
    }

    fn exchange(&self, census: &Census, tally: &mut Tally, ledger: &mut Ledger) -> Fallible<bool> {
        let (view, sums) = (&census.view, ledger.sums());
        let (mut offered, mut whole) = (BTreeSet::new(), true);
        let mut asked: BTreeSet<(Partition, u64)> = BTreeSet::new();
        let mut vouched = PartitionSet::default();
        // Own rows are the cheapest to read.
        let mut nodes: Vec<_> = census.surveys.iter().collect();
        nodes.sort_by_key(|(node, _)| *node != self.id());
        for (node, survey) in nodes {
            let having = survey.digests.iter().map(|digest| (digest.0, digest.2)).filter(|(_, batches)| *batches != 0);
            let (same, differing): (Vec<_>, Vec<_>) = having.partition(|(p, batches)| sums[p.index()] == *batches);
            same.into_iter().for_each(|(partition, _)| vouched.insert(partition));
            let unasked = differing.into_iter().filter(|state| asked.insert(*state)).map(|(partition, _)| partition);
            let mut listed = self.list(node, unasked.collect(), true)?;
            offered.extend(listed.iter().map(|(key, _)| key.clone()));
            let counted = |key: &RowKey| {
                ledger.frames.contains_key(key) && self.options.without != Some(Safeguard::Deduplication)
            };
            listed.retain(|(key, _)| !counted(key) && !view.forgets(&key.vehicle, key.time));
            whole &= self.take_frames(node, listed.into_iter().collect(), view, tally, ledger)?;
        }
        // A batch that no quorum has was never acknowledged, or went with a removed node, and its trips are learned again.
        let calm = census.gap.is_none() && census.surveys.values().all(|survey| survey.caught_up);
        let lost = |key: &RowKey| {
            calm && !vouched.contains(key.partition()) && !offered.contains(key) && census.covers(key.partition())
        };
        let void: Vec<_> =
            ledger.frames.keys().filter(|key| view.forgets(&key.vehicle, key.time) || lost(key)).cloned().collect();
        void.iter().try_for_each(|key| self.take_back(key, tally, ledger))?;
        Ok(whole)
    }

    fn take_frames(
        &self,
        node: &NodeId,
        digests: BTreeMap<RowKey, u64>,
        view: &View,
        tally: &mut Tally,
        ledger: &mut Ledger,
    ) -> Fallible<bool> {
        let (cut, keys, mut whole) = (tally.cut, digests.keys().cloned().collect::<Vec<_>>(), true);
        let request = |keys| Request::Shuffle { keys, partitions: cut.partitions, settings: view.settings };
        self.fetch(node, &keys, request, |values| {
            whole &= values.iter().all(|(_, packed)| packed.is_some());
            let stored = |(key, packed): (RowKey, Option<ByteBuf>)| {
                Some((StoredFrame { digest: digests[&key], cut, packed: packed? }, key))
            };
            let (frames, keys): (Vec<_>, Vec<_>) = values.into_iter().filter_map(stored).unzip();
            let changes =
                keys.iter().zip(&frames).map(|(key, frame)| (Space::Frames, key.to_bytes(), Some(encode(frame))));
            self.store.disk.commit(changes.collect(), false)?;
            tally.add(&frames, false)?;
            self.passes.lock().shuffled_bytes +=
                frames.iter().filter(|_| node != self.id()).map(|f| f.packed.len() as u64).sum::<u64>();
            keys.into_iter().zip(&frames).for_each(|(key, frame)| ledger.note(key, frame));
            Ok(())
        })?;
        Ok(whole)
    }

    fn take_back(&self, key: &RowKey, tally: &mut Tally, ledger: &mut Ledger) -> Fallible<()> {
        let stored =
            self.store.disk.get(Space::Frames, &key.to_bytes())?.ok_or_else(|| damaged("a frame is missing"))?;
        self.store.disk.commit(vec![(Space::Frames, key.to_bytes(), None)], false)?;
        ledger.frames.remove(key);
        ledger.has_taken_back = true;
        tally.add(&[decode(&stored).map_err(damaged)?], true)
    }

    /// By now both the rows and the frames of forgotten vehicles are deleted.
    fn scrub(&self, view: &View, ledger: &mut Ledger) -> Fallible<()> {
        let (disk, mark) = (&self.store.disk, digest(&encode(&view.cutoffs)).to_le_bytes().to_vec());
        if view.cutoffs.is_empty() || disk.get(Space::Meta, SCRUBBED)?.as_ref() == Some(&mark) {
            return Ok(());
        }
        let _writing = self.writing.lock();
        ledger.saved_bytes = 0;
        disk.scrub()?;
        disk.commit(vec![(Space::Meta, SCRUBBED.into(), Some(mark))], true)
    }
}
