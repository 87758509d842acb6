//! The counts that one node holds.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use protocol::{key_hash, mix};
use roads::Roads;
use serde::{Deserialize, Serialize};

use crate::blend::Blends;
use crate::pages::Pages;
use crate::past::PastTrips;
use crate::sample::{Lowest, SAMPLE_TRIPS};
use crate::subtree::Subtree;
use crate::summary::Summaries;
use crate::trie::{self, Entry, Tag};
use crate::week::HOURS;
use crate::weights::WeightSet;
use crate::{BOUNDARY, SampleTrip, Symbol, Symbols, Weights};

/// What is counted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub order: usize,
    /// Only full windows of `order` + 1 edges, along all their prefixes.
    pub paper: bool,
}

/// A copy shares its counts with the original.
#[derive(Clone)]
pub struct Model {
    pub(crate) shape: Shape,
    pub(crate) symbols: Symbols,
    pub(crate) weights: Arc<Weights>,
    pub(crate) blends: Arc<Blends>,
    pub(crate) vehicles: Arc<HashMap<Arc<str>, Tag>>,
    pub(crate) past: PastTrips,
    pub(crate) summaries: Summaries,
    /// For each hour of the week, how many times as long as usual the roads take.
    pub(crate) paces: Arc<[f32; HOURS]>,
    /// Only of the edges that this node owns.
    pub(crate) subtrees: Pages<Option<Arc<Subtree>>>,
    /// The counts of the empty context, and their sum over edges.
    pub(crate) totals: Pages<i64>,
    pub(crate) edge_total: i64,
    pub(crate) trips: i64,
    pub(crate) sample: Lowest,
    /// The memory that its builder takes besides.
    pub(crate) builder_bytes: usize,
    ranking: Arc<OnceLock<Vec<Symbol>>>,
}

