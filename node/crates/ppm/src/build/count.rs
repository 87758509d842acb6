//! Counts staged trips into new subtrees.
//!
//! Spots are bucketed by edge. Each bucket's windows are then sorted one
//! symbol at a time, which writes the trie in preorder as it goes.

use rayon::prelude::*;
use roads::Plane;

use super::staged::{Spot, Staged, StagedTrip};
use crate::base::symbols::{BOUNDARY, Symbol, Tag};
use crate::counts::subtree::{ORIGIN_ORDER, OWN_ORDER, Subtree, origin_tag};
use crate::counts::trie;
use crate::counts::trie::Forest;
use crate::model::Model;
use crate::model::shared::Shape;
use crate::trips::past::TripNumber;

/// Fills a window beyond the start of its trip.
const NOTHING: Symbol = u32::MAX;
/// Fewer spots are counted on the caller's thread, since waking others would cost more.
const SPOTS_TO_SHARE: usize = 4096;

/// The subtrees that change, as they will be.
pub(crate) fn changed_subtrees(model: &Model, staged: &Staged) -> Vec<(Symbol, Subtree)> {
    let edge_of = |spot: &Spot| staged.symbols[spot.at as usize];
    let count = |work: &mut Workspace, spots: &[Spot]| {
        let edge = edge_of(&spots[0]);
        (edge, count_edge(model, edge, spots, staged, work))
    };
    if staged.spots.len() < SPOTS_TO_SHARE {
        let mut sorted = staged.spots.clone();
        sorted.sort_by_key(edge_of);
        let mut work = Workspace::default();
        return sorted.chunk_by(|a, b| edge_of(a) == edge_of(b)).map(|spots| count(&mut work, spots)).collect();
    }
    let mut starts = vec![0; model.shared.symbols.count() + 1];
    for spot in &staged.spots {
        starts[edge_of(spot) as usize + 1] += 1;
    }
    for edge in 1..starts.len() {
        starts[edge] += starts[edge - 1];
    }
    let mut ends = starts.clone();
    let mut sorted = vec![Spot::default(); staged.spots.len()];
    for spot in &staged.spots {
        let end = &mut ends[edge_of(spot) as usize];
        sorted[*end] = *spot;
        *end += 1;
    }
    let buckets = starts.array_windows().map(|&[start, end]| &sorted[start..end]);
    let filled: Vec<_> = buckets.filter(|spots| !spots.is_empty()).collect();
    filled.into_par_iter().map_init(Workspace::default, count).collect()
}

fn count_edge(model: &Model, edge: Symbol, spots: &[Spot], staged: &Staged, work: &mut Workspace) -> Subtree {
    let Workspace { bucket, items, words, forest } = work;
    let empty = Subtree::default();
    let old = model.owned.subtree(edge).unwrap_or(&empty);
    bucket.fill(edge, spots, staged, model.shared.shape);

    words.clear();
    items.splice(.., (0..spots.len() as u32).map(|item| (0, item)));
    bucket.grow(items, 0, model.shared.shape.order, words);
    let everyone = trie::sum(&old.everyone, words);

    let here = model.shared.symbols.position(edge).map(Plane::at);
    let origin = |trip: &StagedTrip| (edge != BOUNDARY).then(|| origin_tag(trip.origin, trip.origin_at, here.as_ref()));
    let mut grown = |old: &Forest, order, tag: &dyn Fn(&StagedTrip) -> Option<Tag>| {
        items.clear();
        if !model.shared.shape.paper {
            items.extend(bucket.trips.iter().zip(0..).filter_map(|(trip, item)| Some((tag(trip)?, item))));
        }
        bucket.plant(items, order, forest);
        old.plus(forest)
    };
    let numbers = |weight: i32| {
        let trips = bucket.trips.iter().filter(|trip| trip.weight == weight);
        let mut numbers: Vec<TripNumber> = trips.map(|trip| trip.number).collect();
        numbers.dedup();
        numbers
    };
    let added = numbers(1);
    let mut removed = numbers(-1);
    removed.sort_unstable();
    Subtree {
        everyone,
        by_vehicle: grown(&old.by_vehicle, OWN_ORDER, &|trip| trip.vehicle),
        by_origin: grown(&old.by_origin, ORIGIN_ORDER, &origin),
        passages: old.passages.changed(&added, &removed),
    }
}

