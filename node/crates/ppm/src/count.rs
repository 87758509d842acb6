//! Adds frames to a model, in four steps (admit, stage, count, commit), so that
//! queries wait only for the short first and last.
//!
//! Positions are bucketed by edge. Each bucket's windows are then sorted one
//! symbol at a time, which writes the trie in preorder as it goes.

use rayon::prelude::*;
use roads::{Plane, Point};

use crate::frame::Run;
use crate::model::{Journey, ORIGIN_ORDER, OWN_ORDER, Subtree, origin_tag};
use crate::passages::{Passage, TICK};
use crate::trie::{self, Forest, Tag};
use crate::{BOUNDARY, Frame, Model, Shape, Symbol};

/// Fills a window beyond the start of its trip.
const NOTHING: Symbol = u32::MAX;
const UNTIMED: u16 = u16::MAX;

/// Repeats what it needs of its journey, since counting waits mostly for memory.
#[derive(Clone, Copy)]
struct Stretch {
    journey: u32,
    weight: i32,
    vehicle: Option<Tag>,
    origin: Symbol,
    origin_at: Option<Point>,
}

/// One occurrence of an owned edge.
#[derive(Clone, Copy, Default)]
struct Spot {
    at: u32,
    stretch: u32,
    /// Or `UNTIMED`.
    ticks_left: u16,
    /// The edges after the next one, up to 255.
    edges_after: u8,
    /// The symbols before it in its stretch, up to 255.
    before: u8,
}

/// A frame, and a model's numbers for what it names.
pub struct Admitted {
    frame: Frame,
    symbols: Vec<Symbol>,
    stretches: Vec<Stretch>,
    model_symbols: usize,
}

/// Frames in a model's own symbols.
#[derive(Default)]
pub struct Staged {
    symbols: Vec<Symbol>,
    stretches: Vec<Stretch>,
    spots: Vec<Spot>,
    totals: Vec<i64>,
    times: Vec<(i64, i64)>,
}

impl Staged {
    pub fn is_empty(&self) -> bool {
        self.stretches.is_empty()
    }

    /// Whether to count now, since staged frames take far more memory than their counts.
    pub fn is_full(&self) -> bool {
        self.symbols.len() > 12 << 20
    }

    /// `owned` may accept fewer edges than the frame was cut for, but no others.
    pub fn stage(&mut self, admitted: Admitted, owned: impl Fn(&str) -> bool) {
        let Admitted { frame, symbols, stretches, model_symbols } = admitted;
        let names: Vec<_> = symbols.into_iter().zip([true].into_iter().chain(frame.names.iter().map(owned))).collect();
        self.totals.resize(model_symbols, 0);
        self.times.resize(model_symbols, (0, 0));
        names.iter().zip(frame.totals()).for_each(|(name, total)| self.totals[name.0 as usize] += i64::from(total));
        let mut span = 0..0;
        for (run, stretch) in frame.runs().zip(stretches) {
            span = span.end..span.end + run.length;
            self.stretches.push(stretch);
            self.add(&run, &frame.symbols[span.clone()], &frame.tenths[span.clone()], &names);
        }
    }

    /// Adds the symbols of the last stretch. `names` gives each its symbol in the model, and whether it is owned.
    fn add(&mut self, run: &Run, symbols: &[u32], tenths: &[u32], names: &[(Symbol, bool)]) {
        let (start, stretch) = (self.symbols.len(), self.stretches.len() as u32 - 1);
        self.symbols.extend(symbols.iter().map(|&symbol| names[symbol as usize].0));
        let (mut left, tick) = (run.tenths_after.map(u64::from), u64::from(10 * TICK));
        for at in (0..symbols.len().saturating_sub(1)).rev() {
            left = left.map(|left| left + u64::from(tenths[at + 1]));
            let (symbol, true) = names[symbols[at] as usize] else { continue };
            self.spots.push(Spot {
                at: (start + at) as u32,
                stretch,
                ticks_left: left.map_or(UNTIMED, |left| ((left + tick / 2) / tick).min(u64::from(UNTIMED) - 1) as u16),
                edges_after: (run.symbols_after + symbols.len() - at).saturating_sub(3).min(255) as u8,
                before: at.min(255) as u8,
            });
            // A trip's first and last edges are driven only in part.
            if left.is_some() && at > 0 && symbols[at - 1] != 0 && symbols[at + 1] != 0 {
                let (time, weight) = (&mut self.times[symbol as usize], i64::from(run.weight));
                *time = (time.0 + weight * i64::from(tenths[at]), time.1 + weight);
            }
        }
    }
}

impl Model {
    /// Does all the steps.
    pub fn learn(&mut self, frames: impl IntoIterator<Item = Frame>) {
        let mut frames = frames.into_iter().peekable();
        while frames.peek().is_some() {
            let mut staged = Staged::default();
            while let Some(frame) = frames.next_if(|_| !staged.is_full()) {
                staged.stage(self.admit(frame), |_| true);
            }
            let subtrees = self.count(&staged);
            self.commit(staged, subtrees);
        }
    }

    /// Gives numbers to the frame's edges, vehicle and journeys.
    pub fn admit(&mut self, frame: Frame) -> Admitted {
        let known = frame.names.iter().map(|name| self.symbols.intern(name));
        let symbols: Vec<Symbol> = [BOUNDARY].into_iter().chain(known).collect();
        let fresh = self.vehicles.len() as Tag;
        let vehicle = frame.vehicle.clone().map(|name| *self.vehicles.entry(name).or_insert(fresh));
        let stretch = |run: Run| {
            let (origin, destination) = (symbols[run.origin], symbols[run.destination]);
            let journey = self.journey_number(Journey { vehicle, origin, destination });
            Stretch { journey, weight: run.weight, vehicle, origin, origin_at: self.symbols.position(origin) }
        };
        let stretches = frame.runs().map(stretch).collect();
        Admitted { frame, symbols, stretches, model_symbols: self.symbols.count() }
    }

