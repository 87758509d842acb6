//! Trips that wait to be counted, end to end. Staging one is a copy; only a flush looks at which edges matter here.

use roads::{Plane, Point};

use crate::base::symbols::{BOUNDARY, Symbol, Tag};
use crate::model::shared::Shared;
use crate::summaries::spent::{HOURS, half_of, hour_of_week};
use crate::trips::past::TripNumber;
use crate::trips::trip::Trip;

/// Fills a window beyond the start of its trip.
pub(super) const NOTHING: Symbol = u32::MAX;
/// In place of an hour: for a visit that was timed on a trip with no start, and for one that was not timed.
pub(super) const NO_HOUR: u8 = HOURS as u8;
pub(super) const NOT_TIMED: u8 = NO_HOUR + 1;
/// Staged trips take far more memory than their counts. With a smaller share of the edges, more fit.
const MOST_SPOTS: usize = 8 << 20;
/// Just below a power of two, so that the last batch does not double the buffers.
const MOST_SYMBOLS: usize = 15 << 20;
/// The spots of fewer symbols are sorted by comparing, since counting them takes a pass over all edges.
const FEW_SYMBOLS: usize = 4096;

/// Repeats what it needs of its trip, since counting waits mostly for memory.
#[derive(Clone, Copy)]
pub(super) struct StagedTrip {
    pub number: TripNumber,
    /// -1 takes the trip back.
    pub weight: i32,
    /// Of the weeks.
    pub half: u8,
    pub is_cruising: bool,
    pub vehicle: Option<Tag>,
    pub origin: Symbol,
    pub origin_at: Option<Point>,
    pub destination: Option<Plane>,
}

/// Where a trip lies in [`Staged::symbols`] and [`Staged::tenths`], and when it began.
struct Extent {
    /// The boundary before its first edge.
    start: u32,
    edges: u32,
    first_tenths: u32,
    timed_edges: u32,
    /// In local milliseconds.
    began: Option<i64>,
}

/// One occurrence of an edge, or of the start of a trip.
#[derive(Clone, Copy, Default)]
pub(super) struct Spot {
    /// Places in [`Staged::symbols`] and [`Staged::trips`].
    pub at: u32,
    pub trip: u32,
    pub tenths: u32,
    pub hour: u8,
    /// The edges after it, up to 255.
    pub edges_after: u8,
}

/// The spots of one edge, in the order of their trips.
pub(super) struct Bucket<'a> {
    pub edge: Symbol,
    pub spots: &'a [Spot],
}

/// Its memory is used again for each flush.
#[derive(Default)]
pub(super) struct Staged {
    /// Each trip between two boundaries, after so much [`NOTHING`] that every window is a plain slice.
    pub symbols: Vec<Symbol>,
    pub trips: Vec<StagedTrip>,
    extents: Vec<Extent>,
    tenths: Vec<u32>,
}

impl Staged {
    /// For one who looks at so many of the partitions.
    pub fn is_full(&self, partitions: usize) -> bool {
        self.symbols.len() > MOST_SYMBOLS || self.symbols.len() / protocol::PARTITIONS * partitions > MOST_SPOTS
    }

    /// At most what counting it takes, where every window is new.
    pub fn bytes_to_count(&self, order: usize) -> u64 {
        (self.symbols.len() * (32 + 8 * order)) as u64
    }

    pub fn clear(&mut self) {
        self.symbols.clear();
        self.trips.clear();
        self.extents.clear();
        self.tenths.clear();
    }

    pub fn add(&mut self, trip: Trip, number: TripNumber, vehicle: Option<Tag>, weight: i32, shared: &Shared) {
        let origin = trip.edges[0];
        let origin_at = shared.symbols.position(origin);
        let destination = shared.symbols.position(trip.edges[trip.edges.len() - 1]).map(Plane::at);
        let began = trip.start_second().map(|second| shared.shape.clocks.local(1000 * i64::from(second.get())));
        let half = began.map_or(0, half_of);
        let is_cruising = trip.occupied == Some(false);
        self.trips.push(StagedTrip { number, weight, half, is_cruising, vehicle, origin, origin_at, destination });
        self.symbols.resize(self.symbols.len() + shared.shape.order - 1, NOTHING);
        self.extents.push(Extent {
            start: self.symbols.len() as u32,
            edges: trip.edges.len() as u32,
            first_tenths: self.tenths.len() as u32,
            timed_edges: trip.tenths.len() as u32,
            began,
        });
        self.symbols.push(BOUNDARY);
        self.symbols.extend_from_slice(trip.edges);
        self.symbols.push(BOUNDARY);
        self.tenths.extend_from_slice(trip.tenths);
    }

