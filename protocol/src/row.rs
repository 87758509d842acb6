//! The rows of the table that is placed by vehicle.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Partition;

/// What a row holds. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// One day's fixes, a set that grows by union. `id` counts days from 1970.
    Fixes = 1,
    /// One trip given as edges. Immutable; `id` is the digest of its value.
    Trip = 2,
    /// Trips to count and trips to take back. Immutable; `id` is never reused.
    Batch = 3,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RowKey {
    pub vehicle: Arc<str>,
    pub kind: Kind,
    /// What a `forget` cut-off is compared with, in Unix milliseconds: a trip's
    /// start, or the first instant that a batch's writer had not forgotten.
    pub time: i64,
    pub id: i64,
}

impl RowKey {
    pub fn partition(&self) -> Partition {
        Partition::of(&self.vehicle)
    }

    /// The key in the store, in which a vehicle's rows of one kind are adjacent.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Self::prefix(&self.vehicle, self.kind);
        bytes.extend(self.time.to_be_bytes());
        bytes.extend(self.id.to_be_bytes());
        bytes
    }

    /// 0xff, which UTF-8 never uses, ends the vehicle.
    pub fn prefix(vehicle: &str, kind: Kind) -> Vec<u8> {
        [vehicle.as_bytes(), &[0xff, kind as u8]].concat()
    }

    /// Reads a key from the front of `bytes`.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (vehicle, rest) = bytes.split_at(bytes.iter().position(|&byte| byte == 0xff)?);
        let kinds = [Kind::Fixes, Kind::Trip, Kind::Batch];
        let number = |at: usize| Some(i64::from_be_bytes(*rest.get(at..)?.first_chunk()?));
        Some(Self {
            vehicle: std::str::from_utf8(vehicle).ok()?.into(),
            kind: kinds.into_iter().find(|&kind| rest.get(1) == Some(&(kind as u8)))?,
            time: number(2)?,
            id: number(10)?,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub key: RowKey,
    #[serde(with = "serde_bytes")]
    pub value: Vec<u8>,
}
