//! The key-value store, on fjall.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::ops::Bound;
use std::path::PathBuf;

use cluster::{Change, Disk, Fallible, Space, Visitor};
use parking_lot::{Mutex, RwLock};
use protocol::Refusal;

use super::database::{Database, failed};
use super::stall::StallWatch;
use super::{room, snapshot, swap};

/// A disk that has failed is tried again once it has so much room.
const ROOM_TO_RECOVER: u64 = 2 << 20;
/// A scrub leaves at least so much free, or an eighth of the store if that is more.
const LEAST_RESERVE: u64 = 8 << 20;
/// It makes its copy catch up so many times before it stops commits to do so a last time.
const CATCH_UPS: usize = 3;

/// The keys that were changed since the copy which a scrub is making last caught up.
type Backlog = BTreeSet<(Space, Vec<u8>)>;

pub struct Engine {
    path: PathBuf,
    /// None after it could not be opened again. Locked for writing only to be replaced.
    database: RwLock<Option<Database>>,
    /// Held during every commit. None unless a scrub goes on.
    backlog: Mutex<Option<Backlog>>,
    stalls: StallWatch,
}

impl Engine {
    pub fn open(path: PathBuf) -> Fallible<Self> {
        swap::finish(&path).and_then(|()| swap::remove_leftovers(&path)).map_err(failed)?;
        Ok(Self {
            database: Some(Database::open(&path)?).into(),
            path,
            backlog: Mutex::default(),
            stalls: StallWatch::default(),
        })
    }

    fn snapshot_path(&self) -> PathBuf {
        self.path.with_file_name("snapshot")
    }

    /// Never waits for one who only waits to replace the database.
    fn with<T>(&self, work: impl FnOnce(&Database) -> Fallible<T>) -> Fallible<T> {
        let database = self.database.read_recursive();
        work(database.as_ref().ok_or_else(|| Refusal::Disk("the store could not be opened again".into()))?)
    }

    fn catch_up(&self, copy: &Database, database: &Database) -> Fallible<()> {
        let backlog = self.backlog.lock().as_mut().map(std::mem::take).ok_or(Refusal::Busy)?;
        for (space, key) in backlog {
            let value = database.get(space, &key)?;
            copy.commit(vec![Change { space, key, value }], false)?;
        }
        Ok(())
    }

    /// Says false if the room ran short.
    fn copy_and_swap(&self, reserve: u64) -> Fallible<bool> {
        let copy = Database::open(&swap::copy_path(&self.path))?;
        let has_room = || room::free(&self.path).is_ok_and(|free| free >= reserve);
        if !self.with(|database| database.copy_into(&copy, &has_room))? {
            return Ok(false);
        }
        for _ in 0..CATCH_UPS {
            self.with(|database| self.catch_up(&copy, database))?;
            copy.sync()?;
        }
        let mut database = self.database.write();
        self.catch_up(&copy, database.as_ref().ok_or(Refusal::Busy)?)?;
        copy.sync()?;
        drop(copy);
        *database = None;
        swap::begin(&self.path).and_then(|()| swap::finish(&self.path)).map_err(failed)?;
        *database = Some(Database::open(&self.path)?);
        Ok(true)
    }
}

impl Disk for Engine {
    fn get(&self, space: Space, key: &[u8]) -> Fallible<Option<Vec<u8>>> {
        self.with(|database| database.get(space, key))
    }

    fn scan_from(&self, space: Space, prefix: &[u8], from: &[u8], visit: &mut Visitor) -> Fallible<()> {
        let (_, end) = fjall::util::prefix_to_range(prefix);
        self.with(|database| {
            for pair in database.space(space).range((Bound::Included(from.into()), end)) {
                let (key, value) = pair.into_inner().map_err(failed)?;
                if visit(&key, &value)?.is_break() {
                    break;
                }
            }
            Ok(())
        })
    }

    fn commit(&self, changes: Vec<Change>, synced: bool) -> Fallible<()> {
        let _watched = self.stalls.watch(changes.iter().flat_map(|change| &change.value).map(Vec::len).sum());
        self.with(|database| {
            let mut backlog = self.backlog.lock();
            if let Some(backlog) = &mut *backlog {
                backlog.extend(changes.iter().map(|change| (change.space, change.key.clone())));
            }
            database.commit(changes, synced).inspect_err(|_| *backlog = None)
        })
    }

    fn is_stalled(&self) -> bool {
        self.stalls.is_stalled()
    }

    fn clear(&self, space: Space) -> Fallible<()> {
        self.with(|database| database.clear(space))
    }

    /// After one failed write, fjall takes no more until it is opened again.
    fn recover(&self) -> Fallible<()> {
        let folder = self.path.parent().unwrap_or(&self.path);
        if room::free(folder).map_err(failed)? < ROOM_TO_RECOVER {
            return Err(Refusal::Disk("the disk is full".into()));
        }
        let mut database = self.database.write();
        *self.backlog.lock() = None;
        *database = None;
        swap::finish(&self.path).map_err(failed)?;
        let reopened = database.insert(Database::open(&self.path)?);
        reopened.commit(vec![Change::delete(Space::Meta, *b"probe")], true)
    }

    fn save_snapshot(&self, write: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        // A snapshot follows a large change, after which the node may rest for long.
        self.with(Database::flush).map_err(io::Error::other)?;
        snapshot::save(&self.snapshot_path(), write)
    }

    fn snapshot(&self) -> io::Result<Box<dyn Read>> {
        snapshot::open(&self.snapshot_path())
    }

    fn remove_snapshot(&self) -> io::Result<()> {
        snapshot::remove(&self.snapshot_path())
    }

    /// Deleted bytes linger in the journal and in old tables, so what is live is copied to a new store.
    fn scrub(&self) -> Fallible<bool> {
        let size = room::used(&self.path);
        let reserve = LEAST_RESERVE.max(size / 8);
        if room::free(&self.path).map_err(failed)? < size + reserve {
            return Ok(false);
        }
        *self.backlog.lock() = Some(Backlog::default());
        let outcome = self.copy_and_swap(reserve);
        *self.backlog.lock() = None;
        swap::remove_leftovers(&self.path).map_err(failed).and(outcome)
    }

    fn cached_bytes(&self) -> u64 {
        self.with(|database| Ok(database.cached_bytes())).unwrap_or_default()
    }

    fn bytes(&self) -> u64 {
        room::used(&self.path) + room::used(&self.snapshot_path())
    }
}
