//! The fixes of one vehicle that zone watchers are told of.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use traces::{Fix, chunk};

/// Fixes that have just come, in order. A sighting has only the last, and a crossing may lie between two of those.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "PackedTrail", into = "PackedTrail")]
pub struct Trail {
    pub vehicle: Arc<str>,
    /// As in the vehicle's sighting.
    pub take: u32,
    pub fixes: Vec<Fix>,
}

type PackedTrail = (Arc<str>, u32, ByteBuf);

impl From<Trail> for PackedTrail {
    fn from(trail: Trail) -> Self {
        (trail.vehicle, trail.take, chunk::encode(&trail.fixes).into())
    }
}

impl From<PackedTrail> for Trail {
    fn from((vehicle, take, packed): PackedTrail) -> Self {
        let mut fixes = Vec::new();
        chunk::decode(&packed, &mut fixes);
        Self { vehicle, take, fixes }
    }
}
