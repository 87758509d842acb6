//! All the counts whose context ends in one edge, as flat tries.
//!
//! A path is the next symbol, then the context's older symbols from the newest
//! back. So every entry is one count, and one descent gives a candidate's counts at all orders.
//!
//! Entries are in preorder, siblings by symbol. Each is two words: its symbol, then its count and the
//! number of words below it in 16 bits each. Where those do not fit, that word is 0 and they follow in full.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::base::column;
use crate::base::symbols::{Symbol, Tag};

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub symbol: Symbol,
    pub count: i32,
    pub below: &'a [u32],
}

/// The first entry, and the entries after all that is below it.
fn split(trie: &[u32]) -> Option<(Entry<'_>, &[u32])> {
    let (symbol, count, size, rest) = match trie {
        [symbol, 0, count, size, rest @ ..] => (*symbol, *count as i32, *size, rest),
        [symbol, both, rest @ ..] => (*symbol, *both as i32 >> 16, both & 0xffff, rest),
        _ => return None,
    };
    let (below, rest) = rest.split_at(size as usize);
    Some((Entry { symbol, count, below }, rest))
}

/// The top entries of a trie.
pub fn children(mut trie: &[u32]) -> impl Iterator<Item = Entry<'_>> {
    std::iter::from_fn(move || {
        let first;
        (first, trie) = split(trie)?;
        Some(first)
    })
}

/// Appends an entry and what is `below` it, unless together they hold nothing.
pub fn write(trie: &mut Vec<u32>, symbol: Symbol, count: i32, below: impl FnOnce(&mut Vec<u32>)) {
    trie.extend([symbol, 0]);
    let start = trie.len();
    below(trie);
    let size = (trie.len() - start) as u32;
    match (i16::try_from(count), u16::try_from(size)) {
        (Ok(0), Ok(0)) => trie.truncate(start - 2),
        (Ok(_), Ok(_)) => trie[start - 1] = (count as u32) << 16 | size,
        _ => drop(trie.splice(start..start, [count as u32, size])),
    }
}

/// Appends entries that each have the same count, and only the next below them. There are at most `MAX_ORDER`.
#[inline]
pub fn write_chain(trie: &mut Vec<u32>, symbols: &[Symbol], count: i32) {
    if count == 0 {
        return;
    }
    for (&symbol, below) in symbols.iter().zip((0..symbols.len() as u32).rev()) {
        match i16::try_from(count) {
            Ok(_) => trie.extend_from_slice(&[symbol, (count as u32) << 16 | (2 * below)]),
            Err(_) => trie.extend_from_slice(&[symbol, 0, count as u32, 4 * below]),
        }
    }
}

/// Takes no more memory than it needs.
pub fn sum(a: &[u32], b: &[u32]) -> Vec<u32> {
    let mut sum = Vec::with_capacity(a.len() + b.len());
    add(a, b, &mut sum);
    sum.shrink_to_fit();
    sum
}

fn add<'a>(mut a: &'a [u32], mut b: &'a [u32], sum: &mut Vec<u32>) {
    while let (Some((x, after_x)), Some((y, after_y))) = (split(a), split(b)) {
        if x.symbol == y.symbol {
            write(sum, x.symbol, x.count.wrapping_add(y.count), |sum| add(x.below, y.below, sum));
            (a, b) = (after_x, after_y);
        } else {
            let (lower, after) = if x.symbol < y.symbol { (&mut a, after_x) } else { (&mut b, after_y) };
            sum.extend_from_slice(&lower[..lower.len() - after.len()]);
            *lower = after;
        }
    }
    sum.extend_from_slice(a);
    sum.extend_from_slice(b);
}

/// A trie for each of some tags.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Forest {
    /// In pairs, sorted: a tag, and the end of its trie.
    #[serde(with = "column")]
    tags: Vec<u32>,
    #[serde(with = "column")]
    words: Vec<u32>,
}

impl Forest {
    /// Adds the trie that `grow` writes, if it holds anything. Tags must come in order.
    pub fn plant(&mut self, tag: Tag, grow: impl FnOnce(&mut Vec<u32>)) {
        let start = self.words.len();
        grow(&mut self.words);
        if self.words.len() > start {
            self.tags.extend([tag, self.words.len() as u32]);
        }
    }

    pub fn clear(&mut self) {
        self.tags.clear();
        self.words.clear();
    }

    pub fn trie(&self, tag: Tag) -> &[u32] {
        let found = self.tags.as_chunks::<2>().0.binary_search_by_key(&tag, |pair| pair[0]);
        found.ok().and_then(|at| self.nth(at)).map_or(&[], |(_, trie)| trie)
    }

    fn nth(&self, at: usize) -> Option<(Tag, &[u32])> {
        let (&[tag, end], before) = self.tags.as_chunks().0.get(..=at)?.split_last()?;
        Some((tag, &self.words[before.last().map_or(0, |pair| pair[1]) as usize..end as usize]))
    }

    /// Copies the tries of `self` from one place up to another.
    fn copy_into(&self, places: Range<usize>, sum: &mut Self) {
        let pairs = self.tags.as_chunks::<2>().0;
        let end_before = |place: usize| place.checked_sub(1).map_or(0, |previous| pairs[previous][1]);
        let from = end_before(places.start);
        let to = end_before(places.end);
        let shift = (sum.words.len() as u32).wrapping_sub(from);
        sum.tags.extend(pairs[places].iter().flat_map(|&[tag, end]| [tag, end.wrapping_add(shift)]));
        sum.words.extend_from_slice(&self.words[from as usize..to as usize]);
    }

    /// The result takes no more memory than it needs.
    pub fn plus(&self, other: &Self) -> Self {
        if self.tags.is_empty() {
            return other.clone();
        }
        let pairs = self.tags.as_chunks::<2>().0;
        let mut sum = Self {
            tags: Vec::with_capacity(self.tags.len() + other.tags.len()),
            words: Vec::with_capacity(self.words.len() + other.words.len()),
        };
        let mut copied = 0;
        for (tag, more) in (0..).map_while(|at| other.nth(at)) {
            let place = copied + pairs[copied..].partition_point(|pair| pair[0] < tag);
            self.copy_into(copied..place, &mut sum);
            let same = self.nth(place).filter(|(own, _)| *own == tag);
            sum.plant(tag, |words| add(same.map_or(&[], |(_, trie)| trie), more, words));
            copied = place + usize::from(same.is_some());
        }
        self.copy_into(copied..pairs.len(), &mut sum);
        sum.tags.shrink_to_fit();
        sum.words.shrink_to_fit();
        sum
    }

    /// The words of its tries, and the words of its tags.
    pub fn words(&self) -> (usize, usize) {
        (self.words.len(), self.tags.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_and_sizes_pass_sixteen_bits_and_come_back() {
        let fan = |leaves: std::ops::Range<u32>, count: i32| {
            let mut trie = Vec::new();
            write(&mut trie, 7, count, |below| leaves.for_each(|leaf| write(below, leaf, count.signum(), |_| ())));
            write(&mut trie, 9, count, |_| ());
            trie
        };
        let (mut large, mut small) = (Vec::new(), Vec::new());
        add(&fan(0..30_000, 30_000), &fan(30_000..60_000, 30_000), &mut large);
        let found = children(&large).map(|entry| (entry.symbol, entry.count, children(entry.below).count()));
        assert_eq!(found.collect::<Vec<_>>(), [(7, 60_000, 60_000), (9, 60_000, 0)]);
        add(&large, &fan(3..60_000, -59_999), &mut small);
        assert_eq!(small, fan(0..3, 1));
    }
}
