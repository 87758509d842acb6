//! Every counted trip, whole but for its times, in about 30 bytes.

use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::packed;
use crate::base::column;
use crate::base::pages::{PAGE, Pages};
use crate::base::symbols::{BOUNDARY, Symbol, Symbols, Tag};

/// A trip's place in one model. Another node has other numbers, so no result may depend on their order.
pub(crate) type TripNumber = u32;

const NO_VEHICLE: Tag = Tag::MAX;

/// What a scan of many trips reads of each, kept apart so that it stays in the cache.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Head {
    vehicle: Tag,
    pub origin: Symbol,
    /// Unix seconds.
    pub start: Option<NonZeroU32>,
}

impl Head {
    pub fn new(vehicle: Option<Tag>, origin: Symbol, start: Option<NonZeroU32>) -> Self {
        Self { vehicle: vehicle.unwrap_or(NO_VEHICLE), origin, start }
    }

    pub fn vehicle(self) -> Option<Tag> {
        (self.vehicle != NO_VEHICLE).then_some(self.vehicle)
    }

    pub fn is_by(self, vehicle: Option<Tag>) -> bool {
        vehicle == Some(self.vehicle)
    }
}

/// The packed paths of [`PAGE`] trips, end to end. A number that is free has an empty one.
#[derive(Clone, Default, Serialize, Deserialize)]
struct PathPage {
    #[serde(with = "column")]
    ends: Vec<u32>,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

impl PathPage {
    fn range(&self, slot: usize) -> Range<usize> {
        let start = slot.checked_sub(1).map_or(0, |before| self.ends[before]);
        start as usize..self.ends[slot] as usize
    }

    fn set(&mut self, slot: usize, path: &[u8]) {
        if slot >= self.ends.len() {
            self.ends.resize(slot, self.bytes.len() as u32);
            self.bytes.extend_from_slice(path);
            self.ends.push(self.bytes.len() as u32);
        } else {
            let old = self.range(slot);
            for end in &mut self.ends[slot..] {
                *end = *end + path.len() as u32 - old.len() as u32;
            }
            self.bytes.splice(old, path.iter().copied());
        }
        if slot == PAGE - 1 {
            self.bytes.shrink_to_fit();
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct PastTrips {
    heads: Pages<Head>,
    ranks: Pages<u64>,
    paths: Vec<Arc<PathPage>>,
}

impl PastTrips {
    pub fn head(&self, number: TripNumber) -> Head {
        self.heads.get(number).copied().unwrap_or_default()
    }

    pub fn each_head(&self, mut take: impl FnMut(TripNumber, Head)) {
        for (first, page) in (0..).step_by(PAGE).zip(self.heads.pages()) {
            for (number, &head) in (first..).zip(page) {
                if head.origin != BOUNDARY {
                    take(number, head);
                }
            }
        }
    }

    /// A hash of the trip, the same on every node. It breaks all ties.
    pub fn rank(&self, number: TripNumber) -> u64 {
        self.ranks.get(number).copied().unwrap_or_default()
    }

    fn path(&self, number: TripNumber) -> &[u8] {
        let page = &self.paths[number as usize / PAGE];
        &page.bytes[page.range(number as usize % PAGE)]
    }

    pub fn occupied(&self, number: TripNumber) -> Option<bool> {
        packed::occupied(self.path(number))
    }

    /// Appends a trip's edges, of which there is at least one, and gives them.
    pub fn unpack<'a>(&self, number: TripNumber, symbols: &Symbols, edges: &'a mut Vec<Symbol>) -> &'a [Symbol] {
        let start = edges.len();
        let unpacked = packed::unpack(self.head(number).origin, self.path(number), symbols, edges);
        unpacked.expect("only the numbers of counted trips are listed");
        &edges[start..]
    }

    /// The edges of each of several trips, which is quicker than one by one. `room` is only memory to use.
    pub fn unpack_all<'a>(
        &self,
        numbers: &[TripNumber],
        symbols: &Symbols,
        room: &'a mut Vec<Symbol>,
    ) -> Vec<&'a [Symbol]> {
        let trips: Vec<_> = numbers.iter().map(|&number| (self.head(number).origin, self.path(number))).collect();
        room.clear();
        let ranges = packed::unpack_all(&trips, symbols, room).expect("only the numbers of counted trips are listed");
        ranges.into_iter().map(|range| &room[range]).collect()
    }

    pub fn numbers(&self) -> impl Iterator<Item = TripNumber> {
        let slots = self.paths.last().map_or(0, |last| (self.paths.len() - 1) * PAGE + last.ends.len());
        (0..slots as TripNumber).filter(|&number| !self.path(number).is_empty())
    }

    /// The number is free, or the next after all that were ever used.
    pub fn insert(&mut self, number: TripNumber, head: Head, rank: u64, path: &[u8]) {
        *self.heads.get_mut(number) = head;
        *self.ranks.get_mut(number) = rank;
        let page = number as usize / PAGE;
        if page == self.paths.len() {
            self.paths.push(Arc::default());
        }
        Arc::make_mut(&mut self.paths[page]).set(number as usize % PAGE, path);
    }

    pub fn remove(&mut self, number: TripNumber) {
        self.insert(number, Head::default(), 0, &[]);
    }

    pub fn bytes(&self) -> usize {
        let paths: usize = self.paths.iter().map(|page| 4 * page.ends.capacity() + page.bytes.capacity()).sum();
        self.heads.bytes() + self.ranks.bytes() + paths
    }
}
