//! Small numbers for edge ids. They mean nothing outside one model.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;
use roads::{EdgeIndex, Point, Roads};

pub type Symbol = u32;

/// The start of a trip in a context, and its end as a prediction.
pub const BOUNDARY: Symbol = 0;
/// An id that the model has never met.
const UNKNOWN: Symbol = u32::MAX - 1;

/// The boundary, then the edges of the roads in their order, then other ids as they are met.
#[derive(Clone, Default)]
pub struct Symbols {
    roads: Option<Arc<Roads>>,
    road_edges: u32,
    names: Vec<Arc<str>>,
    numbers: HashMap<Arc<str>, Symbol>,
}

impl Symbols {
    pub fn new(roads: Option<Arc<Roads>>) -> Self {
        Self { road_edges: roads.as_ref().map_or(0, |roads| roads.edges().len() as u32), roads, ..Self::default() }
    }

    pub fn roads(&self) -> Option<&Arc<Roads>> {
        self.roads.as_ref()
    }

    pub(crate) fn count(&self) -> usize {
        1 + self.road_edges as usize + self.names.len()
    }

    /// The ids that are not on the roads, in the order of their symbols.
    pub(crate) fn off_roads(&self) -> &[Arc<str>] {
        &self.names
    }

    /// An id that was never learned gets a symbol that has no counts.
    pub fn find(&self, id: &str) -> Symbol {
        let on_roads = || Some(self.roads.as_ref()?.find(id)? + 1);
        self.numbers.get(id).copied().or_else(on_roads).unwrap_or(UNKNOWN)
    }

    pub fn intern(&mut self, id: &str) -> Symbol {
        if let Some(&symbol) = self.numbers.get(id) {
            return symbol;
        }
        let (id, mut symbol): (Arc<str>, _) = (id.into(), self.find(id));
        if symbol == UNKNOWN {
            symbol = self.count() as Symbol;
            self.names.push(id.clone());
        }
        self.numbers.insert(id, symbol);
        symbol
    }

    /// Empty for the boundary.
    pub fn name(&self, symbol: Symbol) -> Cow<'_, str> {
        match self.on_roads(symbol) {
            Some((roads, edge)) => roads.id(edge).into(),
            None => self.names.get(symbol.wrapping_sub(1 + self.road_edges) as usize).map_or("", |name| name).into(),
        }
    }

    pub fn on_roads(&self, symbol: Symbol) -> Option<(&Roads, EdgeIndex)> {
        Some((self.roads.as_deref()?, symbol.checked_sub(1).filter(|&edge| edge < self.road_edges)?))
    }

    /// Where an edge ends.
    pub fn position(&self, symbol: Symbol) -> Option<Point> {
        self.on_roads(symbol).map(|(roads, edge)| roads.edge(edge).end)
    }
}
