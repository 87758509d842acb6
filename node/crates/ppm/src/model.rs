//! The counts that one node holds.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use protocol::{key_hash, mix};
use roads::{Plane, Point, Roads};
use serde::{Deserialize, Serialize};

use crate::blend::Blends;
use crate::passages::Passages;
use crate::trie::{self, Entry, Forest, Tag};
use crate::{BOUNDARY, Symbol, Symbols, Weights, column};

/// The longest contexts of a vehicle's own counts, and of the counts by origin.
pub(crate) const OWN_ORDER: usize = 3;
pub(crate) const ORIGIN_ORDER: usize = 2;

/// What is counted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub order: usize,
    /// Only full windows of `order` + 1 edges, along all their prefixes.
    pub paper: bool,
}

/// Who drove from where to where.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Journey {
    pub vehicle: Option<Tag>,
    pub origin: Symbol,
    pub destination: Symbol,
}

/// Everything that is keyed by one edge.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Subtree {
    /// The trie of all vehicles.
    #[serde(with = "column")]
    pub(crate) everyone: Vec<u32>,
    pub(crate) by_vehicle: Forest,
    pub(crate) by_origin: Forest,
    pub(crate) passages: Passages,
    /// Tenths of a second spent on the whole edge, and by how many trips.
    pub(crate) time: (i64, i64),
}

pub struct Model {
    pub(crate) shape: Shape,
    pub(crate) symbols: Symbols,
    pub(crate) blends: Blends,
    pub(crate) vehicles: HashMap<Arc<str>, Tag>,
    pub(crate) journeys: Vec<Journey>,
    pub(crate) journey_numbers: HashMap<Journey, u32>,
    pub(crate) subtrees: Vec<Option<Box<Subtree>>>,
    /// The counts of the empty context, and their sum over edges.
    pub(crate) totals: Vec<i64>,
    pub(crate) edge_total: i64,
    pub(crate) ranking: OnceLock<Vec<Symbol>>,
}

impl Model {
    pub fn new(shape: Shape, symbols: Symbols) -> Self {
        Self {
            shape,
            symbols,
            blends: Blends::new(&Weights::default()),
            vehicles: HashMap::default(),
            journeys: Vec::new(),
            journey_numbers: HashMap::default(),
            subtrees: Vec::new(),
            totals: Vec::new(),
            edge_total: 0,
            ranking: OnceLock::new(),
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

    pub fn has_weights(&self, weights: &Weights) -> bool {
        self.blends == Blends::new(weights)
    }

    pub fn set_weights(&mut self, weights: &Weights) {
        self.blends = Blends::new(weights);
    }

    pub fn is_empty(&self) -> bool {
        self.edge_total == 0
    }

    pub(crate) fn subtree(&self, edge: Symbol) -> Option<&Subtree> {
        self.subtrees.get(edge as usize)?.as_deref()
    }

    pub(crate) fn total(&self, symbol: Symbol) -> i64 {
        self.totals.get(symbol as usize).map_or(0, |&total| total.max(0))
    }

    /// The learned edges, most driven first and ties by id.
    pub(crate) fn ranking(&self) -> &[Symbol] {
        self.ranking.get_or_init(|| {
            let mut edges: Vec<_> = (1..self.totals.len() as Symbol).filter(|&edge| self.total(edge) > 0).collect();
            edges.sort_by_cached_key(|&edge| (-self.total(edge), self.symbols.name(edge)));
            edges
        })
    }

    /// The mean time on an edge, or failing that its time at the speed limit.
    pub fn seconds(&self, edge: Symbol) -> Option<f64> {
        let learned = self.subtree(edge).map(|subtree| subtree.time).filter(|(_, trips)| *trips > 0);
        let at_limit = || self.symbols.on_roads(edge).map(|(roads, edge)| roads.edge(edge).seconds_at_limit().into());
        learned.map(|(tenths, trips)| tenths as f64 / 10.0 / trips as f64).or_else(at_limit)
    }

    /// Drops the subtrees of edges that are no longer `owned`.
    pub fn retain(&mut self, owned: impl Fn(&str) -> bool) {
        for (edge, subtree) in self.subtrees.iter_mut().enumerate().skip(1) {
            subtree.take_if(|_| !owned(&self.symbols.name(edge as Symbol)));
        }
    }

    pub(crate) fn sum_totals(&mut self) {
        self.edge_total = self.totals.iter().skip(1).map(|&total| total.max(0)).sum();
        self.ranking.take();
    }

    /// The number of counts (the few very large ones count twice), and the bytes that the model takes.
    pub fn size(&self) -> (usize, usize) {
        let tables = size_of_val(&self.subtrees[..])
            + size_of_val(&self.totals[..])
            + size_of_val(&self.journeys[..])
            + self.journey_numbers.capacity() * size_of::<(Journey, u32)>();
        self.subtrees.iter().flatten().fold((0, tables), |(entries, bytes), subtree| {
            let (own, origin) = (subtree.by_vehicle.words(), subtree.by_origin.words());
            let words = subtree.everyone.len() + own.0 + origin.0;
            let held = 4 * (words + own.1 + origin.1) + subtree.passages.bytes();
            (entries + words / 2, bytes + size_of::<Subtree>() + held)
        })
    }

    /// The boundary and the edges that have counts here.
    pub fn keys(&self) -> impl Iterator<Item = Symbol> {
        [BOUNDARY].into_iter().chain((1..self.subtrees.len() as Symbol).filter(|&edge| self.subtree(edge).is_some()))
    }

    /// The number of all-vehicle counts under some keys, and the sum of their hashes. Both add up across nodes.
    pub fn checksum(&self, keys: impl Iterator<Item = Symbol>) -> (u64, u64) {
        let hashes: Vec<u64> =
            (0..self.totals.len() as Symbol).map(|symbol| key_hash(self.symbols.name(symbol).as_bytes())).collect();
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
            let totals = (0..).zip(&self.totals).filter(|(_, total)| **total != 0);
            totals.for_each(|(next, &total)| take(&[], next, total));
        }
        for next in self.subtree(key).into_iter().flat_map(|subtree| trie::children(&subtree.everyone)) {
            walk(next, &mut vec![key], &mut |context, count| take(context, next.symbol, count));
        }
    }
}

/// For a trip that is now at `here`. On roads, one of twelve directions at one of three distances; otherwise the origin itself.
pub(crate) fn origin_tag(origin: Symbol, position: Option<Point>, here: Option<&Plane>) -> Tag {
    const TAN_30: f32 = 0.577_350_3;
    let Some([x, y]) = here.zip(position).map(|(here, origin)| here.place(origin)) else {
        return origin.saturating_add(64);
    };
    let count = |tests: [bool; 2]| Tag::from(tests[0]) + Tag::from(tests[1]);
    let band = count([600.0f32, 2000.0].map(|metres| x * x + y * y > metres * metres));
    let slope = count([y.abs() > TAN_30 * x.abs(), TAN_30 * y.abs() > x.abs()]);
    band << 4 | slope << 2 | Tag::from(x < 0.0) << 1 | Tag::from(y < 0.0)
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
