//! What tells one cluster from another: a random id in its table.

use protocol::{ClusterTable, NodeId, Time, content_id};

use super::view::key;

/// How a table came by its id. It is the entry's counter.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    /// The cluster is older than ids, so each of its nodes wrote one. They agree once their tables have merged.
    Upgrade = 1,
    /// Founders that form at one moment each write one too.
    Founding = 2,
}

pub(crate) fn read(table: &ClusterTable) -> Option<String> {
    table.get(key::CLUSTER_ID)
}

/// A node's own id is a random key, and it founds at most one cluster.
pub(crate) fn write(table: &mut ClusterTable, node: &NodeId, source: Source) {
    table.set_at(key::CLUSTER_ID, &content_id(node.as_bytes()), source as u64, Time(0));
}

pub(crate) fn is_from_upgrade(table: &ClusterTable) -> bool {
    table.counter(key::CLUSTER_ID) == Source::Upgrade as u64
}
