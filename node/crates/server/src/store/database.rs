//! One open fjall database, with a keyspace for each space.

use std::path::Path;

use cluster::{Change, Fallible, Space};
use fjall::{CompressionType, Keyspace, KeyspaceCreateOptions, PersistMode};
use protocol::Refusal;

/// Also bounds the journal that a restart replays.
const MEMTABLE_BYTES: u64 = 16 << 20;
const JOURNAL_BYTES: u64 = 64 << 20;
/// It keeps at most so many files open.
const OPEN_FILES: usize = 96;
/// A copy looks at the free room after so many bytes.
const BYTES_PER_LOOK: usize = 1 << 20;

pub struct Database {
    spaces: Vec<Keyspace>,
    database: fjall::Database,
}

pub fn failed(error: impl Into<fjall::Error>) -> Refusal {
    Refusal::Disk(match error.into() {
        fjall::Error::Poisoned => "a write failed, for the cause that the node's log gives; is the disk full?".into(),
        fjall::Error::Io(cause) => cause.to_string(),
        other => other.to_string(),
    })
}

impl Database {
    pub fn open(path: &Path) -> Fallible<Self> {
        let builder = fjall::Database::builder(path).worker_threads(1).max_journaling_size(JOURNAL_BYTES);
        // What is stored is packed already.
        let builder = builder.journal_compression(CompressionType::None);
        let database = builder.max_cached_files(Some(OPEN_FILES)).open().map_err(failed)?;
        let options = || KeyspaceCreateOptions::default().max_memtable_size(MEMTABLE_BYTES);
        let spaces: fjall::Result<_> =
            Space::ALL.iter().map(|space| database.keyspace(space.name(), options)).collect();
        let opened = Self { spaces: spaces.map_err(failed)?, database };
        if opened.database.journal_count() > 1 {
            Space::ALL.into_iter().try_for_each(|space| opened.release_journals(space))?;
        }
        Ok(opened)
    }

    pub fn get(&self, space: Space, key: &[u8]) -> Fallible<Option<Vec<u8>>> {
        Ok(self.space(space).get(key).map_err(failed)?.map(|value| value.to_vec()))
    }

    pub fn clear(&self, space: Space) -> Fallible<()> {
        if self.space(space).is_empty().map_err(failed)? {
            return Ok(());
        }
        self.space(space).clear().map_err(failed)?;
        self.release_journals(space)
    }

    /// fjall deletes a journal only once each keyspace in it has flushed something later. One that was cleared has
    /// nothing to flush, and would keep every journal for good. So it is given a deletion.
    fn release_journals(&self, space: Space) -> Fallible<()> {
        let keyspace = self.space(space);
        if keyspace.is_empty().map_err(failed)? {
            keyspace.remove("nothing").and_then(|()| keyspace.rotate_memtable_and_wait()).map_err(failed)?;
        }
        Ok(())
    }

    pub fn space(&self, space: Space) -> &Keyspace {
        &self.spaces[space as usize]
    }

    pub fn commit(&self, changes: Vec<Change>, synced: bool) -> Fallible<()> {
        let mode = if synced { PersistMode::SyncData } else { PersistMode::Buffer };
        let mut batch = self.database.batch().durability(Some(mode));
        for Change { space, key, value } in changes {
            match value {
                Some(value) => batch.insert(self.space(space), key, value),
                None => batch.remove(self.space(space), key),
            }
        }
        batch.commit().map_err(failed)
    }

    /// Has what waits in memory written to tables.
    pub fn flush(&self) -> Fallible<()> {
        self.spaces.iter().try_for_each(|keyspace| keyspace.rotate_memtable().map(drop)).map_err(failed)
    }

    pub fn cached_bytes(&self) -> u64 {
        self.database.cache_size() + self.database.write_buffer_size()
    }

    pub fn sync(&self) -> Fallible<()> {
        self.database.persist(PersistMode::SyncAll).map_err(failed)
    }

    /// Copies what is live into an empty database. Stops, and says false, once there is no more room.
    pub fn copy_into(&self, copy: &Self, has_room: &dyn Fn() -> bool) -> Fallible<bool> {
        let mut bytes = 0;
        for (from, to) in self.spaces.iter().zip(&copy.spaces) {
            let mut tables = to.start_ingestion().map_err(failed)?;
            for pair in from.iter() {
                let (key, value) = pair.into_inner().map_err(failed)?;
                bytes += key.len() + value.len();
                if bytes > BYTES_PER_LOOK {
                    bytes = 0;
                    if !has_room() {
                        return Ok(false);
                    }
                }
                tables.write(key, value).map_err(failed)?;
            }
            tables.finish().map_err(failed)?;
        }
        Ok(true)
    }
}
