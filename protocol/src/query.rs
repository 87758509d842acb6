//! The query protocol: what the node that took a client's request asks of the node that can answer it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::{PartitionSet, Refusal, Span, Time, VehicleId};

/// How counts become probabilities.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Method {
    #[default]
    Blend,
    /// With contexts up to this order.
    PpmC(usize),
    /// Relative frequencies after the last so many edges, and nothing for an unseen context.
    Frequency(usize),
}

/// Which way to a known destination is wanted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Prefer {
    /// The one that drivers take.
    #[default]
    Likeliest,
    Fastest,
}

/// A checked query.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    pub edges: Vec<String>,
    pub from_start: bool,
    pub vehicle: Option<String>,
    /// The time at the end of the history, in Unix milliseconds.
    pub at: Option<i64>,
    pub occupied: Option<bool>,
    pub to: Option<Bound>,
    pub prefer: Prefer,
    /// The `[lon, lat]` of the vehicle's last fix, if that is known.
    pub position: Option<[f64; 2]>,
    /// In place of edges: the `[lon, lat]` of a trip that has not begun.
    pub outset: Option<[f64; 2]>,
    pub method: Method,
    pub top: usize,
    pub geometry: bool,
    pub matched: Option<Matched>,
}

impl History {
    /// The edge whose owner answers; empty where any node can.
    pub fn key(&self) -> &str {
        self.edges.last().map_or("", |edge| edge)
    }
}

/// Where a vehicle is known to be going.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Bound {
    Edge(String),
    /// `[lon, lat]`.
    Place([f64; 2]),
}

/// The edges that a query's points were matched to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Matched {
    pub edges: Vec<String>,
    pub confidence: f32,
}

/// Where a field is bytes, it is the MessagePack of a type that belongs to a crate above this one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Question {
    /// Answered with JSON.
    Next(History),
    /// Answered with an [`Answer`] for each.
    NextOfEach(Arc<Vec<History>>),
    /// Answered with the routes of at most so many edges; with none where only a walk can tell.
    Routes {
        history: History,
        steps: usize,
    },
    /// A route search, to be taken as far as the node's edges reach and given back.
    Walk(ByteBuf),
    /// Answered with JSON.
    Destinations {
        history: History,
        zones: Option<String>,
    },
    /// Answered with where similar trips ended, each with its share and the seconds until then.
    Endings(History),
    /// Answered with the seconds from each of some places to one.
    Approaches(ByteBuf),
    /// Answered with the edges of the likeliest trip through some points.
    Through(ByteBuf),
    /// Answered with an edge's learned times.
    EdgeTimes(String),
    /// Answered with GeoJSON of the edges in a box that are slower or faster than usual at a time.
    SlowRoads {
        bbox: Option<[f64; 4]>,
        at: Time,
    },
    /// A request to one of OSRM's services. Answered with its JSON.
    Osrm(ByteBuf),
    /// Answered with the trip that a vehicle is on at a time, if it is on one.
    OpenTrip {
        vehicle: VehicleId,
        at: Time,
    },
    /// Answered with how vehicles moved at this time of day on earlier days.
    Moves {
        horizon: ByteBuf,
        zones: String,
        partitions: PartitionSet,
    },
    /// Answered with JSON Lines.
    Counts(PartitionSet),
    /// Answered with the number of counts, and the sum of their hashes.
    Checksum(PartitionSet),
    /// Answered with the fleet's sums.
    Report {
        query: ByteBuf,
        partitions: PartitionSet,
    },
    /// Answered with the ids of the vehicles that have anything stored.
    Vehicles(PartitionSet),
    /// Answered with one vehicle's rows of the listing.
    Listing {
        query: ByteBuf,
        vehicle: VehicleId,
    },
    /// Each is answered with one page.
    Fixes {
        vehicle: VehicleId,
        times: Span,
        cursor: ByteBuf,
    },
    Trips {
        vehicle: VehicleId,
        times: Span,
        cursor: ByteBuf,
    },
    /// Answered with the ids of the zones that cover each `[lon, lat]`.
    Locate {
        zones: String,
        points: Vec<[f64; 2]>,
    },
    /// Live vehicles, to be shown.
    Sightings(ByteBuf),
    /// Answered with some of the live vehicles that changed after a version of the board.
    Board {
        after: u64,
    },
    /// What they have just driven, for today's traffic.
    Visits(ByteBuf),
    /// Answered with some of today's traffic, or of a replay's, from an edge on.
    Traffic {
        is_replayed: bool,
        from_edge: u32,
    },
    /// Answered with where a vehicle is to go, if that is stored.
    Assignment(VehicleId),
    /// Answered with the CPU time and memory that the node has used.
    Usage,
}

/// JSON that goes to the client as it is, or MessagePack.
pub type Answer = Result<ByteBuf, Refusal>;
