//! Replaces the store's folder by a copy, so that a crash at any point leaves one whole store.
//!
//! The copy is made as `.copy`, and is the store from the moment that it is called `.whole`.

use std::path::{Path, PathBuf};
use std::{fs, io};

pub fn copy_path(store: &Path) -> PathBuf {
    store.with_extension("copy")
}

pub fn begin(store: &Path) -> io::Result<()> {
    fs::rename(copy_path(store), store.with_extension("whole"))?;
    sync_parent(store)
}

/// Does nothing unless a swap has begun. It deletes nothing large, so it is quick.
pub fn finish(store: &Path) -> io::Result<()> {
    let whole = store.with_extension("whole");
    if !whole.exists() {
        return Ok(());
    }
    if store.exists() {
        remove(&store.with_extension("old"))?;
        fs::rename(store, store.with_extension("old"))?;
    }
    fs::rename(whole, store)?;
    sync_parent(store)
}

/// The store that was replaced, or a copy that was never finished.
pub fn remove_leftovers(store: &Path) -> io::Result<()> {
    remove(&copy_path(store))?;
    remove(&store.with_extension("old"))
}

fn remove(folder: &Path) -> io::Result<()> {
    if folder.exists() { fs::remove_dir_all(folder) } else { Ok(()) }
}

fn sync_parent(path: &Path) -> io::Result<()> {
    fs::File::open(path.parent().unwrap_or(path))?.sync_all()
}
