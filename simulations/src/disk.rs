//! A disk in memory that loses what was not synced, and can be full.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::sync::Arc;

use cluster::{Change, Disk, Fallible, Space, Visitor};
use parking_lot::Mutex;
use protocol::Refusal;

#[derive(Default)]
pub struct Platter {
    pub data: BTreeMap<(Space, Vec<u8>), Vec<u8>>,
    /// For each commit since the last sync, the changes that undo it.
    unsynced: Vec<Vec<Change>>,
    /// Outlives a crash, so it may be newer than the rest.
    snapshot: Vec<u8>,
    /// Raised by a crash, which cuts off the handles from before.
    life: u64,
    pub full: bool,
}

impl Platter {
    fn apply(&mut self, changes: Vec<Change>) -> Vec<Change> {
        let undo = |(space, key, value): Change| match value {
            Some(value) => (space, key.clone(), self.data.insert((space, key), value)),
            None => (space, key.clone(), self.data.remove(&(space, key))),
        };
        let mut undo: Vec<_> = changes.into_iter().map(undo).collect();
        undo.reverse();
        undo
    }

    /// Any number of the latest unsynced commits are lost.
    pub fn crash(&mut self, rng: &mut fastrand::Rng) {
        let lost = self.unsynced.split_off(rng.usize(..=self.unsynced.len()));
        lost.into_iter().rev().for_each(|undo| drop(self.apply(undo)));
        self.unsynced.clear();
        self.life += 1;
    }
}

pub struct Handle(Arc<Mutex<Platter>>, u64);

impl Handle {
    pub fn new(platter: &Arc<Mutex<Platter>>) -> Self {
        Self(platter.clone(), platter.lock().life)
    }
}

impl Disk for Handle {
    fn get(&self, space: Space, key: &[u8]) -> Fallible<Option<Vec<u8>>> {
        Ok(self.0.lock().data.get(&(space, key.to_vec())).cloned())
    }

    fn scan(&self, space: Space, prefix: &[u8], visit: &mut Visitor) -> Fallible<()> {
        let platter = self.0.lock();
        let found = platter
            .data
            .range((space, prefix.to_vec())..)
            .take_while(|((at, key), _)| *at == space && key.starts_with(prefix));
        let found: Vec<_> = found.map(|((_, key), value)| (key.clone(), value.clone())).collect();
        drop(platter);
        found.iter().try_for_each(|(key, value)| visit(key, value))
    }

    fn commit(&self, changes: Vec<Change>, synced: bool) -> Fallible<()> {
        let mut platter = self.0.lock();
        if platter.full || platter.life != self.1 {
            return Err(Refusal::Disk("no space left".into()));
        }
        let undo = platter.apply(changes);
        if synced {
            platter.unsynced.clear()
        } else {
            platter.unsynced.push(undo)
        }
        Ok(())
    }

    fn save_snapshot(&self, write: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let mut snapshot = Vec::new();
        write(&mut snapshot)?;
        self.commit(Vec::new(), false).map_err(io::Error::other)?;
        self.0.lock().snapshot = snapshot;
        Ok(())
    }

    fn snapshot(&self) -> io::Result<Box<dyn Read>> {
        Ok(Box::new(io::Cursor::new(self.0.lock().snapshot.clone())))
    }

    fn scrub(&self) -> Fallible<()> {
        self.commit(Vec::new(), true).map(|()| self.0.lock().snapshot.clear())
    }

    fn bytes(&self) -> u64 {
        self.0.lock().data.values().map(|value| value.len() as u64).sum()
    }
}
