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

    /// These and `more`, of which one with a negative weight takes another back. `scratch` is working space.
    pub fn and(&self, more: impl Iterator<Item = Passage> + Clone, scratch: &mut Vec<u8>) -> Self {
        let added = more.clone().filter(|passage| passage.weight > 0);
        let mut debts: Vec<_> = more.filter(|passage| passage.weight < 0).collect();
        if debts.is_empty() {
            return self.followed_by(added, scratch);
        }
        debts.sort_unstable();
        let without_debts = |mut passage: Passage| {
            let key = (passage.journey, passage.ticks);
            let first = debts.partition_point(|debt| (debt.journey, debt.ticks) < key);
            for debt in debts[first..].iter_mut().take_while(|debt| (debt.journey, debt.ticks) == key) {
                let paid = passage.weight.min(-debt.weight);
                passage.weight -= paid;
                debt.weight += paid;
                if passage.weight == 0 {
                    return None;
                }
            }
            Some(passage)
        };
        Self::default().followed_by(self.iter().chain(added).filter_map(without_debts), scratch)
    }

    fn followed_by(&self, more: impl Iterator<Item = Passage>, scratch: &mut Vec<u8>) -> Self {
        let mut last_journey = self.last_journey;
        let mut end = 0;
        for Passage { journey, ticks, weight } in more {
            if scratch.len() < end + 32 {
                scratch.resize(2 * end + 32, 0);
            }
            let step = (i64::from(journey) - i64::from(last_journey)) << 1 | i64::from(weight != 1);
            end += step.encode_var(&mut scratch[end..]);
            end += if weight == 1 { 0 } else { weight.encode_var(&mut scratch[end..]) };
            end += ticks.map_or(0, |ticks| ticks + 1).encode_var(&mut scratch[end..]);
            last_journey = journey;
        }
        Self { bytes: [&self.bytes[..], &scratch[..end]].concat(), last_journey }
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_passage_that_is_taken_back_goes_and_its_twin_stays() {
        let passage = |journey, ticks, weight| Passage { journey, ticks, weight };
        let kept = [passage(3, None, 2), passage(4_000_000_000, Some(60_000), 1), passage(9, Some(5), 1)];
        let first = [passage(9, Some(5), 1), kept[0], kept[1]];
        let then = [passage(9, Some(5), -1), passage(9, Some(5), 1)];
        let passages =
            Passages::default().and(first.into_iter(), &mut Vec::new()).and(then.into_iter(), &mut Vec::new());
        assert_eq!(passages.iter().collect::<Vec<_>>(), kept);
    }
}
