//! The city that the simulations drive in, and what one process counts from a set of fixes and trips.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use anyhow::{Result, ensure};
use city::City;
use cluster::Content;
use ppm::{Counts, Evidence, Model, ModelBuilder, Query, Route, Shape, Symbol, Symbols, Timer, Times, Weights};
use protocol::{PartitionSet, Row, Time, VehicleId};
use roads::{Extract, Roads};
use traces::{Activity, Fix, GivenTrip};

use crate::summaries::{self, Sums};

pub static STREETS: LazyLock<Extract> = LazyLock::new(|| city::streets(8));
pub static CITY: LazyLock<City> = LazyLock::new(|| City::new(&STREETS, 1));
pub static ROADS: LazyLock<Arc<Roads>> = LazyLock::new(|| Roads::new(&STREETS).into());

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Item {
    Fix(Fix),
    Trip(GivenTrip),
}

impl Item {
    pub fn time(&self) -> Time {
        match self {
            Self::Fix(fix) => Time(fix.time),
            Self::Trip(trip) => trip.start.map_or(Time::UNTIMED, Time),
        }
    }
}

pub type Items = BTreeSet<(VehicleId, Item)>;

pub fn items(rows: &[Row]) -> Result<Items> {
    let mut items = Items::new();
    for row in rows {
        let of_vehicle = |item| (row.key.vehicle.clone(), item);
        match Content::read(row)? {
            Content::Fixes(fixes) => items.extend(fixes.into_iter().map(Item::Fix).map(of_vehicle)),
            Content::Trips(trips) => items.extend(trips.into_iter().map(Item::Trip).map(of_vehicle)),
            _ => {}
        }
    }
    Ok(items)
}

/// By context and next edge; an empty id is the boundary.
type Listing = BTreeMap<(Vec<String>, String), i64>;

pub struct Oracle {
    trips: Vec<GivenTrip>,
    /// Everyone's, by brute force.
    counts: Listing,
    sums: Sums,
    /// For the counts of each vehicle and each origin, and the times.
    model: Model,
}

impl Oracle {
    /// No two given trips may have one id.
    pub fn new(items: &Items, shape: Shape) -> Self {
        let trips = trips(items);
        let mut symbols = Symbols::new(Some(ROADS.clone()));
        let paths: Vec<Vec<Symbol>> =
            trips.iter().map(|trip| trip.edges.iter().map(|id| symbols.intern(id)).collect()).collect();
        let learned = trips.iter().zip(&paths);
        let learned = learned.map(|(trip, edges)| ppm::Trip {
            vehicle: trip.vehicle.as_deref(),
            edges,
            turns: None,
            tenths: &trip.tenths,
            start: trip.start,
            occupied: trip.occupied,
        });
        Self {
            counts: count(&trips, shape),
            sums: summaries::of_trips(&trips, &ROADS),
            model: ModelBuilder::learn(shape, symbols, learned),
            trips,
        }
    }

    pub fn check(&self, model: &Model, partitions: PartitionSet) -> Result<()> {
        let is_owned = |context: &[String]| context.last().is_none_or(|edge| partitions.owns(edge));
        let counts = named(model, |key, take| Counts::of(model).under(key, &mut { take }));
        let expected = self.counts.iter().filter(|((context, _), _)| is_owned(context));
        ensure!(expected.eq(&counts), "the counts differ");
        ensure!(summaries::of_model(model) == self.sums, "the summaries differ");
        let vehicles: BTreeSet<&str> = self.trips.iter().filter_map(|trip| trip.vehicle.as_deref()).collect();
        for vehicle in vehicles {
            let own =
                |model: &Model| named(model, |key, take| Counts::of(model).own_under(key, vehicle, &mut { take }));
            let expected = own(&self.model).into_iter().filter(|((context, _), _)| is_owned(context));
            ensure!(expected.eq(own(model)), "the counts of {vehicle} differ");
        }
        for trip in &self.trips {
            for history in
                (1..=trip.edges.len()).map(|length| &trip.edges[..length]).filter(|history| is_owned(history))
            {
                let [found, expected] = [model, &self.model].map(|model| of_history(model, history));
                ensure!(found == expected, "the origin's counts after {history:?} are {found:?}, not {expected:?}");
            }
            let half = &trip.edges[..trip.edges.len().div_ceil(2)];
            if is_owned(half) {
                let [found, expected] = [model, &self.model].map(|model| of_trip(model, trip, half));
                ensure!(found == expected, "the rest of a trip after {half:?} is {found:?}, not {expected:?}");
            }
        }
        Ok(())
    }
}

