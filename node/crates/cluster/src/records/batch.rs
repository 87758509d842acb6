//! A batch: the trips that are learned from one row of input. It is stored.
//!
//! Two copies merge in any order, any number of times, to the same batch. So a batch may be written again, by two
//! leaders at once or after a failure, and no trip is counted twice.

use std::collections::BTreeMap;

use protocol::{Account, Digest, Erasure, Time, key_hash};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// A batch is written anew, without the lines that were taken back, once those outnumber the others by so many.
const MOST_DEAD_LINES: usize = 32;

/// What one drive, or one trip given as edges, turned into. Of two with one source, the greater stands.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "StoredLine", into = "StoredLine")]
pub(crate) struct Line {
    /// How often it was added or taken back, as in a causal-length set. It is counted while this is odd.
    causal_length: u32,
    pub start: Time,
    pub pieces: u32,
    /// The fixes of a drive, and how many of them are near its route.
    pub fixes: u32,
    pub matched: u32,
    /// See [`crate::records::path`].
    pub path: ByteBuf,
}

/// With no names of fields, since there is one for each trip.
type StoredLine = (u32, Time, u32, u32, u32, ByteBuf);

impl From<StoredLine> for Line {
    fn from((causal_length, start, pieces, fixes, matched, path): StoredLine) -> Self {
        Self { causal_length, start, pieces, fixes, matched, path }
    }
}

impl From<Line> for StoredLine {
    fn from(line: Line) -> Self {
        (line.causal_length, line.start, line.pieces, line.fixes, line.matched, line.path)
    }
}

impl Line {
    pub fn new(start: Time, pieces: usize, path: Vec<u8>) -> Self {
        Self { causal_length: 1, start, pieces: pieces as u32, fixes: 0, matched: 0, path: path.into() }
    }

    pub fn is_counted(&self) -> bool {
        self.causal_length % 2 == 1
    }
}

/// A batch of a later generation replaces an earlier one whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Generation {
    number: u32,
    /// Of the map and the rules that its paths were made with.
    #[serde(rename = "context")]
    map_and_rules: Digest,
}

/// Says that a Learner has checked the whole batch against its input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Seal {
    number: u32,
    /// Of the input and the trips at that time. Any later change breaks the seal.
    basis: Digest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    generation: Generation,
    seal: Seal,
    /// The latest time in its input. A batch with no lines is erased with that time.
    pub(crate) newest: Time,
    /// By the digest of the drive's fixes, or of the given trip.
    pub(crate) lines: BTreeMap<Digest, Line>,
    /// Only in a message: it has just the lines that changed. Whoever lacks its generation must not take it, since it
    /// would replace a whole batch.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_delta: bool,
}

impl Batch {
    pub(crate) fn new(map_and_rules: Digest, newest: Time) -> Self {
        Self {
            generation: Generation { number: 0, map_and_rules },
            seal: Seal::default(),
            newest,
            lines: BTreeMap::new(),
            is_delta: false,
        }
    }

    pub(crate) fn map_and_rules(&self) -> Digest {
        self.generation.map_and_rules
    }

    pub(crate) fn generation(&self) -> Generation {
        self.generation
    }

    /// What to send to those who have the `earlier` copy.
    pub(crate) fn changes_since(mut self, earlier: &Self) -> Self {
        if self.generation == earlier.generation {
            self.lines.retain(|source, line| earlier.lines.get(source) != Some(line));
            self.is_delta = true;
        }
        self
    }

    /// Whether it may be merged into a copy of this generation, or into none.
    pub(crate) fn fits(&self, held: Option<Generation>) -> bool {
        !self.is_delta || held >= Some(self.generation)
    }

    pub(crate) fn counted(&self) -> impl Iterator<Item = (Digest, &Line)> {
        self.lines.iter().filter(|(_, line)| line.is_counted()).map(|(source, line)| (*source, line))
    }

    pub(crate) fn counts(&self, source: Digest) -> bool {
        self.lines.get(&source).is_some_and(Line::is_counted)
    }

    pub(crate) fn add(&mut self, source: Digest, line: Line) {
        let causal_length = self.lines.get(&source).map_or(1, |before| before.causal_length | 1);
        self.lines.insert(source, Line { causal_length, ..line });
    }

    pub(crate) fn take_back(&mut self, source: Digest) {
        if let Some(line) = self.lines.get_mut(&source).filter(|line| line.is_counted()) {
            *line = Line { causal_length: line.causal_length.wrapping_add(1), ..Line::new(line.start, 0, Vec::new()) };
        }
        if self.lines.len() > 2 * self.counted().count() + MOST_DEAD_LINES {
            self.lines.retain(|_, line| line.is_counted());
            self.generation.number = self.generation.number.saturating_add(1);
        }
    }

