//! Why a request was not carried out. Where a variant names nodes, it holds the names that a person would know.

use serde::{Deserialize, Serialize};

use crate::{DecodeError, VehicleId};

const STALL: &str = "its syncs have stalled";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    #[error("the cluster is still waiting for its first nodes to meet; see --expect-nodes and --join")]
    NotFormed,
    #[error("the nodes disagree on who is a member")]
    OtherRing,
    #[error("{node} cannot be reached")]
    Unreachable { node: String },
    #[error("its replicas are unreachable or catching up: {nodes}")]
    CatchingUp { nodes: String },
    #[error("too few replicas are up; down: {down}")]
    TooFewUp { down: String },
    #[error("too few replicas are up; with no majority, removing takes --force")]
    NoMajorityToRemove,
    #[error("the road map is still being fetched")]
    RoadsNotFetched,
    #[error("the zone set is still being fetched")]
    ZonesNotFetched,
    #[error("no node that is up has the file {id}; load it again")]
    FileMissing { id: String },
    #[error("the stored trips are being learned again, after an upgrade or for a new map")]
    Relearning,
    #[error("a stored row of vehicle {vehicle:?} is damaged", vehicle = &**vehicle)]
    Damaged { vehicle: VehicleId },
    #[error("the node has too much work queued; try again shortly")]
    Busy,
    #[error("the store failed: {0}")]
    Disk(String),
    #[error("{node} has stepped down until its disk takes writes again: {cause}")]
    SteppedDown { node: String, cause: String },
    #[error("{node} has stepped down until its disk takes writes again: {STALL}")]
    Stalled { node: String },
    #[error(
        "{node} has stopped counting, since its model outgrew its memory_limit of {megabytes} MB; fixes are still \
         stored; add nodes or memory, lower the order, or erase with `forget` or `keep-days`"
    )]
    OutOfMemory { node: String, megabytes: u64 },
    #[error("this node may not know every live vehicle, since {cause}")]
    PartialView { cause: String },
    #[error("the work was not done within {seconds} seconds; ask for less at once")]
    TookTooLong { seconds: u64 },
    #[error("{node} has too little free disk to rewrite its store, so erased bytes stay in its files until it has")]
    NoRoomToScrub { node: String },
    /// The node that gets this must stop.
    #[error("{conflict}; leave the setting out, or change the cluster's with `wayahead cluster set`")]
    OtherSettings { conflict: String },
    #[error("{node} belongs to another cluster, with another map, other zones or other settings")]
    OtherCluster { node: String },
    /// An operator's request that cannot be carried out as things are.
    #[error("{0}")]
    Conflict(String),
    #[error("no roads are loaded; run `wayahead roads load FILE` with an OpenStreetMap extract")]
    NoRoads,
    #[error("no zone set is called {name:?}; load one with `wayahead zones load NAME FILE`")]
    NoSuchZones { name: String },
    #[error("{what} is off the map: {cause}")]
    OffMap { what: String, cause: String },
    #[error("no legal way leads from edge {from} to the destination")]
    NoRoute { from: String },
    #[error("events after this cursor have expired, since they are kept for seven days; read again with no cursor")]
    CursorTooOld,
    #[error("{what} is {amount}, over the limit of {limit}")]
    OverLimit { what: String, amount: usize, limit: usize },
    #[error("{0}")]
    Invalid(String),
    #[error("the request met a fault in the node; see its log")]
    Internal,
}

impl Refusal {
    /// Whether another node, or a try a moment later, may succeed.
    pub fn is_passing(&self) -> bool {
        matches!(
            self,
            Self::NotFormed
                | Self::OtherRing
                | Self::Unreachable { .. }
                | Self::CatchingUp { .. }
                | Self::TooFewUp { .. }
                | Self::NoMajorityToRemove
                | Self::RoadsNotFetched
                | Self::ZonesNotFetched
                | Self::FileMissing { .. }
                | Self::Relearning
                | Self::Damaged { .. }
                | Self::Busy
                | Self::SteppedDown { .. }
                | Self::Stalled { .. }
                | Self::PartialView { .. }
                | Self::OutOfMemory { .. }
        )
    }

    /// What is wrong with the disk of a node that has stepped down.
    pub fn disk_failure(&self) -> Option<String> {
        match self {
            Self::SteppedDown { cause, .. } => Some(cause.clone()),
            Self::Stalled { .. } => Some(STALL.into()),
            _ => None,
        }
    }
}

impl From<DecodeError> for Refusal {
    fn from(error: DecodeError) -> Self {
        Self::Invalid(error.to_string())
    }
}
