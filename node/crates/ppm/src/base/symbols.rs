//! Small numbers for edge ids. They mean nothing outside one model.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::fast::RandomState;
use imbl::GenericHashMap;
use imbl::shared_ptr::DefaultSharedPtr;
use protocol::Partition;
use roads::{Edge, EdgeIndex, Lane, Point, Roads};

use super::pages::Pages;

pub type Symbol = u32;
/// A small number for one vehicle, or for the trips from one direction.
pub(crate) type Tag = u32;

/// Its copies share all that neither has changed, so that one more name does not copy the others.
pub(crate) type ByName<T> = GenericHashMap<Arc<str>, T, RandomState, DefaultSharedPtr>;

/// The start of a trip in a context, and its end as a prediction.
pub const BOUNDARY: Symbol = 0;
/// An id that the model has never met.
const UNKNOWN: Symbol = u32::MAX - 1;

/// The boundary, then the edges of the roads in their order, then other ids as they are met.
#[derive(Clone, Default)]
pub struct Symbols {
    roads: Option<Arc<Roads>>,
    road_edges: u32,
    off_roads: Arc<OffRoads>,
}

#[derive(Clone, Default)]
struct OffRoads {
    /// Empty where a number is free.
    names: Pages<Arc<str>>,
    count: u32,
    symbols: ByName<Symbol>,
}

impl Symbols {
    pub fn new(roads: Option<Arc<Roads>>) -> Self {
        Self { road_edges: roads.as_ref().map_or(0, |roads| roads.edges().len() as u32), roads, ..Self::default() }
    }

    pub fn roads(&self) -> Option<&Arc<Roads>> {
        self.roads.as_ref()
    }

    pub(crate) fn count(&self) -> usize {
        1 + self.road_edges as usize + self.off_roads.count as usize
    }

    /// Every edge of the roads, and then the ids that are not on them.
    pub fn edges(&self) -> impl Iterator<Item = Symbol> {
        let is_free = |symbol| self.off_roads_number(symbol).is_some() && self.name(symbol).is_empty();
        (1..self.count() as Symbol).filter(move |&symbol| !is_free(symbol))
    }

    /// The ids that are not on the roads, in the order of their symbols.
    pub(crate) fn off_roads(&self) -> impl Iterator<Item = &Arc<str>> {
        self.off_roads.names.iter().map(|(_, name)| name).take(self.off_roads.count as usize)
    }

    /// A symbol's place among those ids.
    pub(crate) fn off_roads_number(&self, symbol: Symbol) -> Option<u32> {
        symbol.checked_sub(1 + self.road_edges)
    }

    /// Gives a place among those ids to one, or with none frees it. Gives the place's symbol.
    pub(crate) fn set_off_roads(&mut self, number: u32, id: Option<&str>) -> Symbol {
        let symbol = 1 + self.road_edges + number;
        let OffRoads { names, count, symbols } = Arc::make_mut(&mut self.off_roads);
        *count = (number + 1).max(*count);
        let name = names.get_mut(number);
        symbols.remove(name);
        *name = id.unwrap_or_default().into();
        if id.is_some() {
            symbols.insert(name.clone(), symbol);
        }
        symbol
    }

    /// None for an id that is not on the roads and was never learned.
    pub fn known(&self, id: &str) -> Option<Symbol> {
        let on_roads = self.roads.as_ref().and_then(|roads| roads.find(id));
        on_roads.map(Self::of_edge).or_else(|| self.off_roads.symbols.get(id).copied())
    }

    #[inline]
    pub fn of_edge(edge: EdgeIndex) -> Symbol {
        edge + 1
    }

    /// The symbol must be of an edge of the roads.
    pub fn edge_of(symbol: Symbol) -> EdgeIndex {
        symbol - 1
    }

    /// An id that was never learned gets a symbol that has no counts.
    pub fn find(&self, id: &str) -> Symbol {
        self.known(id).unwrap_or(UNKNOWN)
    }

    pub fn intern(&mut self, id: &str) -> Symbol {
        self.known(id).unwrap_or_else(|| self.set_off_roads(self.off_roads.count, Some(id)))
    }

    /// Empty for the boundary.
    pub fn name(&self, symbol: Symbol) -> Cow<'_, str> {
        if let Some((roads, edge)) = self.on_roads(symbol) {
            return roads.id(edge).into();
        }
        let name = self.off_roads_number(symbol).and_then(|number| self.off_roads.names.get(number));
        name.map_or("", |name| name).into()
    }

    pub fn on_roads(&self, symbol: Symbol) -> Option<(&Roads, EdgeIndex)> {
        Some((self.roads.as_deref()?, symbol.checked_sub(1).filter(|&edge| edge < self.road_edges)?))
    }

    pub(crate) fn road(&self, symbol: Symbol) -> Option<&Edge> {
        self.on_roads(symbol).map(|(roads, edge)| roads.edge(edge))
    }

    /// The lane of a vehicle that has driven some edges; none off the roads.
    pub(crate) fn lane_after(&self, driven: &[Symbol]) -> Option<Lane> {
        let (roads, last) = self.on_roads(*driven.last()?)?;
        let is_watched =
            |symbol: &&Symbol| self.on_roads(**symbol).is_some_and(|(_, edge)| roads.lanes().is_watched(edge));
        let watched = driven.iter().rev().take_while(is_watched).count();
        Some(roads.lanes().after(driven[driven.len() - watched..].iter().copied().map(Self::edge_of)).unwrap_or(last))
    }

    /// The lane of a vehicle that is on an edge, which may be part of its history; none off the roads.
    pub(crate) fn lane_on(&self, history: &[Symbol], edge: Symbol) -> Option<Lane> {
        match history.iter().rposition(|&driven| driven == edge) {
            Some(at) => self.lane_after(&history[..=at]),
            None => self.on_roads(edge).map(|(_, edge)| edge),
        }
    }

    /// The partition whose owners count and sum an edge.
    pub(crate) fn partition(&self, edge: Symbol) -> Partition {
        Partition::of(&self.name(edge))
    }

    /// Where an edge ends.
    pub fn position(&self, symbol: Symbol) -> Option<Point> {
        self.on_roads(symbol).map(|(roads, edge)| roads.edge(edge).end)
    }
}
