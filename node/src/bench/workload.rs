//! The input of one size, ready to send, and the counts that one process gets from it.

use std::sync::Arc;

use anyhow::Result;
use cluster::{fix_rows, trip_row};
use ppm::{Model, Shape, Symbols, TripsBuilder};
use protocol::{ModelKind, Row, Settings};
use rayon::prelude::*;
use roads::{Extract, Roads};
use traces::{GivenTrip, Sorted};

use crate::cli::matching::drives;

pub struct Workload {
    pub size: usize,
    pub map: Vec<u8>,
    pub fixes: Vec<Row>,
    /// The same drives, matched.
    pub edges: Vec<Row>,
    /// Some histories to ask about.
    pub histories: Vec<String>,
    pub checksum: (u64, u64),
}

impl Workload {
    /// The first `size` fixes, vehicle by vehicle.
    pub fn new(sorted: &Sorted, size: usize, extract: &Extract, settings: Settings, with_edges: bool) -> Result<Self> {
        let (roads, shape) =
            (Arc::new(Roads::new(extract)), Shape { order: settings.order, paper: settings.model == ModelKind::Paper });
        let mut workload =
            Self { size, map: extract.to_bytes(), fixes: vec![], edges: vec![], histories: vec![], checksum: (0, 0) };
        let (mut frames, mut left) = (Vec::new(), size);
        for number in 0..sorted.vehicles() {
            let (vehicle, mut fixes) = (sorted.name(number), sorted.fixes(number)?);
            fixes.truncate(left);
            left -= fixes.len();
            workload.fixes.extend(fix_rows(&vehicle.into(), &fixes));
            let pieces: Vec<_> =
                drives(&fixes, false).par_iter().flat_map_iter(|drive| matching::pieces(&roads, drive)).collect();
            let mut trips = TripsBuilder::new(None);
            for (at, piece) in pieces.iter().enumerate() {
                trips.add_on_roads(&roads, piece.edges(), Vec::new(), 1);
                let edges = || piece.edges().map(|edge| roads.id(edge)).collect::<Vec<_>>();
                let given = || GivenTrip {
                    id: at.to_string(),
                    vehicle: Some(vehicle.into()),
                    edges: edges(),
                    tenths: piece.tenths(),
                    ..GivenTrip::default()
                };
                workload.edges.extend(with_edges.then(|| trip_row(&given())));
                workload.histories.extend((at < 10).then(|| edges()[..piece.visits.len().min(4)].join(",")));
            }
            frames.push(trips.finish().cut(shape, |_| true));
            if left == 0 {
                break;
            }
        }
        let mut model = Model::new(shape, Symbols::new(Some(roads)));
        model.learn(frames);
        workload.checksum = model.checksum(model.keys());
        Ok(workload)
    }
}
