//! What this node stores of one vehicle, a page at a time.

use protocol::{Kind, Partition, Refusal, RowKey, Span, Time, VehicleId};
use roads::Roads;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use traces::{GivenTrip, chunk, trip_name};

use crate::records::batch::Line;
use crate::records::maps::Maps;
use crate::records::path::{Edge, PiecePath};
use crate::records::rows::{Content, standing_trips, start_of};
use crate::records::{Fallible, path};
use crate::runtime::replica::Replica;

/// A page takes no more rows once they have so many stored bytes.
const PAGE_BYTES: u64 = 256 << 10;

/// The row at which a page begins. Every replica has the same rows, so any of them can give the next page.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cursor {
    kind: Kind,
    bucket: i32,
}

impl Cursor {
    pub const START: Self = Self { kind: Kind::Fixes, bucket: i32::MIN };

    fn of(key: &RowKey) -> Self {
        Self { kind: key.kind, bucket: key.bucket }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Page<T> {
    pub content: T,
    pub next: Option<Cursor>,
}

/// One unbroken piece of a drive, or a trip that was given as edges.
#[derive(Serialize, Deserialize)]
pub struct StoredTrip {
    /// What `ingest` would have to be given to learn it.
    pub given: GivenTrip,
    /// The pieces of one drive share it.
    pub name: String,
    pub end: Option<i64>,
    /// Only of a drive.
    pub metres: Option<u32>,
}

/// Reads pages from one node's store.
pub struct Pages<'a>(pub &'a Replica);

impl Pages<'_> {
    /// Each day's fixes are one chunk.
    pub fn fixes(&self, vehicle: &VehicleId, times: Span, from: Cursor) -> Fallible<Page<Vec<ByteBuf>>> {
        self.page(vehicle, &[Kind::Fixes], times, from, |_, content| {
            let Content::Fixes(mut fixes) = content else { return Ok(Vec::new()) };
            fixes.retain(|fix| times.contains(Time(fix.time)));
            Ok(if fixes.is_empty() { Vec::new() } else { vec![chunk::encode(&fixes).into()] })
        })
    }

    /// Drives come in order of their starts. Given trips are in no order.
    pub fn trips(&self, vehicle: &VehicleId, times: Span, from: Cursor) -> Fallible<Page<Vec<StoredTrip>>> {
        let maps = self.0.maps();
        self.page(vehicle, &[Kind::GivenTrips, Kind::DriveBatch], times, from, |key, content| match content {
            Content::Trips(trips) => {
                let wanted = standing_trips(trips).into_iter().filter(|trip| times.contains(start_of(trip)));
                Ok(wanted.map(StoredTrip::of_given).collect())
            }
            Content::Batch(batch) if batch.map_and_rules() != maps.map_and_rules() => Err(Refusal::Relearning),
            Content::Batch(batch) => {
                let mut lines: Vec<&Line> = batch.counted().map(|(_, line)| line).collect();
                lines.retain(|line| times.contains(line.start));
                lines.sort_by_key(|line| line.start);
                let drives: Fallible<Vec<_>> = lines.iter().map(|line| pieces(&key.vehicle, line, &maps)).collect();
                Ok(drives?.into_iter().flatten().collect())
            }
            _ => Ok(Vec::new()),
        })
    }

    fn page<T>(
        &self,
        vehicle: &VehicleId,
        kinds: &[Kind],
        times: Span,
        from: Cursor,
        read: impl Fn(&RowKey, Content) -> Fallible<Vec<T>>,
    ) -> Fallible<Page<Vec<T>>> {
        let replica = self.0;
        let partition = Partition::of(vehicle);
        let check_served =
            || if replica.synced().contains(partition) { Ok(()) } else { Err(replica.unserved(partition)) };
        check_served()?;
        let catalog = replica.catalog();
        let view = replica.view();
        let mut page = Page { content: Vec::new(), next: None };
        let mut bytes = 0;
        for (key, summary) in catalog.rows_of(vehicle) {
            let is_in_time = key.day().is_none_or(|day| day.span().overlaps(times));
            if !kinds.contains(&key.kind) || Cursor::of(key) < from || !is_in_time {
                continue;
            }
            if bytes > PAGE_BYTES {
                page.next = Some(Cursor::of(key));
                break;
            }
            bytes += summary.bytes;
            if let Some(content) = replica.reader().row(key)?.and_then(|row| row.without(view.erasures.of(vehicle))) {
                page.content.extend(read(key, content)?);
            }
        }
        // The partition may have been handed off meanwhile.
        check_served().map(|()| page)
    }
}

fn pieces(vehicle: &VehicleId, line: &Line, maps: &Maps) -> Fallible<Vec<StoredTrip>> {
    let roads = maps.roads.as_deref().ok_or(Refusal::RoadsNotFetched)?;
    let pieces = path::decode(&line.path, Some(roads)).ok_or_else(|| Refusal::Damaged { vehicle: vehicle.clone() })?;
    Ok(pieces.into_iter().map(|piece| StoredTrip::of_piece(vehicle, line.start, piece, roads)).collect())
}

impl StoredTrip {
    fn of_given(given: GivenTrip) -> Self {
        let milliseconds: i64 = given.tenths.iter().map(|&tenths| 100 * i64::from(tenths)).sum();
        let end = given.start.filter(|_| milliseconds > 0).map(|start| start + milliseconds);
        Self { name: given.id.clone(), end, metres: None, given }
    }

    fn of_piece(vehicle: &str, drive_start: Time, piece: PiecePath, roads: &Roads) -> Self {
        let start = drive_start.0.saturating_add(piece.delay);
        let id = |edge: &Edge| match *edge {
            Edge::OnRoads(number) => roads.id(number),
            Edge::Named(id) => id.into(),
        };
        let given = GivenTrip {
            id: GivenTrip::id_by_start(start),
            vehicle: Some(vehicle.into()),
            start: Some(start),
            edges: piece.edges.iter().map(id).collect(),
            tenths: piece.tenths,
            occupied: piece.occupied,
        };
        let end = Some(start.saturating_add(piece.milliseconds));
        Self { given, name: trip_name(vehicle, drive_start.0), end, metres: Some(piece.metres) }
    }
}
