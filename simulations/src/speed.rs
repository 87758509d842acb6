//! The model and the matcher, timed in one process on one thread.

use std::hint::black_box;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use ppm::{Method, ModelBuilder, Prediction, Predictor, Query, Shape, Symbol, Symbols, Trip};
use roads::{Extract, Roads};
use serde_json::{Value, json};
use traces::{Account, Fix, GivenTrip, ReadOptions, Sink};

/// So many queries are also asked for their whole route.
const ROUTES: usize = 2000;

#[derive(Default)]
struct Everything(Vec<Fix>, Vec<GivenTrip>);

impl Sink for Everything {
    fn fix(&mut self, _: &str, fix: Fix) -> std::io::Result<()> {
        self.0.push(fix);
        Ok(())
    }

    fn trip(&mut self, trip: GivenTrip) -> std::io::Result<()> {
        self.1.push(trip);
        Ok(())
    }
}

fn read(path: &Path) -> Result<Everything> {
    let mut all = Everything::default();
    traces::read_file(path, false, &ReadOptions::default(), &mut all, &mut Account::default())?;
    Ok(all)
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_secs_f64())
}

/// Each folder has `roads.osm.pbf` and `track.csv`. Loading is left out.
pub fn matching(folders: &[impl AsRef<Path>]) -> Result<Value> {
    let (mut fixes, mut seconds) = (0, 0.0);
    for folder in folders.iter().map(AsRef::as_ref) {
        let (roads, track) =
            (Roads::new(&Extract::read(&folder.join("roads.osm.pbf"))?), read(&folder.join("track.csv"))?.0);
        (fixes, seconds) = (fixes + track.len(), seconds + timed(|| black_box(matching::pieces(&roads, &track))).1);
    }
    Ok(json!({"fixes": fixes, "seconds": seconds}))
}

/// `trips` is what `wayahead match` wrote. Queries are of random places in those trips.
pub fn model(roads: &Path, trips: &Path) -> Result<Value> {
    let (roads, trips) = (Arc::new(Roads::new(&Extract::read(roads)?)), read(trips)?.1);
    let mut symbols = Symbols::new(Some(roads));
    let paths: Vec<Vec<Symbol>> =
        trips.iter().map(|trip| trip.edges.iter().map(|id| symbols.intern(id)).collect()).collect();
    let learned = trips.iter().zip(&paths).map(|(trip, edges)| Trip {
        vehicle: trip.vehicle.as_deref(),
        edges,
        turns: None,
        tenths: &trip.tenths,
        start: trip.start,
        occupied: trip.occupied,
    });
    let shape = Shape::of_order(8);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
    let (model, counting) = timed(|| pool.install(|| ModelBuilder::learn(shape, symbols, learned)));
    let mut rng = fastrand::Rng::with_seed(1);
    let place = |_| {
        let trip = rng.choice(&trips)?;
        let history: Vec<Symbol> =
            trip.edges[..=rng.usize(..trip.edges.len())].iter().map(|edge| model.symbols().find(edge)).collect();
        Some((history, trip.vehicle.clone()))
    };
    let places: Vec<_> = (0..200_000).map(place).collect::<Option<_>>().context("there are no trips")?;
    let microseconds = |method| {
        let mut prediction = Prediction::default();
        let ask = |(history, vehicle): &(Vec<Symbol>, Option<String>)| {
            Predictor::new(&model).predict(
                &Query { history, from_start: true, vehicle: vehicle.as_deref(), ..Query::default() },
                method,
                black_box(&mut prediction),
            );
        };
        timed(|| places.iter().for_each(ask)).1 * 1e6 / places.len() as f64
    };
    let route = |(history, vehicle): &(Vec<Symbol>, Option<String>)| {
        let query = Query { history, from_start: true, vehicle: vehicle.as_deref(), ..Query::default() };
        black_box(ppm::Route::of_similar_trips(&model, &query, 1, usize::MAX));
    };
    let ((), route_seconds) = timed(|| places.iter().take(ROUTES).for_each(route));
    let (cases, gathering) = timed(|| ppm::Cases::gather(&model, &model.sample(), |_| true));
    let (_, fitting) = timed(|| ppm::fit(cases));
    let (edges, size) = (trips.iter().map(|trip| trip.edges.len()).sum::<usize>(), model.size());
    Ok(json!({
        "edges": edges, "counting_seconds": counting, "entries": size.entries, "bytes_per_entry": size.bytes() as f64 / size.entries as f64,
        "trie_bytes": size.trie_bytes, "trip_bytes": size.trip_bytes, "summary_bytes": size.summary_bytes,
        "cases_seconds": gathering, "fit_seconds": fitting, "route_microseconds": route_seconds * 1e6 / ROUTES as f64,
        "ppm_c_microseconds": microseconds(Method::PpmC(8)), "blend_microseconds": microseconds(Method::Blend),
    }))
}
