//! Adds frames to a model, in three steps so that queries wait only for the short first and last.
//!
//! Positions are bucketed by edge. Each bucket's windows are then sorted one
//! symbol at a time, which writes the trie in preorder as it goes.

use rayon::prelude::*;
use roads::{Plane, Point};

use crate::model::{Journey, ORIGIN_ORDER, OWN_ORDER, Passage, Subtree, UNTIMED, origin_tag};
use crate::trie::{self, Entry, Forest, Tag};
use crate::{BOUNDARY, Frame, Model, Shape, Symbol};

/// Fills a window beyond the start of its trip.
const NOTHING: Symbol = u32::MAX;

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
    seconds_left: u16,
    /// The edges after the next one, up to 255.
    edges_after: u8,
    /// The symbols before it in its stretch, up to 255.
    before: u8,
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
}

impl Model {
    /// Does all three steps.
    pub fn learn(&mut self, frames: impl IntoIterator<Item = Frame>) {
        let mut frames = frames.into_iter().peekable();
        while frames.peek().is_some() {
            let mut staged = Staged::default();
            while let Some(frame) = frames.next_if(|_| !staged.is_full()) {
                self.stage(&frame, |_| true, &mut staged);
            }
            let subtrees = self.count(&staged);
            self.commit(staged, subtrees);
        }
    }

    /// `owned` may accept fewer edges than the frame was cut for, but no others.
    pub fn stage(&mut self, frame: &Frame, owned: impl Fn(&str) -> bool, staged: &mut Staged) {
        let known =
            |name: &String| if name.is_empty() { (BOUNDARY, true) } else { (self.symbols.intern(name), owned(name)) };
        let names: Vec<(Symbol, bool)> = frame.names.iter().map(known).collect();
        staged.totals.resize(self.symbols.count(), 0);
        staged.times.resize(self.symbols.count(), (0, 0));
        names.iter().zip(&frame.totals).for_each(|(name, &total)| staged.totals[name.0 as usize] += i64::from(total));
        let fresh = trie::VEHICLE | self.vehicles.len() as Tag;
        let vehicle = frame.vehicle.clone().map(|name| *self.vehicles.entry(name).or_insert(fresh));
        let mut from = 0;
        for run in &frame.runs {
            let span = from..from + run.length as usize;
            let (symbols, tenths) = (&frame.symbols[span.clone()], &frame.tenths[span.clone()]);
            let (origin, destination) = (names[run.origin as usize].0, names[run.destination as usize].0);
            let journey =
                *self.journey_numbers.entry(Journey { vehicle, origin, destination }).or_insert_with_key(|key| {
                    self.journeys.push(*key);
                    self.journeys.len() as u32 - 1
                });
            let (start, stretch) = (staged.symbols.len() as u32, staged.stretches.len() as u32);
            staged.stretches.push(Stretch {
                journey,
                weight: run.weight,
                vehicle,
                origin,
                origin_at: self.symbols.position(origin),
            });
            staged.symbols.extend(symbols.iter().map(|&symbol| names[symbol as usize].0));
            let mut left = run.tenths_after.map(u64::from);
            for at in (0..symbols.len().saturating_sub(1)).rev() {
                left = left.map(|left| left + u64::from(tenths[at + 1]));
                let (symbol, true) = names[symbols[at] as usize] else { continue };
                let seconds_left = left.map_or(UNTIMED, |left| (left / 10).min(u64::from(UNTIMED) - 1) as u16);
                let edges_after = (run.symbols_after as usize + symbols.len() - at).saturating_sub(3).min(255) as u8;
                staged.spots.push(Spot {
                    at: start + at as u32,
                    stretch,
                    seconds_left,
                    edges_after,
                    before: at.min(255) as u8,
                });
                // A trip's first and last edges are driven only in part.
                if left.is_some() && at > 0 && symbols[at - 1] != 0 && symbols[at + 1] != 0 {
                    let (time, weight) = (&mut staged.times[symbol as usize], i64::from(run.weight));
                    *time = (time.0 + weight * i64::from(tenths[at]), time.1 + weight);
                }
            }
            from = span.end;
        }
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
        let count = |bucket: &mut Bucket, edge: usize| {
            (
                edge as Symbol,
                Box::new(self.count_edge(edge as Symbol, &sorted[starts[edge]..ends[edge]], staged, bucket)),
            )
        };
        touched.into_par_iter().map_init(Bucket::default, count).collect()
    }

