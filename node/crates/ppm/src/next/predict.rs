//! From evidence to probabilities: PPM-C, the paper's variant, or the blend.

use protocol::Method;

use super::blend::Blend;
use super::evidence::{Evidence, Layer};
use super::votes::{Ballot, Votes};
use crate::base::rounding::rounded;
use crate::base::symbols::Symbol;
use crate::model::Model;
use crate::model::query::Query;
use crate::weights::smoothing::Prepared;

/// Reuse one to avoid allocation.
#[derive(Clone, Debug, Default)]
pub struct Prediction {
    pub evidence: Evidence,
    /// For each of the evidence's choices, given that the trip goes on; the first is the end's and is zero.
    pub(crate) shares: Vec<f64>,
    /// The probability of any other edge, for each of its counts in the empty context.
    pub(crate) per_count: f64,
    pub(crate) scratch: Vec<f64>,
    /// The chance that the trip ends here.
    pub end: f64,
    /// The longest context found.
    pub order: usize,
}

/// Predicts the next edge. The model must own the history's last edge.
#[derive(Clone, Copy)]
pub struct Predictor<'a> {
    model: &'a Model,
}

impl<'a> Predictor<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self { model }
    }

    /// The paper's counts allow only the paper's method, also while a cluster changes to another.
    pub fn predict(&self, query: &Query, method: Method, prediction: &mut Prediction) {
        let method =
            if self.model.shared.shape.paper { Method::Frequency(self.model.shared.shape.order) } else { method };
        prediction.evidence.gather(self.model, query, method == Method::Blend);
        self.weigh(query, method, prediction);
        let evidence = &prediction.evidence;
        let vote_weights = &self.model.shared.weights(evidence.knows_vehicle).weights.vote;
        if method == Method::Blend && Ballot::has_effect(vote_weights) && evidence.has_choice() {
            let votes = Votes::gather(self.model, query, evidence, None);
            let ballot = Ballot::new(vote_weights);
            prediction.refine(|shares| ballot.apply(&votes, shares));
        }
    }

    /// Applies a method to the evidence that `prediction` already holds.
    fn weigh(&self, query: &Query, method: Method, prediction: &mut Prediction) {
        let Prediction { evidence, shares, scratch, .. } = prediction;
        let found = |most: usize| evidence.layer(Layer::Everyone).take(most).rposition(|c| c.iter().any(|&n| n > 0));
        shares.clear();
        shares.resize(evidence.choices.len(), 0.0);
        let (most, (end, per_count)) = match method {
            Method::Blend => {
                let Prepared { weights, smoothings } = self.model.shared.weights(evidence.knows_vehicle);
                let blend = Blend { weights: &weights.blend, smoothings };
                (usize::MAX, (blend.end(evidence), blend.next(evidence, shares, scratch)))
            }
            Method::PpmC(order) => (order, ppm_c(evidence, order, shares)),
            Method::Frequency(order) => {
                let order = order.min(query.history.len()).min(self.model.shared.shape.order);
                (order, frequency(evidence, order, shares))
            }
        };
        (prediction.order, prediction.end, prediction.per_count) = (found(most).map_or(0, |at| at + 1), end, per_count);
    }
}

/// Cleary and Witten's method C with exclusion. A context has no escape where nothing is left to escape to.
fn ppm_c(evidence: &Evidence, order: usize, shares: &mut [f64]) -> (f64, f64) {
    let others = evidence.others_total();
    let possible = |row: usize| evidence.on_roads || evidence.choices[row].total > 0.0;
    let mut left = 1.0;
    // An excluded choice is one that already has its share.
    let mut context = |count: &dyn Fn(usize) -> f64, others_here: f64, others_below: bool| {
        let (mut sum, mut distinct, mut more) = (others_here, 0.0, others_below);
        for row in (0..shares.len()).filter(|&row| shares[row] == 0.0) {
            sum += count(row);
            distinct += f64::from(count(row) > 0.0);
            more |= count(row) == 0.0 && possible(row);
        }
        if sum == 0.0 {
            return 0.0;
        }
        let escapes = if more { distinct } else { 0.0 };
        let unit = left / (sum + escapes);
        (0..shares.len())
            .for_each(|row| shares[row] = if shares[row] == 0.0 { unit * count(row) } else { shares[row] });
        left = unit * escapes;
        unit
    };
    for column in evidence.layer(Layer::Everyone).take(order).rev() {
        context(&|row| column[row].into(), 0.0, others > 0.0);
    }
    let per_count = context(&|row| evidence.choices[row].total, others, false);
    context(&|row| possible(row).into(), 0.0, false);
    going_on(shares, if others > 0.0 { per_count } else { 0.0 }, others)
}

