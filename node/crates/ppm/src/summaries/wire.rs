//! Summaries as bytes, for a peer or for the snapshot.
//!
//! All numbers are varints. Each summary is its edge, its total, its weighted and its cruising time and visits, the edges that follow it, its
//! turns and its hours. A list begins with its length, and a turn names its edge by the place in that list. An edge is
//! twice its symbol on the roads, and otherwise twice the length of its id plus one, and the id.

use super::spent::{EdgeTime, HOURS, HourTime, TimeSpent};
use super::summary::{ANY_HEADING, Summary};
use crate::base::symbols::{Symbol, Symbols};
use crate::base::varint::{pop, push};

fn push_edge(bytes: &mut Vec<u8>, edge: Symbol, symbols: &Symbols) {
    if symbols.on_roads(edge).is_some() {
        return push(bytes, 2 * u64::from(edge));
    }
    let id = symbols.name(edge);
    push(bytes, 2 * id.len() as u64 + 1);
    bytes.extend_from_slice(id.as_bytes());
}

fn pop_edge(bytes: &mut &[u8], symbols: &Symbols) -> Option<Symbol> {
    let code = pop(bytes)?;
    let number = u32::try_from(code / 2).ok()?;
    if code % 2 == 0 {
        return symbols.on_roads(number).map(|_| number);
    }
    symbols.known(std::str::from_utf8(bytes.split_off(..number as usize)?).ok()?)
}

pub(crate) fn write(edge: Symbol, summary: &Summary, symbols: &Symbols, bytes: &mut Vec<u8>) {
    push_edge(bytes, edge, symbols);
    let following: Vec<Symbol> = summary.turns(ANY_HEADING).map(|(next, _)| next).collect();
    let EdgeTime { weighted, cruising } = summary.time;
    for number in [summary.total, weighted.tenths, weighted.visits, cruising.tenths, cruising.visits] {
        push(bytes, number as u64);
    }
    push(bytes, following.len() as u64);
    following.iter().for_each(|&next| push_edge(bytes, next, symbols));
    push(bytes, summary.turns.len() as u64);
    for &((heading, next), count) in &summary.turns {
        bytes.push(heading);
        push(bytes, following.partition_point(|&other| other < next) as u64);
        push(bytes, count as u64);
    }
    push(bytes, summary.hours.len() as u64);
    for spent in &summary.hours {
        bytes.push(spent.hour);
        push(bytes, spent.visits as u64);
        push(bytes, spent.tenths as u64);
        push(bytes, spent.odd_visits.into());
        push(bytes, spent.odd_tenths.into());
    }
}

fn pop_list<T>(bytes: &mut &[u8], mut pop_item: impl FnMut(&mut &[u8]) -> Option<T>) -> Option<Vec<T>> {
    let length = usize::try_from(pop(bytes)?).ok().filter(|&length| length <= bytes.len())?;
    let mut list = Vec::with_capacity(length);
    for _ in 0..length {
        list.push(pop_item(bytes)?);
    }
    Some(list)
}

/// None if the bytes are malformed, or name an edge that the symbols lack.
pub(crate) fn read(bytes: &mut &[u8], symbols: &Symbols) -> Option<(Symbol, Summary)> {
    let edge = pop_edge(bytes, symbols)?;
    let total = pop(bytes)? as i64;
    let mut pop_time = || Some(TimeSpent { tenths: pop(bytes)? as i64, visits: pop(bytes)? as i64 });
    let time = EdgeTime { weighted: pop_time()?, cruising: pop_time()? };
    let following = pop_list(bytes, |bytes| pop_edge(bytes, symbols))?;
    let mut turns = pop_list(bytes, |bytes| {
        let heading = *bytes.split_off_first()?;
        let next = *following.get(pop(bytes)? as usize)?;
        Some(((heading, next), pop(bytes)? as i32))
    })?;
    // Bare ids have other symbols here.
    if !following.is_sorted() {
        turns.sort_unstable();
    }
    let hours = pop_list(bytes, |bytes| {
        let hour = *bytes.split_off_first().filter(|&&hour| usize::from(hour) < HOURS)?;
        let visits = pop(bytes)? as i32;
        let tenths = pop(bytes)? as i64;
        Some(HourTime { hour, visits, tenths, odd_visits: pop(bytes)? as u16, odd_tenths: pop(bytes)? as u32 })
    })?;
    Some((edge, Summary::new(turns, hours, time, total)))
}