/// The edges of the rest of a trip, and the time to its true end at its hour. Both are with the default weights.
fn of_trip(model: &Model, trip: &GivenTrip, history: &[String]) -> (Vec<Vec<String>>, Option<f64>) {
    let mut model = model.clone();
    model.set_weights(&Weights::default());
    let symbols = |ids: &[String]| Vec::from_iter(ids.iter().map(|id| model.symbols().find(id)));
    let history = symbols(history);
    let query = Query { history: &history, from_start: true, vehicle: trip.vehicle.as_deref(), ..Query::default() };
    let routes = Route::of_similar_trips(&model, &query, 1, usize::MAX).into_iter().map(|route| route.edges).collect();
    (routes, Timer::new(&model, trip.start).total(symbols(&trip.edges)))
}

type Take<'a> = &'a mut dyn FnMut(&[Symbol], Symbol, i64);

fn named(model: &Model, walk: impl Fn(Symbol, Take)) -> Listing {
    let name = |symbol: &Symbol| model.symbols().name(*symbol).into_owned();
    let mut counts = Listing::new();
    for key in Counts::of(model).keys() {
        walk(key, &mut |context, next, count| {
            _ = counts.insert((context.iter().map(name).collect(), name(&next)), count)
        });
    }
    counts
}

/// The counts of trips from the same origin, by order and next edge, and the time on the last edge.
fn of_history(model: &Model, history: &[String]) -> (BTreeMap<(usize, String), u32>, Option<f64>) {
    let history: Vec<Symbol> = history.iter().map(|id| model.symbols().find(id)).collect();
    let mut evidence = Evidence::default();
    evidence.gather(model, &Query { history: &history, from_start: true, ..Query::default() }, true);
    let mut counts = BTreeMap::new();
    for (order, column) in evidence.origin_counts().enumerate() {
        let seen = column.filter(|(_, count)| *count > 0);
        counts.extend(seen.map(|(next, count)| ((order, model.symbols().name(next).into_owned()), count)));
    }
    (counts, Times::new(model).seconds(history[history.len() - 1]))
}

fn trips(items: &Items) -> Vec<GivenTrip> {
    let mut trips = Vec::new();
    let mut fixes = BTreeMap::<&VehicleId, Vec<Fix>>::new();
    for (vehicle, item) in items {
        match item {
            Item::Fix(fix) => fixes.entry(vehicle).or_default().push(*fix),
            Item::Trip(trip) => trips.push(trip.clone()),
        }
    }
    for (vehicle, fixes) in fixes {
        let all = traces::split(&fixes);
        let drives = all.iter().filter(|trip| trip.activity == Activity::Drive);
        let pieces = drives.flat_map(|drive| {
            matching::driven_pieces(&ROADS, &drive.fixes).into_iter().map(|piece| (piece, &drive.fixes))
        });
        for (piece, drive) in pieces {
            let edges = piece.edges().map(|edge| ROADS.id(edge)).collect();
            trips.push(GivenTrip {
                vehicle: Some(vehicle.to_string()),
                edges,
                tenths: piece.tenths(),
                start: Some(drive[piece.fixes.start].time),
                occupied: piece.occupied(drive),
                ..Default::default()
            });
        }
    }
    trips
}

fn count(trips: &[GivenTrip], shape: Shape) -> Listing {
    let mut counts = Listing::new();
    let mut add = |context: &[String], next: &String| *counts.entry((context.to_vec(), next.clone())).or_default() += 1;
    for trip in trips {
        if shape.paper {
            for window in trip.edges.windows(shape.order + 1) {
                (0..window.len()).for_each(|at| add(&window[..at], &window[at]));
            }
        } else {
            let padded = [&[String::new()], &trip.edges[..], &[String::new()]].concat();
            for at in 1..padded.len() {
                (0..=shape.order.min(at)).for_each(|order| add(&padded[at - order..at], &padded[at]));
            }
        }
    }
    counts
}