fn frequency(evidence: &Evidence, order: usize, shares: &mut [f64]) -> (f64, f64) {
    if order == 0 {
        shares.iter_mut().zip(&evidence.choices).for_each(|(share, choice)| *share = choice.total);
        return going_on(shares, 1.0, evidence.others_total());
    }
    let column = evidence.layer(Layer::Everyone).nth(order - 1).unwrap_or_default();
    shares.iter_mut().zip(column).for_each(|(share, &count)| *share = count.into());
    going_on(shares, 0.0, 0.0)
}

/// Takes the end's share out, and scales the rest to one. Gives the end's probability and the scaled `per_count`.
fn going_on(shares: &mut [f64], per_count: f64, others: f64) -> (f64, f64) {
    let end = std::mem::take(&mut shares[0]);
    let sum = shares.iter().sum::<f64>() + per_count * others;
    if sum == 0.0 {
        return ((end > 0.0).into(), 0.0);
    }
    shares.iter_mut().for_each(|share| *share /= sum);
    (end / (end + sum), per_count / sum)
}

/// Gives the shares that are above zero the weights whose logarithms are `scores`, and scales them to one.
pub(crate) fn reweigh(shares: &mut [f64], scores: Vec<f64>) {
    for (share, score) in shares.iter_mut().zip(scores) {
        *share = if *share > 0.0 { score.clamp(-600.0, 600.0).exp() } else { 0.0 };
    }
    let sum = shares.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    shares.iter_mut().for_each(|share| *share /= sum);
}

impl Prediction {
    /// While `change` runs, the end's place among the shares holds that of all edges that are not among the choices.
    pub(crate) fn refine(&mut self, change: impl FnOnce(&mut [f64])) {
        let others = self.evidence.others_total();
        self.shares[0] = self.per_count * others;
        change(&mut self.shares);
        self.per_count = std::mem::take(&mut self.shares[0]) / others.max(1.0);
    }

    /// Given that the trip goes on.
    pub fn probability(&self, model: &Model, edge: Symbol) -> f64 {
        self.evidence
            .row(edge)
            .map_or(self.per_count * model.shared.summaries.totals.of(edge) as f64, |row| self.shares[row])
    }

    /// Fills `best` with the `top` most probable edges, ties by id.
    pub fn top(&self, model: &Model, top: usize, best: &mut Vec<(Symbol, f64)>) {
        best.clear();
        best.extend(self.evidence.choices.iter().zip(&self.shares).map(|(choice, &share)| (choice.symbol, share)));
        if self.per_count > 0.0 {
            let others = model
                .shared
                .summaries
                .totals
                .ranking(model.symbols())
                .iter()
                .filter(|&&edge| self.evidence.row(edge).is_none());
            best.extend(
                others.take(top).map(|&edge| (edge, self.per_count * model.shared.summaries.totals.of(edge) as f64)),
            );
        }
        best.retain(|choice| choice.1 > 0.0);
        best.iter_mut().for_each(|choice| choice.1 = rounded(choice.1));
        let name = |choice: &(Symbol, f64)| model.symbols().name(choice.0);
        best.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then_with(|| name(a).cmp(&name(b))));
        best.truncate(top);
    }
}
