//! The Viterbi lattice: for each fix, the places that the vehicle may have been.

use std::ops::Range;

use roads::{EdgeIndex, Lane, Plane, Roads, Snap};
use traces::Fix;

use crate::costs;
use crate::search::{Labels, Search};

/// More outliers in a row than this break the match.
const MOST_SKIPS: u8 = 2;
/// Candidates for one fix, nearest first; only stacked junctions have more.
const MOST_ROADS: usize = 24;

#[derive(Clone, Copy)]
struct State {
    snap: Snap,
    lane: Lane,
    /// The fix that was placed here, and how many just before it were called outliers.
    fix: usize,
    outliers_before: u8,
    /// Nats behind the best state of its step.
    score: f32,
    parent: Option<u32>,
    /// In `Lattice::entered`.
    entered: (u32, u32),
}

/// A state that the next step may continue from.
#[derive(Clone, Copy)]
struct Source {
    state: u32,
    score: f32,
    skips: u8,
}

/// A place near the fix, and the best way to it so far.
#[derive(Clone, Copy)]
struct Target {
    snap: Snap,
    emission: f32,
    score: f32,
    way: Option<(usize, Way)>,
}

#[derive(Clone, Copy)]
enum Way {
    /// On the same edge.
    Along,
    /// Turning round on the same road.
    Back,
    Searched(Lane),
}

/// One placed fix of the best path, and the edges entered since the one before.
pub struct Step {
    pub fix: usize,
    pub outliers_before: u8,
    pub snap: Snap,
    pub entered: Vec<EdgeIndex>,
    /// Whether the first of those was entered by turning round in mid-edge.
    pub turned: bool,
}

pub struct Lattice<'a> {
    roads: &'a Roads,
    search: Search<'a>,
    states: Vec<State>,
    /// Edges entered on the way to each state, latest first; `None` marks a turn in mid-edge.
    entered: Vec<Option<EdgeIndex>>,
    sources: Vec<Source>,
    targets: Vec<Target>,
    snaps: Vec<Snap>,
}

impl<'a> Lattice<'a> {
    pub fn new(roads: &'a Roads, labels: &'a mut Labels) -> Self {
        let search = Search::new(roads, labels);
        Self { roads, search, states: vec![], entered: vec![], sources: vec![], targets: vec![], snaps: vec![] }
    }

    /// The best path through as many of the `kept` fixes as connect, and how many it used up (at least one).
    pub fn best_path(&mut self, fixes: &[Fix], kept: &[usize], noise: f32) -> (usize, Vec<Step>) {
        self.states.clear();
        self.entered.clear();
        self.sources.clear();
        let (mut used, mut best) = (1, None);
        for (step, &fix) in kept.iter().enumerate() {
            let beam = costs::beam(fixes[fix].seconds_since(&fixes[kept[step.saturating_sub(1)]]));
            self.find_targets(&fixes[fix], noise);
            if step == 0 {
                self.targets.iter_mut().for_each(|target| target.score = target.emission);
            } else if !self.targets.is_empty() {
                self.connect(fixes, fix, noise, beam);
            }
            let placed = self.advance(fix, beam);
            let Some(leader) = self.sources.iter().min_by(|a, b| a.score.total_cmp(&b.score)) else { break };
            if !placed.is_empty() {
                (used, best) = (step + 1, Some(leader.state));
            }
        }
        (used, self.trace_back(best))
    }

    fn find_targets(&mut self, fix: &Fix, noise: f32) {
        self.roads.snap(fix.at, costs::RADIUS.max(4.0 * noise), &mut self.snaps);
        if self.snaps.is_empty() {
            self.roads.snap(fix.at, costs::WIDE_RADIUS, &mut self.snaps);
        }
        self.snaps.sort_unstable_by_key(|snap| (snap.distance.to_bits(), snap.edge));
        self.targets.clear();
        let Some(nearest) = self.snaps.first().map(|snap| costs::emission(snap.distance, noise)) else { return };
        for &snap in self.snaps.iter().take(MOST_ROADS) {
            let (edge, emission) = (self.roads.edge(snap.edge), costs::emission(snap.distance, noise));
            if emission > nearest + costs::WORST_CANDIDATE {
                break;
            }
            let emission =
                emission - (nearest - costs::OFF_ROAD).max(0.0) + if edge.is_tunnel { costs::IN_TUNNEL } else { 0.0 };
            let backward = edge.twin.map(|twin| Snap { edge: twin, offset: edge.length - snap.offset, ..snap });
            let target = |snap| Target { snap, emission, score: f32::INFINITY, way: None };
            self.targets.extend([snap].into_iter().chain(backward).map(target));
        }
    }

