//! Chooses the routes that best cover how similar trips went on: those with the best expected F1 over edges.

use foldhash::HashMap;

use super::outcomes::Outcome;
use crate::base::rounding::rounded;
use crate::base::symbols::Symbol;

/// Each beginning of the likeliest few outcomes is scored against the likeliest many.
const CANDIDATES: usize = 60;
const JUDGES: usize = 256;
/// No more edges of an outcome are looked at.
const LONGEST: usize = 4096;
/// Sums are taken in so many lanes, so that the processor adds them side by side.
const LANES: usize = 8;

pub(crate) struct Cover {
    pub edges: Vec<Symbol>,
    /// Of these turns, given that the trip lasts so long.
    pub probability: f64,
    /// False where it was cut to a number of steps.
    pub is_complete: bool,
}

/// The outcomes that routes are scored against, in columns that are padded to whole lanes.
struct Judges<'a> {
    rests: Vec<&'a [Symbol]>,
    weights: Vec<f32>,
    lengths: Vec<f32>,
    /// The best F1 that the routes chosen so far have with each.
    covered: Vec<f32>,
    /// Those that drove each edge.
    drivers: HashMap<Symbol, Vec<u16>>,
}

impl<'a> Judges<'a> {
    fn new(outcomes: &[Outcome<'a>]) -> Self {
        let mut going_on: Vec<&Outcome> = outcomes.iter().filter(|outcome| !outcome.rest.is_empty()).collect();
        going_on.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        going_on.truncate(JUDGES);
        let rests: Vec<_> = going_on.iter().map(|outcome| &outcome.rest[..outcome.rest.len().min(LONGEST)]).collect();
        let padded = rests.len().next_multiple_of(LANES);
        let heaviest = going_on.first().map_or(1.0, |outcome| outcome.weight);
        let mut weights: Vec<f32> = going_on.iter().map(|outcome| (outcome.weight / heaviest) as f32).collect();
        let mut lengths: Vec<f32> = rests.iter().map(|rest| rest.len() as f32).collect();
        weights.resize(padded, 0.0);
        lengths.resize(padded, 1.0);
        let mut drivers = HashMap::<Symbol, Vec<u16>>::default();
        // Most of their edges are shared.
        drivers.reserve(rests.iter().map(|rest| rest.len()).sum::<usize>() / 4);
        for (judge, rest) in (0..).zip(&rests) {
            for &edge in *rest {
                let of_edge = drivers.entry(edge).or_default();
                if of_edge.last() != Some(&judge) {
                    of_edge.push(judge);
                }
            }
        }
        Self { rests, weights, lengths, covered: vec![0.0; padded], drivers }
    }

    /// Calls `visit` for each beginning of a route, with its length and the edges that it shares with each judge.
    fn follow(&self, route: &[Symbol], mut visit: impl FnMut(usize, &[f32])) {
        let mut shared = vec![0.0; self.weights.len()];
        for (at, edge) in route.iter().enumerate() {
            if !route[..at].contains(edge) {
                self.drivers[edge].iter().for_each(|&judge| shared[usize::from(judge)] += 1.0);
            }
            visit(at + 1, &shared);
        }
    }

    /// How much a route adds to the expected best F1.
    fn gain(&self, length: usize, shared: &[f32]) -> f32 {
        let [shared, weights, lengths, covered] =
            [shared, &self.weights, &self.lengths, &self.covered].map(|column| column.as_chunks::<LANES>().0);
        let mut sums = [0.0; LANES];
        for (((shared, weights), lengths), covered) in shared.iter().zip(weights).zip(lengths).zip(covered) {
            for lane in 0..LANES {
                let f1 = 2.0 * shared[lane] / (length as f32 + lengths[lane]);
                sums[lane] += weights[lane] * (f1 - covered[lane]).max(0.0);
            }
        }
        sums.iter().sum()
    }

    /// None once every judge is covered.
    fn best_route(&self) -> Option<&'a [Symbol]> {
        let mut best = None;
        let mut best_gain = 1e-6;
        for (at, &rest) in self.rests.iter().enumerate().take(CANDIDATES) {
            let common = |earlier: &&[Symbol]| earlier.iter().zip(rest).take_while(|(a, b)| a == b).count();
            let scored = self.rests[..at].iter().map(common).max().unwrap_or(0);
            self.follow(if scored < rest.len() { rest } else { &[] }, |length, shared| {
                let gain = if length > scored { self.gain(length, shared) } else { 0.0 };
                if gain > best_gain {
                    best = Some(&rest[..length]);
                    best_gain = gain;
                }
            });
        }
        best
    }

