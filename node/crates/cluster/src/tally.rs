//! Frames as they are stored, the record of which are counted, and the adding of them to a model.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::{RwLock, RwLockWriteGuard};
use ppm::{Frame, Model, Shape, Staged};
use protocol::{PARTITIONS, PartitionSet, RowKey};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::Fallible;
use crate::batch::unpack;
use crate::world::damaged;

/// What frames were cut for.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cut {
    pub shape: Shape,
    pub partitions: PartitionSet,
}

impl Cut {
    pub fn serves(&self, wanted: &Self) -> bool {
        self.shape == wanted.shape && self.partitions.covers(&wanted.partitions)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredFrame {
    /// Of the batch's row.
    pub digest: u64,
    pub cut: Cut,
    pub packed: ByteBuf,
}

/// Which batches a model has counted.
#[derive(Default)]
pub(crate) struct Ledger {
    pub basis: Option<(Cut, Option<String>)>,
    pub frames: BTreeMap<RowKey, u64>,
    /// The packed size of all that it has counted, and how much of that the snapshot has.
    pub bytes: u64,
    pub saved_bytes: u64,
    /// The ends of a forgotten vehicle's trips stay in the model's memory, so after this it may not be saved.
    pub has_taken_back: bool,
}

impl Ledger {
    pub fn note(&mut self, key: RowKey, frame: &StoredFrame) {
        self.frames.insert(key, frame.digest);
        self.bytes += frame.packed.len() as u64;
    }

    pub fn sums(&self) -> Vec<u64> {
        let mut sums = vec![0u64; PARTITIONS];
        for (key, digest) in &self.frames {
            sums[key.partition().index()] = sums[key.partition().index()].wrapping_add(*digest);
        }
        sums
    }
}

/// Queries queue behind a writer that waits, so it stands back while there is a long reader, such as an export.
pub(crate) fn write(model: &RwLock<Model>) -> RwLockWriteGuard<'_, Model> {
    let mut patience = Duration::from_millis(1);
    loop {
        if let Some(model) = model.try_write_for(patience) {
            return model;
        }
        std::thread::sleep(10 * patience);
        patience = (2 * patience).min(Duration::from_millis(50));
    }
}

/// Adds frames to a model. Queries wait only while it admits one or commits.
pub(crate) struct Tally<'a> {
    model: &'a RwLock<Model>,
    pub cut: Cut,
    staged: Staged,
}

impl<'a> Tally<'a> {
    pub fn new(model: &'a RwLock<Model>, cut: Cut) -> Self {
        Self { model, cut, staged: Staged::default() }
    }

    pub fn add(&mut self, frames: &[StoredFrame], taken_back: bool) -> Fallible<()> {
        let open = |stored: &StoredFrame| {
            unpack(&stored.packed).ok().filter(Frame::is_well_formed).ok_or_else(|| damaged("a frame"))
        };
        for frame in frames.par_iter().map(open).collect::<Fallible<Vec<_>>>()? {
            let frame = if taken_back { frame.negated() } else { frame };
            let admitted = write(self.model).admit(frame);
            self.staged.stage(admitted, |edge| self.cut.partitions.owns(edge));
        }
        if self.staged.is_full() {
            self.flush();
        }
        Ok(())
    }

    pub fn flush(&mut self) {
        let staged = std::mem::take(&mut self.staged);
        if !staged.is_empty() {
            let subtrees = self.model.read().count(&staged);
            let replaced = write(self.model).commit(staged, subtrees);
            drop(replaced);
        }
    }
}
