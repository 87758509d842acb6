//! The file that lets a node start without counting again.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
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
    Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, zstd::Decoder::new(File::open(path)?)?)))
}

pub fn remove(path: &Path) -> io::Result<()> {
    if path.exists() { fs::remove_file(path) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_or_short_snapshot_is_not_read() {
        let (file, text) = (tempfile::NamedTempFile::new().unwrap(), "counts that are worth keeping");
        let read = || open(file.path()).and_then(io::read_to_string).ok();
        save(file.path(), &|out| out.write_all(text.as_bytes())).unwrap();
        assert_eq!(read().as_deref(), Some(text));
        let whole = fs::read(file.path()).unwrap();
        for at in whole.len() - text.len()..whole.len() {
            for damaged in [whole[..at].to_vec(), [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat()] {
                fs::write(file.path(), damaged).unwrap();
                assert_eq!(read(), None);
            }
        }
    }
}
