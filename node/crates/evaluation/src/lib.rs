//! Trains on each vehicle's earlier trips and tests on its later ones, with the code that serves queries.

mod ends;
mod mean;
mod routes;
mod steps;

use std::sync::Arc;

use ppm::{Method, Model, ModelBuilder, Query, Shape, Symbol, Symbols, Weights};
use serde::Serialize;
use traces::Fix;

pub use ends::Ends;
pub use mean::{Estimate, Mean};
pub use routes::{FromGps, Routes};
pub use steps::Steps;

/// Routes, destinations and GPS prefixes are scored on at most this many test trips, evenly spread.
const SAMPLE: usize = 8000;

pub struct Trip {
    pub vehicle: Option<Arc<str>>,
    pub edges: Vec<Symbol>,
    /// Tenths of a second on each edge; empty where unknown.
    pub tenths: Vec<u32>,
    /// Empty for a trip that was given as edges.
    pub fixes: Vec<Fix>,
}

impl Trip {
    /// The query of a vehicle that is on the edge at this place.
    fn query(&self, at: usize, personal: bool) -> Query<'_> {
        Query { history: &self.edges[..=at], from_start: true, vehicle: self.vehicle.as_deref().filter(|_| personal) }
    }

    fn counted(&self) -> ppm::Trip<'_> {
        ppm::Trip { vehicle: self.vehicle.as_deref(), edges: &self.edges, tenths: &self.tenths }
    }

    fn halfway(&self) -> usize {
        (self.edges.len() - 1) / 2
    }
}

/// One way to predict.
#[derive(Clone, Copy)]
struct Predictor<'a> {
    model: &'a Model,
    /// None for going straight, which is also what a method with no answer does.
    method: Option<Method>,
    personal: bool,
}

#[derive(Clone, Serialize)]
pub struct Scores {
    pub method: &'static str,
    pub order: Option<usize>,
    #[serde(flatten)]
    pub steps: Steps,
    pub route: Routes,
    pub from_gps: FromGps,
}

#[derive(Serialize)]
pub struct Evaluation {
    pub training_trips: usize,
    pub test_trips: usize,
    pub steps: usize,
    pub forks: usize,
    /// The paper's model and PPM-C are at the order that does best at forks on the test trips, which favours them.
    pub methods: Vec<Scores>,
    pub by_order: Vec<Scores>,
    pub ends: Ends,
    pub weights: Weights,
}

/// Each vehicle's trips are adjacent and in time order. None if no step is left to test on.
pub fn evaluate(trips: &[Trip], symbols: &Symbols, order: usize, test_share: f64) -> Option<Evaluation> {
    let vehicles = trips.chunk_by(|a, b| a.vehicle == b.vehicle);
    let kept = |trips: &[Trip]| ((trips.len() as f64 * (1.0 - test_share)).round() as usize).clamp(1, trips.len());
    let (training, test): (Vec<_>, Vec<_>) = vehicles.map(|trips| trips.split_at(kept(trips))).unzip();
    let test: Vec<&Trip> = test.into_iter().flatten().filter(|trip| trip.edges.len() > 1).collect();
    let sample: Vec<&Trip> = test.iter().copied().step_by(test.len().checked_sub(1)? / SAMPLE + 1).collect();
    let train =
        |shape| ModelBuilder::learn(shape, symbols.clone(), training.iter().copied().flatten().map(Trip::counted));
    let mut model = train(Shape { order, paper: false });
    let weights = ppm::fit(model.cases(&model.sample(), |_| true));
    model.set_weights(&weights);

    let (forks, prefixes) = (steps::forks(&model, &test), routes::prefixes(&model, &sample));
    let score = |name, order, model: &Model, method, personal| {
        let predictor = Predictor { model, method, personal };
        let (route, from_gps) = (Routes::score(predictor, &sample), FromGps::score(predictor, &prefixes));
        Scores { method: name, order, steps: Steps::score(predictor, &test, &forks), route, from_gps }
    };
    let paper = (1..=order).map(|order| {
        score("paper", Some(order), &train(Shape { order, paper: true }), Some(Method::Frequency(order)), false)
    });
    let ppm_c = (1..=order).map(|order| score("ppm-c", Some(order), &model, Some(Method::PpmC(order)), false));
    let by_order: Vec<_> = paper.chain(ppm_c).collect();
    let best = |same: &[Scores]| {
        same.iter().rev().max_by(|a, b| a.steps.top1_forks.value().total_cmp(&b.steps.top1_forks.value())).cloned()
    };
    let mut methods = Vec::from_iter(symbols.roads().map(|_| score("go-straight", None, &model, None, false)));
    methods.push(score("markov", Some(1), &model, Some(Method::Frequency(1)), false));
    methods.extend(by_order.chunks(order).filter_map(best));
    methods.push(score("blend-without-vehicle", Some(order), &model, Some(Method::Blend), false));
    methods.push(score("blend", Some(order), &model, Some(Method::Blend), true));
    Some(Evaluation {
        training_trips: training.iter().map(|trips| trips.len()).sum(),
        test_trips: test.len(),
        steps: forks.iter().map(Vec::len).sum(),
        forks: forks.iter().flatten().filter(|&&fork| fork).count(),
        methods,
        by_order,
        ends: Ends::score(&model, &sample),
        weights,
    })
}
