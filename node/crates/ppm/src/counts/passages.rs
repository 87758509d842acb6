//! The trips through one edge, each once. Each is the difference of its number from the one before, as a varint.

use integer_encoding::VarInt;
use serde::{Deserialize, Serialize};

use crate::base::varint;
use crate::trips::past::TripNumber;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Passages {
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    last: TripNumber,
    count: u32,
}

impl Passages {
    pub fn iter(&self) -> impl Iterator<Item = TripNumber> {
        let mut bytes = &self.bytes[..];
        let mut number: TripNumber = 0;
        std::iter::from_fn(move || {
            let (step, length) = i32::decode_var(bytes)?;
            bytes = &bytes[length..];
            number = number.wrapping_add(step as u32);
            Some(number)
        })
    }

    pub fn count(&self) -> usize {
        self.count as usize
    }

    /// These and the `added`, less the `removed`, which are sorted.
    pub fn changed(&self, added: &[TripNumber], removed: &[TripNumber]) -> Self {
        if removed.is_empty() {
            return self.followed_by(added.iter().copied());
        }
        let all = self.iter().chain(added.iter().copied());
        Self::default().followed_by(all.filter(|number| removed.binary_search(number).is_err()))
    }

    fn followed_by(&self, more: impl Iterator<Item = TripNumber>) -> Self {
        let mut all = Self { bytes: Vec::with_capacity(self.bytes.len() + 2 * more.size_hint().0), ..*self };
        all.bytes.extend_from_slice(&self.bytes);
        for number in more {
            let step = number.wrapping_sub(all.last) as i32;
            let zigzag = (step << 1 ^ step >> 31) as u32;
            varint::push(&mut all.bytes, zigzag.into());
            all.last = number;
            all.count += 1;
        }
        all.bytes.shrink_to_fit();
        all
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trip_that_is_taken_back_goes_even_in_the_round_that_adds_it() {
        let passages = Passages::default().changed(&[9, 3, 4_000_000_000], &[]).changed(&[5, 6], &[5, 9]);
        assert_eq!(passages.iter().collect::<Vec<_>>(), [3, 4_000_000_000, 6]);
        assert_eq!(passages.count(), 3);
    }
}
