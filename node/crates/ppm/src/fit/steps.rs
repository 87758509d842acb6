//! Fits the weights of the next edge: the blend, the votes, and the pull of a known destination.

use super::cases::StepCase;
use super::optimise::{Free, maximise};
use crate::next::blend::Blend;
use crate::next::votes::Ballot;
use crate::routing::goal::{LAYERS, Strengths, TurnCounts};
use crate::routing::steering::Steering;
use crate::weights::set::{BlendWeights, EndWeights, TurnWeights, VoteWeights, WeightSet};
use crate::weights::smoothing::Smoothings;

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

pub(super) fn fit(cases: &[StepCase], mut weights: WeightSet, free: Free) -> WeightSet {
    weights.end = maximise(weights.end, free, |end| score_ends(end, cases));

    let turning: Vec<&StepCase> = cases.iter().filter(|case| case.is_turn()).collect();
    let score =
        |blend: &BlendWeights, stride| blended(&turning, blend, stride).map(|turn| turn.score(&turn.shares)).collect();
    // From the defaults, most of the way is gone on every fourth case, which is quicker.
    if turning.len() > MANY_TURNS && weights.blend.shared_power == BlendWeights::default().shared_power {
        weights.blend = maximise(weights.blend, free, |blend| score(blend, 4));
    }
    weights.blend = maximise(weights.blend, free, |blend| score(blend, 1));

    let mut turns: Vec<Turn> =
        blended(&turning, &weights.blend, 1).filter(|turn| !turn.case.votes.is_empty()).collect();
    weights.vote = fit_votes(&turns, free);

    turns.retain(|turn| !turn.case.pointers.is_empty());
    let ballot = Ballot::new(&weights.vote);
    turns.iter_mut().for_each(|turn| ballot.apply(&turn.case.votes, &mut turn.shares));
    weights.turn = maximise(weights.turn, free, |turn| score_turns(turn, &turns));
    weights.bound = maximise(weights.bound, free, |bound| {
        let steering = Steering::new(&weights.turn, bound);
        turns.iter().map(|turn| turn.score_after(|shares| steering.apply(&turn.case.pointers, shares))).collect()
    });
    weights
}

/// One case in every `stride`, with the blend's shares.
fn blended<'a>(cases: &[&'a StepCase], weights: &BlendWeights, stride: usize) -> impl Iterator<Item = Turn<'a>> {
    let smoothings = Smoothings::new(weights, &EndWeights::default());
    let mut scratch = Vec::new();
    let turn =
        move |case: &&'a StepCase| Turn::blended(case, &Blend { weights, smoothings: &smoothings }, &mut scratch);
    cases.iter().step_by(stride).map(turn)
}

/// The log-likelihood of each case's ending or going on.
fn score_ends(weights: &EndWeights, cases: &[StepCase]) -> Vec<f64> {
    let unused = BlendWeights::default();
    let blend = Blend { weights: &unused, smoothings: &Smoothings::new(&unused, weights) };
    let score = |case: &StepCase| {
        let end = blend.end(&case.evidence);
        if case.truth == Some(0) { end } else { 1.0 - end }.max(1e-9).ln()
    };
    cases.iter().map(score).collect()
}

fn fit_votes(turns: &[Turn], free: Free) -> VoteWeights {
    let weights = VoteWeights::default();
    let score = |weights: &VoteWeights| -> Vec<f64> {
        let ballot = Ballot::new(weights);
        turns.iter().map(|turn| turn.score_after(|shares| ballot.apply(&turn.case.votes, shares))).collect()
    };
    let with_votes = maximise(weights, free, score);
    let [loss_without, loss_with] = [weights, with_votes].map(|weights| -score(&weights).iter().sum::<f64>());
    let is_worthwhile = loss_without - loss_with > WORTHWHILE_NATS.max(WORTHWHILE_SHARE * loss_without);
    if is_worthwhile { with_votes } else { weights }
}

/// The log-likelihood of each turn by the chances that a search for a route uses.
fn score_turns(weights: &TurnWeights, turns: &[Turn]) -> Vec<f64> {
    let strengths = Strengths::new(weights);
    let mut counts: Vec<TurnCounts> = Vec::new();
    let score = |turn: &Turn| {
        counts.splice(.., turn.case.pointers.iter().map(|pointer| pointer.0));
        let chance = turn.case.truth.map_or(0.0, |row| strengths.chances(&counts)(&counts[row])[LAYERS - 1]);
        f64::from(chance).max(LEAST_CHANCE).ln()
    };
    turns.iter().map(score).collect()
}