    /// Empties it, to be learned again with another map or other rules.
    pub(crate) fn renew(&mut self, map_and_rules: Digest) {
        self.generation = Generation { number: self.generation.number.saturating_add(1), map_and_rules };
        self.lines.clear();
    }

    pub(crate) fn seal_basis(&self) -> Digest {
        self.seal.basis
    }

    pub(crate) fn seal(&mut self, basis: Digest) {
        if self.seal.basis != basis {
            self.seal = Seal { number: self.seal.number.saturating_add(1), basis };
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.is_delta &= other.is_delta;
        self.seal = self.seal.max(other.seal);
        self.newest = self.newest.max(other.newest);
        if other.generation > self.generation {
            self.generation = other.generation;
            self.lines = other.lines;
        } else if other.generation == self.generation {
            for (source, line) in other.lines {
                if self.lines.get(&source).is_none_or(|ours| *ours < line) {
                    self.lines.insert(source, line);
                }
            }
        }
    }

    /// None where nothing of it is left.
    pub(crate) fn without(mut self, erasure: &Erasure) -> Option<Self> {
        self.lines.retain(|_, line| !erasure.erases(line.start));
        let is_gone = self.lines.is_empty() && erasure.erases(self.newest);
        (!is_gone).then_some(self)
    }

    /// The times by which it is erased.
    pub(crate) fn times(&self) -> impl Iterator<Item = Time> {
        let alone = self.lines.is_empty().then_some(self.newest);
        self.lines.values().map(|line| line.start).chain(alone)
    }

    /// Of all that a Counter needs, and so not of the seal.
    pub(crate) fn trips_digest(&self) -> Digest {
        let of_line =
            |(source, line): (&Digest, &Line)| source.then(line.causal_length.into()).then(key_hash(&line.path));
        let lines: Digest = self.lines.iter().map(of_line).sum();
        lines.then(self.generation.number.into()).then(self.generation.map_and_rules.0)
    }

    pub(crate) fn account(&self) -> Account {
        let mut account = Account::default();
        for (_, line) in self.counted() {
            account.trips += u64::from(line.pieces);
            account.driving_fixes += u64::from(line.fixes);
            account.matched_fixes += u64::from(line.matched);
        }
        account
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(batches: &[&Batch]) -> Batch {
        let mut all = batches[0].clone();
        batches[1..].iter().for_each(|&batch| all.merge(batch.clone()));
        all
    }

    #[test]
    fn merging_ignores_order_and_repeats() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut copies = [(); 3].map(|()| Batch::new(Digest(1), Time(0)));
            for _ in 0..40 {
                let other = copies[rng.usize(..3)].clone();
                let copy = &mut copies[rng.usize(..3)];
                let source = Digest(rng.u64(..5));
                match rng.u8(..20) {
                    0 => copy.renew(Digest(rng.u64(..2))),
                    1..4 => copy.seal(Digest(rng.u64(..))),
                    4..10 => copy.add(source, Line::new(Time(0), 1, vec![rng.u8(..2)])),
                    10..16 => copy.take_back(source),
                    _ => copy.merge(other),
                }
            }
            let [a, b, c] = &copies;
            assert_eq!(merged(&[a, b, c]), merged(&[c, a, b, a, c]), "seed {seed}");
        }
    }

    #[test]
    fn a_delta_has_only_what_changed_and_fits_only_a_copy_of_its_generation() {
        let mut earlier = Batch::new(Digest(1), Time(0));
        let older = earlier.generation;
        earlier.renew(Digest(1));
        (0..30).for_each(|source| earlier.add(Digest(source), Line::new(Time(0), 1, vec![2, 0])));
        let mut later = earlier.clone();
        later.add(Digest(30), Line::new(Time(0), 1, vec![2, 0]));
        later.take_back(Digest(3));
        let delta = later.clone().changes_since(&earlier);
        assert_eq!(Vec::from_iter(delta.lines.keys().copied()), [Digest(3), Digest(30)]);
        assert_eq!([&merged(&[&earlier, &delta]), &merged(&[&delta, &earlier])], [&later, &later]);
        assert_eq!([None, Some(older), Some(earlier.generation)].map(|held| delta.fits(held)), [false, false, true]);
    }

    #[test]
    fn lines_that_were_taken_back_do_not_pile_up() {
        let mut batch = Batch::new(Digest(1), Time(0));
        for source in (0..1000).map(Digest) {
            batch.add(source, Line::new(Time(0), 1, vec![2, 0]));
            batch.take_back(source);
        }
        assert!(batch.lines.len() <= MOST_DEAD_LINES);
    }
}
