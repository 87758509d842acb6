//! All the counts whose context ends in one edge, as flat tries.
//!
//! A path is the next symbol, then the context's older symbols from the newest
//! back. So every entry is one count, and one descent gives a candidate's counts at all orders.

use crate::Symbol;

/// Whose counts a trie holds: everyone's, one vehicle's, or those of trips from one direction.
pub type Tag = u32;
pub const EVERYONE: Tag = 0;
pub const VEHICLE: Tag = 1 << 30;
pub const ORIGIN: Tag = 2 << 30;

/// Entries are in preorder, siblings by symbol.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry {
    pub symbol: Symbol,
    pub count: i32,
    /// This entry and all below it.
    pub size: u32,
}

/// Each top entry of a trie, with the trie below it.
pub fn children(mut trie: &[Entry]) -> impl Iterator<Item = (&Entry, &[Entry])> {
    std::iter::from_fn(move || {
        let (family, rest) = trie.split_at(trie.first()?.size as usize);
        trie = rest;
        family.split_first()
    })
}

/// Finishes the entry at `at` once all below it are written. One that holds nothing is removed.
pub fn close(entries: &mut Vec<Entry>, at: usize) {
    entries[at].size = (entries.len() - at) as u32;
    if entries[at].count == 0 && entries[at].size == 1 {
        entries.pop();
    }
}

fn add<'a>(mut a: &'a [Entry], mut b: &'a [Entry], sum: &mut Vec<Entry>) {
    while let (Some(&x), Some(&y)) = (a.first(), b.first()) {
        if x.symbol == y.symbol {
            let at = sum.len();
            sum.push(Entry { count: x.count.wrapping_add(y.count), ..x });
            add(&a[1..x.size as usize], &b[1..y.size as usize], sum);
            close(sum, at);
            (a, b) = (&a[x.size as usize..], &b[y.size as usize..]);
        } else {
            let lower = if x.symbol < y.symbol { &mut a } else { &mut b };
            let (family, rest) = lower.split_at(lower[0].size as usize);
            sum.extend_from_slice(family);
            *lower = rest;
        }
    }
    sum.extend_from_slice(a);
    sum.extend_from_slice(b);
}

#[derive(Clone, Debug, Default)]
pub struct Forest {
    /// Sorted, each with the end of its trie.
    tags: Vec<(Tag, u32)>,
    pub entries: Vec<Entry>,
}

impl Forest {
    /// Gives a tag to the entries written since the last.
    pub fn seal(&mut self, tag: Tag) {
        if self.entries.len() as u32 > self.tags.last().map_or(0, |last| last.1) {
            self.tags.push((tag, self.entries.len() as u32));
        }
    }

    pub fn clear(&mut self) {
        self.tags.clear();
        self.entries.clear();
    }

    pub fn trie(&self, tag: Tag) -> &[Entry] {
        let at = if tag == EVERYONE { 0 } else { self.tags.partition_point(|other| other.0 < tag) };
        self.at(at, tag).unwrap_or_default()
    }

    fn at(&self, at: usize, tag: Tag) -> Option<&[Entry]> {
        let (_, end) = self.tags.get(at).filter(|found| found.0 == tag)?;
        Some(&self.entries[at.checked_sub(1).map_or(0, |before| self.tags[before].1) as usize..*end as usize])
    }

    /// The result takes no more memory than it needs; `sum` is working space.
    pub fn plus(&self, other: &Self, sum: &mut Self) -> Self {
        if self.tags.is_empty() {
            return other.clone();
        }
        sum.clear();
        let (mut i, mut j) = (0, 0);
        while let Some(&(tag, _)) = self.tags.get(i).into_iter().chain(other.tags.get(j)).min() {
            let (a, b) = (self.at(i, tag), other.at(j, tag));
            add(a.unwrap_or_default(), b.unwrap_or_default(), &mut sum.entries);
            sum.seal(tag);
            (i, j) = (i + usize::from(a.is_some()), j + usize::from(b.is_some()));
        }
        sum.clone()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.tags[..]) + size_of_val(&self.entries[..])
    }
}
