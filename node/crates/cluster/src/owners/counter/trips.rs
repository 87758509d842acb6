//! The trips of a batch's lines, in the symbols of one model.

use ppm::{ModelBuilder, Symbol, Symbols, Trip};
use protocol::VehicleId;
use roads::Roads;

use crate::records::batch::Line;
use crate::records::path::reader::PathReader;
use crate::records::rows::real_vehicle;

/// Gives the symbol of a bare id.
pub(super) trait Names {
    fn symbol(&mut self, id: &str) -> Symbol;
}

impl Names for ModelBuilder {
    fn symbol(&mut self, id: &str) -> Symbol {
        ModelBuilder::symbol(self, id)
    }
}

/// For trips that the model has counted.
impl Names for Symbols {
    fn symbol(&mut self, id: &str) -> Symbol {
        self.find(id)
    }
}

/// Its buffers serve one trip after another.
pub(super) struct TripReader {
    roads: Option<std::sync::Arc<Roads>>,
    edges: Vec<Symbol>,
    tenths: Vec<u32>,
}

impl TripReader {
    pub fn new(symbols: &Symbols) -> Self {
        Self { roads: symbols.roads().cloned(), edges: Vec::new(), tenths: Vec::new() }
    }

    pub fn read<N: Names>(
        &mut self,
        vehicle: &VehicleId,
        line: &Line,
        names: &mut N,
        mut visit: impl FnMut(&mut N, Trip),
    ) {
        let mut path = PathReader::new(&line.path, self.roads.as_deref());
        while !path.is_at_end() {
            let Some(head) = path.piece(&mut self.edges, &mut self.tenths, Symbols::of_edge, |id| names.symbol(id))
            else {
                return tracing::error!(vehicle = &**vehicle, "a peer has learned a trip that is not on the map");
            };
            let trip = Trip {
                vehicle: real_vehicle(vehicle),
                edges: &self.edges,
                turns: head.turns,
                tenths: &self.tenths,
                start: Some(line.start.0.saturating_add(head.delay)),
                occupied: head.occupied,
            };
            visit(names, trip);
        }
    }
}
