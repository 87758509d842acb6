//! The body of `POST /v1/ingest`: a list of these rows. The layout is released, and is apart from the store's.

use serde::{Deserialize, Serialize};

use crate::VehicleId;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum UploadKind {
    /// The value is a chunk of fixes, and `id` is their day.
    Fixes,
    /// The value is one trip given as edges. `time` is its start or 0, and `id` the digest of the value.
    Trip,
    /// Refused.
    Batch,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UploadKey {
    pub vehicle: VehicleId,
    pub kind: UploadKind,
    pub time: i64,
    pub id: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UploadRow {
    pub key: UploadKey,
    #[serde(with = "serde_bytes")]
    pub value: Vec<u8>,
}
