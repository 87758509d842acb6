//! Bytes on a disk.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// By a file or a folder. The journal is a sparse file, so lengths would say little.
pub fn used(path: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(path).into_iter();
    entries.filter_map(|entry| Some(entry.ok()?.path().metadata().ok()?.blocks() * 512)).sum()
}

/// On the file system of a path.
pub fn free(path: &Path) -> io::Result<u64> {
    let system = rustix::fs::statvfs(path)?;
    Ok(system.f_bavail * system.f_frsize)
}
