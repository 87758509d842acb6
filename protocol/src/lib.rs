//! What nodes say to each other and what they store. Nothing here does I/O.

mod codec;
mod hash;
mod message;
mod partition;
mod ring;
mod row;
mod table;

pub use codec::{DecodeError, MAX_FRAME, decode, encode};
pub use hash::{content_id, digest, key_hash, mix};
pub use message::{Backlog, PartitionDigest, Refusal, Reply, Report, Request, Stage, Survey};
pub use partition::{PARTITIONS, Partition, PartitionSet};
pub use ring::{Copies, Ring};
pub use row::{Kind, Row, RowKey};
pub use table::{ClusterTable, FileRef, MAX_ORDER, Member, MemberState, ModelKind, NodeId, Settings, WantedSettings};

/// The version of the store's layout and of every record in it.
pub const STORE_FORMAT: u32 = 1;
