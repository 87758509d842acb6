//! Fits how past trips' votes change the blend.

use super::optimise::{Free, Stage, maximise};
use super::turn::Turn;
use crate::next::votes::{Ballot, Votes};
use crate::weights::set::VoteWeights;

/// Votes are taken only if they cut the log loss by this share, and by so many nats in all.
const WORTHWHILE_SHARE: f64 = 0.01;
const WORTHWHILE_NATS: f64 = 6.0;

pub(super) struct VoteStage<'a>(pub &'a [Turn<'a>]);

impl VoteStage<'_> {
    pub fn fit(&self, free: Free) -> VoteWeights {
        let without = VoteWeights::default();
        let with_votes = maximise(self, without, free);
        let [loss_without, loss_with] = [without, with_votes].map(|weights| -self.scores(&weights).iter().sum::<f64>());
        let is_worthwhile = loss_without - loss_with > WORTHWHILE_NATS.max(WORTHWHILE_SHARE * loss_without);
        if is_worthwhile { with_votes } else { without }
    }
}

impl Stage for VoteStage<'_> {
    type Group = VoteWeights;

    fn scores(&self, weights: &VoteWeights) -> Vec<f64> {
        let ballot = Ballot::new(weights);
        self.0.iter().map(|turn| turn.after(|shares| ballot.apply(&turn.case.votes, shares)).score()).collect()
    }

    fn slopes(&self, weights: &VoteWeights) -> Vec<VoteWeights> {
        let ballot = Ballot::new(weights);
        self.0.iter().map(|turn| slopes(turn, &ballot)).collect()
    }
}

fn slopes(turn: &Turn, ballot: &Ballot) -> VoteWeights {
    let votes = &turn.case.votes;
    let sums = Votes::sums(votes);
    let mut blend_power = 0.0;
    let mut by_power = [0.0; 3];
    let mut by_strength = [0.0; 3];
    for (row, pull) in turn.after(|shares| ballot.apply(votes, shares)).pulls() {
        blend_power += pull * turn.shares[row].ln();
        for kind in (0..3).filter(|&kind| sums[kind] > 0.0) {
            let strength = ballot.strengths[kind];
            let for_it = f64::from(votes[row].0[kind]) / turn.shares[row] + strength;
            let all = sums[kind] + strength;
            by_power[kind] += pull * (for_it / all).ln();
            by_strength[kind] += pull * ballot.powers[kind] * (strength / for_it - strength / all);
        }
    }
    let [shared_power, own_power, own_usual_power] = by_power;
    let [shared_strength, own_strength, own_usual_strength] = by_strength;
    VoteWeights {
        blend_power,
        shared_power,
        shared_strength,
        own_power,
        own_strength,
        own_usual_power,
        own_usual_strength,
    }
}