/// A sort key and an occurrence.
type Item = (u32, u32);

/// Memory that is used again for each edge.
#[derive(Default)]
struct Workspace {
    bucket: Bucket,
    items: Vec<Item>,
    words: Vec<u32>,
    forest: Forest,
}

/// The occurrences of one edge.
#[derive(Default)]
struct Bucket {
    order: usize,
    /// For each occurrence, `order` symbols: the next, then the older ones.
    windows: Vec<Symbol>,
    /// For each occurrence, its weight and the lowest order at which it counts.
    weights: Vec<(i32, u32)>,
    trips: Vec<StagedTrip>,
}

impl Bucket {
    /// Each loop makes one scattered read for each spot and little else, so that many reads are under way at once.
    fn fill(&mut self, edge: Symbol, spots: &[Spot], staged: &Staged, Shape { order, paper }: Shape) {
        self.order = order;
        self.trips.clear();
        self.trips.extend(spots.iter().map(|spot| staged.trips[spot.trip as usize]));
        self.windows.clear();
        self.windows.resize(spots.len() * order, NOTHING);
        for (spots, windows) in spots.chunks(256).zip(self.windows.chunks_mut(256 * order)) {
            for (spot, window) in spots.iter().zip(windows.chunks_exact_mut(order)) {
                window[order - 1] = staged.symbols[(spot.at as usize + 1).saturating_sub(order)];
                window[0] = staged.symbols[spot.at as usize + 1];
            }
            for (spot, window) in spots.iter().zip(windows.chunks_exact_mut(order)) {
                for (age, slot) in window.iter_mut().enumerate().skip(1) {
                    *slot = if age <= spot.before.into() { staged.symbols[spot.at as usize - age] } else { NOTHING };
                }
            }
        }
        if paper {
            self.windows
                .iter_mut()
                .filter(|slot| **slot == BOUNDARY || edge == BOUNDARY)
                .for_each(|slot| *slot = NOTHING);
        }
        let lowest_order = |spot: &Spot| if paper { order.saturating_sub(spot.edges_after.into()) as u32 } else { 0 };
        self.weights.clear();
        self.weights.extend(spots.iter().zip(&self.trips).map(|(spot, trip)| (trip.weight, lowest_order(spot))));
    }

    /// Replaces `forest` by one trie for each key of the items.
    fn plant(&self, items: &mut [Item], order: usize, forest: &mut Forest) {
        forest.clear();
        items.sort_unstable_by_key(|item| item.0);
        for same in items.chunk_by_mut(|a, b| a.0 == b.0) {
            forest.plant(same[0].0, |words| self.grow(same, 0, order.min(self.order), words));
        }
    }

    fn grow(&self, items: &mut [Item], depth: usize, order: usize, words: &mut Vec<u32>) {
        let (first, mut differ) = (self.windows[items[0].1 as usize * self.order + depth], false);
        for item in items.iter_mut() {
            item.0 = self.windows[item.1 as usize * self.order + depth];
            differ |= item.0 != first;
        }
        if differ {
            items.sort_unstable_by_key(|item| item.0);
        }
        for same in items.chunk_by_mut(|a, b| a.0 == b.0).filter(|same| same[0].0 != NOTHING) {
            let weights = same.iter().map(|item| self.weights[item.1 as usize]);
            let count = weights.map(|(weight, lowest)| if lowest as usize <= depth + 1 { weight } else { 0 }).sum();
            trie::write(words, same[0].0, count, |below| {
                if depth + 1 < order {
                    self.grow(same, depth + 1, order, below);
                }
            });
        }
    }
}
