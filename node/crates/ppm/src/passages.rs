//! The journeys through one edge, in about three bytes each.
//!
//! Each is two or three varints: twice the change in the journey's number, plus one if a weight
//! follows; that weight, where it is not 1; and the time left in ticks plus one, or 0 for unknown.

use integer_encoding::VarInt;
use serde::{Deserialize, Serialize};

/// The time left is kept to this many seconds.
pub const TICK: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Passage {
    pub journey: u32,
    /// From the end of the edge to the end of the trip.
    pub ticks: Option<u16>,
    pub weight: i32,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Passages {
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    last_journey: u32,
    /// Whether any weight is negative: a trip was taken back before it was counted.
    owes: bool,
}

impl Passages {
    pub fn iter(&self) -> impl Iterator<Item = Passage> {
        fn next<T: VarInt>(bytes: &mut &[u8]) -> Option<T> {
            let (number, length) = T::decode_var(bytes)?;
            *bytes = &bytes[length..];
            Some(number)
        }
        let (mut bytes, mut journey) = (&self.bytes[..], 0);
        std::iter::from_fn(move || {
            let step: i64 = next(&mut bytes)?;
            journey += step >> 1;
            let weight = if step & 1 == 1 { next(&mut bytes)? } else { 1 };
            Some(Passage { journey: journey as u32, ticks: next::<u16>(&mut bytes)?.checked_sub(1), weight })
        })
    }

    /// These and `more`, without any that cancel. `scratch` is working space.
    pub fn and(&self, more: impl Iterator<Item = Passage> + Clone, scratch: &mut Vec<u8>) -> Self {
        if !self.owes && more.clone().all(|passage| passage.weight > 0) {
            return self.followed_by(more, scratch);
        }
        let mut all: Vec<_> = self.iter().chain(more).collect();
        all.sort_unstable();
        let same = all.chunk_by(|a, b| (a.journey, a.ticks) == (b.journey, b.ticks));
        let sums = same.map(|same| Passage { weight: same.iter().map(|passage| passage.weight).sum(), ..same[0] });
        Self::default().followed_by(sums.filter(|passage| passage.weight != 0), scratch)
    }

    fn followed_by(&self, more: impl Iterator<Item = Passage>, scratch: &mut Vec<u8>) -> Self {
        let (mut last_journey, mut owes, mut end) = (self.last_journey, false, 0);
        for Passage { journey, ticks, weight } in more {
            if scratch.len() < end + 32 {
                scratch.resize(2 * end + 32, 0);
            }
            let step = (i64::from(journey) - i64::from(last_journey)) << 1 | i64::from(weight != 1);
            end += step.encode_var(&mut scratch[end..]);
            end += if weight == 1 { 0 } else { weight.encode_var(&mut scratch[end..]) };
            end += ticks.map_or(0, |ticks| ticks + 1).encode_var(&mut scratch[end..]);
            (last_journey, owes) = (journey, owes || weight < 0);
        }
        Self { bytes: [&self.bytes[..], &scratch[..end]].concat(), last_journey, owes }
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_passage_that_is_taken_back_goes_in_either_order() {
        let passage = |journey, ticks, weight| Passage { journey, ticks, weight };
        let kept = [passage(3, None, 2), passage(4_000_000_000, Some(60_000), 1)];
        for weights in [[1, -1], [-1, 1]] {
            let first = Passages::default().and(kept.into_iter().rev(), &mut Vec::new());
            let add = |so_far: Passages, weight| so_far.and([passage(9, Some(5), weight)].into_iter(), &mut Vec::new());
            assert_eq!(weights.into_iter().fold(first, add).iter().collect::<Vec<_>>(), kept);
        }
    }
}
