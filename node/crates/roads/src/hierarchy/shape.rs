//! The arcs of the hierarchy. Each joins a lower rank to a higher, and stands for both directions.

use std::ops::Range;

use super::{Rank, order};
use crate::{Lane, Roads, TurnGraph};

/// With three sets of costs: one for each preference, and one that is being renewed.
const BYTES_AN_ARC: usize = size_of::<Rank>() + size_of::<Below>() + 3 * 2 * size_of::<u32>();

/// An arc, as its higher end sees it.
#[derive(Clone, Copy)]
pub(super) struct Below {
    pub tail: Rank,
    pub arc: u32,
}

/// An arc's number is its place in `heads`.
pub struct Hierarchy {
    /// The lane of each rank, and the rank of each lane.
    pub(super) lanes: Vec<Lane>,
    pub(super) ranks: Vec<Rank>,
    /// For each rank, where its arcs upward begin; and their number. Each rank's are sorted, and the first leads to its
    /// parent in the elimination tree.
    first_up: Vec<u32>,
    pub(super) heads: Vec<Rank>,
    /// The same arcs by their heads.
    first_down: Vec<u32>,
    below: Vec<Below>,
}

/// Gives `visit` each rank in turn, with the lower ranks that it has arcs to. Those lie between it and its lower
/// neighbours in the elimination tree (Liu, 1990).
fn each_rank(turns: &TurnGraph, lanes: &[Lane], ranks: &[Rank], mut visit: impl FnMut(Rank, &mut [Rank])) {
    let mut parents: Vec<Option<Rank>> = vec![None; lanes.len()];
    let mut last_joined_to = vec![Rank::MAX; lanes.len()];
    let mut tails = Vec::new();
    for (rank, &lane) in (0..).zip(lanes) {
        tails.clear();
        let after = turns.arcs_from(lane).map(|arc| turns.head(arc));
        for neighbour in after.chain(turns.before(lane).iter().copied()) {
            let mut lower = ranks[neighbour as usize];
            while lower < rank && last_joined_to[lower as usize] != rank {
                last_joined_to[lower as usize] = rank;
                tails.push(lower);
                lower = *parents[lower as usize].get_or_insert(rank);
            }
        }
        visit(rank, &mut tails);
    }
}

impl Hierarchy {
    /// Fails with the bytes that it would need, if those are more than `room` says that there are by then.
    pub fn new(roads: &Roads, room: impl FnOnce() -> usize) -> Result<Self, usize> {
        let turns = roads.turn_graph();
        let lanes = order::lanes(roads);
        let ranks = order::ranks(&lanes);
        let mut degrees = vec![0u32; lanes.len()];
        each_rank(turns, &lanes, &ranks, |_, tails| tails.iter().for_each(|&tail| degrees[tail as usize] += 1));
        let arcs: usize = degrees.iter().map(|&degree| degree as usize).sum();
        if arcs * BYTES_AN_ARC > room() || u32::try_from(arcs).is_err() {
            return Err(arcs * BYTES_AN_ARC);
        }
        let mut first_up = vec![0];
        for degree in degrees {
            first_up.push(first_up[first_up.len() - 1] + degree);
        }
        let mut next_arc = first_up.clone();
        let mut heads = vec![0; arcs];
        let mut first_down = vec![0];
        let mut below = Vec::with_capacity(arcs);
        each_rank(turns, &lanes, &ranks, |rank, tails| {
            tails.sort_unstable();
            for &mut tail in tails {
                let arc = next_arc[tail as usize];
                next_arc[tail as usize] += 1;
                heads[arc as usize] = rank;
                below.push(Below { tail, arc });
            }
            first_down.push(below.len() as u32);
        });
        Ok(Self { lanes, ranks, first_up, heads, first_down, below })
    }

    pub(super) fn arcs_up(&self, rank: Rank) -> Range<usize> {
        self.first_up[rank as usize] as usize..self.first_up[rank as usize + 1] as usize
    }

    /// Sorted by their tails.
    pub(super) fn below(&self, rank: Rank) -> &[Below] {
        &self.below[self.first_down[rank as usize] as usize..self.first_down[rank as usize + 1] as usize]
    }

    /// Of two ranks that have one.
    pub(super) fn arc_between(&self, a: Rank, b: Rank) -> usize {
        let arcs = self.arcs_up(a.min(b));
        arcs.start + self.heads[arcs].partition_point(|&head| head < a.max(b))
    }

    pub fn bytes(&self) -> usize {
        4 * size_of_val(&self.lanes[..]) + size_of_val(&self.heads[..]) + size_of_val(&self.below[..])
    }
}