    /// The boundary before a trip, and its edges.
    fn symbols_of(&self, extent: &Extent) -> &[Symbol] {
        &self.symbols[extent.start as usize..=(extent.start + extent.edges) as usize]
    }

    /// Calls `take` with the spot at each of a trip's `places`, which are in order and in [`Self::symbols_of`].
    #[inline]
    fn spots(&self, trip: usize, places: &[u32], mut take: impl FnMut(Symbol, Spot)) {
        let extent = &self.extents[trip];
        let times = &self.tenths[extent.first_tenths as usize..][..extent.timed_edges as usize];
        let mut milliseconds = extent.began.unwrap_or_default();
        let mut summed = 0;
        for &place in places {
            let at = extent.start + place;
            let edges_after = (extent.edges - place).min(255) as u8;
            let mut spot = Spot { at, trip: trip as u32, tenths: 0, hour: NOT_TIMED, edges_after };
            // A trip's first and last edges are driven only in part.
            if place > 1 && place < extent.edges && place <= extent.timed_edges {
                let before = place as usize - 1;
                milliseconds += 100 * times[summed..before].iter().copied().map(i64::from).sum::<i64>();
                summed = before;
                spot.tenths = times[before];
                spot.hour = if extent.began.is_none() { NO_HOUR } else { hour_of_week(milliseconds) };
            }
            take(self.symbols[at as usize], spot);
        }
    }

    /// A bucket for each edge that is wanted, and for the boundary if that is. They lie in `room`.
    pub fn buckets<'a>(
        &self,
        symbols: usize,
        is_wanted: impl Fn(Symbol) -> bool,
        room: &'a mut Vec<Spot>,
    ) -> Vec<Bucket<'a>> {
        let sizes = if self.symbols.len() < FEW_SYMBOLS {
            self.sort_few(is_wanted, room)
        } else {
            self.sort_many(symbols, is_wanted, room)
        };
        let mut left = &room[..];
        let bucket = |(edge, size): (Symbol, usize)| Bucket { edge, spots: left.split_off(..size).unwrap_or_default() };
        sizes.into_iter().map(bucket).collect()
    }

    /// Gives each edge with its number of spots.
    fn sort_few(&self, is_wanted: impl Fn(Symbol) -> bool, sorted: &mut Vec<Spot>) -> Vec<(Symbol, usize)> {
        sorted.clear();
        for (trip, extent) in self.extents.iter().enumerate() {
            let wanted = (0..).zip(self.symbols_of(extent)).filter(|(_, symbol)| is_wanted(**symbol));
            let places: Vec<u32> = wanted.map(|(place, _)| place).collect();
            self.spots(trip, &places, |_, spot| sorted.push(spot));
        }
        let edge_of = |spot: &Spot| self.symbols[spot.at as usize];
        sorted.sort_by_key(edge_of);
        sorted.chunk_by(|a, b| edge_of(a) == edge_of(b)).map(|spots| (edge_of(&spots[0]), spots.len())).collect()
    }

    fn sort_many(
        &self,
        symbols: usize,
        is_wanted: impl Fn(Symbol) -> bool,
        sorted: &mut Vec<Spot>,
    ) -> Vec<(Symbol, usize)> {
        let mut cursors = vec![0u32; symbols];
        for &symbol in self.extents.iter().flat_map(|extent| self.symbols_of(extent)) {
            cursors[symbol as usize] += 1;
        }
        let mut wanted = vec![false; symbols];
        let mut sizes = Vec::new();
        let mut total = 0;
        for (symbol, cursor) in (0..).zip(&mut cursors) {
            let size = std::mem::replace(cursor, total);
            if size > 0 && is_wanted(symbol) {
                wanted[symbol as usize] = true;
                sizes.push((symbol, size as usize));
                total += size;
            }
        }
        sorted.resize(total as usize, Spot::default());
        let mut places = Vec::new();
        for (trip, extent) in self.extents.iter().enumerate() {
            // Which edges are wanted is a matter of chance, so they are picked with no branch.
            places.resize(places.len().max(extent.edges as usize + 1), 0);
            let mut picked = 0;
            for (place, &symbol) in (0..).zip(self.symbols_of(extent)) {
                places[picked] = place;
                picked += usize::from(wanted[symbol as usize]);
            }
            self.spots(trip, &places[..picked], |symbol, spot| {
                let cursor = &mut cursors[symbol as usize];
                sorted[*cursor as usize] = spot;
                *cursor += 1;
            });
        }
        sizes
    }
}
