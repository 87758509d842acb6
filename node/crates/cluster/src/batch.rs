//! A batch: trips to count and trips to take back, with what each came from. It is stored.

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;

use ppm::Trips;
use protocol::{decode, encode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::Fallible;
use crate::world::damaged;

/// What one drive, or one trip given as edges, turned into. Its fields are positional.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(from = "[u64; 6]", into = "[u64; 6]")]
pub(crate) struct Line {
    /// Of the fixes, the map and the matcher's version; or of the given trip.
    pub source: u64,
    /// Of the result, in case two machines ever match one drive differently.
    pub result: u64,
    pub weight: i32,
    /// How many of the batch's trips are this line's.
    pub pieces: u32,
    pub fixes: u32,
    pub matched: u32,
}

impl From<[u64; 6]> for Line {
    fn from([source, result, weight, pieces, fixes, matched]: [u64; 6]) -> Self {
        Self {
            source,
            result,
            weight: weight as i32,
            pieces: pieces as u32,
            fixes: fixes as u32,
            matched: matched as u32,
        }
    }
}

impl From<Line> for [u64; 6] {
    fn from(Line { source, result, weight, pieces, fixes, matched }: Line) -> Self {
        [source, result, (weight as u32).into(), pieces.into(), fixes.into(), matched.into()]
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Batch {
    pub lines: Vec<Line>,
    /// Packed apart, since reconciling mostly needs only the lines.
    trips: ByteBuf,
}

/// A line with the sum of its weights, and the batch and the trips in it where it can be read.
pub(crate) type Entry = (Line, usize, Range<usize>);

impl Batch {
    pub fn write(lines: Vec<Line>, trips: &Trips) -> Vec<u8> {
        encode(&Self { lines, trips: pack(trips).into() })
    }

    pub fn read(bytes: &[u8]) -> Fallible<Self> {
        decode(bytes).map_err(damaged)
    }

    pub fn trips(&self) -> Fallible<Trips> {
        let pieces: usize = self.lines.iter().map(|line| line.pieces as usize).sum();
        let sound = |trips: &Trips| trips.is_well_formed() && trips.trips.len() == pieces;
        Some(unpack(&self.trips)?).filter(sound).ok_or_else(|| damaged("a batch"))
    }

    /// The sum of some batches, by source and result.
    pub fn sum(batches: &[Self]) -> BTreeMap<(u64, u64), Entry> {
        let mut sum = BTreeMap::new();
        for (number, batch) in batches.iter().enumerate() {
            let mut first = 0;
            for line in &batch.lines {
                let trips = first..first + line.pieces as usize;
                first = trips.end;
                sum.entry((line.source, line.result))
                    .or_insert((Line { weight: 0, ..*line }, number, trips))
                    .0
                    .weight += line.weight;
            }
        }
        sum
    }
}

pub(crate) fn pack(value: &impl Serialize) -> Vec<u8> {
    zstd::bulk::compress(&encode(value), 1).expect("compressing into memory cannot fail")
}

pub(crate) fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Fallible<T> {
    const MAX_UNPACKED_BYTES: u64 = 2 << 30;
    let mut plain = Vec::with_capacity(4 * bytes.len());
    zstd::Decoder::with_buffer(bytes)
        .and_then(|packed| packed.take(MAX_UNPACKED_BYTES).read_to_end(&mut plain))
        .map_err(damaged)?;
    decode(&plain).map_err(damaged)
}

/// What became of all that is stored of some vehicles.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// Those of which anything is stored.
    pub vehicles: u64,
    /// Unbroken pieces of drives, and trips given as edges.
    pub trips: u64,
    /// The fixes of drives, and how many of them are near their matched route.
    pub driving_fixes: u64,
    pub matched_fixes: u64,
    /// The time of the latest fix, or start of a given trip.
    pub latest: i64,
}

impl Outcome {
    pub fn and(self, other: Self) -> Self {
        Self {
            vehicles: self.vehicles + other.vehicles,
            trips: self.trips + other.trips,
            driving_fixes: self.driving_fixes + other.driving_fixes,
            matched_fixes: self.matched_fixes + other.matched_fixes,
            latest: self.latest.max(other.latest),
        }
    }
}
