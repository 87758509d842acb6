//! MessagePack with named fields, so that a later version can add some.

use serde::{Deserialize, Serialize};

use crate::{Refusal, Reply, Request};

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

// The code for these large messages is compiled here once, and not in each crate that sends them.

impl Request {
    pub fn to_bytes(&self) -> Vec<u8> {
        encode(self)
    }

    #[inline(never)]
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, DecodeError> {
        decode(bytes)
    }
}

pub fn encode_reply(reply: &Result<Reply, Refusal>) -> Vec<u8> {
    encode(reply)
}

#[inline(never)]
pub fn decode_reply(bytes: &[u8]) -> Result<Result<Reply, Refusal>, DecodeError> {
    decode(bytes)
}
