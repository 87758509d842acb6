//! How a row lies on disk. This layout is stored.
//!
//! A row is in segments, under its key and a suffix:
//!
//! | Row | A segment holds | Suffix |
//! |---|---|---|
//! | Fixes | a chunk of fixes that are all later than those of the segment before | its last millisecond of the day |
//! | Given trips | one trip | its digest |
//! | Events | one event | its run and its number |
//! | Batch, coverage, destination | all of it | none |
//!
//! A segment begins with its digest, its number of items, and its first and last time: little-endian, eight bytes each.

use protocol::{Digest, Kind, RowKey, Span, Time, decode, digest, encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use traces::{Fix, GivenTrip, chunk};

use super::disk::{Disk, Space};
use super::log;
use super::summary::{FULL_SEGMENT, RowSummary};
use crate::records::Fallible;
use crate::records::batch::Batch;
use crate::records::event::Logged;
use crate::records::rows::{Content, digest_of_fixes, start_of};

const HEADER_BYTES: usize = 32;

pub(crate) struct Segment {
    pub place: Vec<u8>,
    pub value: Vec<u8>,
    pub summary: RowSummary,
}

impl Segment {
    fn new(place: Vec<u8>, digest: Digest, items: usize, times: Span, body: &[u8]) -> Self {
        let header = [digest.0, items as u64, times.first.0 as u64, times.last.0 as u64].map(u64::to_le_bytes);
        let value = [header.as_flattened(), body].concat();
        let summary = RowSummary::of_input(digest, items as u64, times, place.len() + value.len());
        Self { place, value, summary }
    }

    pub(super) fn of_trip(key: &RowKey, trip: &GivenTrip) -> Self {
        let body = encode(trip);
        let digest = digest(&body);
        let place = [key.to_bytes(), digest.0.to_be_bytes().into()].concat();
        Self::new(place, digest, 1, Span::instant(start_of(trip)), &body)
    }

    /// Of what is not input, and so has no items.
    fn of_record(place: Vec<u8>, record: &impl Serialize, times: Span) -> Self {
        let body = encode(record);
        Self::new(place, digest(&body), 0, times, &body)
    }

    pub(super) fn of_event(key: &RowKey, logged: &Logged) -> Self {
        let place = [key.to_bytes(), log::key(logged.run, logged.number)].concat();
        Self::of_record(place, logged, Span::instant(logged.time()))
    }

    pub fn of_batch(key: &RowKey, batch: &Batch) -> Self {
        let body = encode(batch);
        let digest = digest(&body);
        let segment = Self::new(key.to_bytes(), digest, 0, Span::instant(batch.newest), &body);
        Self { summary: RowSummary::of_batch(digest, batch, segment.summary.bytes as usize), ..segment }
    }

    /// Cuts sorted fixes into segments, never between two of one time.
    pub(super) fn of_fixes(key: &RowKey, mut fixes: &[Fix]) -> Vec<Self> {
        let mut segments = Vec::new();
        while !fixes.is_empty() {
            let parts = (fixes.len() / FULL_SEGMENT as usize).max(1);
            let last = fixes[fixes.len() / parts - 1].time;
            let (some, rest) = fixes.split_at(fixes.partition_point(|fix| fix.time <= last));
            let times = Span { first: Time(some[0].time), last: Time(last) };
            let place = place_of_time(key, times.last);
            segments.push(Self::new(place, digest_of_fixes(some), some.len(), times, &chunk::encode(some)));
            fixes = rest;
        }
        segments
    }

    pub(super) fn of_content(key: &RowKey, content: &Content) -> Vec<Self> {
        match content {
            Content::Fixes(fixes) => Self::of_fixes(key, fixes),
            Content::Trips(trips) => trips.iter().map(|trip| Self::of_trip(key, trip)).collect(),
            Content::Batch(batch) => vec![Self::of_batch(key, batch)],
            Content::Coverage(coverage) => {
                Vec::from_iter(coverage.times().map(|times| Self::of_record(key.to_bytes(), coverage, times)))
            }
            Content::Events(events) => events.iter().map(|logged| Self::of_event(key, logged)).collect(),
            Content::Assignment(assignment) => {
                vec![Self::of_record(key.to_bytes(), assignment, Span::instant(assignment.written))]
            }
        }
    }

    /// The batch in a stored segment; none if that is damaged.
    pub fn read_batch(value: &[u8]) -> Option<Batch> {
        read_record(value)
    }
}

/// The place of the first segment that can hold a fix of this time or a later one.
pub(super) fn place_of_time(key: &RowKey, time: Time) -> Vec<u8> {
    let day_start = key.day().unwrap_or_default().span().first;
    let millisecond = time.0.saturating_sub(day_start.0).clamp(0, u32::MAX.into()) as u32;
    [key.to_bytes(), millisecond.to_be_bytes().into()].concat()
}

/// What the header says, and the body.
pub(super) fn split<'a>(place: &[u8], value: &'a [u8]) -> Option<(RowSummary, &'a [u8])> {
    let (header, body) = value.split_first_chunk::<HEADER_BYTES>()?;
    let [digest, items, first, last] = header.as_chunks().0.first_chunk()?.map(u64::from_le_bytes);
    let times = Span { first: Time(first as i64), last: Time(last as i64) };
    let is_plausible = items <= body.len() as u64 && times.first <= times.last;
    is_plausible.then(|| (RowSummary::of_input(Digest(digest), items, times, place.len() + value.len()), body))
}