    /// Gives back what was replaced, to be freed once queries can go on.
    pub fn commit(&mut self, staged: Staged, subtrees: Vec<(Symbol, Box<Subtree>)>) -> impl Sized + use<> {
        self.subtrees.resize(self.symbols.count(), None);
        self.totals.resize(self.symbols.count(), 0);
        let replaced: Vec<_> =
            subtrees.into_iter().map(|(edge, new)| self.subtrees[edge as usize].replace(new)).collect();
        self.totals.iter_mut().zip(&staged.totals).for_each(|(total, more)| *total += more);
        self.edge_total = self.totals.iter().skip(1).map(|&total| total.max(0)).sum();
        self.ranking.take();
        (replaced, staged)
    }

    fn count_edge(&self, edge: Symbol, spots: &[Spot], staged: &Staged, bucket: &mut Bucket) -> Subtree {
        bucket.fill(edge, spots, staged, self.shape);
        let mut delta = std::mem::take(&mut bucket.delta);
        delta.clear();
        bucket.plant(|_| Some(trie::EVERYONE), self.shape.order, &mut delta);
        if !self.shape.paper {
            let here = self.symbols.position(edge).map(Plane::at);
            bucket.plant(|stretch| stretch.vehicle, OWN_ORDER, &mut delta);
            let origin = |stretch: &Stretch| {
                (edge != BOUNDARY).then(|| origin_tag(stretch.origin, stretch.origin_at, here.as_ref()))
            };
            bucket.plant(origin, ORIGIN_ORDER, &mut delta);
        }
        let empty = Subtree::default();
        let (old, time) = (self.subtree(edge).unwrap_or(&empty), staged.times[edge as usize]);
        let passage = |(spot, stretch): (&Spot, &Stretch)| Passage {
            journey: stretch.journey,
            seconds: spot.seconds_left,
            weight: stretch.weight.clamp(-32_767, 32_767) as i16,
        };
        let passages = old.passages.iter().copied().chain(spots.iter().zip(&bucket.stretches).map(passage)).collect();
        let forest = old.forest.plus(&delta, &mut bucket.sum);
        bucket.delta = delta;
        Subtree { forest, passages: cancelled(passages), time: (old.time.0 + time.0, old.time.1 + time.1) }
    }
}

/// Without the passages that were taken back.
fn cancelled(mut passages: Vec<Passage>) -> Vec<Passage> {
    if passages.iter().any(|passage| passage.weight < 0) {
        passages.sort_by_key(|passage| (passage.journey, passage.seconds));
        passages.dedup_by(|next, kept| {
            let same = (next.journey, next.seconds) == (kept.journey, kept.seconds);
            kept.weight.checked_add(next.weight).filter(|_| same).map(|sum| kept.weight = sum).is_some()
        });
        passages.retain(|passage| passage.weight != 0);
    }
    passages
}

/// Working memory for one edge.
#[derive(Default)]
struct Bucket {
    order: usize,
    /// For each occurrence, `order` symbols: the next, then the older ones.
    windows: Vec<Symbol>,
    /// For each occurrence, its weight and the lowest order at which it counts.
    weights: Vec<(i32, u32)>,
    stretches: Vec<Stretch>,
    delta: Forest,
    sum: Forest,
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

    /// Writes one trie for each tag.
    fn plant(&self, tag: impl Fn(&Stretch) -> Option<Tag>, order: usize, forest: &mut Forest) {
        let mut items: Vec<(Tag, u32)> =
            self.stretches.iter().zip(0..).filter_map(|(of, item)| Some((tag(of)?, item))).collect();
        items.sort_unstable_by_key(|item| item.0);
        for same in items.chunk_by_mut(|a, b| a.0 == b.0) {
            let tag = same[0].0;
            self.grow(same, 0, order.min(self.order), &mut forest.entries);
            forest.seal(tag);
        }
    }

    /// Each item is a sort key and an occurrence.
    fn grow(&self, items: &mut [(Symbol, u32)], depth: usize, order: usize, entries: &mut Vec<Entry>) {
        items.iter_mut().for_each(|item| item.0 = self.windows[item.1 as usize * self.order + depth]);
        items.sort_unstable_by_key(|item| item.0);
        for same in items.chunk_by_mut(|a, b| a.0 == b.0).filter(|same| same[0].0 != NOTHING) {
            let weights = same.iter().map(|item| self.weights[item.1 as usize]);
            let count = weights.map(|(weight, lowest)| if lowest as usize <= depth + 1 { weight } else { 0 }).sum();
            let at = entries.len();
            entries.push(Entry { symbol: same[0].0, count, size: 1 });
            if depth + 1 < order {
                self.grow(same, depth + 1, order, entries);
            }
            trie::close(entries, at);
        }
    }
}
