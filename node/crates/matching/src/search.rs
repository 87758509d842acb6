//! A* over edges from many sources, towards the circle around a fix.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use roads::{EdgeIndex, Lane, Plane, Point, Roads};

use crate::costs;

/// The best known way to the start of a lane.
#[derive(Clone, Copy, Default)]
pub struct Label {
    /// The search that wrote this; others' labels are void.
    round: u32,
    pub cost: f32,
    /// Metres that the time still allows.
    pub allowance: f32,
    /// The lane before. Where that is the source's own, the way begins there.
    previous: Lane,
    first: bool,
    pub source: u16,
    settled: bool,
}

/// One for each lane, and the number of the last search that used them.
#[derive(Default)]
pub struct Labels(Vec<Label>, u32);

pub struct Search<'a> {
    roads: &'a Roads,
    labels: &'a mut [Label],
    last_round: &'a mut u32,
    /// The bits of a float that is not negative sort as the float does.
    queue: BinaryHeap<Reverse<u64>>,
    round: u32,
    goal: Plane,
    goal_radius: f32,
}

impl<'a> Search<'a> {
    pub fn new(roads: &'a Roads, Labels(labels, last_round): &'a mut Labels) -> Self {
        labels.resize(labels.len().max(roads.edges().len() + roads.lanes().further()), Label::default());
        Self {
            roads,
            labels,
            last_round,
            queue: BinaryHeap::new(),
            round: 0,
            goal: Plane::at(Point::default()),
            goal_radius: 0.0,
        }
    }

    /// Begins a search for places within `radius` metres of the goal's origin.
    pub fn restart(&mut self, goal: Plane, radius: f32) {
        *self.last_round = self.last_round.checked_add(1).unwrap_or_else(|| {
            self.labels.fill(Label::default());
            1
        });
        self.queue.clear();
        (self.round, self.goal, self.goal_radius) = (*self.last_round, goal, radius);
    }

    /// Adds a source that reaches the end of a lane at `cost`.
    pub fn leave(&mut self, lane: Lane, source: u16, cost: f32, allowance: f32) {
        self.relax(Label { round: self.round, cost, allowance, previous: lane, first: true, source, settled: false });
    }

    fn relax(&mut self, from: Label) {
        let lanes = self.roads.lanes();
        let edge = lanes.edge(from.previous);
        let to_go = (self.goal.distance(self.roads.edge(edge).end) - self.goal_radius).max(0.0);
        if to_go > from.allowance {
            return;
        }
        for turn in self.roads.turns(edge) {
            let Some(lane) = lanes.turn(from.previous, turn.to) else { continue };
            let (cost, label) = (from.cost + costs::turn(turn), &mut self.labels[lane as usize]);
            if label.round != self.round || (cost < label.cost && !label.settled) {
                *label = Label { cost, ..from };
                self.queue.push(Reverse(
                    u64::from((cost + to_go * costs::EXPECTED_PER_METRE).to_bits()) << 32 | u64::from(lane),
                ));
            }
        }
    }

    /// Settles the next lane, unless no way through it can reach the goal for `limit` or less.
    pub fn settle(&mut self, limit: f32) -> Option<(Lane, Label)> {
        loop {
            let Reverse(key) = self.queue.pop()?;
            if f32::from_bits((key >> 32) as u32) > limit {
                return None;
            }
            let index = key as Lane;
            if std::mem::replace(&mut self.labels[index as usize].settled, true) {
                continue;
            }
            let (label, edge) = (self.labels[index as usize], self.roads.edge(self.roads.lanes().edge(index)));
            let (cost, allowance) = (label.cost + edge.length * costs::per_metre(edge), label.allowance - edge.length);
            self.relax(Label { cost, allowance, previous: index, first: false, settled: false, ..label });
            return Some((index, label));
        }
    }

    /// The edges before a settled lane, latest first, ending with the one that the way began on.
    pub fn way_to(&self, lane: Lane) -> impl Iterator<Item = EdgeIndex> {
        let before = |label: &&Label| (!label.first).then(|| &self.labels[label.previous as usize]);
        std::iter::successors(Some(&self.labels[lane as usize]), before)
            .map(|label| self.roads.lanes().edge(label.previous))
    }
}
