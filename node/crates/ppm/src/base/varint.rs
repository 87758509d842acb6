//! Numbers in as few bytes as they need.

use integer_encoding::VarInt;

#[inline]
pub(crate) fn push(bytes: &mut Vec<u8>, number: u64) {
    if number < 0x80 {
        return bytes.push(number as u8);
    }
    let mut buffer = [0; 10];
    let length = number.encode_var(&mut buffer);
    bytes.extend_from_slice(&buffer[..length]);
}

#[inline]
pub(crate) fn pop(bytes: &mut &[u8]) -> Option<u64> {
    let (number, length) = match bytes.first() {
        Some(&small @ ..0x80) => (small.into(), 1),
        _ => u64::decode_var(bytes)?,
    };
    *bytes = &bytes[length..];
    Some(number)
}
