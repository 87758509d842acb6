//! Hashes that are the same on every machine and in every release.

use std::hash::Hasher;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub, SubAssign};

use fxhash::FxHasher64;
use serde::{Deserialize, Serialize};

/// Stands for some content. That of a set is the sum of its members', so it does not depend on their order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Digest(pub u64);

impl Digest {
    /// Of the empty set.
    pub const ZERO: Self = Self(0);

    /// The digest of this content followed by a word.
    pub fn then(self, word: u64) -> Self {
        Self(mix(self.0 ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15))
    }
}

impl Add for Digest {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }
}

impl Sub for Digest {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.wrapping_sub(other.0))
    }
}

impl AddAssign for Digest {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Digest {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Sum for Digest {
    fn sum<I: Iterator<Item = Self>>(digests: I) -> Self {
        digests.fold(Self::ZERO, Add::add)
    }
}

/// The splitmix64 finisher: every input bit reaches every output bit.
#[inline]
pub fn mix(mut x: u64) -> u64 {
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

/// Places a key. Fast, and not collision-resistant.
///
/// Fx ignores leading zero words and reads bytes in native order, so it is
/// seeded with the length and fed whole little-endian words.
pub fn key_hash(key: &[u8]) -> u64 {
    let mut hasher = FxHasher64::default();
    hasher.write_u64(0x9e37_79b9_7f4a_7c15 ^ key.len() as u64);
    for chunk in key.chunks(8) {
        let mut word = [0; 8];
        word[..chunk.len()].copy_from_slice(chunk);
        hasher.write_u64(u64::from_le_bytes(word));
    }
    mix(hasher.finish())
}

/// Identifies a record by its content: the first 64 bits of BLAKE3.
pub fn digest(bytes: &[u8]) -> Digest {
    let hash = blake3::hash(bytes);
    Digest(u64::from_le_bytes(std::array::from_fn(|i| hash.as_bytes()[i])))
}

/// Names a file by its content: the first 128 bits of BLAKE3, in hex.
pub fn content_id(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placement_never_changes() {
        let hashes = ["", "e1", "65290756_65290758"].map(|key| key_hash(key.as_bytes()));
        assert_eq!(hashes, [0x8bd2_4440_d191_789c, 0x3965_96fc_ea8b_bab2, 0x32ce_471d_ceaa_0997]);
    }

    #[test]
    fn zero_bytes_count() {
        assert_ne!(key_hash(&[5]), key_hash(&[5, 0]));
        assert_ne!(key_hash(&[0; 8]), key_hash(&[0; 16]));
    }
}
