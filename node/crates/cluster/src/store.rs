//! The rows on disk, and their digests in memory.
//!
//! A row is stored in pieces, under its key and a four-byte number. A piece is its
//! digest, its number of fixes and its last time (little-endian, eight bytes each), then
//! its value. Only rows of fixes have several pieces, and no fix is in two.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::RwLock;
use protocol::{Kind, PARTITIONS, Partition, PartitionDigest, PartitionSet, Row, RowKey, digest, key_hash, mix};
use traces::{Fix, chunk};

use crate::rows::{checked, fix_digest};
use crate::world::damaged;
use crate::{Change, Disk, Fallible, Space, View};

const HEADER: usize = 24;

#[derive(Clone, Copy, Default)]
struct Summary {
    digest: u64,
    fixes: u64,
    latest: i64,
    pieces: u32,
    bytes: u64,
}

impl Summary {
    fn of_piece(key: &[u8], piece: &[u8]) -> Fallible<Self> {
        let (words, _) = piece.as_chunks();
        let [digest, fixes, latest] =
            words.first_chunk().ok_or_else(|| damaged("a short row"))?.map(u64::from_le_bytes);
        Ok(Self { digest, fixes, latest: latest as i64, pieces: 1, bytes: (key.len() + piece.len()) as u64 })
    }

    /// The limit differs from row to row, or a fleet that reports in step would have all its rows rewritten at once.
    fn is_crowded(&self, key: &RowKey) -> bool {
        u64::from(self.pieces) > 16 + row_digest(key, 0) % 64 + self.fixes / 64
    }

    fn and(self, before: Option<Self>) -> Self {
        before.map_or(self, |before| Self {
            digest: self.digest.wrapping_add(before.digest),
            fixes: self.fixes + before.fixes,
            latest: self.latest.max(before.latest),
            pieces: self.pieces + before.pieces,
            bytes: self.bytes + before.bytes,
        })
    }
}

/// What a node has of one vehicle.
#[derive(Clone, Debug, Default)]
pub struct Holding {
    pub vehicle: Arc<str>,
    /// Changes with any of its rows.
    pub digest: u64,
    /// Changes only with its fixes.
    pub fix_digest: u64,
    pub fixes: u64,
    pub fix_bytes: u64,
    /// Whether its last write came from a live feed.
    pub live: bool,
}

#[derive(Default)]
struct Shelf {
    rows: BTreeMap<RowKey, Summary>,
    vehicles: BTreeMap<Arc<str>, Holding>,
    digest: u64,
    batches: u64,
}

impl Shelf {
    fn set(&mut self, key: &RowKey, summary: Option<Summary>) {
        let before = match summary {
            Some(summary) => self.rows.insert(key.clone(), summary),
            None => self.rows.remove(key),
        };
        let change = |part: fn(&RowKey, Summary) -> u64| {
            summary.map_or(0, |s| part(key, s)).wrapping_sub(before.map_or(0, |s| part(key, s)))
        };
        let digest = change(|key, summary| row_digest(key, summary.digest));
        self.digest = self.digest.wrapping_add(digest);
        self.batches = self.batches.wrapping_add(if key.kind == Kind::Batch { digest } else { 0 });
        let fresh = || Holding { vehicle: key.vehicle.clone(), ..Holding::default() };
        let holding = self.vehicles.entry(key.vehicle.clone()).or_insert_with(fresh);
        holding.digest = holding.digest.wrapping_add(digest);
        holding.fix_digest = holding.fix_digest.wrapping_add(if key.kind == Kind::Fixes { digest } else { 0 });
        holding.fixes = holding.fixes.wrapping_add(change(|_, summary| summary.fixes));
        holding.fix_bytes = holding.fix_bytes.wrapping_add(change(|_, s| if s.fixes > 0 { s.bytes } else { 0 }));
        if holding.digest == 0 {
            self.vehicles.remove(&key.vehicle);
        }
    }
}

pub(crate) fn row_digest(key: &RowKey, value_digest: u64) -> u64 {
    [key.time as u64, key.id as u64, value_digest]
        .into_iter()
        .fold(key_hash(key.vehicle.as_bytes()), |hash, word| mix(hash ^ word))
}

/// Changes to rows, to be committed together. The maker holds the replica's write lock.
#[derive(Default)]
pub(crate) struct Edit {
    pub changes: Vec<Change>,
    summaries: Vec<(RowKey, Option<Summary>)>,
    live: Vec<(Arc<str>, bool)>,
}

