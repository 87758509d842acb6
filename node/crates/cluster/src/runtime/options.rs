//! What a node is started with.

use std::time::Duration;

use protocol::{NodeId, Run, WantedSettings};

/// A rule that the simulator can switch off, to show that its checks notice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Safeguard {
    /// A batch is counted once, however many nodes offer it.
    Deduplication,
    /// A partition is dropped only when its new replicas hold it.
    HandOff,
    /// A node whose disk takes no writes stops leading and answering.
    SteppingDown,
    /// A node that was paused or cut off catches up before it answers.
    CatchingUp,
    /// Data expires by the clock of a majority.
    MajorityClock,
    /// A node adds to fetched summaries the batches that their owner lacked.
    SummaryCorrection,
    /// A write is answered once a majority have it.
    MajorityAnswer,
    /// A node whose syncs stall steps down.
    StallWatch,
    /// A node that begins to lead a vehicle checks its events against its fixes.
    EventAudit,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub id: NodeId,
    /// Differs for each start of each node.
    pub run: Run,
    pub name: String,
    pub addresses: Vec<String>,
    pub version: String,
    pub wanted: WantedSettings,
    /// Whether the node was told of a cluster, and so is not founding one.
    pub joins: bool,
    pub expect_nodes: usize,
    /// No cluster is formed before this uptime, so that discovery can find one.
    pub listen_until: Duration,
    /// A member that is down for so long is removed.
    pub grace: Duration,
    /// Fewer bytes of batches than this are counted again at a restart, and not kept in a snapshot.
    pub snapshot_bytes: u64,
    /// A large round of matching is shared with other nodes in parts of about so many fixes.
    pub shared_fixes: usize,
    /// A round of counting is large once it has so many bytes of paths. Each node then sums only its own edges.
    pub large_round_bytes: Option<u64>,
    /// With so many bytes resident, the Counter gives up its model.
    pub memory_limit: Option<u64>,
    pub without: Option<Safeguard>,
}
