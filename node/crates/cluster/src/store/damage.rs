//! The partitions in which this node has lost a row to damage, and has yet to fetch it again.

use protocol::{PartitionSet, decode, encode};

use super::disk::{Change, Disk, Space, meta};
use crate::records::Fallible;

/// If this record is itself damaged, any partition may be.
pub(crate) fn load(disk: &dyn Disk) -> Fallible<PartitionSet> {
    let stored = disk.get(Space::Meta, meta::DAMAGED)?;
    Ok(stored.map_or(PartitionSet::NONE, |bytes| decode(&bytes).unwrap_or(PartitionSet::ALL)))
}

/// Goes in the commit that deletes what is damaged, so that a restart does not forget the loss.
pub(crate) fn save(damaged: PartitionSet) -> Change {
    Change::set(Space::Meta, meta::DAMAGED, encode(&damaged))
}
