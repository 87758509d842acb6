//! Builds the model from this node's own disk: the snapshot where it still serves, and the frames stored since.

use std::collections::BTreeSet;
use std::io::{self, Read};

use parking_lot::RwLock;
use ppm::{Model, Symbols};
use protocol::{RowKey, decode, encode};

use crate::tally::{Cut, Ledger, StoredFrame, Tally};
use crate::{Fallible, Maps, Replica, Space, View};

/// Stored frames are unpacked this many bytes at a time.
const UNPACK_BYTES: usize = 4 << 20;
/// A snapshot costs as much as the whole model, so it waits until one part in this many is new.
const STALE_SHARE: u64 = 32;

/// A snapshot begins with the basis of its model, and the batches in it.
type Contents = ((Cut, Option<String>), BTreeSet<RowKey>);

impl Replica {
    pub(crate) fn restore(&self, view: &View, cut: Cut, maps: &Maps) -> Fallible<(Model, Ledger)> {
        let empty = || (Model::new(cut.shape, Symbols::new(maps.roads.clone())), BTreeSet::new());
        let saved = self.load_snapshot(cut, maps).inspect_err(|cause| tracing::debug!(%cause, "no snapshot is used"));
        let (mut model, mut unseen) = saved.unwrap_or_else(|_| empty());
        loop {
            let counting = RwLock::new(model);
            let mut ledger = Ledger { basis: Some((cut, maps.roads_version.clone())), ..Ledger::default() };
            self.count_stored(view, &mut Tally::new(&counting, cut), &mut ledger, &mut unseen)?;
            if unseen.is_empty() {
                return Ok((counting.into_inner(), ledger));
            }
            // The snapshot has a batch that was taken back since, or whose frame a crash lost.
            (model, unseen) = empty();
        }
    }

    /// Counts the stored frames that still serve, and deletes the others. Those in `saved` are only struck off it.
    fn count_stored(
        &self,
        view: &View,
        tally: &mut Tally,
        ledger: &mut Ledger,
        saved: &mut BTreeSet<RowKey>,
    ) -> Fallible<()> {
        let (mut waiting, mut bytes, mut stale) = (Vec::new(), 0, Vec::new());
        self.store.disk.scan(Space::Frames, &[], &mut |place, value| {
            let found = RowKey::from_bytes(place).zip(decode::<StoredFrame>(value).ok());
            let serves = |(key, frame): &(RowKey, StoredFrame)| {
                frame.cut.serves(&tally.cut) && !view.forgets(&key.vehicle, key.time)
            };
            let Some((key, frame)) = found.filter(serves) else {
                stale.push((Space::Frames, place.to_vec(), None));
                return Ok(());
            };
            let is_saved = saved.remove(&key);
            ledger.note(key, &frame);
            if is_saved {
                ledger.saved_bytes += frame.packed.len() as u64;
                return Ok(());
            }
            waiting.push(frame);
            bytes += value.len();
            if bytes > UNPACK_BYTES {
                bytes = 0;
                tally.add(&std::mem::take(&mut waiting), false)?;
            }
            Ok(())
        })?;
        tally.add(&waiting, false)?;
        tally.flush();
        if stale.is_empty() { Ok(()) } else { self.store.disk.commit(stale, false) }
    }

    fn load_snapshot(&self, cut: Cut, maps: &Maps) -> io::Result<(Model, BTreeSet<RowKey>)> {
        let mut input = self.store.disk.snapshot()?;
        let ((had, roads), batches): Contents = rmp_serde::from_read(&mut input).map_err(io::Error::other)?;
        if !had.serves(&cut) || roads != maps.roads_version {
            return Err(io::Error::other("it is of other settings, partitions or roads"));
        }
        let mut model = Model::load(cut.shape, Symbols::new(maps.roads.clone()), &mut input)?;
        input.read_to_end(&mut Vec::new())?;
        model.retain(|edge| cut.partitions.owns(edge));
        Ok((model, batches))
    }

    /// Does nothing unless enough is new. A failure costs only time at the next start.
    pub(crate) fn save_snapshot(&self, ledger: &mut Ledger) {
        let enough = self.options.snapshot_bytes.max(ledger.bytes / STALE_SHARE);
        let is_due = ledger.bytes - ledger.saved_bytes > enough && !ledger.has_taken_back;
        let Some(basis) = ledger.basis.clone().filter(|_| is_due) else { return };
        let contents: Contents = (basis, ledger.frames.keys().cloned().collect());
        let saved = self.store.disk.save_snapshot(&|out| {
            out.write_all(&encode(&contents))?;
            self.model.read().save(out)
        });
        saved.unwrap_or_else(|cause| tracing::warn!(%cause, "the model's snapshot was not saved"));
        ledger.saved_bytes = ledger.bytes;
    }
}
