//! A model's counts one by one, for exports and checks.

use protocol::{key_hash, mix};

use super::Model;
use crate::base::symbols::{BOUNDARY, Symbol};
use crate::counts::trie;
use crate::counts::trie::Entry;

#[derive(Clone, Copy)]
pub struct Counts<'a>(&'a Model);

impl<'a> Counts<'a> {
    pub fn of(model: &'a Model) -> Self {
        Self(model)
    }

    /// The boundary and the edges that have counts here.
    pub fn keys(&self) -> impl Iterator<Item = Symbol> + use<'a> {
        [BOUNDARY].into_iter().chain(self.0.owned.edges())
    }

    /// The number of all-vehicle counts under some keys, and the sum of their hashes. Both add up across nodes.
    pub fn checksum(&self, keys: impl Iterator<Item = Symbol>) -> (u64, u64) {
        let hashes: Vec<u64> = (0..self.0.symbols().count() as Symbol)
            .map(|symbol| key_hash(self.0.symbols().name(symbol).as_bytes()))
            .collect();
        let (mut counts, mut sum) = (0, 0u64);
        let mut add = |context: &[Symbol], next, count: i64| {
            let hash = context
                .iter()
                .chain([&next])
                .fold(mix(count as u64), |hash, &symbol| mix(hash ^ hashes[symbol as usize]));
            (counts, sum) = (counts + 1, sum.wrapping_add(hash));
        };
        keys.for_each(|key| self.under(key, &mut add));
        (counts, sum)
    }

    /// Calls `take` with each all-vehicle count under a key: the context (oldest first), the next symbol
    /// and the count. The empty context belongs to the boundary.
    pub fn under(&self, key: Symbol, take: &mut impl FnMut(&[Symbol], Symbol, i64)) {
        if key == BOUNDARY {
            self.0.shared.summaries.totals.iter().for_each(|(next, total)| take(&[], next, total));
        }
        for next in self.0.owned.subtree(key).into_iter().flat_map(|subtree| trie::children(&subtree.everyone)) {
            walk(next, &mut vec![key], &mut |context, count| take(context, next.symbol, count));
        }
    }

    /// Calls `take` with each of an edge's turns: the next edge, where the trip was bound (0 for anywhere), and the count.
    pub fn turns(&self, edge: Symbol, mut take: impl FnMut(Symbol, u8, i32)) {
        for &((heading, next), count) in self.0.shared.summaries.of(edge).iter().flat_map(|summary| &summary.turns) {
            take(next, heading, count);
        }
    }

    /// Calls `take` with an edge's weighted visits and tenths of a second: in each hour of the week, and with no hour in all.
    pub fn times(&self, edge: Symbol, mut take: impl FnMut(Option<u8>, i64, i64)) {
        let Some(summary) = self.0.shared.summaries.of(edge) else { return };
        take(None, summary.time.weighted.visits, summary.time.weighted.tenths);
        summary.hours.iter().for_each(|spent| take(Some(spent.hour), spent.visits.into(), spent.tenths));
    }

    /// Like [`Self::under`], for the counts that one vehicle has made.
    pub fn own_under(&self, key: Symbol, vehicle: &str, take: &mut impl FnMut(&[Symbol], Symbol, i64)) {
        let (Some(subtree), Some(&tag)) = (self.0.owned.subtree(key), self.0.trips.vehicles.get(vehicle)) else {
            return;
        };
        for next in trie::children(subtree.by_vehicle.trie(tag)) {
            walk(next, &mut vec![key], &mut |context, count| take(context, next.symbol, count));
        }
    }
}

fn walk(entry: Entry, context: &mut Vec<Symbol>, take: &mut dyn FnMut(&[Symbol], i64)) {
    if entry.count != 0 {
        take(context, entry.count.into());
    }
    for older in trie::children(entry.below) {
        context.insert(0, older.symbol);
        walk(older, context, take);
        context.remove(0);
    }
}
