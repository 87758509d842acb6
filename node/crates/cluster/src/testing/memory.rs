//! A disk in memory that loses what was not synced, and can be full or damaged.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::sync::Arc;

use parking_lot::Mutex;
use protocol::Refusal;

use crate::records::Fallible;
use crate::store::disk::{Change, Disk, Space, Visitor};

#[derive(Default)]
struct Platter {
    data: BTreeMap<(Space, Vec<u8>), Vec<u8>>,
    bytes: u64,
    /// For each commit since the last sync, the changes that undo it.
    unsynced: Vec<Vec<Change>>,
    /// Outlives a crash, so it may be newer than the rest.
    snapshot: Vec<u8>,
    /// Raised by a crash, which cuts off the handles from before.
    life: u64,
    /// How many more commits it has room for; none where there is no end.
    room: Option<u64>,
    has_refused: bool,
    is_stalled: bool,
    syncs: u64,
    scrubs: u64,
    snapshots: u64,
    moved_bytes: u64,
}

impl Platter {
    fn apply(&mut self, changes: Vec<Change>) -> Vec<Change> {
        let mut undo = Vec::new();
        for Change { space, key, value } in changes {
            let size = |value: &Option<Vec<u8>>| value.as_ref().map_or(0, |value| (key.len() + value.len()) as u64);
            self.bytes += size(&value);
            self.moved_bytes += size(&value);
            let before = match value {
                Some(value) => self.data.insert((space, key.clone()), value),
                None => self.data.remove(&(space, key.clone())),
            };
            self.bytes -= size(&before);
            undo.push(Change { space, key, value: before });
        }
        undo.reverse();
        undo
    }

    fn undo_unsynced_from(&mut self, first: usize) {
        for undo in self.unsynced.split_off(first).into_iter().rev() {
            self.apply(undo);
        }
        self.unsynced.clear();
    }
}

/// A copy is another handle on the same disk.
#[derive(Clone, Default)]
pub struct MemoryDisk {
    platter: Arc<Mutex<Platter>>,
    life: u64,
}

impl MemoryDisk {
    /// Any number of the latest unsynced commits are lost, and no handle from before can write.
    pub fn crash(&self, rng: &mut fastrand::Rng) {
        let mut platter = self.platter.lock();
        let kept = rng.usize(..=platter.unsynced.len());
        platter.undo_unsynced_from(kept);
        platter.life += 1;
        platter.has_refused = false;
    }

    pub fn reopened(&self) -> Self {
        Self { platter: self.platter.clone(), life: self.platter.lock().life }
    }

    pub fn set_full(&self, is_full: bool) {
        let mut platter = self.platter.lock();
        platter.room = is_full.then_some(0);
        platter.has_refused &= is_full;
    }

    /// Only what it says of itself changes. Whoever steps the owners holds them up.
    pub fn set_stalled(&self, is_stalled: bool) {
        self.platter.lock().is_stalled = is_stalled;
    }

    /// Whether a commit has failed since it filled, and since the last crash.
    pub fn has_refused(&self) -> bool {
        self.platter.lock().has_refused
    }

    pub fn fill_after(&self, commits: u64) {
        self.platter.lock().room = Some(commits);
    }

    /// Flips a bit in one value of a space, and gives its key.
    pub fn damage(&self, space: Space, rng: &mut fastrand::Rng) -> Option<Vec<u8>> {
        let mut platter = self.platter.lock();
        let values: Vec<_> = platter.data.iter_mut().filter(|((at, _), _)| *at == space).collect();
        let ((_, key), value) = rng.choice(values)?;
        *value.first_mut()? ^= 1;
        Some(key.clone())
    }

    pub fn syncs(&self) -> u64 {
        self.platter.lock().syncs
    }

    pub fn scrubs(&self) -> u64 {
        self.platter.lock().scrubs
    }

    pub fn snapshots(&self) -> u64 {
        self.platter.lock().snapshots
    }

    /// All that was ever read or written.
    pub fn moved_bytes(&self) -> u64 {
        self.platter.lock().moved_bytes
    }

    fn check_room(&self, platter: &Platter) -> Fallible<()> {
        let can_write = platter.room != Some(0) && platter.life == self.life;
        if can_write { Ok(()) } else { Err(Refusal::Disk("no space left".into())) }
    }
}

impl Disk for MemoryDisk {
    fn get(&self, space: Space, key: &[u8]) -> Fallible<Option<Vec<u8>>> {
        let mut platter = self.platter.lock();
        let value = platter.data.get(&(space, key.to_vec())).cloned();
        platter.moved_bytes += value.as_ref().map_or(0, |value| value.len() as u64);
        Ok(value)
    }

    fn scan_from(&self, space: Space, prefix: &[u8], from: &[u8], visit: &mut Visitor) -> Fallible<()> {
        let platter = self.platter.lock();
        let later = platter.data.range((space, from.to_vec())..);
        let found = later.take_while(|((at, key), _)| *at == space && key.starts_with(prefix));
        let found: Vec<_> = found.map(|((_, key), value)| (key.clone(), value.clone())).collect();
        drop(platter);
        for (key, value) in found {
            self.platter.lock().moved_bytes += value.len() as u64;
            if visit(&key, &value)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    fn commit(&self, changes: Vec<Change>, synced: bool) -> Fallible<()> {
        let mut platter = self.platter.lock();
        platter.has_refused |= platter.room == Some(0) && platter.life == self.life;
        self.check_room(&platter)?;
        platter.room = platter.room.map(|commits| commits - 1);
        let undo = platter.apply(changes);
        platter.unsynced.push(undo);
        if synced {
            platter.unsynced.clear();
            platter.syncs += 1;
        }
        Ok(())
    }

    fn is_stalled(&self) -> bool {
        self.platter.lock().is_stalled
    }

    fn clear(&self, space: Space) -> Fallible<()> {
        let platter = self.platter.lock();
        let keys = platter.data.keys().filter(|(at, _)| *at == space);
        let changes: Vec<_> = keys.map(|(_, key)| Change::delete(space, key.clone())).collect();
        drop(platter);
        if changes.is_empty() { Ok(()) } else { self.commit(changes, true) }
    }

    fn recover(&self) -> Fallible<()> {
        let mut platter = self.platter.lock();
        self.check_room(&platter)?;
        platter.undo_unsynced_from(0);
        Ok(())
    }

    fn save_snapshot(&self, write: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let mut snapshot = Vec::new();
        write(&mut snapshot)?;
        let mut platter = self.platter.lock();
        self.check_room(&platter).map_err(io::Error::other)?;
        platter.snapshot = snapshot;
        platter.snapshots += 1;
        Ok(())
    }

    fn snapshot(&self) -> io::Result<Box<dyn Read>> {
        Ok(Box::new(io::Cursor::new(self.platter.lock().snapshot.clone())))
    }

    fn remove_snapshot(&self) -> io::Result<()> {
        let mut platter = self.platter.lock();
        if platter.life == self.life {
            platter.snapshot.clear();
        }
        Ok(())
    }

    fn scrub(&self) -> Fallible<bool> {
        self.commit(Vec::new(), true)?;
        self.platter.lock().scrubs += 1;
        Ok(true)
    }

    fn cached_bytes(&self) -> u64 {
        0
    }

    fn bytes(&self) -> u64 {
        self.platter.lock().bytes
    }
}