impl Edit {
    fn append(&mut self, key: &RowKey, before: Option<Summary>, header: [u64; 3], value: &[u8]) -> Fallible<()> {
        let place = piece_key(key, before.map_or(0, |before| before.pieces));
        let piece = [header.map(u64::to_le_bytes).as_flattened(), value].concat();
        self.summaries.push((key.clone(), Some(Summary::of_piece(&place, &piece)?.and(before))));
        self.changes.push((Space::Rows, place, Some(piece)));
        Ok(())
    }

    fn append_fixes(&mut self, key: &RowKey, before: Option<Summary>, fixes: &[Fix]) -> Fallible<()> {
        let Some(last) = fixes.last() else { return Ok(()) };
        let digest = fixes.iter().map(fix_digest).fold(0, u64::wrapping_add);
        self.append(key, before, [digest, fixes.len() as u64, last.time as u64], &chunk::encode(fixes))
    }

    /// Replaces a row by one piece of `fixes`, or with none deletes it.
    fn replace(&mut self, key: &RowKey, before: Summary, fixes: &[Fix]) -> Fallible<()> {
        let gone = u32::from(!fixes.is_empty())..before.pieces;
        self.changes.extend(gone.map(|piece| (Space::Rows, piece_key(key, piece), None)));
        self.summaries.push((key.clone(), None));
        self.append_fixes(key, None, fixes)
    }
}

fn piece_key(key: &RowKey, piece: u32) -> Vec<u8> {
    [&key.to_bytes()[..], &piece.to_be_bytes()].concat()
}

pub(crate) struct Store {
    pub disk: Arc<dyn Disk>,
    shelves: RwLock<Vec<Shelf>>,
}

impl Store {
    pub fn open(disk: Arc<dyn Disk>) -> Fallible<Self> {
        let mut shelves: Vec<Shelf> = (0..PARTITIONS).map(|_| Shelf::default()).collect();
        disk.scan(Space::Rows, &[], &mut |place, piece| {
            let key = RowKey::from_bytes(place).ok_or_else(|| damaged("a row's key"))?;
            let shelf = &mut shelves[key.partition().index()];
            shelf.set(&key, Some(Summary::of_piece(place, piece)?.and(shelf.rows.get(&key).copied())));
            Ok(())
        })?;
        Ok(Self { disk, shelves: shelves.into() })
    }

    fn summary(&self, key: &RowKey) -> Option<Summary> {
        self.shelves.read()[key.partition().index()].rows.get(key).copied()
    }

    pub fn digest(&self, key: &RowKey) -> Option<u64> {
        self.summary(key).map(|summary| row_digest(key, summary.digest))
    }

    pub fn sum(&self, partition: Partition) -> u64 {
        self.shelves.read()[partition.index()].digest
    }

    pub fn digests(&self) -> Vec<PartitionDigest> {
        let shelves = self.shelves.read();
        let filled = Partition::all().zip(shelves.iter()).filter(|(_, shelf)| !shelf.rows.is_empty());
        filled.map(|(partition, shelf)| PartitionDigest(partition, shelf.digest, shelf.batches)).collect()
    }

    pub fn keys(&self, partitions: PartitionSet, batches_only: bool) -> Vec<(RowKey, u64)> {
        let shelves = self.shelves.read();
        let rows = partitions.iter().flat_map(|partition| &shelves[partition.index()].rows);
        let rows = rows.filter(|(key, _)| !batches_only || key.kind == Kind::Batch);
        rows.map(|(key, summary)| (key.clone(), row_digest(key, summary.digest))).collect()
    }

    pub fn holdings(&self, partitions: PartitionSet) -> Vec<Holding> {
        let shelves = self.shelves.read();
        partitions.iter().flat_map(|partition| shelves[partition.index()].vehicles.values().cloned()).collect()
    }

    /// The values of the pieces whose keys begin with `prefix`.
    pub fn values(&self, prefix: &[u8]) -> Fallible<Vec<Vec<u8>>> {
        let mut values = Vec::new();
        self.disk.scan(Space::Rows, prefix, &mut |_, piece| {
            values.push(piece.get(HEADER..).ok_or_else(|| damaged("a short row"))?.to_vec());
            Ok(())
        })?;
        Ok(values)
    }

    /// In order.
    pub fn fixes(&self, prefix: &[u8]) -> Fallible<Vec<Fix>> {
        let mut fixes = Vec::new();
        self.values(prefix)?
            .iter()
            .try_for_each(|value| chunk::decode(value, &mut fixes))
            .ok_or_else(|| damaged("fixes"))?;
        fixes.sort();
        Ok(fixes)
    }

