//! MessagePack with named fields, so that a later version can add some.

use serde::{Deserialize, Serialize};

/// The largest message between nodes, in bytes.
pub const MAX_FRAME: usize = 256 << 20;

#[derive(Debug, thiserror::Error)]
#[error("undecodable message or record: {0}")]
pub struct DecodeError(#[from] rmp_serde::decode::Error);

pub fn encode<T: Serialize + ?Sized>(value: &T) -> Vec<u8> {
    rmp_serde::to_vec_named(value).expect("plain data always serialises into memory")
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, DecodeError> {
    Ok(rmp_serde::from_slice(bytes)?)
}
