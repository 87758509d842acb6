//! Restrictions through a way, where what a vehicle may do next depends on where it came from.
//!
//! A search goes over *lanes*. Most edges have one, with the edge's own number. One that such a restriction runs through
//! has another for the vehicles that are following the restriction.

use foldhash::HashMap;

use crate::EdgeIndex;

pub type Lane = u32;

#[derive(Default)]
pub struct Lanes {
    edges: u32,
    /// The edge of each lane beyond the edges' own.
    further: Vec<EdgeIndex>,
    /// For each edge, whether a restriction begins on it or runs through it. Empty where none does anywhere.
    is_watched: Vec<bool>,
    /// Those edges, sorted.
    run_through: Vec<EdgeIndex>,
    /// By lane and next edge: the next lane, or none for a banned turn.
    steps: HashMap<(Lane, EdgeIndex), Option<Lane>>,
}

impl Lanes {
    /// No vehicle may drive all the edges of any of the `bans` in a row. Each has two or more.
    pub(crate) fn new(edges: usize, bans: &[Vec<EdgeIndex>]) -> Self {
        let is_watched = vec![false; if bans.is_empty() { 0 } else { edges }];
        let mut lanes = Self { edges: edges as u32, is_watched, ..Self::default() };
        bans.iter().for_each(|ban| lanes.add(ban));
        lanes.run_through = lanes.further.clone();
        lanes.run_through.sort_unstable();
        lanes
    }

    fn add(&mut self, ban: &[EdgeIndex]) {
        let [first, through @ .., last] = ban else { return };
        let mut lane = *first;
        self.is_watched[*first as usize] = true;
        for &edge in through {
            self.is_watched[edge as usize] = true;
            let next = *self.steps.entry((lane, edge)).or_insert_with(|| {
                self.further.push(edge);
                Some(self.edges + self.further.len() as u32 - 1)
            });
            let Some(next) = next else { return };
            lane = next;
        }
        self.steps.insert((lane, *last), None);
    }

    /// How many there are beyond the edges' own.
    pub fn further(&self) -> usize {
        self.further.len()
    }

    #[inline]
    pub fn edge(&self, lane: Lane) -> EdgeIndex {
        lane.checked_sub(self.edges).map_or(lane, |further| self.further[further as usize])
    }

    /// Whether the turns from an edge can depend on a restriction through a way.
    #[inline]
    pub fn is_watched(&self, edge: EdgeIndex) -> bool {
        self.is_watched.get(edge as usize).is_some_and(|&is_watched| is_watched)
    }

    /// Whether a restriction runs through an edge.
    pub fn is_run_through(&self, edge: EdgeIndex) -> bool {
        self.is_watched(edge) && self.run_through.binary_search(&edge).is_ok()
    }

    /// The edge's own lane, and any others that it has.
    pub fn of(&self, edge: EdgeIndex) -> impl Iterator<Item = Lane> {
        let further = if self.is_run_through(edge) { &self.further[..] } else { &[] };
        let others = (self.edges..).zip(further).filter(move |(_, other)| **other == edge);
        [edge].into_iter().chain(others.map(|(lane, _)| lane))
    }

    /// The lane after a turn onto an edge; none where that is banned.
    #[inline]
    pub fn turn(&self, from: Lane, onto: EdgeIndex) -> Option<Lane> {
        let edge = self.edge(from);
        if !self.is_watched(edge) {
            return Some(onto);
        }
        // A vehicle that follows one restriction may be at the beginning of another.
        let afresh = self.steps.get(&(edge, onto)).copied().unwrap_or(Some(onto))?;
        self.steps.get(&(from, onto)).copied().unwrap_or(Some(afresh))
    }

    /// The lane of a vehicle that has driven some edges, even against a ban.
    pub fn after(&self, driven: impl IntoIterator<Item = EdgeIndex>) -> Option<Lane> {
        driven.into_iter().reduce(|lane, onto| self.turn(lane, onto).unwrap_or(onto))
    }

    pub fn allow(&self, driven: impl IntoIterator<Item = EdgeIndex>) -> bool {
        let mut driven = driven.into_iter();
        driven.next().is_none_or(|first| driven.try_fold(first, |lane, onto| self.turn(lane, onto)).is_some())
    }
}
