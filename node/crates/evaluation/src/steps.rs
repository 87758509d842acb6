//! Scores the next edge at every step of the test trips.

use ppm::{Evidence, Method, Model, Prediction, Predictor, Query, Symbol};
use rayon::prelude::*;
use serde::Serialize;

use crate::calibration::Calibration;
use crate::contender::Contender;
use crate::mean::{Estimate, Mean};
use crate::trip::Trip;

/// Every method is taken to give the truth at least this probability, so that log loss is finite.
const FLOOR: f64 = 1e-6;
const BINS: usize = 10;

#[derive(Clone, Default, Serialize)]
pub struct Steps {
    pub top1: Mean,
    pub top3: Mean,
    pub top1_forks: Mean,
    pub top3_forks: Mean,
    /// The share of steps at which the method itself has an answer.
    pub coverage: Mean,
    /// In nats.
    pub log_loss: Mean,
    pub log_loss_forks: Mean,
    /// At forks: the mean gap between the best edge's probability and how often it is right, over ten bins.
    pub calibration_error: Option<Estimate>,
    /// For each bin that has steps: that probability, and that frequency.
    pub calibration: Vec<[f64; 2]>,
    /// Top-1 in each tenth of a trip.
    pub top1_by_progress: [Mean; BINS],
    pub top1_forks_by_progress: [Mean; BINS],
}

#[derive(Clone, Copy)]
pub(crate) struct Step {
    /// The truth's place among the three best.
    pub rank: Option<usize>,
    confidence: Option<f64>,
    loss: f64,
}

pub(crate) fn is_fork(model: &Model, query: &Query, evidence: &mut Evidence) -> bool {
    evidence.gather(model, query, false);
    evidence.is_fork()
}

pub(crate) fn forks(model: &Model, trips: &[&Trip]) -> Vec<Vec<bool>> {
    let of_trip = |evidence: &mut Evidence, trip: &&Trip| {
        (0..trip.edges.len() - 1).map(|at| is_fork(model, &trip.query(at), evidence)).collect()
    };
    trips.par_iter().map_init(Evidence::default, of_trip).collect()
}

impl Contender<'_> {
    pub(crate) fn step(
        &self,
        query: &Query,
        truth: Symbol,
        (prediction, best): &mut (Prediction, Vec<(Symbol, f64)>),
    ) -> Step {
        Predictor::new(self.model).predict(query, self.method.unwrap_or(Method::PpmC(0)), prediction);
        prediction.top(self.model, if self.method.is_some() { 3 } else { 0 }, best);
        let confidence = best.first().map(|first| first.1);
        let rank = match confidence {
            Some(_) => best.iter().position(|choice| choice.0 == truth),
            None => prediction.evidence.straightest().iter().take(3).position(|&edge| edge == truth),
        };
        Step { rank, confidence, loss: -prediction.probability(self.model, truth).max(FLOOR).ln() }
    }
}

impl Steps {
    pub(crate) fn score(contender: Contender, trips: &[&Trip], forks: &[Vec<bool>]) -> Self {
        let mut scores = Self::default();
        let mut calibration = Calibration::default();
        for (trips, forks) in trips.chunks(4000).zip(forks.chunks(4000)) {
            let of_trip = |memory: &mut _, trip: &&Trip| -> Vec<Step> {
                let step = |at: usize| contender.step(&contender.query(trip, at - 1), trip.edges[at], memory);
                (1..trip.edges.len()).map(step).collect()
            };
            let all: Vec<_> = trips.par_iter().map_init(Default::default, of_trip).collect();
            for (steps, forks) in all.iter().zip(forks) {
                scores.add(steps, forks, contender.method.is_some());
                let at_forks = steps.iter().zip(forks).filter(|(_, is_fork)| **is_fork);
                calibration.add_trip(at_forks.filter_map(|(step, _)| Some((step.confidence?, step.rank == Some(0)))));
            }
        }
        scores.calibration_error = calibration.error();
        scores.calibration = calibration.curve();
        scores
    }

    fn add(&mut self, steps: &[Step], forks: &[bool], has_probabilities: bool) {
        let add = |means: [&mut Mean; 2], range: std::ops::Range<usize>, value: fn(&Step) -> f64| {
            for (mean, forks_only) in means.into_iter().zip([false, true]) {
                let values = range.clone().filter(|&at| forks[at] || !forks_only).map(|at| value(&steps[at]));
                let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
                mean.add(sum, count);
            }
        };
        let (all, is_right) = (0..steps.len(), |step: &Step| f64::from(step.rank == Some(0)));
        add([&mut self.top1, &mut self.top1_forks], all.clone(), is_right);
        add([&mut self.top3, &mut self.top3_forks], all.clone(), |step| step.rank.is_some().into());
        if has_probabilities {
            add([&mut self.coverage, &mut Mean::default()], all.clone(), |step| step.confidence.is_some().into());
            add([&mut self.log_loss, &mut self.log_loss_forks], all, |step| step.loss);
        }
        for (tenth, means) in self.top1_by_progress.iter_mut().zip(&mut self.top1_forks_by_progress).enumerate() {
            add(means.into(), tenth * steps.len() / BINS..(tenth + 1) * steps.len() / BINS, is_right);
        }
    }
}
