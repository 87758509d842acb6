//! Fits what a known destination tells: the chances of turns that a search uses, and their pull on the next edge.

use super::cases::StepCase;
use super::optimise::Stage;
use super::turn::{LEAST_CHANCE, Turn};
use crate::routing::goal::{LAYERS, Strengths, TurnCounts};
use crate::routing::steering::Steering;
use crate::weights::group::WeightGroup;
use crate::weights::set::{BoundWeights, TurnWeights};

pub(super) struct TurnStage<'a>(pub &'a [Turn<'a>]);

/// The counts of each way on, and the chance of the true one after each layer.
fn chances(case: &StepCase, strengths: Strengths) -> (Vec<TurnCounts>, [f32; LAYERS]) {
    let counts: Vec<TurnCounts> = case.pointers.iter().map(|pointer| pointer.0).collect();
    let chances = case.truth.map_or([0.0; LAYERS], |row| strengths.chances(&counts)(&counts[row]));
    (counts, chances)
}

impl Stage for TurnStage<'_> {
    type Group = TurnWeights;

    fn scores(&self, weights: &TurnWeights) -> Vec<f64> {
        let strengths = Strengths::new(weights);
        self.0
            .iter()
            .map(|turn| f64::from(chances(turn.case, strengths).1[LAYERS - 1]).max(LEAST_CHANCE).ln())
            .collect()
    }

    fn slopes(&self, weights: &TurnWeights) -> Vec<TurnWeights> {
        let strengths = Strengths::new(weights);
        self.0.iter().map(|turn| turn_slopes(turn.case, strengths).unwrap_or_else(TurnWeights::zero)).collect()
    }
}

/// None where the true turn has no chance.
fn turn_slopes(case: &StepCase, strengths: Strengths) -> Option<TurnWeights> {
    let (counts, chances) = chances(case, strengths);
    let last = Some(f64::from(chances[LAYERS - 1])).filter(|&chance| chance > LEAST_CHANCE)?;
    let prior = counts[case.truth?].0 / counts.iter().map(|exit| exit.0).sum::<f32>();
    let mut slopes = [0.0; LAYERS];
    let mut pull = 1.0 / last;
    for layer in (0..LAYERS).rev() {
        let strength = strengths.0[layer];
        let before = if layer == 0 { prior } else { chances[layer - 1] };
        pull *= f64::from(strength / (counts.iter().map(|exit| exit.1[layer]).sum::<f32>() + strength));
        slopes[layer] = pull * f64::from(before - chances[layer]);
    }
    let [first_strength, heading_strength, arrival_strength, own_strength] = slopes;
    Some(TurnWeights { first_strength, heading_strength, arrival_strength, own_strength })
}

pub(super) struct BoundStage<'a> {
    pub turns: &'a [Turn<'a>],
    pub turn_weights: TurnWeights,
}

impl Stage for BoundStage<'_> {
    type Group = BoundWeights;

    fn scores(&self, weights: &BoundWeights) -> Vec<f64> {
        let steering = Steering::new(&self.turn_weights, weights);
        self.turns.iter().map(|turn| turn.after(|shares| steering.apply(&turn.case.pointers, shares)).score()).collect()
    }

    fn slopes(&self, weights: &BoundWeights) -> Vec<BoundWeights> {
        let steering = Steering::new(&self.turn_weights, weights);
        let slopes = |turn: &Turn| {
            let signs = steering.signs(&turn.case.pointers, &turn.shares);
            let mut slopes = BoundWeights::zero();
            for (row, pull) in turn.after(|shares| steering.apply(&turn.case.pointers, shares)).pulls() {
                for (slope, sign) in slopes.values_mut().into_iter().zip(signs[row].values()) {
                    *slope += pull * sign;
                }
            }
            slopes
        };
        self.turns.iter().map(slopes).collect()
    }
}
