//! Builds the model from this node's own disk: from the snapshot and what changed since, or else from every batch.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Read};

use ppm::{ModelBuilder, Symbols};
use protocol::{Digest, Refusal, RowKey, Scope, encode};
use serde::{Deserialize, Serialize};

use super::copies::BatchCopies;
use super::halt::is_memory_full;
use super::tally::{Tally, layout};
use crate::records::Fallible;
use crate::records::batch::Batch;
use crate::records::maps::Maps;
use crate::records::view::View;
use crate::runtime::replica::Replica;
use crate::store::disk::{Change, Space};
use crate::store::segment::Segment;

/// A snapshot costs as much as the whole model, so it waits until one part in this many is new.
const STALE_SHARE: u64 = 8;
const BUFFER_BYTES: usize = 1 << 17;
const BYTES_PER_CHECK: usize = 2 << 20;

/// Comes first in a snapshot, and says what it is of.
#[derive(PartialEq, Serialize, Deserialize)]
struct Label {
    version: u32,
    layout: Digest,
    /// The sum of the digests of the batches that it counts.
    counted: Digest,
}

pub(super) fn restore(replica: &Replica, copies: &mut BatchCopies, view: &View, maps: &Maps) -> Fallible<Tally> {
    let earlier = changed_since(replica)?;
    let mut tally = match earlier.as_ref().map(|earlier| load(replica, copies, earlier, view, maps)) {
        Some(Ok(tally)) => tally,
        _ => return recount(replica, copies, view, maps),
    };
    let earlier = earlier.unwrap_or_default();
    copies.unsaved_bytes = 0;
    for (key, before) in &earlier {
        tally.replace(&key.vehicle, before.as_ref(), copies.get(key)?.as_ref());
        tally.flush_if_full(replica);
        let bytes_then = before.as_ref().map_or(0, |batch| Segment::of_batch(key, batch).summary.bytes);
        copies.unsaved_bytes += copies.catalog.get(key).map_or(0, |summary| summary.bytes).abs_diff(bytes_then);
    }
    copies.since_snapshot = Some(earlier.into_keys().collect());
    Ok(tally)
}

fn recount(replica: &Replica, copies: &mut BatchCopies, view: &View, maps: &Maps) -> Fallible<Tally> {
    remove(replica, copies)?;
    let mut tally = Tally::new(view.shape(), maps, view.share);
    copies.for_each(|key, batch| {
        tally.replace(&key.vehicle, None, Some(batch));
        tally.flush_if_full(replica);
    })?;
    Ok(tally)
}

/// The batches that changed since the snapshot, as they were then. None if one of them is damaged.
fn changed_since(replica: &Replica) -> Fallible<Option<BTreeMap<RowKey, Option<Batch>>>> {
    let mut earlier = BTreeMap::new();
    let mut is_sound = true;
    replica.disk.scan(Space::AtSnapshot, &[], &mut |place, value| {
        let batch = Segment::read_batch(value);
        is_sound &= batch.is_some() || value.is_empty();
        earlier.extend(RowKey::from_bytes(place).map(|key| (key, batch)));
        Ok(())
    })?;
    Ok(is_sound.then_some(earlier))
}

fn load(
    replica: &Replica,
    copies: &BatchCopies,
    earlier: &BTreeMap<RowKey, Option<Batch>>,
    view: &View,
    maps: &Maps,
) -> io::Result<Tally> {
    let mut then = copies.catalog.clone();
    for (key, batch) in earlier {
        then.set(key, batch.as_ref().map(|batch| Segment::of_batch(key, batch).summary));
    }
    let expected = label(layout(view.shape(), maps), then.digests(Scope::Trips).sum());
    let guarded = WithinMemory { input: replica.disk.snapshot()?, replica, unchecked_bytes: 0 };
    let mut input = BufReader::with_capacity(BUFFER_BYTES, guarded);
    if rmp_serde::from_read::<_, Label>(&mut input).map_err(io::Error::other)? != expected {
        return Err(io::Error::other("it is of another version, model, map or set of batches"));
    }
    let builder = ModelBuilder::load(view.shape(), Symbols::new(maps.roads.clone()), &mut input)?;
    input.read_to_end(&mut Vec::new())?;
    Ok(Tally::around(builder, maps))
}

/// Fails once what was read from it has filled the memory.
struct WithinMemory<'a> {
    input: Box<dyn Read>,
    replica: &'a Replica,
    unchecked_bytes: usize,
}

impl Read for WithinMemory<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unchecked_bytes > BYTES_PER_CHECK {
            self.unchecked_bytes = 0;
            if is_memory_full(self.replica) {
                return Err(io::ErrorKind::OutOfMemory.into());
            }
        }
        self.input.read(buffer).inspect(|bytes| self.unchecked_bytes += bytes)
    }
}

fn label(layout: Digest, counted: Digest) -> Label {
    Label { version: ModelBuilder::SNAPSHOT_VERSION, layout, counted }
}

/// Does nothing unless enough is new. A failure to write the file costs only time at the next start.
pub(super) fn save_if_due(replica: &Replica, copies: &mut BatchCopies, tally: &Tally) -> Fallible<()> {
    let enough = replica.options.snapshot_bytes.max(copies.catalog.batch_bytes / STALE_SHARE);
    if copies.unsaved_bytes <= enough || tally.stale_batches > 0 {
        return Ok(());
    }
    remove(replica, copies)?;
    let label = label(tally.layout, copies.catalog.digests(Scope::Trips).sum());
    let saved = replica.disk.save_snapshot(&|out| {
        out.write_all(&encode(&label))?;
        tally.builder.save(out)
    });
    match saved {
        Ok(()) => copies.since_snapshot = Some(Default::default()),
        Err(cause) => tracing::warn!(%cause, "the model's snapshot was not saved"),
    }
    copies.unsaved_bytes = 0;
    Ok(())
}

pub(super) fn remove(replica: &Replica, copies: &mut BatchCopies) -> Fallible<()> {
    replica.disk.remove_snapshot().map_err(|cause| Refusal::Disk(cause.to_string()))?;
    let mut earlier = Vec::new();
    replica.disk.scan(Space::AtSnapshot, &[], &mut |place, _| {
        earlier.push(Change::delete(Space::AtSnapshot, place));
        Ok(())
    })?;
    copies.since_snapshot = None;
    copies.unsaved_bytes = copies.catalog.batch_bytes;
    if earlier.is_empty() { Ok(()) } else { replica.commit(earlier, false) }
}
