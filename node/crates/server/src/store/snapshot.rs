//! The file that lets a node start without counting again.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

const BUFFER_BYTES: usize = 1 << 17;
/// Speed matters more than size.
const LEVEL: i32 = -20;

/// A file that was cut short or changed fails its checksum.
pub fn save(path: &Path, write: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let attempt = || {
        let mut packer = zstd::Encoder::new(File::create(path)?, LEVEL)?;
        packer.include_checksum(true)?;
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, packer);
        write(&mut out)?;
        out.into_inner()?.finish().map(drop)
    };
    attempt().or_else(|cause| remove(path).and(Err(cause)))
}

pub fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    Ok(Box::new(zstd::Decoder::new(File::open(path)?)?))
}

pub fn remove(path: &Path) -> io::Result<()> {
    if path.exists() { fs::remove_file(path) } else { Ok(()) }
}
