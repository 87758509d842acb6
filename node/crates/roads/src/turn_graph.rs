//! The graph that routes are sought on: a node for each lane, and an arc for each legal turn. Also the plain search on it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use crate::{EdgeIndex, Lane, Roads};

/// The cost of an arc that may not be taken. Twice as much still fits.
pub const IMPOSSIBLE: u32 = cch::INF_WEIGHT;

/// A lane at whose end a search begins, and what it has cost by then.
#[derive(Clone, Copy, Debug)]
pub struct Seed {
    pub lane: Lane,
    pub cost: u32,
}

/// An arc's number is its place in `heads`.
pub struct TurnGraph {
    /// For each lane, where its arcs begin; and their number.
    pub(crate) first_out: Vec<u32>,
    pub(crate) heads: Vec<Lane>,
    /// The same arcs by their heads, each as its tail.
    first_in: Vec<u32>,
    tails: Vec<Lane>,
}

impl TurnGraph {
    pub(crate) fn new(roads: &Roads) -> Self {
        let lanes = (roads.edges().len() + roads.lanes().further()) as Lane;
        let mut first_out = vec![0];
        let mut arcs: Vec<(Lane, Lane)> = Vec::new();
        for tail in 0..lanes {
            let turns = roads.turns(roads.lanes().edge(tail)).iter();
            arcs.extend(turns.filter_map(|turn| Some((roads.lanes().turn(tail, turn.to)?, tail))));
            first_out.push(arcs.len() as u32);
        }
        let heads = arcs.iter().map(|&(head, _)| head).collect();
        arcs.sort_unstable();
        let first_in = (0..=lanes).map(|lane| arcs.partition_point(|&(head, _)| head < lane) as u32).collect();
        Self { first_out, heads, first_in, tails: arcs.into_iter().map(|(_, tail)| tail).collect() }
    }

    pub fn lanes(&self) -> usize {
        self.first_out.len() - 1
    }

    pub fn arcs(&self) -> usize {
        self.heads.len()
    }

    pub fn arcs_from(&self, lane: Lane) -> Range<usize> {
        self.first_out[lane as usize] as usize..self.first_out[lane as usize + 1] as usize
    }

    pub fn head(&self, arc: usize) -> Lane {
        self.heads[arc]
    }

    /// The lanes from which one can turn onto this.
    pub fn before(&self, lane: Lane) -> &[Lane] {
        &self.tails[self.first_in[lane as usize] as usize..self.first_in[lane as usize + 1] as usize]
    }

    /// Likewise, onto any lane of an edge.
    pub fn before_edge(&self, roads: &Roads, edge: EdgeIndex) -> impl Iterator<Item = Lane> {
        roads.lanes().of(edge).flat_map(|lane| self.before(lane)).copied()
    }

    pub(crate) fn bytes(&self) -> usize {
        2 * (size_of_val(&self.first_out[..]) + size_of_val(&self.heads[..]))
    }

    /// Finds the cheapest way from each of the `starts` to each of the `ends`, by one of Dijkstra's searches for each of
    /// the fewer. `cost` is given an arc's tail and its number. `found` is given the numbers of the start and the end, and
    /// the way's cost and lanes if there is one; it says whether to go on.
    pub fn each_way(
        &self,
        starts: &[Vec<Seed>],
        ends: &[Vec<Seed>],
        mut cost: impl FnMut(Lane, usize) -> u32,
        mut found: impl FnMut(usize, usize, Option<(u32, &[Lane])>) -> bool,
    ) {
        let is_forward = starts.len() < ends.len();
        let (roots, targets) = if is_forward { (starts, ends) } else { (ends, starts) };
        let mut search = Search { graph: self, is_forward, labels: Vec::new(), queue: BinaryHeap::new() };
        for (root_number, root) in roots.iter().enumerate() {
            search.restart(root);
            for (target_number, target) in targets.iter().enumerate() {
                let way = search.way_to(target, &mut cost);
                let (start, end) = if is_forward { (root_number, target_number) } else { (target_number, root_number) };
                if !found(start, end, way.as_ref().map(|(cost, lanes)| (*cost, &lanes[..]))) {
                    return;
                }
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Label {
    cost: u32,
    /// The lane that it was reached from.
    parent: Option<Lane>,
}

/// It goes only as far as the targets so far have needed.
struct Search<'a> {
    graph: &'a TurnGraph,
    is_forward: bool,
    labels: Vec<Label>,
    queue: BinaryHeap<Reverse<(u32, Lane)>>,
}

impl Search<'_> {
    fn restart(&mut self, root: &[Seed]) {
        self.labels.clear();
        self.labels.resize(self.graph.lanes(), Label { cost: IMPOSSIBLE, parent: None });
        self.queue.clear();
        for seed in root {
            self.offer(seed.lane, Label { cost: seed.cost, parent: None });
        }
    }

    fn offer(&mut self, lane: Lane, label: Label) {
        if label.cost < self.labels[lane as usize].cost {
            self.labels[lane as usize] = label;
            self.queue.push(Reverse((label.cost, lane)));
        }
    }

    fn step_from(&mut self, lane: Lane, cost: &mut impl FnMut(Lane, usize) -> u32) {
        let graph = self.graph;
        let so_far = self.labels[lane as usize].cost;
        if self.is_forward {
            for arc in graph.arcs_from(lane) {
                self.offer(graph.head(arc), Label { cost: so_far + cost(lane, arc), parent: Some(lane) });
            }
            return;
        }
        for &tail in graph.before(lane) {
            if let Some(arc) = graph.arcs_from(tail).find(|&arc| graph.head(arc) == lane) {
                self.offer(tail, Label { cost: so_far + cost(tail, arc), parent: Some(lane) });
            }
        }
    }

    /// The cheapest so far, with its whole cost.
    fn best_of(&self, target: &[Seed]) -> Option<(u32, Lane)> {
        let reached = target.iter().map(|seed| (self.labels[seed.lane as usize].cost + seed.cost, seed.lane));
        reached.filter(|&(cost, _)| cost < IMPOSSIBLE).min()
    }

    fn way_to(&mut self, target: &[Seed], cost: &mut impl FnMut(Lane, usize) -> u32) -> Option<(u32, Vec<Lane>)> {
        /// Looking at the target takes longer than a step.
        const STEPS_BETWEEN_LOOKS: usize = 32;
        while let Some(&Reverse((nearest, _))) = self.queue.peek()
            && !target.is_empty()
            && self.best_of(target).is_none_or(|(best, _)| nearest < best)
        {
            for _ in 0..STEPS_BETWEEN_LOOKS {
                if let Some(Reverse((queued_at, lane))) = self.queue.pop()
                    && queued_at == self.labels[lane as usize].cost
                {
                    self.step_from(lane, cost);
                }
            }
        }
        let (whole, last) = self.best_of(target)?;
        let parent = |lane: &Lane| self.labels[*lane as usize].parent;
        let mut lanes: Vec<Lane> = std::iter::successors(Some(last), parent).collect();
        if self.is_forward {
            lanes.reverse();
        }
        Some((whole, lanes))
    }
}
