//! The signed varints of a path.

use integer_encoding::VarInt;

pub(super) fn push(bytes: &mut Vec<u8>, number: i64) {
    let mut buffer = [0; 10];
    let length = number.encode_var(&mut buffer);
    bytes.extend_from_slice(&buffer[..length]);
}

/// Every node reads every path, and nearly all of its numbers take up to three bytes.
#[inline(always)]
pub(super) fn pop(bytes: &mut &[u8]) -> Option<i64> {
    if let Some(&four) = bytes.first_chunk() {
        let word = u32::from_le_bytes(four);
        let length = (!word & 0x8080_8080).trailing_zeros() / 8 + 1;
        if length <= 3 {
            let word = word & ((1 << (8 * length)) - 1);
            let zigzag = i64::from(word & 0x7f | (word >> 1) & 0x3f80 | (word >> 2) & 0x1f_c000);
            *bytes = &bytes[length as usize..];
            return Some((zigzag >> 1) ^ -(zigzag & 1));
        }
    }
    let (number, length) = i64::decode_var(bytes)?;
    *bytes = &bytes[length..];
    Some(number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_length_come_back() {
        let numbers: Vec<i64> = (0..62).flat_map(|bits| [1 << bits, (1 << bits) - 1, -1 << bits]).collect();
        let mut bytes = Vec::new();
        numbers.iter().for_each(|&number| push(&mut bytes, number));
        let mut rest = &bytes[..];
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| pop(&mut rest))), numbers);
    }
}