impl Model {
    pub fn new(shape: Shape, symbols: Symbols) -> Self {
        Self {
            shape,
            symbols,
            blends: Blends::new(&Weights::default()).into(),
            vehicles: Arc::default(),
            past: PastTrips::default(),
            summaries: Summaries::default(),
            paces: [1.0; HOURS].into(),
            weights: Arc::default(),
            subtrees: Pages::default(),
            totals: Pages::default(),
            edge_total: 0,
            trips: 0,
            sample: Lowest::default(),
            builder_bytes: 0,
            ranking: Arc::default(),
        }
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn symbols(&self) -> &Symbols {
        &self.symbols
    }

    pub fn roads(&self) -> Option<&Arc<Roads>> {
        self.symbols.roads()
    }

    pub fn set_weights(&mut self, weights: &Weights) {
        self.weights = Arc::new(*weights);
        self.blends = Blends::new(weights).into();
    }

    /// How many trips it has counted, on whatever edges.
    pub fn trips(&self) -> u64 {
        self.trips as u64
    }

    /// The trips to fit weights on.
    pub fn sample(&self) -> Vec<SampleTrip> {
        let sample = self.sample.values().take(SAMPLE_TRIPS);
        sample.map(|trip| trip.with_edges(|&edge| self.symbols.name(edge).into_owned())).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.edge_total == 0
    }

    pub(crate) fn subtree(&self, edge: Symbol) -> Option<&Subtree> {
        self.subtrees.get(edge)?.as_deref()
    }

    pub(crate) fn total(&self, symbol: Symbol) -> i64 {
        self.totals.get(symbol).copied().unwrap_or(0)
    }

    /// By all learned trips. Every node knows this of every edge.
    pub fn times_driven(&self, edge: Symbol) -> u64 {
        self.total(edge).max(0) as u64
    }

    /// The learned edges, most driven first and ties by id.
    pub(crate) fn ranking(&self) -> &[Symbol] {
        self.ranking.get_or_init(|| {
            let mut edges: Vec<_> = (1..self.symbols.count() as Symbol).filter(|&edge| self.total(edge) > 0).collect();
            edges.sort_by_cached_key(|&edge| (-self.total(edge), self.symbols.name(edge)));
            edges
        })
    }

    pub(crate) fn update_paces(&mut self) {
        self.paces = self.summaries.week.paces(self.trips).into();
    }

    /// The tag of the query's vehicle, if that has learned trips.
    pub(crate) fn vehicle(&self, name: Option<&str>) -> Option<Tag> {
        self.vehicles.get(name?).copied()
    }

    /// The weights for queries that name this vehicle.
    pub(crate) fn weights_for(&self, vehicle: Option<&str>) -> &WeightSet {
        if self.vehicle(vehicle).is_some() { &self.weights.personal } else { &self.weights.anonymous }
    }

    pub(crate) fn add_to_total(&mut self, symbol: Symbol, more: i64) {
        if more == 0 {
            return;
        }
        *self.totals.get_mut(symbol) += more;
        if symbol != BOUNDARY {
            self.edge_total += more;
        }
        self.ranking = Arc::default();
    }

    /// The number of counts (the few very large ones count twice), and the bytes that the model takes.
    pub fn size(&self) -> (usize, usize) {
        let mut entries = 0;
        let mut bytes = self.subtrees.bytes() + self.totals.bytes() + self.builder_bytes;
        bytes += self.past.bytes() + self.summaries.bytes();
        for subtree in self.subtrees.iter().filter_map(|(_, subtree)| subtree.as_ref()) {
            let (own_words, own_tags) = subtree.by_vehicle.words();
            let (origin_words, origin_tags) = subtree.by_origin.words();
            let words = subtree.everyone.len() + own_words + origin_words;
            entries += words / 2;
            bytes += size_of::<Subtree>() + 4 * (words + own_tags + origin_tags) + subtree.passages.bytes();
        }
        (entries, bytes)
    }

    /// The boundary and the edges that have counts here.
    pub fn keys(&self) -> impl Iterator<Item = Symbol> {
        let edges = self.subtrees.iter().skip(1).filter(|(_, subtree)| subtree.is_some());
        [BOUNDARY].into_iter().chain(edges.map(|(edge, _)| edge))
    }

    /// The number of all-vehicle counts under some keys, and the sum of their hashes. Both add up across nodes.
    pub fn checksum(&self, keys: impl Iterator<Item = Symbol>) -> (u64, u64) {
        let hashes: Vec<u64> =
            (0..self.symbols.count() as Symbol).map(|symbol| key_hash(self.symbols.name(symbol).as_bytes())).collect();
        let (mut counts, mut sum) = (0, 0u64);
        let mut add = |context: &[Symbol], next, count: i64| {
            let hash = context
                .iter()
                .chain([&next])
                .fold(mix(count as u64), |hash, &symbol| mix(hash ^ hashes[symbol as usize]));
            (counts, sum) = (counts + 1, sum.wrapping_add(hash));
        };
        keys.for_each(|key| self.counts(key, &mut add));
        (counts, sum)
    }

    /// Calls `take` with each all-vehicle count under a key: the context (oldest first), the next symbol
    /// and the count. The empty context belongs to the boundary.
    pub fn counts(&self, key: Symbol, take: &mut impl FnMut(&[Symbol], Symbol, i64)) {
        if key == BOUNDARY {
            let totals = self.totals.iter().filter(|(_, total)| **total != 0);
            totals.for_each(|(next, &total)| take(&[], next, total));
        }
        for next in self.subtree(key).into_iter().flat_map(|subtree| trie::children(&subtree.everyone)) {
            walk(next, &mut vec![key], &mut |context, count| take(context, next.symbol, count));
        }
    }

    /// Like [`Self::counts`], for the counts that one vehicle has made.
    pub fn own_counts(&self, key: Symbol, vehicle: &str, take: &mut impl FnMut(&[Symbol], Symbol, i64)) {
        let (Some(subtree), Some(&tag)) = (self.subtree(key), self.vehicles.get(vehicle)) else { return };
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