    /// Scores each target by its best way from any source.
    fn connect(&mut self, fixes: &[Fix], at: usize, noise: f32, beam: f32) {
        let fix = &fixes[at];
        let turning_round = costs::mid_edge_u_turn(fix.seconds_since(&fixes[at - 1]));
        let plane = Plane::at(fix.at);
        let step_from = |source: &Source| {
            let from = &fixes[self.states[source.state as usize].fix];
            (fix.seconds_since(from), plane.distance(from.at))
        };
        let (seconds, straight) = step_from(&self.sources[0]);
        let scale = costs::metres_per_nat(seconds, straight);
        // Costs are metres beyond the straight line; the head start keeps them from being negative.
        let head_start = self.sources.iter().map(|source| step_from(source).1).fold(0.0, f32::max);
        let score = |cost: f32, target: &Target| (cost - head_start) / scale + target.emission;
        self.search.restart(plane, self.targets.iter().map(|target| target.snap.distance).fold(0.0, f32::max));

        for (index, source) in self.sources.iter().enumerate() {
            let (seconds, straight) = step_from(source);
            let (from, reach) = (self.states[source.state as usize].snap, costs::reach(seconds, straight));
            let (edge, start) = (self.roads.edge(from.edge), source.score * scale + head_start - straight);
            let (rate, ahead) = (costs::per_metre(edge), edge.length - from.offset);
            self.search.leave(
                self.states[source.state as usize].lane,
                index as u16,
                start + ahead * rate,
                reach - ahead,
            );
            if let Some(twin) = edge.twin {
                self.search.leave(twin, index as u16, start + turning_round + from.offset * rate, reach - from.offset);
            }
            for target in &mut self.targets {
                let (way, metres, extra) = if target.snap.edge == from.edge {
                    let metres = target.snap.offset - from.offset;
                    // A fix that falls behind is noise: the vehicle stood.
                    (Way::Along, metres.abs(), costs::emission((-metres).max(0.0), 1.5 * noise) * scale)
                } else if Some(target.snap.edge) == edge.twin {
                    (Way::Back, (target.snap.offset - ahead).abs(), turning_round)
                } else {
                    continue;
                };
                let score = score(start + metres * rate + extra, target);
                if metres <= reach && score < target.score {
                    (target.score, target.way) = (score, Some((index, way)));
                }
            }
        }

        // The search may stop once no target can gain from it, or stay within the beam.
        let skipping = self
            .sources
            .iter()
            .filter(|s| s.skips < MOST_SKIPS)
            .map(|s| s.score + costs::SKIP)
            .fold(f32::INFINITY, f32::min);
        let limit = |targets: &[Target]| {
            let bar = targets.iter().map(|target| target.score).fold(skipping + 2.0 * costs::SKIP, f32::min) + beam;
            let room = targets.iter().map(|target| target.score.min(bar) - target.emission).fold(f32::MIN, f32::max);
            room * scale + head_start
        };
        let mut bound = limit(&self.targets);
        let filter = self.targets.iter().fold(0u64, |bits, target| bits | 1 << (target.snap.edge % 64));
        while let Some((lane, label)) = self.search.settle(bound) {
            let edge = self.roads.lanes().edge(lane);
            if filter >> (edge % 64) & 1 == 0 {
                continue;
            }
            let mut improved = false;
            for target in self.targets.iter_mut().filter(|target| target.snap.edge == edge) {
                let score = score(label.cost + target.snap.offset * costs::per_metre(self.roads.edge(edge)), target);
                if target.snap.offset <= label.allowance && score < target.score {
                    (target.score, target.way, improved) =
                        (score, Some((label.source.into(), Way::Searched(lane))), true);
                }
            }
            if improved {
                bound = limit(&self.targets);
            }
        }
    }

    /// Turns the targets within the beam into states. The best old sources stay on, in case this fix is an outlier.
    fn advance(&mut self, fix: usize, beam: f32) -> Range<usize> {
        let best = self.targets.iter().map(|target| target.score).fold(f32::INFINITY, f32::min);
        let first = self.states.len();
        for target in self.targets.iter().filter(|target| target.score < best + beam) {
            let start = self.entered.len() as u32;
            let parent = target.way.map(|(source, _)| self.sources[source].state);
            let outliers_before = target.way.map_or(0, |(source, _)| self.sources[source].skips);
            let mut lane = target.snap.edge;
            match target.way {
                None => {}
                Some((source, Way::Along)) => lane = self.states[self.sources[source].state as usize].lane,
                Some((_, Way::Back)) => self.entered.extend([Some(target.snap.edge), None]),
                Some((source, Way::Searched(reached))) => {
                    lane = reached;
                    self.entered.extend([target.snap.edge].into_iter().chain(self.search.way_to(lane)).map(Some));
                    let from = self.states[self.sources[source].state as usize].snap.edge;
                    if self.entered.pop_if(|began_on| *began_on == Some(from)).is_none() {
                        self.entered.push(None);
                    }
                }
            }
            let entered = (start, self.entered.len() as u32);
            self.states.push(State {
                snap: target.snap,
                lane,
                fix,
                outliers_before,
                score: target.score,
                parent,
                entered,
            });
        }
        let placed = first..self.states.len();
        self.sources.retain_mut(|source| {
            (source.score, source.skips) = (source.score + costs::SKIP, source.skips + 1);
            source.skips <= MOST_SKIPS && source.score < best + costs::SKIP + 2.0
        });
        let fresh =
            placed.clone().map(|state| Source { state: state as u32, score: self.states[state].score, skips: 0 });
        self.sources.splice(0..0, fresh);
        let lowest = self.sources.iter().map(|source| source.score).fold(f32::INFINITY, f32::min);
        self.sources.iter_mut().for_each(|source| source.score -= lowest);
        placed
    }

    fn trace_back(&self, last: Option<u32>) -> Vec<Step> {
        let states = std::iter::successors(last, |&state| self.states[state as usize].parent);
        let step = |state: u32| {
            let State { fix, outliers_before, snap, entered: (start, end), .. } = self.states[state as usize];
            let entered = &self.entered[start as usize..end as usize];
            Step {
                fix,
                outliers_before,
                snap,
                entered: entered.iter().rev().flatten().copied().collect(),
                turned: entered.contains(&None),
            }
        };
        let mut steps: Vec<_> = states.map(step).collect();
        steps.reverse();
        steps
    }
}