    fn note_chosen(&mut self, route: &[Symbol]) {
        let mut shared = Vec::new();
        self.follow(route, |_, so_far| so_far.clone_into(&mut shared));
        for ((covered, shared), length) in self.covered.iter_mut().zip(shared).zip(&self.lengths) {
            *covered = covered.max(2.0 * shared / (route.len() as f32 + length));
        }
    }

    fn probability(&self, route: &[Symbol]) -> f64 {
        let mut following: Vec<usize> = (0..self.rests.len()).collect();
        let mut probability = 1.0;
        let weight = |judges: &[usize]| judges.iter().map(|&judge| f64::from(self.weights[judge])).sum::<f64>();
        for (at, edge) in route.iter().enumerate() {
            following.retain(|&judge| self.rests[judge].len() > at);
            let going_on = weight(&following);
            following.retain(|&judge| self.rests[judge][at] == *edge);
            probability *= weight(&following) / going_on.max(f64::MIN_POSITIVE);
        }
        rounded(probability)
    }
}

/// At most `top` routes, of at most `steps` edges. Each covers best what those before it leave uncovered.
pub(crate) fn best_routes(outcomes: &[Outcome], top: usize, steps: usize) -> Vec<Cover> {
    let mut judges = Judges::new(outcomes);
    let mut routes: Vec<Cover> = Vec::new();
    for _ in 0..top {
        let Some(whole) = judges.best_route() else { break };
        judges.note_chosen(whole);
        let edges = &whole[..whole.len().min(steps)];
        if !edges.is_empty() && routes.iter().all(|route| route.edges != edges) {
            let is_complete = edges.len() == whole.len() && whole.len() < LONGEST;
            routes.push(Cover { edges: edges.to_vec(), probability: judges.probability(edges), is_complete });
        }
    }
    routes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::similar::outcomes::Likeness;

    fn expected_f1(route: &[Symbol], outcomes: &[Outcome]) -> f64 {
        let f1 = |rest: &[Symbol]| {
            let shared = route.iter().filter(|edge| rest.contains(edge)).count();
            2.0 * shared as f64 / (route.len() + rest.len()) as f64
        };
        outcomes.iter().map(|outcome| outcome.weight * f1(outcome.rest)).sum()
    }

    #[test]
    fn no_beginning_of_any_outcome_covers_better_than_the_first_route() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let rest = |_| (0..rng.u32(1..12)).map(|step| 3 * step + rng.u32(..2)).collect();
            let rests: Vec<Vec<Symbol>> = (0..20).map(rest).collect();
            let outcome = |rest| Outcome { rest, end: 0, weight: rng.f64(), likeness: Likeness::default() };
            let outcomes: Vec<Outcome> = rests.iter().map(Vec::as_slice).map(outcome).collect();
            let chosen = expected_f1(&best_routes(&outcomes, 1, 50)[0].edges, &outcomes);
            let beginnings =
                outcomes.iter().flat_map(|outcome| (1..=outcome.rest.len()).map(|end| &outcome.rest[..end]));
            assert!(beginnings.into_iter().all(|route| expected_f1(route, &outcomes) < chosen + 1e-4), "seed {seed}");
        }
    }
}
