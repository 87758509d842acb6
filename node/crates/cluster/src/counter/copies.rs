//! This node's copy of every batch, as it has counted it. With these it can take trips back, and start again,
//! without the network.

use std::collections::BTreeSet;
use std::sync::Arc;

use protocol::{Refusal, RowKey};

use crate::batch::Batch;
use crate::disk::{Change, Space};
use crate::replica::Replica;
use crate::store::{Catalog, Piece};
use crate::world::Fallible;

pub(super) struct Copies {
    replica: Arc<Replica>,
    pub catalog: Catalog,
    /// While there is a snapshot: the batches that have changed since, and their bytes.
    pub since_snapshot: Option<BTreeSet<RowKey>>,
    pub unsaved_bytes: u64,
    /// Not yet committed. No batch is read or set again until they are.
    changes: Vec<Change>,
}

impl Copies {
    /// Damaged copies are deleted, to be fetched again.
    pub fn load(replica: Arc<Replica>) -> Fallible<Self> {
        let (catalog, damaged) = Catalog::load(&*replica.disk, Space::Counted)?;
        let changes = damaged.iter().map(|key| Change::delete(Space::Counted, key.to_bytes())).collect();
        let mut copies = Self { replica, unsaved_bytes: catalog.batch_bytes, catalog, since_snapshot: None, changes };
        copies.commit()?;
        Ok(copies)
    }

    pub fn get(&self, key: &RowKey) -> Fallible<Option<Batch>> {
        if self.catalog.get(key).is_none() {
            return Ok(None);
        }
        let batch = self.replica.disk.get(Space::Counted, &key.to_bytes())?.and_then(|value| Piece::read_batch(&value));
        batch.map(Some).ok_or_else(|| Refusal::Damaged { vehicle: key.vehicle.clone() })
    }

    pub fn for_each(&self, mut visit: impl FnMut(&RowKey, &Batch)) -> Fallible<()> {
        self.replica.disk.scan(Space::Counted, &[], &mut |place, value| {
            let Some(key) = RowKey::from_bytes(place) else { return Ok(()) };
            let batch = Piece::read_batch(value).ok_or_else(|| Refusal::Damaged { vehicle: key.vehicle.clone() })?;
            visit(&key, &batch);
            Ok(())
        })
    }

    pub fn set(&mut self, key: &RowKey, before: Option<&Batch>, after: Option<&Batch>) {
        if self.since_snapshot.as_mut().is_some_and(|changed| changed.insert(key.clone())) {
            let value = before.map(|batch| Piece::of_batch(key, batch).value);
            self.changes.push(Change::set(Space::AtSnapshot, key.to_bytes(), value.unwrap_or_default()));
        }
        let bytes_before = self.catalog.batch_bytes;
        let piece = after.map(|batch| Piece::of_batch(key, batch));
        self.catalog.set(key, piece.as_ref().map(|piece| piece.summary.clone()));
        self.unsaved_bytes += self.catalog.batch_bytes.abs_diff(bytes_before);
        self.changes.push(Change { space: Space::Counted, key: key.to_bytes(), value: piece.map(|piece| piece.value) });
    }

    /// Goes with the next commit.
    pub fn call_for_scrub(&mut self) {
        self.changes.push(Change::call_for_scrub());
    }

    /// Not synced: what a crash undoes is fetched or erased again.
    pub fn commit(&mut self) -> Fallible<()> {
        if self.changes.is_empty() { Ok(()) } else { self.replica.commit(std::mem::take(&mut self.changes), false) }
    }
}