    fn last_key(&self, vehicle: &Arc<str>, kind: Kind) -> Option<RowKey> {
        let key = |bound| RowKey { vehicle: vehicle.clone(), kind, time: bound, id: bound };
        let shelves = self.shelves.read();
        shelves[Partition::of(vehicle).index()].rows.range(key(0)..=key(i64::MAX)).next_back().map(|row| row.0.clone())
    }

    pub fn latest_fix(&self, vehicle: &Arc<str>) -> Fallible<Option<Fix>> {
        self.last_key(vehicle, Kind::Fixes).map_or(Ok(None), |key| Ok(self.fixes(&key.to_bytes())?.pop()))
    }

    /// Of the trips given as edges.
    pub fn latest_start(&self, vehicle: &Arc<str>) -> Option<i64> {
        self.last_key(vehicle, Kind::Trip).map(|key| key.time)
    }

    pub fn value(&self, key: &RowKey) -> Fallible<Option<Vec<u8>>> {
        match key.kind {
            Kind::Fixes => Ok(Some(self.fixes(&key.to_bytes())?)
                .filter(|fixes| !fixes.is_empty())
                .map(|fixes| chunk::encode(&fixes))),
            Kind::Trip | Kind::Batch => Ok(self.values(&key.to_bytes())?.pop()),
        }
    }

    /// Adds what is new and not forgotten. `live` is none for rows that are only being copied.
    pub fn merge(&self, rows: &[Row], view: &View, live: Option<bool>) -> Fallible<Edit> {
        let (mut edit, mut days) = (Edit::default(), BTreeMap::<&RowKey, Vec<Fix>>::new());
        for row @ Row { key, value } in rows {
            let mut fixes = checked(row)?;
            fixes.retain(|fix| !view.forgets(&key.vehicle, fix.time));
            if key.kind == Kind::Fixes {
                days.entry(key).or_default().append(&mut fixes);
            } else if !view.forgets(&key.vehicle, key.time) && self.summary(key).is_none() {
                edit.append(key, None, [digest(value), 0, 0], value)?;
            }
        }
        for (key, mut fixes) in days {
            fixes.sort();
            fixes.dedup();
            edit.live.extend(live.map(|live| (key.vehicle.clone(), live)));
            let before = self.summary(key);
            let crowded = before.filter(|before| before.is_crowded(key));
            if crowded.is_some() || before.zip(fixes.first()).is_some_and(|(before, first)| first.time <= before.latest)
            {
                let stored = self.fixes(&key.to_bytes())?;
                fixes.retain(|fix| stored.binary_search(fix).is_err());
                if let Some(before) = crowded {
                    fixes.extend(stored);
                    fixes.sort();
                    edit.replace(key, before, &fixes)?;
                    continue;
                }
            }
            edit.append_fixes(key, before, &fixes)?;
        }
        Ok(edit)
    }

    /// Removes all that `view` forgets of a vehicle.
    pub fn forget(&self, vehicle: &str, view: &View, edit: &mut Edit) -> Fallible<()> {
        for (key, summary) in self.summaries(Partition::of(vehicle)).iter().filter(|(key, _)| *key.vehicle == *vehicle)
        {
            if key.kind == Kind::Fixes {
                let mut fixes = self.fixes(&key.to_bytes())?;
                fixes.retain(|fix| !view.forgets(vehicle, fix.time));
                edit.replace(key, *summary, &fixes)?;
            } else if view.forgets(vehicle, key.time) {
                edit.replace(key, *summary, &[])?;
            }
        }
        Ok(())
    }

    pub fn clear(&self, partition: Partition, edit: &mut Edit) -> Fallible<()> {
        self.summaries(partition).iter().try_for_each(|(key, summary)| edit.replace(key, *summary, &[]))
    }

    fn summaries(&self, partition: Partition) -> BTreeMap<RowKey, Summary> {
        self.shelves.read()[partition.index()].rows.clone()
    }

    /// Returns once the changes are synced.
    pub fn apply(&self, edit: Edit) -> Fallible<()> {
        if !edit.changes.is_empty() {
            self.disk.commit(edit.changes, true)?;
        }
        let mut shelves = self.shelves.write();
        edit.summaries.iter().for_each(|(key, summary)| shelves[key.partition().index()].set(key, *summary));
        for (vehicle, live) in edit.live {
            shelves[Partition::of(&vehicle).index()].vehicles.entry(vehicle).and_modify(|holding| holding.live = live);
        }
        Ok(())
    }
}