    fn journey_number(&mut self, journey: Journey) -> u32 {
        *self.journey_numbers.entry(journey).or_insert_with(|| {
            self.journeys.push(journey);
            self.journeys.len() as u32 - 1
        })
    }

    /// The subtrees that change, as they will be.
    pub fn count(&self, staged: &Staged) -> Vec<(Symbol, Box<Subtree>)> {
        let edge_of = |spot: &Spot| staged.symbols[spot.at as usize] as usize;
        let mut ends = vec![0; staged.totals.len() + 1];
        staged.spots.iter().for_each(|spot| ends[edge_of(spot) + 1] += 1);
        (1..ends.len()).for_each(|edge| ends[edge] += ends[edge - 1]);
        let (starts, mut sorted) = (ends.clone(), vec![Spot::default(); staged.spots.len()]);
        for spot in &staged.spots {
            sorted[ends[edge_of(spot)]] = *spot;
            ends[edge_of(spot)] += 1;
        }
        let touched: Vec<usize> = (0..staged.totals.len()).filter(|&edge| ends[edge] > starts[edge]).collect();
        let count = |work: &mut Workspace, edge: usize| {
            let (spots, edge) = (&sorted[starts[edge]..ends[edge]], edge as Symbol);
            (edge, Box::new(self.count_edge(edge, spots, staged, work)))
        };
        touched.into_par_iter().map_init(Workspace::default, count).collect()
    }

    /// Gives back what was replaced, to be freed once queries can go on.
    pub fn commit(&mut self, staged: Staged, subtrees: Vec<(Symbol, Box<Subtree>)>) -> impl Sized + use<> {
        self.subtrees.resize(self.symbols.count(), None);
        self.totals.resize(self.symbols.count(), 0);
        let replaced: Vec<_> =
            subtrees.into_iter().map(|(edge, new)| self.subtrees[edge as usize].replace(new)).collect();
        self.totals.iter_mut().zip(&staged.totals).for_each(|(total, more)| *total += more);
        self.sum_totals();
        (replaced, staged)
    }

    fn count_edge(&self, edge: Symbol, spots: &[Spot], staged: &Staged, work: &mut Workspace) -> Subtree {
        let (Workspace { bucket, items, words, forests, bytes }, empty) = (work, Subtree::default());
        let (old, time) = (self.subtree(edge).unwrap_or(&empty), staged.times[edge as usize]);
        bucket.fill(edge, spots, staged, self.shape);
        words.iter_mut().for_each(Vec::clear);
        items.splice(.., (0..spots.len() as u32).map(|item| (0, item)));
        bucket.grow(items, 0, self.shape.order, &mut words[0]);
        let [delta, everyone] = words;
        trie::add(&old.everyone, delta, everyone);
        let here = self.symbols.position(edge).map(Plane::at);
        let origin = |of: &Stretch| (edge != BOUNDARY).then(|| origin_tag(of.origin, of.origin_at, here.as_ref()));
        let mut grown = |old: &Forest, order, tag: &dyn Fn(&Stretch) -> Option<Tag>| {
            let [delta, sum] = &mut *forests;
            let tagged = bucket.stretches.iter().zip(0..).filter_map(|(of, item)| Some((tag(of)?, item)));
            items.clear();
            items.extend(tagged.filter(|_| !self.shape.paper));
            bucket.plant(items, order, delta);
            old.plus(delta, sum)
        };
        let passage = |(spot, of): (&Spot, &Stretch)| Passage {
            journey: of.journey,
            ticks: Some(spot.ticks_left).filter(|&ticks| ticks != UNTIMED),
            weight: of.weight,
        };
        Subtree {
            everyone: everyone.clone(),
            by_vehicle: grown(&old.by_vehicle, OWN_ORDER, &|of| of.vehicle),
            by_origin: grown(&old.by_origin, ORIGIN_ORDER, &origin),
            passages: old.passages.and(spots.iter().zip(&bucket.stretches).map(passage), bytes),
            time: (old.time.0 + time.0, old.time.1 + time.1),
        }
    }
}

/// A sort key and an occurrence.
type Item = (u32, u32);

/// Memory that is used again for each edge.
#[derive(Default)]
struct Workspace {
    bucket: Bucket,
    items: Vec<Item>,
    /// What is new, and the sum.
    words: [Vec<u32>; 2],
    forests: [Forest; 2],
    bytes: Vec<u8>,
}

/// The occurrences of one edge.
#[derive(Default)]
struct Bucket {
    order: usize,
    /// For each occurrence, `order` symbols: the next, then the older ones.
    windows: Vec<Symbol>,
    /// For each occurrence, its weight and the lowest order at which it counts.
    weights: Vec<(i32, u32)>,
    stretches: Vec<Stretch>,
}

impl Bucket {
    /// Each loop makes one scattered read for each spot and little else, so that many reads are under way at once.
    fn fill(&mut self, edge: Symbol, spots: &[Spot], staged: &Staged, Shape { order, paper }: Shape) {
        self.order = order;
        self.stretches.clear();
        self.stretches.extend(spots.iter().map(|spot| staged.stretches[spot.stretch as usize]));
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
        self.weights
            .extend(spots.iter().zip(&self.stretches).map(|(spot, stretch)| (stretch.weight, lowest_order(spot))));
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
