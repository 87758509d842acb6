//! Counts one edge's visits into its subtree.
//!
//! Most visits repeat the window of another. So only the distinct windows are sorted, which puts them in the order of
//! the trie. The counts by vehicle and by origin then sort plain numbers: a tag, and the window's place in that order.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry as Slot;
use roads::Plane;

use super::staged::{Bucket, NOTHING, StagedTrip};
use super::visits::Visits;
use crate::base::symbols::{BOUNDARY, Symbol, Tag};
use crate::counts::passages::Passages;
use crate::counts::subtree::{ORIGIN_ORDER, OWN_ORDER, Subtree, origin_tag};
use crate::counts::trie;
use crate::counts::trie::Forest;
use crate::model::Model;
use crate::model::shared::Shape;
use crate::trips::past::TripNumber;

/// A path of the trie, and how often it is counted.
#[derive(Clone, Copy)]
struct Leaf {
    /// Where it begins in [`SubtreeCounter::paths`].
    path: u32,
    count: i32,
    /// The lowest order at which it counts.
    lowest_order: u8,
}

/// A visit's tag, its leaf, and whether it is taken back, as one number that sorts in that order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct TaggedVisit(u64);

impl TaggedVisit {
    fn new(tag: Tag, leaf: u32, weight: i32) -> Self {
        Self(u64::from(tag) << 32 | u64::from(leaf) << 1 | u64::from(weight < 0))
    }

    fn tag(self) -> Tag {
        (self.0 >> 32) as Tag
    }

    fn leaf(self) -> usize {
        self.0 as u32 as usize >> 1
    }

    fn weight(self) -> i32 {
        if self.0 & 1 == 1 { -1 } else { 1 }
    }
}

/// Its memory is used again for each edge.
#[derive(Default)]
pub(super) struct SubtreeCounter {
    hasher: RandomState,
    /// The first visit that had each distinct window.
    firsts: HashTable<u32>,
    /// For each distinct window, `order` symbols: the next, then the older ones from the newest.
    paths: Vec<Symbol>,
    /// One for each distinct window, and the place of each visit's before they are sorted.
    leaves: Vec<Leaf>,
    leaf_of_visit: Vec<u32>,
    /// By that place: the place, once sorted, of the first leaf that begins alike.
    first_alike: Vec<u32>,
    keys: Vec<TaggedVisit>,
    tagged_leaves: Vec<Leaf>,
    words: Vec<u32>,
    forest: Forest,
}

impl SubtreeCounter {
    /// The subtree as it will be.
    pub fn count(&mut self, model: &Model, bucket: &Bucket, visits: &Visits) -> Subtree {
        let Shape { order, paper, .. } = model.shape();
        let empty = Subtree::default();
        let old = model.owned.subtree(bucket.edge).unwrap_or(&empty);
        self.find_leaves(bucket, visits, model.shape());
        let paths = &self.paths;
        self.leaves.sort_unstable_by_key(|leaf| &paths[leaf.path as usize..][..order]);
        self.words.clear();
        write_trie(paths, &self.leaves, 0, order, &mut self.words);
        let mut subtree = Subtree {
            everyone: trie::sum(&old.everyone, &self.words),
            passages: changed_passages(&old.passages, &visits.trips),
            ..Subtree::default()
        };
        if paper {
            return subtree;
        }
        self.plant(visits.trips.iter().map(|trip| (trip.vehicle, trip.weight)), OWN_ORDER.min(order), order);
        subtree.by_vehicle = old.by_vehicle.plus(&self.forest);
        if bucket.edge != BOUNDARY {
            let here = model.symbols().position(bucket.edge).map(Plane::at);
            let tagged =
                |trip: &StagedTrip| (Some(origin_tag(trip.origin, trip.origin_at, here.as_ref())), trip.weight);
            self.plant(visits.trips.iter().map(tagged), ORIGIN_ORDER.min(order), order);
            subtree.by_origin = old.by_origin.plus(&self.forest);
        }
        subtree
    }

