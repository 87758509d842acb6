//! What a replica needs from outside.

use std::io::{self, Read, Write};

use protocol::{NodeId, Refusal, Reply, Request, Stage};

pub type Fallible<T> = Result<T, Refusal>;

/// Waits for a reply, for a bounded time.
pub type Pending = Box<dyn FnOnce() -> Fallible<Reply>>;

pub trait World: Send + Sync {
    /// Unix milliseconds.
    fn now(&self) -> i64;
    fn sleep(&self, milliseconds: u64);
    /// The request may be lost, repeated, or carried out long after its sender has given up.
    fn send(&self, to: &NodeId, request: Request) -> Pending;
    /// Asks that a pass be run soon.
    fn wake(&self, stage: Stage);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Space {
    /// The format version and the cluster table.
    Meta,
    Rows,
    /// This node's part of every batch. Peers can give it again.
    Frames,
    Files,
}

/// Sets a key, or with no value deletes it.
pub type Change = (Space, Vec<u8>, Option<Vec<u8>>);

/// Takes a key and its value.
pub type Visitor<'a> = dyn FnMut(&[u8], &[u8]) -> Fallible<()> + 'a;

/// An ordered key-value store.
pub trait Disk: Send + Sync {
    fn get(&self, space: Space, key: &[u8]) -> Fallible<Option<Vec<u8>>>;
    /// Visits, in order and as of one instant, the keys that begin with `prefix`.
    fn scan(&self, space: Space, prefix: &[u8], visit: &mut Visitor) -> Fallible<()>;
    /// All or nothing. A crash may undo it, unless it or a later commit is `synced`.
    fn commit(&self, changes: Vec<Change>, synced: bool) -> Fallible<()>;
    /// Replaces the snapshot. It is only a cache: a crash may lose it, but it is never read back changed.
    fn save_snapshot(&self, write: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> io::Result<()>;
    /// Reading to its end fails if it is damaged.
    fn snapshot(&self) -> io::Result<Box<dyn Read>>;
    /// Removes the snapshot, and every trace of what was deleted.
    fn scrub(&self) -> Fallible<()>;
    fn bytes(&self) -> u64;
}

pub(crate) fn damaged(what: impl std::fmt::Display) -> Refusal {
    Refusal::Disk(format!("a stored record is damaged ({what})"))
}

pub(crate) fn unexpected<T>(_: Reply) -> Fallible<T> {
    Err(Refusal::Invalid("a peer gave the wrong kind of reply".into()))
}