/// None if the segment is damaged. Only a batch is read past its header.
pub(super) fn summarize(kind: Kind, place: &[u8], value: &[u8]) -> Option<RowSummary> {
    let (header, _) = split(place, value)?;
    if !kind.is_batch() {
        return Some(header);
    }
    Some(RowSummary::of_batch(header.digest, &Segment::read_batch(value)?, header.bytes as usize))
}

/// Appends the fixes of a stored segment. If it is damaged, appends nothing and gives none.
pub(super) fn read_fixes(value: &[u8], fixes: &mut Vec<Fix>) -> Option<()> {
    let (header, body) = split(&[], value)?;
    let before = fixes.len();
    let is_sound = chunk::decode(body, fixes).is_some() && digest_of_fixes(&fixes[before..]) == header.digest;
    if !is_sound {
        fixes.truncate(before);
    }
    is_sound.then_some(())
}

/// What a stored segment holds, unless that is fixes. None if it is damaged.
pub(super) fn read_record<T: DeserializeOwned>(value: &[u8]) -> Option<T> {
    let (header, body) = split(&[], value)?;
    if digest(body) == header.digest { decode(body).ok() } else { None }
}

/// A row as it is found on disk.
#[derive(Default)]
pub(super) struct StoredRow {
    /// Of the segments that are sound.
    pub content: Option<Content>,
    pub places: Vec<Vec<u8>>,
    pub is_damaged: bool,
}

pub(super) fn read_row(disk: &dyn Disk, space: Space, key: &RowKey) -> Fallible<StoredRow> {
    let mut row = StoredRow::default();
    let mut fixes = Vec::new();
    let mut trips = Vec::new();
    let mut events = Vec::new();
    disk.scan(space, &key.to_bytes(), &mut |place, value| {
        let read = match key.kind {
            Kind::Fixes => read_fixes(value, &mut fixes),
            Kind::GivenTrips => read_record(value).map(|trip| trips.push(trip)),
            Kind::Events => read_record(value).map(|logged| events.push(logged)),
            Kind::Coverage => read_record(value).map(|coverage| row.content = Some(Content::Coverage(coverage))),
            Kind::Destination => read_record(value).map(|assigned| row.content = Some(Content::Assignment(assigned))),
            Kind::DriveBatch | Kind::GivenBatch => {
                Segment::read_batch(value).map(|batch| row.content = Some(Content::Batch(batch)))
            }
        };
        row.is_damaged |= read.is_none();
        row.places.push(place.to_vec());
        Ok(())
    })?;
    if !fixes.is_empty() {
        row.content = Some(Content::Fixes(fixes));
    } else if !trips.is_empty() {
        row.content = Some(Content::Trips(trips.into_iter().collect()));
    } else if !events.is_empty() {
        row.content = Some(Content::Events(events.into_iter().collect()));
    }
    Ok(row)
}
