//! What nodes say to each other and what they store. Nothing here does I/O.

mod codec;
mod cursor;
mod hash;
mod ids;
mod partition;
mod query;
mod refusal;
mod replication;
mod report;
mod ring;
mod row;
mod table;
mod time;
pub mod upload;

pub use codec::{DecodeError, MAX_FRAME, decode, decode_reply, encode, encode_reply};
pub use cursor::{EventCursor, Run};
pub use hash::{Digest, content_id, digest, key_hash, mix};
pub use ids::{NodeId, VehicleId};
pub use partition::{PARTITIONS, Partition, PartitionSet};
pub use query::{Answer, Bound, History, Matched, Method, Prefer, Question};
pub use refusal::Refusal;
pub use replication::{Done, Greeting, LogPart, Origin, Reply, Request, Scope, Stage, Summaries, SummaryWish};
pub use report::{Account, Amount, Backlog, Digests, Memory, Report, Settlement, Survey};
pub use ring::{Copies, Ring, RingId};
pub use row::{Kind, Row, RowKey};
pub use table::{ClusterTable, FileRef, MAX_ORDER, Member, MemberState, ModelKind, Settings, WantedSettings};
pub use time::{Day, Erasure, Span, Time};

/// The version of the store's layout and of every record in it.
pub const STORE_FORMAT: u32 = 3;
/// The versions of the wire protocols that this release speaks. Two nodes work together if they share one.
pub const SPOKEN_VERSIONS: [u32; 1] = [3];
