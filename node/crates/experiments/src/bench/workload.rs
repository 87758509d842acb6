//! The input of one size, ready to send, and the counts that one process gets from it.

use std::sync::Arc;

use anyhow::Result;
use ppm::{Counts, ModelBuilder, Shape, Symbol, Symbols, Trip};
use protocol::upload::UploadRow;
use protocol::{ModelKind, PartitionSet, Settings};
use rayon::prelude::*;
use roads::{Extract, Roads};
use traces::{GivenTrip, Sorted};

use client::left_out::LeftOut;
use client::uploader::{packed_fixes, packed_trip};

pub struct Workload {
    pub size: usize,
    pub map: Vec<u8>,
    pub fixes: Vec<UploadRow>,
    /// The same drives, matched.
    pub edges: Vec<UploadRow>,
    /// Some histories to ask about.
    pub histories: Vec<String>,
    pub checksum: (u64, u64),
}

impl Workload {
    /// The first `size` fixes, vehicle by vehicle.
    pub fn new(sorted: &Sorted, size: usize, extract: &Extract, settings: Settings, with_edges: bool) -> Result<Self> {
        let (roads, shape) = (
            Arc::new(Roads::new(extract)),
            Shape { paper: settings.model == ModelKind::Paper, ..Shape::of_order(settings.order) },
        );
        let mut workload =
            Self { size, map: extract.to_bytes(), fixes: vec![], edges: vec![], histories: vec![], checksum: (0, 0) };
        let mut builder = ModelBuilder::new(shape, Symbols::new(Some(roads.clone())), PartitionSet::ALL);
        let mut left = size;
        for number in 0..sorted.vehicles() {
            let (vehicle, mut fixes) = (sorted.name(number), sorted.fixes(number)?);
            fixes.truncate(left);
            left -= fixes.len();
            workload.fixes.extend(packed_fixes(&vehicle.into(), &fixes));
            let pieces: Vec<_> = LeftOut::default()
                .drives(&fixes, false)
                .par_iter()
                .flat_map_iter(|drive| matching::driven_pieces(&roads, drive))
                .collect();
            for (at, piece) in pieces.iter().enumerate() {
                let symbols: Vec<Symbol> = piece.edges().map(Symbols::of_edge).collect();
                builder.add(Trip { edges: &symbols, ..Trip::default() });
                let edges = || piece.edges().map(|edge| roads.id(edge)).collect::<Vec<_>>();
                let given = || GivenTrip {
                    id: at.to_string(),
                    vehicle: Some(vehicle.into()),
                    edges: edges(),
                    tenths: piece.tenths(),
                    ..GivenTrip::default()
                };
                workload.edges.extend(with_edges.then(|| packed_trip(&given())));
                workload.histories.extend((at < 10).then(|| edges()[..piece.visits.len().min(4)].join(",")));
            }
            if builder.is_full() {
                builder.flush();
            }
            if left == 0 {
                break;
            }
        }
        builder.flush();
        let model = builder.model();
        workload.checksum = Counts::of(model).checksum(Counts::of(model).keys());
        Ok(workload)
    }
}
