//! Long lists of numbers as one string of bytes, which is written and read at the speed of a copy.
//!
//! The layout is a byte that gives the width, 2 or 4, then each number, little-endian.

use serde::de::Error;
use serde::{Deserializer, Serializer};
use serde_bytes::ByteBuf;

pub fn serialize<S: Serializer>(numbers: &[u32], serializer: S) -> Result<S::Ok, S::Error> {
    let is_narrow = numbers.iter().fold(0, |bits, number| bits | number) <= u16::MAX.into();
    let mut bytes = vec![if is_narrow { 2 } else { 4 }];
    if is_narrow {
        bytes.extend(numbers.iter().flat_map(|&number| (number as u16).to_le_bytes()));
    } else {
        bytes.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
    }
    serializer.serialize_bytes(&bytes)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u32>, D::Error> {
    match serde_bytes::deserialize::<ByteBuf, _>(deserializer)?.split_first() {
        Some((2, bytes)) => Ok(bytes.as_chunks().0.iter().map(|&number| u16::from_le_bytes(number).into()).collect()),
        Some((4, bytes)) => Ok(bytes.as_chunks().0.iter().map(|&number| u32::from_le_bytes(number)).collect()),
        _ => Err(D::Error::custom("a column has no width")),
    }
}
