//! The equal ranges of the key hash, which are the units of placement.

use serde::{Deserialize, Serialize};

use crate::key_hash;

pub const PARTITIONS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "u16")]
pub struct Partition(u16);

impl Partition {
    /// Where a vehicle's rows, or the subtree under an edge, belong.
    pub fn of(key: &str) -> Self {
        Self::of_hash(key_hash(key.as_bytes()))
    }

    /// From the key's [`key_hash`].
    #[inline]
    pub fn of_hash(hash: u64) -> Self {
        Self((hash >> 54) as u16)
    }

    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..PARTITIONS as u16).map(Self)
    }

    pub fn index(self) -> usize {
        self.0.into()
    }
}

impl TryFrom<u16> for Partition {
    type Error = &'static str;

    fn try_from(index: u16) -> Result<Self, Self::Error> {
        (usize::from(index) < PARTITIONS).then_some(Self(index)).ok_or("no such partition")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PartitionSet([u64; PARTITIONS / 64]);

impl PartitionSet {
    pub const ALL: Self = Self([u64::MAX; PARTITIONS / 64]);
    pub const NONE: Self = Self([0; PARTITIONS / 64]);

    pub fn matching(keep: impl Fn(Partition) -> bool) -> Self {
        Partition::all().filter(|&p| keep(p)).collect()
    }

    #[inline]
    pub fn contains(&self, partition: Partition) -> bool {
        self.0[partition.index() / 64] >> (partition.index() % 64) & 1 == 1
    }

    pub fn insert(&mut self, partition: Partition) {
        self.0[partition.index() / 64] |= 1 << (partition.index() % 64);
    }

    pub fn and(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] & other.0[i]))
    }

    pub fn or(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] | other.0[i]))
    }

    pub fn without(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] & !other.0[i]))
    }

    /// Whether the key's partition is in the set. The empty key, which stands for no edge, is in all but the empty set.
    pub fn owns(&self, key: &str) -> bool {
        if key.is_empty() { !self.is_empty() } else { self.contains(Partition::of(key)) }
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.and(other) == *other
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::NONE
    }

    pub fn iter(self) -> impl Iterator<Item = Partition> {
        (0..).zip(self.0).flat_map(|(at, word)| {
            let bits = std::iter::successors(Some(word), |bits| Some(bits & bits.wrapping_sub(1)));
            bits.take_while(|&bits| bits != 0).map(move |bits| Partition(64 * at + bits.trailing_zeros() as u16))
        })
    }
}

impl FromIterator<Partition> for PartitionSet {
    fn from_iter<I: IntoIterator<Item = Partition>>(partitions: I) -> Self {
        let mut set = Self::default();
        partitions.into_iter().for_each(|p| set.insert(p));
        set
    }
}
