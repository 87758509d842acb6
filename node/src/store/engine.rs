//! The key-value store, on fjall.

use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use cluster::{Change, Disk, Fallible, Space, Visitor};
use fjall::{Database, Keyspace, KeyspaceCreateOptions, PersistMode};
use parking_lot::{Mutex, RwLock};
use protocol::Refusal;

use super::snapshot;

/// In the order of [`Space`].
const SPACES: [&str; 4] = ["meta", "rows", "frames", "files"];
/// Also bounds the journal that a restart replays.
const MEMTABLE_BYTES: u64 = 16 << 20;

struct Open {
    spaces: Vec<Keyspace>,
    database: Database,
}

impl Open {
    fn at(path: &Path) -> fjall::Result<Self> {
        let database = Database::builder(path).worker_threads(1).max_journaling_size(64 << 20).open()?;
        let space =
            |name| database.keyspace(name, || KeyspaceCreateOptions::default().max_memtable_size(MEMTABLE_BYTES));
        Ok(Self { spaces: SPACES.into_iter().map(space).collect::<Result<_, _>>()?, database })
    }
}

pub struct Engine {
    path: PathBuf,
    /// None only after a scrub that could not open its copy.
    open: RwLock<Option<Open>>,
    writing: Mutex<()>,
}

fn failed(error: impl Into<fjall::Error>) -> Refusal {
    Refusal::Disk(match error.into() {
        fjall::Error::Poisoned => "a write failed (is the disk full?); mend the cause and restart the node".into(),
        fjall::Error::Io(cause) => cause.to_string(),
        other => other.to_string(),
    })
}

impl Engine {
    pub fn open(path: PathBuf) -> Fallible<Self> {
        finish_scrub(&path).map_err(failed)?;
        Ok(Self { open: Some(Open::at(&path).map_err(failed)?).into(), path, writing: Mutex::default() })
    }

    fn snapshot_path(&self) -> PathBuf {
        self.path.with_file_name("snapshot")
    }

    fn with<T>(&self, work: impl FnOnce(&Open) -> Fallible<T>) -> Fallible<T> {
        work(self.open.read().as_ref().ok_or_else(|| failed(fjall::Error::Poisoned))?)
    }
}

/// A copy is made as `.copy` and is whole once it is called `.whole`.
fn finish_scrub(path: &Path) -> io::Result<()> {
    let remove = |path: &Path| if path.exists() { fs::remove_dir_all(path) } else { Ok(()) };
    remove(&path.with_extension("copy"))?;
    if path.with_extension("whole").exists() {
        remove(path)?;
        fs::rename(path.with_extension("whole"), path)?;
        sync_parent(path)?;
    }
    Ok(())
}

fn sync_parent(path: &Path) -> io::Result<()> {
    fs::File::open(path.parent().unwrap_or(path))?.sync_all()
}

impl Disk for Engine {
    fn get(&self, space: Space, key: &[u8]) -> Fallible<Option<Vec<u8>>> {
        self.with(|open| Ok(open.spaces[space as usize].get(key).map_err(failed)?.map(|value| value.to_vec())))
    }

    fn scan(&self, space: Space, prefix: &[u8], visit: &mut Visitor) -> Fallible<()> {
        self.with(|open| {
            let mut pairs = open.spaces[space as usize].prefix(prefix).map(|pair| pair.into_inner().map_err(failed));
            pairs.try_for_each(|pair| pair.and_then(|(key, value)| visit(&key, &value)))
        })
    }

    fn commit(&self, changes: Vec<Change>, synced: bool) -> Fallible<()> {
        let _writing = self.writing.lock();
        self.with(|open| {
            let mode = if synced { PersistMode::SyncData } else { PersistMode::Buffer };
            let mut batch = open.database.batch().durability(Some(mode));
            for (space, key, value) in changes {
                match value {
                    Some(value) => batch.insert(&open.spaces[space as usize], key, value),
                    None => batch.remove(&open.spaces[space as usize], key),
                }
            }
            batch.commit().map_err(failed)
        })
    }

    fn save_snapshot(&self, write: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        snapshot::save(&self.snapshot_path(), write)
    }

    fn snapshot(&self) -> io::Result<Box<dyn Read>> {
        snapshot::open(&self.snapshot_path())
    }

    /// Deleted bytes linger in the journal and in old tables, so what is live is copied to a new store.
    fn scrub(&self) -> Fallible<()> {
        let _writing = self.writing.lock();
        snapshot::remove(&self.snapshot_path()).map_err(failed)?;
        let copy_all = |open: &Open| -> fjall::Result<()> {
            finish_scrub(&self.path)?;
            let copy = Open::at(&self.path.with_extension("copy"))?;
            for (from, to) in open.spaces.iter().zip(&copy.spaces) {
                let mut tables = to.start_ingestion()?;
                from.iter().try_for_each(|pair| pair.into_inner().and_then(|(key, value)| tables.write(key, value)))?;
                tables.finish()?;
            }
            copy.database.persist(PersistMode::SyncAll)
        };
        self.with(|open| copy_all(open).map_err(failed))?;
        let mut open = self.open.write();
        *open = None;
        fs::rename(self.path.with_extension("copy"), self.path.with_extension("whole")).map_err(failed)?;
        sync_parent(&self.path).and_then(|()| finish_scrub(&self.path)).map_err(failed)?;
        *open = Some(Open::at(&self.path).map_err(failed)?);
        Ok(())
    }

    fn bytes(&self) -> u64 {
        // The journal is a sparse file, so its length says little.
        let entries = [&self.path, &self.snapshot_path()].map(walkdir::WalkDir::new).into_iter().flatten();
        entries.filter_map(|entry| Some(entry.ok()?.path().metadata().ok()?.blocks() * 512)).sum()
    }
}
