//! The messages of each owner.

use std::sync::Arc;

use protocol::{
    ClusterTable, Digest, Done, Greeting, NodeId, Origin, Partition, PartitionSet, RingId, Row, RowKey, Settlement,
    Span, VehicleId,
};

use super::mailbox::{Mailbox, Message};
use super::presence::Presence;
use super::responder::Responder;
use super::role::Role;
use super::world::World;
use crate::records::Fallible;
use crate::records::event::Event;
use crate::records::rows::bytes_of;
use crate::records::view::View;
use crate::store::disk::Change;

/// A mailbox for each owner.
pub(crate) struct Mail {
    pub membership: Arc<Mailbox<ToMembership>>,
    pub registrar: Arc<Mailbox<ToRegistrar>>,
    pub dispatcher: Arc<Mailbox<ToDispatcher>>,
    pub writer: Arc<Mailbox<ToWriter>>,
    pub repairer: Arc<Mailbox<Finish>>,
    pub learner: Arc<Mailbox<ToLearner>>,
    pub counter: Arc<Mailbox<ToCounter>>,
    pub fitter: Arc<Mailbox<Finish>>,
    pub scrubber: Arc<Mailbox<Finish>>,
    pub teller: Arc<Mailbox<ToTeller>>,
}

impl Mail {
    pub fn new(world: &Arc<dyn World>) -> Self {
        Self {
            membership: Mailbox::new(Role::Membership, world),
            registrar: Mailbox::new(Role::Registrar, world),
            dispatcher: Mailbox::new(Role::Dispatcher, world),
            writer: Mailbox::new(Role::Writer, world),
            repairer: Mailbox::new(Role::Repairer, world),
            learner: Mailbox::new(Role::Learner, world),
            counter: Mailbox::new(Role::Counter, world),
            fitter: Mailbox::new(Role::Fitter, world),
            scrubber: Mailbox::new(Role::Scrubber, world),
            teller: Mailbox::new(Role::Teller, world),
        }
    }
}

/// Asks an owner to do all its work now. It is answered by work that began after it came.
pub(crate) struct Finish(pub Responder<Done>);

pub(crate) struct Dispatch {
    pub rows: Vec<Row>,
    pub stored: Responder<Done>,
}

pub(crate) enum ToDispatcher {
    Write(Dispatch),
    /// A holder has answered one of its attempts.
    Answered,
}

/// Changes the table, given the latest view, or refuses to.
pub(crate) type Amendment = Box<dyn FnOnce(&View, &mut ClusterTable) -> Fallible<()> + Send>;

pub(crate) enum ToRegistrar {
    /// A peer's greeting, answered with this node's.
    Meet { theirs: Greeting, ours: Responder<Greeting> },
    /// `files` go in the same commit as the table.
    Amend { amendment: Amendment, files: Vec<Change>, done: Responder<Done> },
}

pub(crate) enum ToMembership {
    Up(Vec<NodeId>),
    /// A peer has said whether its disk takes writes.
    PeerDisk {
        node: NodeId,
        failure: Option<String>,
    },
    /// The Repairer has fetched all acknowledged rows of `partitions`, by a census that it took in `epoch`.
    Repaired {
        epoch: u64,
        partitions: PartitionSet,
        is_complete: bool,
        done: Responder<Done>,
    },
    /// The Registrar has taken this node into another cluster, whose writes it lacks.
    Joined,
    /// Answered once all earlier messages, and the latest view, are taken into account.
    Presence(Responder<Arc<Presence>>),
}

pub(crate) enum ToWriter {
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
    /// These partitions have been fetched again, in a repair that began when it had found so many damaged rows.
    Mended { partitions: PartitionSet, damaged_rows: u64, done: Responder<Done> },
    /// Another owner's commit has failed.
    DiskFailed(String),
}

/// What one commit did to one vehicle.
pub(crate) struct Changed {
    pub vehicle: VehicleId,
    /// The times of a live feed's new fixes of one day. With none, the vehicle's seals tell what changed.
    pub times: Option<Span>,
}

pub(crate) enum ToLearner {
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

pub(crate) enum ToCounter {
    /// Batches that a Learner has stored.
    Count(Vec<Row>),
    /// Another node waits for summaries of what has arrived.
    Offer,
    Finish {
        settlement: Settlement,
        done: Responder<Done>,
    },
}

/// Something that one commit stored, and that may change a vehicle's crossings.
pub(crate) struct Touch {
    pub vehicle: VehicleId,
    pub times: Span,
    /// Whether all fixes of those times are covered for every zone set, as after an ordinary live write.
    pub is_plain: bool,
    /// All that is stored of those times, where that is a few fixes. The Teller then need not read them.
    pub fixes: Option<Vec<traces::Fix>>,
}

pub(crate) enum ToTeller {
    Touched(Vec<Touch>),
    /// Events that do not follow from the fixes alone. Those that the log has are not written again.
    Tell {
        events: Vec<(VehicleId, Event)>,
        stored: Responder<Done>,
    },
}

impl Message for ToTeller {
    fn is_awaited(&self) -> bool {
        matches!(self, Self::Tell { .. })
    }
}

impl Message for Finish {}
impl Message for ToDispatcher {}
impl Message for ToRegistrar {}
impl Message for ToMembership {}

impl Message for ToWriter {
    fn bytes(&self) -> usize {
        if let Self::Put { rows, .. } = self { bytes_of(rows) } else { 0 }
    }
}

impl Message for ToLearner {
    fn is_awaited(&self) -> bool {
        matches!(self, Self::Finish { .. })
    }
}

impl Message for ToCounter {
    fn bytes(&self) -> usize {
        if let Self::Count(rows) = self { bytes_of(rows) } else { 0 }
    }

    fn is_awaited(&self) -> bool {
        matches!(self, Self::Finish { .. })
    }
}
