//! Gives each counted trip a rank and a number. Equal trips get ranks that differ.

use foldhash::HashMap;
use hashbrown::HashTable;
use protocol::mix;
use serde::{Deserialize, Serialize};

use super::past::{PastTrips, TripNumber};

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub rank: u64,
    pub number: TripNumber,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Register {
    /// By rank, which the past trips hold.
    #[serde(skip)]
    numbers: HashTable<TripNumber>,
    /// By hash: how many more there are, of the trips that are counted more than once.
    repeats: HashMap<u64, u32>,
    /// By hash: how many of those have been offered.
    offered: HashMap<u64, u32>,
    free: Vec<TripNumber>,
    /// Of trips that were taken back, and that passages may still name.
    withdrawn: Vec<TripNumber>,
}

fn rank(hash: u64, copy: u32) -> u64 {
    mix(hash ^ u64::from(copy))
}

impl Register {
    /// After it was read from a snapshot.
    pub fn index(&mut self, past: &PastTrips) {
        self.numbers.reserve(past.numbers().count(), |&number| past.rank(number));
        for number in past.numbers() {
            self.numbers.insert_unique(past.rank(number), number, |&number| past.rank(number));
        }
    }

    /// The trip is to be put among the past ones before the next call.
    pub fn add(&mut self, hash: u64, past: &PastTrips) -> Entry {
        let mut copy = 0;
        if self.numbers.find(rank(hash, 0), |&number| past.rank(number) == rank(hash, 0)).is_some() {
            let repeats = self.repeats.entry(hash).or_default();
            *repeats += 1;
            copy = *repeats;
        }
        let number = self.free.pop().unwrap_or((self.numbers.len() + self.withdrawn.len()) as TripNumber);
        self.numbers.insert_unique(rank(hash, copy), number, |&number| past.rank(number));
        Entry { rank: rank(hash, copy), number }
    }

    /// None if no such trip is counted.
    pub fn remove(&mut self, hash: u64, past: &PastTrips) -> Option<Entry> {
        let copy = self.repeats.remove(&hash).unwrap_or(0);
        if copy > 1 {
            self.repeats.insert(hash, copy - 1);
        }
        let found = self.numbers.find_entry(rank(hash, copy), |&number| past.rank(number) == rank(hash, copy));
        let (number, _) = found.ok()?.remove();
        self.withdrawn.push(number);
        Some(Entry { rank: rank(hash, copy), number })
    }

    /// The rank of a counted trip. Equal trips get theirs in turn.
    pub fn offer(&mut self, hash: u64) -> u64 {
        let Some(&repeats) = self.repeats.get(&hash) else { return rank(hash, 0) };
        let copy = self.offered.remove(&hash).unwrap_or(0);
        if copy < repeats {
            self.offered.insert(hash, copy + 1);
        }
        rank(hash, copy)
    }

    /// Frees the numbers of the trips that were taken back, and gives them.
    pub fn release(&mut self) -> Vec<TripNumber> {
        self.free.extend(self.withdrawn.iter().rev());
        std::mem::take(&mut self.withdrawn)
    }

    pub fn bytes(&self) -> usize {
        self.numbers.allocation_size()
    }
}
