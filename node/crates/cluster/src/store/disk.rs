//! The ordered key-value store under a node.

use std::io::{self, Read, Write};
use std::ops::ControlFlow;

use crate::records::Fallible;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Space {
    /// The keys of [`meta`].
    Meta,
    /// Road maps and zone sets.
    Files,
    /// The Writer's rows, in segments.
    Segments,
    /// The Counter's copy of every batch. Peers can give them again.
    Counted,
    /// Of the copies that changed since the snapshot, what they were then.
    AtSnapshot,
    /// Of store format 1. Empty once it is migrated.
    OldRows,
    OldFrames,
    /// By run and number, the key of the row that has an event.
    Log,
}

impl Space {
    pub const ALL: [Self; 8] = [
        Self::Meta,
        Self::Files,
        Self::Segments,
        Self::Counted,
        Self::AtSnapshot,
        Self::OldRows,
        Self::OldFrames,
        Self::Log,
    ];

    /// The names are stored.
    pub fn name(self) -> &'static str {
        match self {
            Self::Meta => "meta",
            Self::Files => "files",
            Self::Segments => "pieces",
            Self::Counted => "counted",
            Self::AtSnapshot => "at-snapshot",
            Self::OldRows => "rows",
            Self::OldFrames => "frames",
            Self::Log => "log",
        }
    }
}

pub(crate) mod meta {
    pub const FORMAT: &[u8] = b"format";
    pub const TABLE: &[u8] = b"table";
    /// The view's scrub mark when the store was last rewritten, or nothing but empty once more was erased.
    pub const SCRUBBED: &[u8] = b"scrubbed";
    /// The partitions that may lack a row because it was damaged.
    pub const DAMAGED: &[u8] = b"damaged";
}

/// Sets a key, or with no value deletes it.
#[derive(Clone, Debug)]
pub struct Change {
    pub space: Space,
    pub key: Vec<u8>,
    pub value: Option<Vec<u8>>,
}

impl Change {
    pub fn set(space: Space, key: impl Into<Vec<u8>>, value: Vec<u8>) -> Self {
        Self { space, key: key.into(), value: Some(value) }
    }

    pub fn delete(space: Space, key: impl Into<Vec<u8>>) -> Self {
        Self { space, key: key.into(), value: None }
    }

    /// Goes in the commit that erases something, so that the Scrubber finds it also after a crash.
    pub(crate) fn call_for_scrub() -> Self {
        Self::set(Space::Meta, meta::SCRUBBED, Vec::new())
    }
}

/// Takes a key and its value, and says whether to go on.
pub type Visitor<'a> = dyn FnMut(&[u8], &[u8]) -> Fallible<ControlFlow<()>> + 'a;
/// One that never stops early.
type VisitorOfAll<'a> = dyn FnMut(&[u8], &[u8]) -> Fallible<()> + 'a;

pub trait Disk: Send + Sync {
    fn get(&self, space: Space, key: &[u8]) -> Fallible<Option<Vec<u8>>>;
    /// Visits, in order and as of one instant, the keys that begin with `prefix` and are not before `from`.
    fn scan_from(&self, space: Space, prefix: &[u8], from: &[u8], visit: &mut Visitor) -> Fallible<()>;
    /// All or nothing, in order. A crash may undo it, unless it or a later commit is `synced`.
    fn commit(&self, changes: Vec<Change>, synced: bool) -> Fallible<()>;
    /// Whether commits have been waiting for far longer than their size explains. It never blocks.
    fn is_stalled(&self) -> bool;
    /// Deletes every key of a space.
    fn clear(&self, space: Space) -> Fallible<()>;
    /// After a failed commit: succeeds once writes can again. Commits that were not synced may then be undone.
    fn recover(&self) -> Fallible<()>;
    /// Replaces the snapshot. It is only a cache: a crash may lose it, but it is never read back changed.
    fn save_snapshot(&self, write: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> io::Result<()>;
    /// Reading to its end fails if it is damaged.
    fn snapshot(&self) -> io::Result<Box<dyn Read>>;
    fn remove_snapshot(&self) -> io::Result<()>;
    /// Removes every trace of what was deleted, while commits go on. Says false if it has too little room to.
    fn scrub(&self) -> Fallible<bool>;
    fn bytes(&self) -> u64;
    /// The memory that its caches and write buffers take.
    fn cached_bytes(&self) -> u64;

    /// Visits all keys that begin with `prefix`.
    fn scan(&self, space: Space, prefix: &[u8], visit: &mut VisitorOfAll) -> Fallible<()> {
        self.scan_from(space, prefix, prefix, &mut |key, value| visit(key, value).map(ControlFlow::Continue))
    }
}
