//! A drive as the turn taken at each fork, in as few whole bits as that fork needs. This layout is stored.
//!
//! A turn is its place in [`Roads::turns`]. Bits fill each byte from its lowest, and the last byte is padded with zeros.

use crate::{EdgeIndex, Roads};

/// An edge with where its turns lie, so that following a drive takes one read for each edge.
#[derive(Clone, Copy)]
struct Link {
    edge: EdgeIndex,
    first_turn: u32,
    turns: u16,
    bits: u8,
}

pub struct Forks {
    by_edge: Vec<Link>,
    /// The edge that each turn leads to.
    by_turn: Vec<Link>,
}

impl Forks {
    pub(crate) fn new(roads: &Roads) -> Self {
        let link = |edge: EdgeIndex| {
            // A turn beyond these begins a new run, as a forbidden one does.
            let turns = roads.turns(edge).len().min(u16::MAX.into());
            let bits = turns.next_power_of_two().trailing_zeros() as u8;
            Link { edge, first_turn: roads.edge(edge).turns.start, turns: turns as u16, bits }
        };
        let by_edge: Vec<Link> = (0..roads.edges.len() as EdgeIndex).map(link).collect();
        Self { by_turn: roads.turns.iter().map(|turn| by_edge[turn.to as usize]).collect(), by_edge }
    }

    /// Appends the turns from `first` on, for as long as the map has them. Says how many edges of `rest` that took.
    pub fn pack(&self, first: EdgeIndex, rest: impl IntoIterator<Item = EdgeIndex>, bytes: &mut Vec<u8>) -> usize {
        let mut link = self.by_edge[first as usize];
        let mut waiting: u32 = 0;
        let mut waiting_bits = 0;
        let mut steps = 0;
        for next in rest {
            let turns = &self.by_turn[link.first_turn as usize..][..link.turns.into()];
            let Some(turn) = turns.iter().position(|turn| turn.edge == next) else { break };
            waiting |= (turn as u32) << waiting_bits;
            waiting_bits += link.bits;
            while waiting_bits >= 8 {
                bytes.push(waiting as u8);
                waiting >>= 8;
                waiting_bits -= 8;
            }
            link = turns[turn];
            steps += 1;
        }
        if waiting_bits > 0 {
            bytes.push(waiting as u8);
        }
        steps
    }

    /// Fills `rest` with the edges after `first`, each through `convert`. Says how many bytes that read; none if they
    /// are no such drive.
    #[inline]
    pub fn unpack<T>(
        &self,
        first: EdgeIndex,
        bytes: &[u8],
        rest: &mut [T],
        convert: impl Fn(EdgeIndex) -> T,
    ) -> Option<usize> {
        const MOST_BITS: usize = 16;
        let mut link = *self.by_edge.get(first as usize)?;
        let mut read_bits = 0;
        let mut waiting = 0;
        let mut refill_at = 0;
        for slot in rest {
            if read_bits >= refill_at {
                waiting = word_at(bytes, read_bits / 8) >> (read_bits % 8);
                refill_at = read_bits + 56 - MOST_BITS;
            }
            let turn = waiting as u32 & ((1 << link.bits) - 1);
            if turn >= link.turns.into() {
                return None;
            }
            waiting >>= link.bits;
            read_bits += usize::from(link.bits);
            link = self.by_turn[(link.first_turn + turn) as usize];
            *slot = convert(link.edge);
        }
        Some(read_bits.div_ceil(8)).filter(|&read| read <= bytes.len())
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&self.by_edge[..]) + size_of_val(&self.by_turn[..])
    }
}

/// Eight bytes, with zeros beyond the end.
#[inline]
fn word_at(bytes: &[u8], at: usize) -> u64 {
    let rest = bytes.get(at..).unwrap_or_default();
    match rest.first_chunk() {
        Some(&eight) => u64::from_le_bytes(eight),
        None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}
