//! A drive as the turn taken at each fork, in as few whole bits as that fork needs. This layout is stored.
//!
//! A turn is its place in [`Roads::turns`]. Bits fill each byte from its lowest, and the last byte is padded with zeros.

use crate::{EdgeIndex, Roads};

/// An edge with where its turns lie, so that following a drive takes one read for each edge.
#[derive(Clone, Copy, Default)]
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

/// Every edge once, each followed by the one straight on where that is still free. Most steps of a drive then read the
/// memory next to the last, and following one is bound by little else.
fn straight_on_first(roads: &Roads) -> Vec<EdgeIndex> {
    let edges = 0..roads.edges.len() as EdgeIndex;
    let straight_on = |edge| {
        let onward = roads.turns(edge).iter().filter(|turn| !turn.reverses);
        onward.min_by_key(|turn| turn.angle.abs()).map(|turn| turn.to)
    };
    let mut is_led_to = vec![false; edges.len()];
    edges.clone().filter_map(straight_on).for_each(|next| is_led_to[next as usize] = true);
    let street_starts = edges.clone().filter(|&edge| !is_led_to[edge as usize]);
    let mut is_placed = vec![false; edges.len()];
    let mut order = Vec::with_capacity(edges.len());
    for start in street_starts.chain(edges) {
        let mut next = Some(start);
        while let Some(edge) = next.filter(|&edge| !is_placed[edge as usize]) {
            is_placed[edge as usize] = true;
            order.push(edge);
            next = straight_on(edge);
        }
    }
    order
}

impl Forks {
    pub(crate) fn new(roads: &Roads) -> Self {
        let order = straight_on_first(roads);
        let mut by_edge = vec![Link::default(); order.len()];
        let mut first_turn = 0;
        for &edge in &order {
            // A turn beyond these begins a new run, as a forbidden one does.
            let turns = roads.turns(edge).len().min(u16::MAX.into());
            let bits = turns.next_power_of_two().trailing_zeros() as u8;
            by_edge[edge as usize] = Link { edge, first_turn, turns: turns as u16, bits };
            first_turn += turns as u32;
        }
        let turns = order.iter().flat_map(|&edge| roads.turns(edge).iter().take(u16::MAX.into()));
        Self { by_turn: turns.map(|turn| by_edge[turn.to as usize]).collect(), by_edge }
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

    /// Reads what [`Self::pack`] wrote, an edge at a time. None if the map has no edge `first`.
    #[inline]
    pub fn follow<'a>(&'a self, first: EdgeIndex, bytes: &'a [u8]) -> Option<Follower<'a>> {
        let link = *self.by_edge.get(first as usize)?;
        Some(Follower { by_turn: &self.by_turn, bytes, link, read_bits: 0, refill_at: 0, waiting: 0 })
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
        let mut follower = self.follow(first, bytes)?;
        for slot in rest {
            *slot = convert(follower.step()?);
        }
        Some(follower.bytes_read()).filter(|&read| read <= bytes.len())
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&self.by_edge[..]) + size_of_val(&self.by_turn[..])
    }
}

pub struct Follower<'a> {
    by_turn: &'a [Link],
    bytes: &'a [u8],
    link: Link,
    read_bits: usize,
    refill_at: usize,
    waiting: u64,
}

impl Follower<'_> {
    /// The next edge; none if the map has no such turn.
    #[inline]
    pub fn step(&mut self) -> Option<EdgeIndex> {
        const MOST_BITS: usize = 16;
        if self.read_bits >= self.refill_at {
            self.waiting = word_at(self.bytes, self.read_bits / 8) >> (self.read_bits % 8);
            self.refill_at = self.read_bits + 56 - MOST_BITS;
        }
        let turn = self.waiting as u32 & ((1 << self.link.bits) - 1);
        if turn >= self.link.turns.into() {
            return None;
        }
        self.waiting >>= self.link.bits;
        self.read_bits += usize::from(self.link.bits);
        self.link = self.by_turn[(self.link.first_turn + turn) as usize];
        Some(self.link.edge)
    }

    pub fn bytes_read(&self) -> usize {
        self.read_bits.div_ceil(8)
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
