//! Every message that an owner takes.

use std::sync::Arc;

use protocol::{
    ClusterTable, Digest, Done, Greeting, NodeId, Origin, Partition, PartitionSet, RingId, Row, RowKey, Settlement,
    Span, VehicleId,
};

use crate::disk::Change;
use crate::presence::Presence;
use crate::view::View;
use crate::world::{Fallible, Responder};

/// Names an owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Membership,
    Dispatcher,
    Writer,
    Repairer,
    Learner,
    Counter,
    Fitter,
    Scrubber,
}

impl Role {
    pub const ALL: [Self; 8] = [
        Self::Membership,
        Self::Dispatcher,
        Self::Writer,
        Self::Repairer,
        Self::Learner,
        Self::Counter,
        Self::Fitter,
        Self::Scrubber,
    ];

    /// How many messages may wait in its mailbox.
    pub fn mailbox(self) -> usize {
        match self {
            Self::Dispatcher => 16_384,
            Self::Learner | Self::Counter => 4096,
            Self::Membership | Self::Writer => 1024,
            Self::Repairer | Self::Fitter | Self::Scrubber => 256,
        }
    }
}

pub enum Mail {
    Membership(ToMembership),
    Dispatcher(Dispatch),
    Writer(ToWriter),
    Repairer(Finish),
    Learner(ToLearner),
    Counter(ToCounter),
    Fitter(Finish),
    Scrubber(Finish),
}

impl Mail {
    /// A live write, to be sent together with others.
    pub fn dispatch(rows: Vec<Row>, stored: Responder<Done>) -> Self {
        Self::Dispatcher(Dispatch { rows, stored })
    }

    /// The failure detector's word on which other nodes are up.
    pub fn up(others: Vec<NodeId>) -> Self {
        Self::Membership(ToMembership::Up(others))
    }

    pub fn role(&self) -> Role {
        match self {
            Self::Membership(_) => Role::Membership,
            Self::Dispatcher(_) => Role::Dispatcher,
            Self::Writer(_) => Role::Writer,
            Self::Repairer(_) => Role::Repairer,
            Self::Learner(_) => Role::Learner,
            Self::Counter(_) => Role::Counter,
            Self::Fitter(_) => Role::Fitter,
            Self::Scrubber(_) => Role::Scrubber,
        }
    }
}

/// Asks an owner to do all its work now. It is answered by work that began after it came.
pub struct Finish(pub Responder<Done>);

pub struct Dispatch {
    pub rows: Vec<Row>,
    pub stored: Responder<Done>,
}

/// Changes the table, given the latest view, or refuses to.
pub type Amendment = Box<dyn FnOnce(&View, &mut ClusterTable) -> Fallible<()> + Send>;

pub enum ToMembership {
    Up(Vec<NodeId>),
    /// A peer has said whether its disk takes writes.
    PeerDisk {
        node: NodeId,
        failure: Option<String>,
    },
    /// A peer's greeting, answered with this node's.
    Meet {
        theirs: Greeting,
        ours: Responder<Greeting>,
    },
    /// `files` go in the same commit as the table.
    Amend {
        amendment: Amendment,
        files: Vec<Change>,
        done: Responder<Done>,
    },
    /// The Repairer has fetched all acknowledged rows of `partitions`, by a census that it took in `epoch`.
    Repaired {
        epoch: u64,
        partitions: PartitionSet,
        is_complete: bool,
        done: Responder<Done>,
    },
    /// Answered once all earlier messages are taken into account.
    Presence(Responder<Arc<Presence>>),
}

pub enum ToWriter {
    /// Refused unless the Writer has this ring.
    Put { ring: RingId, rows: Vec<Row>, origin: Origin, stored: Responder<Done> },
    /// Deletes those of the partitions that still have the digests with which they were handed off.
    Drop { ring: RingId, partitions: Vec<(Partition, Digest)>, done: Responder<Done> },
    /// Answered once it has taken up the latest view.
    Adopt(Responder<Done>),
    /// Answered once it has also erased all that this view erases.
    Erase(Responder<Done>),
    /// A reader has found this row damaged.
    Damaged(RowKey),
    /// Another owner's commit has failed.
    DiskFailed(String),
}

/// What one commit did to one vehicle.
pub struct Changed {
    pub vehicle: VehicleId,
    /// The times of a live feed's new fixes of one day. With none, the vehicle's seals tell what changed.
    pub times: Option<Span>,
}

pub enum ToLearner {
    /// The Writer numbers these, so that the Learner knows if it has missed one.
    Changed {
        number: u64,
        changes: Vec<Changed>,
    },
    Finish {
        partitions: PartitionSet,
        done: Responder<Done>,
    },
}

pub enum ToCounter {
    /// Batches that a Learner has stored.
    Count(Vec<Row>),
    Finish {
        settlement: Settlement,
        done: Responder<Done>,
    },
}
