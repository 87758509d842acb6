//! Reads the trips to evaluate on, and accounts for all that is not used.

use std::collections::HashSet;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use evaluation::Trip;
use ppm::Symbols;
use rayon::prelude::*;
use roads::Roads;
use serde::Serialize;
use traces::{Activity, Fix, GivenTrip};

use client::input::{Reading, each_vehicle};

#[derive(Default, Serialize)]
pub struct Unused {
    /// Of the trips that were given as edges.
    repeated_trips: usize,
    trips_with_no_fare: usize,
    pub trips_after_the_period: usize,
    fixes_outside_drives: usize,
    fixes_with_no_fare: usize,
    unmatched_fixes: usize,
}

impl fmt::Display for Unused {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lines = [
            (self.repeated_trips, "trips that were given twice"),
            (self.trips_with_no_fare, "trips that are not fares"),
            (self.trips_after_the_period, "trips after the period"),
            (self.fixes_outside_drives, "fixes that are in no drive"),
            (self.fixes_with_no_fare, "fixes of drives that are not fares"),
            (self.unmatched_fixes, "fixes of drives that do not follow the roads"),
        ];
        lines
            .iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, what)| writeln!(f, "not used: {count} {what}"))
    }
}

#[derive(Default)]
pub struct Corpus {
    /// By vehicle, and in time order; trips with no time keep the order of their files.
    pub trips: Vec<Trip>,
    /// All of each vehicle's, if they are asked for.
    pub fixes: Vec<(String, Vec<Fix>)>,
    pub unused: Unused,
}

pub struct Wanted {
    pub only_fares: bool,
    pub keeps_fixes: bool,
}

impl Corpus {
    pub fn read(reading: &Reading, paths: &[PathBuf], wanted: Wanted, symbols: &mut Symbols) -> Result<Self> {
        let mut corpus = Self::default();
        let mut seen = HashSet::new();
        let sorted = reading.gather(paths, |given| {
            if wanted.only_fares && given.occupied != Some(true) {
                corpus.unused.trips_with_no_fare += 1;
            } else if seen.insert((given.vehicle.clone(), given.id.clone())) {
                corpus.trips.push(of_given(given, symbols));
            } else {
                // It would be on both sides of the split.
                corpus.unused.repeated_trips += 1;
            }
            Ok(())
        })?;
        let matched = |vehicle: &str, fixes: Vec<Fix>| {
            Ok(Self::of_vehicle(vehicle, fixes, &wanted, symbols.roads().context("GPS traces need --roads")?))
        };
        each_vehicle(&sorted, matched, |more| {
            corpus.trips.extend(more.trips);
            corpus.fixes.extend(more.fixes);
            corpus.unused.fixes_outside_drives += more.unused.fixes_outside_drives;
            corpus.unused.fixes_with_no_fare += more.unused.fixes_with_no_fare;
            corpus.unused.unmatched_fixes += more.unused.unmatched_fixes;
            Ok(())
        })?;
        corpus.trips.sort_by(|a, b| (&a.vehicle, a.start).cmp(&(&b.vehicle, b.start)));
        Ok(corpus)
    }

    fn of_vehicle(vehicle: &str, fixes: Vec<Fix>, wanted: &Wanted, roads: &Roads) -> Self {
        let vehicle: Arc<str> = vehicle.into();
        let mut unused = Unused::default();
        let mut drives = Vec::new();
        for trip in traces::split(&fixes) {
            if trip.activity != Activity::Drive {
                unused.fixes_outside_drives += trip.fixes.len();
            } else if wanted.only_fares && trip.occupied() != Some(true) {
                unused.fixes_with_no_fare += trip.fixes.len();
            } else {
                unused.unmatched_fixes += trip.fixes.len();
                drives.push(trip.fixes);
            }
        }
        let trips: Vec<Trip> = drives.par_iter().flat_map_iter(|drive| of_drive(&vehicle, drive, roads)).collect();
        unused.unmatched_fixes -= trips.iter().map(|trip| trip.fixes.len()).sum::<usize>();
        Self { trips, fixes: Vec::from_iter(wanted.keeps_fixes.then(|| (vehicle.to_string(), fixes))), unused }
    }
}

fn of_given(GivenTrip { id, vehicle, start, edges, tenths, occupied }: GivenTrip, symbols: &mut Symbols) -> Trip {
    let edges = edges.iter().map(|edge| symbols.intern(edge)).collect();
    Trip { id, vehicle: vehicle.map(Into::into), start, occupied, edges, tenths, fixes: Vec::new() }
}

fn of_drive(vehicle: &Arc<str>, fixes: &[Fix], roads: &Roads) -> Vec<Trip> {
    let trip = |piece: matching::Piece| {
        let own = fixes[piece.fixes.clone()].to_vec();
        Trip {
            id: protocol::content_id(&protocol::encode(&(vehicle, own[0]))),
            vehicle: Some(vehicle.clone()),
            start: Some(own[0].time),
            occupied: piece.occupied(fixes),
            edges: piece.edges().map(Symbols::of_edge).collect(),
            tenths: piece.tenths(),
            fixes: own,
        }
    };
    matching::driven_pieces(roads, fixes).into_iter().map(trip).collect()
}
