//! One past trip in a few bytes.
//!
//! It is a list of runs. A run is an edge and the turns that follow it, for as long as the map has them. So a matched
//! trip is one run, and each bare id or forbidden turn begins another. A run is its first symbol, its number of turns,
//! and the turns as `Forks` packs them. The first run has no symbol, since the trip's head has that, and its number is
//! three times as large, plus 0 for free, 1 for occupied or 2 for unknown.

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
