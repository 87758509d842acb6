//! One past trip in a few bytes.
//!
//! It is a list of runs. A run is an edge and the turns that follow it, for as long as the map has them. So a matched
//! trip is one run, and each bare id or forbidden turn begins another. A run is its first symbol, its number of turns,
//! and the turns as `Forks` packs them. The first run has no symbol, since the trip's head has that, and its number is
//! three times as large, plus 0 for free, 1 for occupied or 2 for unknown.

use std::ops::Range;

use roads::Follower;

use super::trip::Trip;
use crate::base::symbols::{Symbol, Symbols};
use crate::base::varint;

/// Replaces the `bytes`.
pub(crate) fn pack(trip: Trip, symbols: &Symbols, bytes: &mut Vec<u8>) {
    bytes.clear();
    let first_code = |steps: usize| 3 * steps as u64 + trip.occupied.map_or(2, u64::from);
    if let Some(turns) = trip.turns {
        varint::push(bytes, first_code(trip.edges.len() - 1));
        return bytes.extend_from_slice(turns);
    }
    let mut left = trip.edges;
    while let Some((&first, rest)) = left.split_first() {
        let start = bytes.len();
        let on_roads = rest.iter().map_while(|&symbol| Some(symbols.on_roads(symbol)?.1));
        let steps = symbols.on_roads(first).map_or(0, |(roads, edge)| roads.forks().pack(edge, on_roads, bytes));
        let turn_bytes = bytes.len() - start;
        if left.len() == trip.edges.len() {
            varint::push(bytes, first_code(steps));
        } else {
            varint::push(bytes, first.into());
            varint::push(bytes, steps as u64);
        }
        // The numbers go before the turns, but are known only after them.
        bytes[start..].rotate_left(turn_bytes);
        left = &rest[steps..];
    }
}

pub(crate) fn occupied(mut bytes: &[u8]) -> Option<bool> {
    [Some(false), Some(true), None][(varint::pop(&mut bytes)? % 3) as usize]
}

/// Appends the edges. None unless [`pack`] wrote the bytes, on the same roads.
pub(crate) fn unpack(origin: Symbol, mut bytes: &[u8], symbols: &Symbols, edges: &mut Vec<Symbol>) -> Option<()> {
    let mut first = origin;
    let mut steps = varint::pop(&mut bytes)? as usize / 3;
    loop {
        let start = edges.len() + 1;
        edges.resize(start + steps, first);
        if steps > 0 {
            let (roads, edge) = symbols.on_roads(first)?;
            bytes = &bytes[roads.forks().unpack(edge, bytes, &mut edges[start..], Symbols::of_edge)?..];
        }
        if bytes.is_empty() {
            return Some(());
        }
        first = varint::pop(&mut bytes)? as Symbol;
        steps = varint::pop(&mut bytes)? as usize;
    }
}

/// The first run of one of several trips that are being unpacked.
struct Run<'a> {
    trip: usize,
    follower: Follower<'a>,
    bytes: usize,
    /// Where its edges after the first go.
    slots: Range<usize>,
}

/// Appends the edges of several trips, each given by its origin and its bytes, and says where each lies.
///
/// Every step of a trip waits for the memory that the step before it names. So a few trips take their steps in turn.
pub(crate) fn unpack_all(
    trips: &[(Symbol, &[u8])],
    symbols: &Symbols,
    edges: &mut Vec<Symbol>,
) -> Option<Vec<Range<usize>>> {
    const SIDE_BY_SIDE: usize = 6;
    let mut ranges = vec![0..0; trips.len()];
    let mut runs = Vec::with_capacity(trips.len());
    for (trip, &(origin, mut bytes)) in trips.iter().enumerate() {
        let Some((roads, edge)) = symbols.on_roads(origin) else { continue };
        let steps = varint::pop(&mut bytes)? as usize / 3;
        let slots = edges.len() + 1..edges.len() + 1 + steps;
        edges.resize(slots.end, origin);
        runs.push(Run { trip, follower: roads.forks().follow(edge, bytes)?, bytes: bytes.len(), slots });
    }
    runs.sort_unstable_by_key(|run| run.slots.len());
    for some in runs.chunks_mut(SIDE_BY_SIDE) {
        for step in 0..some[some.len() - 1].slots.len() {
            for run in some.iter_mut().filter(|run| step < run.slots.len()) {
                edges[run.slots.start + step] = Symbols::of_edge(run.follower.step()?);
            }
        }
    }
    for run in runs.iter().filter(|run| run.follower.bytes_read() == run.bytes) {
        ranges[run.trip] = run.slots.start - 1..run.slots.end;
    }
    // These have more runs than one, or are off the roads.
    for (range, &(origin, bytes)) in ranges.iter_mut().zip(trips).filter(|(range, _)| range.start == range.end) {
        let start = edges.len();
        unpack(origin, bytes, symbols, edges)?;
        *range = start..edges.len();
    }
    Some(ranges)
}