    fn find_leaves(&mut self, bucket: &Bucket, visits: &Visits, Shape { order, paper, .. }: Shape) {
        let Self { hasher, firsts, paths, leaves, leaf_of_visit, .. } = self;
        // Clearing takes time by the capacity, which a busy edge has left large.
        if firsts.capacity() > 64 * bucket.spots.len() {
            *firsts = HashTable::new();
        }
        firsts.clear();
        paths.clear();
        leaves.clear();
        leaf_of_visit.clear();
        // The paper counts only windows that are full, with the edges that follow.
        let lowest_order = |visit: usize| match paper {
            true => (order as u8 + 1).saturating_sub(bucket.spots[visit].edges_after),
            false => 0,
        };
        let hash = |visit: usize| hasher.hash_one(visits.window(visit));
        for (visit, trip) in visits.trips.iter().enumerate() {
            let window = visits.window(visit);
            let is_same = |&other: &u32| {
                visits.window(other as usize) == window && lowest_order(other as usize) == lowest_order(visit)
            };
            let leaf = match firsts.entry(hash(visit), is_same, |&other| hash(other as usize)) {
                Slot::Occupied(first) => leaf_of_visit[*first.get() as usize],
                Slot::Vacant(slot) => {
                    slot.insert(visit as u32);
                    leaves.push(Leaf { path: paths.len() as u32, count: 0, lowest_order: lowest_order(visit) });
                    paths.push(window[order]);
                    paths.extend(window[..order - 1].iter().rev());
                    leaves.len() as u32 - 1
                }
            };
            leaves[leaf as usize].count += trip.weight;
            leaf_of_visit.push(leaf);
        }
        if paper {
            for symbol in paths.iter_mut().filter(|symbol| **symbol == BOUNDARY || bucket.edge == BOUNDARY) {
                *symbol = NOTHING;
            }
        }
    }

    /// Replaces the forest by a trie of some `depth` for each tag. Each visit has a tag or none, and its weight.
    fn plant(&mut self, tagged: impl Iterator<Item = (Option<Tag>, i32)>, depth: usize, order: usize) {
        let Self { paths, leaves, leaf_of_visit, first_alike, keys, tagged_leaves, forest, .. } = self;
        let beginning = |leaf: &Leaf| &paths[leaf.path as usize..][..depth];
        first_alike.resize(leaves.len(), 0);
        let mut first = 0;
        for (place, leaf) in leaves.iter().enumerate() {
            if beginning(leaf).iter().ne(beginning(&leaves[first])) {
                first = place;
            }
            first_alike[(leaf.path / order as u32) as usize] = first as u32;
        }
        keys.clear();
        for ((tag, weight), &leaf) in tagged.zip(&*leaf_of_visit) {
            if let Some(tag) = tag {
                keys.push(TaggedVisit::new(tag, first_alike[leaf as usize], weight));
            }
        }
        keys.sort_unstable();
        forest.clear();
        for of_tag in keys.chunk_by(|a, b| a.tag() == b.tag()) {
            tagged_leaves.clear();
            for same in of_tag.chunk_by(|a, b| a == b) {
                tagged_leaves.push(Leaf { count: same[0].weight() * same.len() as i32, ..leaves[same[0].leaf()] });
            }
            forest.plant(of_tag[0].tag(), |words| write_trie(paths, tagged_leaves, 0, depth, words));
        }
    }
}

/// Appends the levels from `level` up to `depth`. The leaves are sorted, and alike before that level.
fn write_trie(paths: &[Symbol], leaves: &[Leaf], level: usize, depth: usize, words: &mut Vec<u32>) {
    if let [leaf] = leaves
        && leaf.lowest_order <= 1
    {
        let path = &paths[leaf.path as usize..][level..depth];
        let length = path.iter().position(|&symbol| symbol == NOTHING).unwrap_or(path.len());
        return trie::write_chain(words, &path[..length], leaf.count);
    }
    let symbol = |leaf: &Leaf| paths[leaf.path as usize + level];
    for same in leaves.chunk_by(|a, b| symbol(a) == symbol(b)).filter(|same| symbol(&same[0]) != NOTHING) {
        let counted = same.iter().filter(|leaf| usize::from(leaf.lowest_order) <= level + 1);
        trie::write(words, symbol(&same[0]), counted.map(|leaf| leaf.count).sum(), |below| {
            if level + 1 < depth {
                write_trie(paths, same, level + 1, depth, below);
            }
        });
    }
}

fn changed_passages(old: &Passages, trips: &[StagedTrip]) -> Passages {
    let numbers = |weight: i32| {
        let mut numbers: Vec<TripNumber> =
            trips.iter().filter(|trip| trip.weight == weight).map(|trip| trip.number).collect();
        numbers.dedup();
        numbers
    };
    let mut removed = numbers(-1);
    removed.sort_unstable();
    old.changed(&numbers(1), &removed)
}
