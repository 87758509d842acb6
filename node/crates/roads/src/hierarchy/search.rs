//! Ways by the hierarchy. A search climbs from each start and from each end, and a way is where two meet most cheaply.

use std::ops::Range;

use foldhash::HashMap;

use super::{Hierarchy, Rank, Shortcuts};
use crate::{IMPOSSIBLE, Lane, Seed};

/// The labels of one climb, for every rank.
struct Climb {
    costs: Vec<u32>,
    /// The rank that each was reached from; for a seed, its own.
    parents: Vec<Rank>,
    /// The ranks above the seeds, in order. No other has a label.
    above: Vec<Rank>,
}

/// What a climb reached, in the order of ranks.
struct Summit {
    ranks: Vec<Rank>,
    costs: Vec<u32>,
    parents: Vec<Rank>,
}

impl Climb {
    fn new(hierarchy: &Hierarchy) -> Self {
        Self {
            costs: vec![IMPOSSIBLE; hierarchy.lanes.len()],
            parents: vec![0; hierarchy.lanes.len()],
            above: Vec::new(),
        }
    }

    fn restart(&mut self, hierarchy: &Hierarchy, seeds: &[Seed]) {
        for rank in self.above.drain(..) {
            self.costs[rank as usize] = IMPOSSIBLE;
        }
        for seed in seeds {
            let rank = hierarchy.ranks[seed.lane as usize];
            self.costs[rank as usize] = seed.cost.min(self.costs[rank as usize]);
            self.parents[rank as usize] = rank;
        }
        // The seeds' lines of ancestors soon join, so they are followed side by side, the lowest first.
        let mut lines: Vec<Rank> = seeds.iter().map(|seed| hierarchy.ranks[seed.lane as usize]).collect();
        while let Some(&lowest) = lines.iter().min() {
            self.above.push(lowest);
            lines.retain(|&rank| rank != lowest);
            lines.extend(hierarchy.heads[hierarchy.arcs_up(lowest)].first());
        }
    }

    fn run(&mut self, hierarchy: &Hierarchy, arc_costs: &[u32], seeds: &[Seed]) {
        self.restart(hierarchy, seeds);
        for &rank in &self.above {
            let so_far = self.costs[rank as usize];
            if so_far == IMPOSSIBLE {
                continue;
            }
            let arcs = hierarchy.arcs_up(rank);
            for (&head, &arc_cost) in hierarchy.heads[arcs.clone()].iter().zip(&arc_costs[arcs]) {
                if so_far + arc_cost < self.costs[head as usize] {
                    self.costs[head as usize] = so_far + arc_cost;
                    self.parents[head as usize] = rank;
                }
            }
        }
    }

    fn summit(&self) -> Summit {
        let of_each = |labels: &[u32]| self.above.iter().map(|&rank| labels[rank as usize]).collect();
        Summit { ranks: self.above.clone(), costs: of_each(&self.costs), parents: of_each(&self.parents) }
    }

    /// Fills `ranks` with a way from the summit's seeds to this climb's, and gives its cost.
    fn meet(&self, summit: &Summit, ranks: &mut Vec<Rank>) -> Option<u32> {
        let meetings = summit.ranks.iter().zip(&summit.costs);
        let (whole, top) = meetings.map(|(&rank, cost)| (cost + self.costs[rank as usize], rank)).min()?;
        if whole >= IMPOSSIBLE {
            return None;
        }
        ranks.clear();
        descend(top, ranks, |rank| summit.parents[summit.ranks.partition_point(|&other| other < rank)]);
        ranks.reverse();
        ranks.push(top);
        descend(top, ranks, |rank| self.parents[rank as usize]);
        Some(whole)
    }
}

/// Adds the ranks below one, down to a seed.
fn descend(mut rank: Rank, ranks: &mut Vec<Rank>, parent: impl Fn(Rank) -> Rank) {
    while parent(rank) != rank {
        rank = parent(rank);
        ranks.push(rank);
    }
}

/// Turns shortcuts into lanes. The ways of a table share most of theirs, so it remembers them.
struct Unpacker<'a> {
    shortcuts: &'a Shortcuts,
    /// By the ranks that an arc leads from and to: its lanes after the first, as a part of `lanes`.
    known: HashMap<[Rank; 2], Range<u32>>,
    lanes: Vec<Lane>,
}

impl Unpacker<'_> {
    /// It forgets all once it holds more.
    const MOST_LANES: usize = 4 << 20;

    fn unpack_arc(&mut self, [from, to]: [Rank; 2]) -> Range<usize> {
        if let Some(known) = self.known.get(&[from, to]) {
            return known.start as usize..known.end as usize;
        }
        let halves = self
            .shortcuts
            .middle([from, to])
            .map(|middle| [[from, middle], [middle, to]].map(|half| self.unpack_arc(half)));
        let start = self.lanes.len();
        match halves {
            Some(halves) => halves.into_iter().for_each(|half| self.lanes.extend_from_within(half)),
            None => self.lanes.push(self.shortcuts.hierarchy.lanes[to as usize]),
        }
        self.known.insert([from, to], start as u32..self.lanes.len() as u32);
        start..self.lanes.len()
    }

    fn unpack(&mut self, ranks: &[Rank], way: &mut Vec<Lane>) {
        if self.lanes.len() > Self::MOST_LANES {
            self.known.clear();
            self.lanes.clear();
        }
        way.clear();
        way.push(self.shortcuts.hierarchy.lanes[ranks[0] as usize]);
        for &arc in ranks.array_windows() {
            let lanes = self.unpack_arc(arc);
            way.extend(&self.lanes[lanes]);
        }
    }
}

impl Shortcuts {
    /// As [`crate::TurnGraph::each_way`], by these costs.
    pub fn each_way(
        &self,
        starts: &[Vec<Seed>],
        ends: &[Vec<Seed>],
        mut found: impl FnMut(usize, usize, Option<(u32, &[Lane])>) -> bool,
    ) {
        let hierarchy = &self.hierarchy;
        let mut climb = Climb::new(hierarchy);
        let mut summits = Vec::new();
        for seeds in starts {
            climb.run(hierarchy, &self.upward, seeds);
            summits.push(climb.summit());
        }
        let mut unpacker = Unpacker { shortcuts: self, known: HashMap::default(), lanes: Vec::new() };
        let mut ranks = Vec::new();
        let mut lanes = Vec::new();
        for (end, seeds) in ends.iter().enumerate() {
            climb.run(hierarchy, &self.downward, seeds);
            for (start, summit) in summits.iter().enumerate() {
                let cost = climb.meet(summit, &mut ranks);
                if cost.is_some() {
                    unpacker.unpack(&ranks, &mut lanes);
                }
                if !found(start, end, cost.map(|cost| (cost, &lanes[..]))) {
                    return;
                }
            }
        }
    }
}
