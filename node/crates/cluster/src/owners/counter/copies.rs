//! This node's copy of every batch, as it has counted it. With these it can take trips back, and start again,
//! without the network.

use std::collections::BTreeSet;
use std::sync::Arc;

use protocol::{Refusal, RowKey};

use crate::records::Fallible;
use crate::records::batch::Batch;
use crate::runtime::replica::Replica;
use crate::store::catalog::Catalog;
use crate::store::disk::{Change, Space};
use crate::store::segment::Segment;

pub(super) struct BatchCopies {
    replica: Arc<Replica>,
    pub catalog: Catalog,
    /// While there is a snapshot: the batches that have changed since, and their bytes.
    pub since_snapshot: Option<BTreeSet<RowKey>>,
    pub unsaved_bytes: u64,
    /// Not yet committed. No batch is read or set again until they are.
    changes: Vec<Change>,
}

/// None where there is none, or it is damaged.
pub(super) fn read_copy(replica: &Replica, key: &RowKey) -> Fallible<Option<Batch>> {
    Ok(replica.disk.get(Space::Counted, &key.to_bytes())?.and_then(|value| Segment::read_batch(&value)))
}

impl BatchCopies {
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
        read_copy(&self.replica, key)?.map(Some).ok_or_else(|| Refusal::Damaged { vehicle: key.vehicle.clone() })
    }

    pub fn for_each(&self, mut visit: impl FnMut(&RowKey, &Batch)) -> Fallible<()> {
        self.replica.disk.scan(Space::Counted, &[], &mut |place, value| {
            let Some(key) = RowKey::from_bytes(place) else { return Ok(()) };
            let batch = Segment::read_batch(value).ok_or_else(|| Refusal::Damaged { vehicle: key.vehicle.clone() })?;
            visit(&key, &batch);
            Ok(())
        })
    }

    pub fn set(&mut self, key: &RowKey, before: Option<&Batch>, after: Option<&Batch>) {
        if self.since_snapshot.as_mut().is_some_and(|changed| changed.insert(key.clone())) {
            let value = before.map(|batch| Segment::of_batch(key, batch).value);
            self.changes.push(Change::set(Space::AtSnapshot, key.to_bytes(), value.unwrap_or_default()));
        }
        let bytes_before = self.catalog.batch_bytes;
        let segment = after.map(|batch| Segment::of_batch(key, batch));
        self.catalog.set(key, segment.as_ref().map(|segment| segment.summary.clone()));
        self.unsaved_bytes += self.catalog.batch_bytes.abs_diff(bytes_before);
        self.changes.push(Change {
            space: Space::Counted,
            key: key.to_bytes(),
            value: segment.map(|segment| segment.value),
        });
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
