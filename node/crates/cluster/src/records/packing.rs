//! Large values, compressed.

use std::io::Read;

use protocol::{decode, encode};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Fallible, damaged};

const MOST_UNPACKED_BYTES: u64 = 2 << 30;

pub(crate) fn pack(value: &impl Serialize) -> Vec<u8> {
    zstd::bulk::compress(&encode(value), 1).expect("compressing into memory cannot fail")
}

pub(crate) fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Fallible<T> {
    let mut plain = Vec::new();
    let unpacked = zstd::Decoder::with_buffer(bytes).map_err(damaged)?;
    unpacked.take(MOST_UNPACKED_BYTES).read_to_end(&mut plain).map_err(damaged)?;
    Ok(decode(&plain)?)
}
