//! Fits the weights of the next edge: the blend, the votes, and the pull of a known destination.

use super::cases::StepCase;
use super::optimise::{IsFree, maximise};
use crate::blend::Blend;
use crate::goal::{LAYERS, Strengths, WayCounts};
use crate::guide::Steering;
use crate::votes::Ballot;
use crate::weights::WeightSet;

/// Votes are taken only if they cut the log loss by this share, and by so many nats in all.
const WORTHWHILE_SHARE: f64 = 0.01;
const WORTHWHILE_NATS: f64 = 6.0;
const MANY_TURNS: usize = 4000;
const LEAST_CHANCE: f64 = 1e-12;

pub(super) fn forget_vehicle(case: &mut StepCase) {
    case.evidence.drop_own_counts();
    case.votes.iter_mut().for_each(|votes| *votes = votes.without_own());
    case.pointers.iter_mut().for_each(|pointer| pointer.0.1[LAYERS - 1] = 0.0);
}

/// A case with its shares so far. The first share is that of all edges that are not among the choices.
struct Turn<'a> {
    case: &'a StepCase,
    shares: Vec<f64>,
}

impl<'a> Turn<'a> {
    fn blended(case: &'a StepCase, blend: &Blend, scratch: &mut Vec<f64>) -> Self {
        let mut shares = vec![0.0; case.evidence.choices.len()];
        shares[0] = blend.next(&case.evidence, &mut shares, scratch) * case.evidence.others_total();
        Self { case, shares }
    }

    /// The log-likelihood of what came next. An edge that only this trip drove is scored as if it had one count.
    fn score(&self, shares: &[f64]) -> f64 {
        let of_one_count = shares[0] / self.case.evidence.others_total().max(1.0);
        let share = self.case.truth.map(|row| shares[row]).filter(|&share| share > 0.0).unwrap_or(of_one_count);
        share.max(LEAST_CHANCE).ln()
    }

    fn score_after(&self, change: impl FnOnce(&mut [f64])) -> f64 {
        let mut shares = self.shares.clone();
        change(&mut shares);
        self.score(&shares)
    }
}

pub(super) fn fit(cases: &[StepCase], mut weights: WeightSet, is_used: IsFree) -> WeightSet {
    let with_prefix = |prefix: &str| WeightSet::places(|name| is_used(name) && name.starts_with(prefix));
    weights = maximise(weights, &with_prefix("end_"), |weights| score_ends(weights, cases));

    let turning: Vec<&StepCase> = cases.iter().filter(|case| case.is_turn()).collect();
    let blended = |weights: &WeightSet, stride: usize| {
        let blend = Blend::new(weights);
        let mut scratch = Vec::new();
        turning.iter().step_by(stride).map(move |case| Turn::blended(case, &blend, &mut scratch))
    };
    let later_stages = ["end_", "vote_", "way_", "bound_", "like_", "place_"];
    let of_blend = WeightSet::places(|name| is_used(name) && !later_stages.iter().any(|stage| name.starts_with(stage)));
    let score = |weights: &WeightSet, stride| blended(weights, stride).map(|turn| turn.score(&turn.shares)).collect();
    // From the defaults, most of the way is gone on every fourth case, which is quicker.
    if turning.len() > MANY_TURNS && weights.get("shared_power") == WeightSet::default().get("shared_power") {
        weights = maximise(weights, &of_blend, |weights| score(weights, 4));
    }
    weights = maximise(weights, &of_blend, |weights| score(weights, 1));

    let mut turns: Vec<Turn> = blended(&weights, 1).filter(|turn| !turn.case.votes.is_empty()).collect();
    weights = fit_votes(&turns, weights, &with_prefix("vote_"));

    turns.retain(|turn| !turn.case.pointers.is_empty());
    let ballot = Ballot::new(&weights);
    turns.iter_mut().for_each(|turn| ballot.apply(&turn.case.votes, &mut turn.shares));
    weights = maximise(weights, &with_prefix("way_"), |weights| score_ways(weights, &turns));
    maximise(weights, &with_prefix("bound_"), |weights| {
        let steering = Steering::new(weights);
        turns.iter().map(|turn| turn.score_after(|shares| steering.apply(&turn.case.pointers, shares))).collect()
    })
}

/// The log-likelihood of each case's ending or going on.
fn score_ends(weights: &WeightSet, cases: &[StepCase]) -> Vec<f64> {
    let blend = Blend::new(weights);
    let score = |case: &StepCase| {
        let end = blend.end(&case.evidence);
        if case.truth == Some(0) { end } else { 1.0 - end }.max(1e-9).ln()
    };
    cases.iter().map(score).collect()
}

fn fit_votes(turns: &[Turn], mut weights: WeightSet, free: &[usize]) -> WeightSet {
    for place in WeightSet::places(|name| name.starts_with("vote_")) {
        weights.0[place] = WeightSet::default().0[place];
    }
    let score = |weights: &WeightSet| -> Vec<f64> {
        let ballot = Ballot::new(weights);
        turns.iter().map(|turn| turn.score_after(|shares| ballot.apply(&turn.case.votes, shares))).collect()
    };
    let with_votes = maximise(weights, free, score);
    let [loss_without, loss_with] = [weights, with_votes].map(|weights| -score(&weights).iter().sum::<f64>());
    let is_worthwhile = loss_without - loss_with > WORTHWHILE_NATS.max(WORTHWHILE_SHARE * loss_without);
    if is_worthwhile { with_votes } else { weights }
}

/// The log-likelihood of each turn by the chances that a search for a route uses.
fn score_ways(weights: &WeightSet, turns: &[Turn]) -> Vec<f64> {
    let strengths = Strengths::new(weights);
    let mut counts: Vec<WayCounts> = Vec::new();
    let score = |turn: &Turn| {
        counts.splice(.., turn.case.pointers.iter().map(|pointer| pointer.0));
        let chance = turn.case.truth.map_or(0.0, |row| strengths.chances(&counts)(&counts[row])[LAYERS - 1]);
        f64::from(chance).max(LEAST_CHANCE).ln()
    };
    turns.iter().map(score).collect()
}
