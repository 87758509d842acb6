//! The file that `backup` writes. This layout is released.
//!
//! It begins with the line `wayahead backup 1`, whose number is its version. Frames follow, each with four bytes of length, a
//! [`BackupPart`] as MessagePack, and eight bytes of a checksum that covers all frames so far. Numbers are little-endian. The first
//! part is the `Head`, and the last is `End`.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Read, Write};

use protocol::{Digest, Erasure, Row, Settings, VehicleId, decode, digest, encode};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::closure::Closures;

const FIRST_WORDS: &str = "wayahead backup ";
const VERSION: u32 = 1;
const LARGEST_FRAME: u32 = 512 << 20;

/// All that the cluster table says, but for its members and its weights.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Head {
    pub settings: Settings,
    pub timezone: String,
    pub keep_days: u32,
    pub expired: Erasure,
    pub forgotten: BTreeMap<VehicleId, Erasure>,
    pub closures: Closures,
    /// The ids of the files that follow.
    pub roads: Option<String>,
    pub zones: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum BackupPart {
    Head(Head),
    /// These two are as the store has them.
    Roads(ByteBuf),
    Zones {
        name: String,
        packed: ByteBuf,
    },
    /// Of fixes, given trips and destinations.
    Rows(Vec<Row>),
    End,
}

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error("it is not a backup of wayahead")]
    NotABackup,
    #[error("it is a backup of version {0}, which needs a later release")]
    Newer(u32),
    #[error("it is cut off after {0} bytes")]
    CutOff(u64),
    #[error("it is damaged, in the part at byte {0}")]
    Damaged(u64),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub struct BackupWriter<W> {
    out: W,
    checksum: Digest,
}

impl<W: Write> BackupWriter<W> {
    pub fn new(mut out: W) -> io::Result<Self> {
        writeln!(out, "{FIRST_WORDS}{VERSION}")?;
        Ok(Self { out, checksum: Digest::ZERO })
    }

    pub fn add(&mut self, part: &BackupPart) -> io::Result<()> {
        let bytes = encode(part);
        self.checksum = self.checksum.then(digest(&bytes).0);
        self.out.write_all(&(bytes.len() as u32).to_le_bytes())?;
        self.out.write_all(&bytes)?;
        self.out.write_all(&self.checksum.0.to_le_bytes())
    }
}

pub struct BackupReader<R> {
    input: R,
    checksum: Digest,
    bytes_read: u64,
}

impl<R: BufRead> BackupReader<R> {
    pub fn new(mut input: R) -> Result<Self, BackupError> {
        const LONGEST_LINE: u64 = 32;
        let mut line = Vec::new();
        input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)?;
        let version =
            str::from_utf8(&line).ok().and_then(|line| line.strip_prefix(FIRST_WORDS)?.trim_end().parse().ok());
        match version.ok_or(BackupError::NotABackup)? {
            VERSION => Ok(Self { input, checksum: Digest::ZERO, bytes_read: line.len() as u64 }),
            other => Err(BackupError::Newer(other)),
        }
    }

    fn take(&mut self, length: u32) -> Result<Vec<u8>, BackupError> {
        let mut bytes = Vec::new();
        self.bytes_read += self.input.by_ref().take(length.into()).read_to_end(&mut bytes)? as u64;
        if bytes.len() == length as usize { Ok(bytes) } else { Err(BackupError::CutOff(self.bytes_read)) }
    }

    /// None at its end.
    pub fn next_part(&mut self) -> Result<Option<BackupPart>, BackupError> {
        let start = self.bytes_read;
        let length = self.take(4)?.try_into().map_or(u32::MAX, u32::from_le_bytes);
        if length > LARGEST_FRAME {
            return Err(BackupError::Damaged(start));
        }
        let bytes = self.take(length)?;
        self.checksum = self.checksum.then(digest(&bytes).0);
        if self.take(8)? != self.checksum.0.to_le_bytes() {
            return Err(BackupError::Damaged(start));
        }
        match decode(&bytes).map_err(|_| BackupError::Damaged(start))? {
            BackupPart::End if self.input.fill_buf()?.is_empty() => Ok(None),
            BackupPart::End => Err(BackupError::Damaged(self.bytes_read)),
            part => Ok(Some(part)),
        }
    }
}
