//! Trains on each vehicle's earlier trips and tests on its later ones, with the code that serves queries.

mod bound;
mod calibration;
mod contender;
mod ends;
mod forecast;
mod live;
mod mean;
mod outsets;
mod own;
mod routes;
mod split;
mod steps;
mod trip;

use ppm::{Cases, Clocks, Method, Model, ModelBuilder, Shape, Symbols, Weights};
use serde::Serialize;

pub use crate::bound::{Bound, RouteScores};
use crate::contender::{Contender, Told};
pub use crate::ends::Ends;
pub use crate::forecast::Forecast;
pub use crate::live::{LiveScores, TimeScores};
pub use crate::mean::{Estimate, Mean};
pub use crate::outsets::Outsets;
pub use crate::own::{OwnPrediction, OwnScores, Scorer};
pub use crate::routes::{FromGps, Routes};
pub use crate::split::{Split, Untested};
pub use crate::steps::Steps;
pub use crate::trip::Trip;

/// Routes, destinations and GPS prefixes are scored on at most this many test trips.
const SAMPLE: usize = 4000;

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
    /// Of the test trips: those on which routes, destinations and times are scored.
    pub sampled_trips: usize,
    pub untested_trips: Untested,
    pub steps: usize,
    pub forks: usize,
    /// All are at the longest order.
    pub methods: Vec<Scores>,
    pub by_order: Vec<Scores>,
    pub ends: Ends,
    pub destination_known: Bound,
    /// None without roads.
    pub not_begun: Option<Outsets>,
    pub weights: Weights,
}

/// The paper's model and PPM-C are scored at each of the `orders`, and the blend at the last. The test is not empty.
pub fn evaluate(
    split: &Split,
    symbols: &Symbols,
    orders: std::ops::RangeInclusive<usize>,
    clocks: Clocks,
) -> Evaluation {
    let order = *orders.end();
    let sample = split.sample(SAMPLE);
    let train = |shape| ModelBuilder::learn(shape, symbols.clone(), split.training.iter().map(|trip| trip.counted()));
    let mut model = train(Shape { order, paper: false, clocks });
    let weights = ppm::fit(Cases::gather(&model, &model.sample(), |_| true));
    model.set_weights(&weights);

    let forks = steps::forks(&model, &split.test);
    let prefixes = routes::prefixes(&model, &sample);
    let score = |name, order, model: &Model, method, told| {
        let contender = Contender { model, method, told };
        Scores {
            method: name,
            order,
            steps: Steps::score(contender, &split.test, &forks),
            route: Routes::score(contender, &sample),
            from_gps: FromGps::score(contender, &prefixes),
        }
    };
    let mut by_order = Vec::new();
    for order in orders.clone() {
        let papers = train(Shape { order, paper: true, clocks });
        by_order.push(score("paper", Some(order), &papers, Some(Method::Frequency(order)), Told::Nothing));
    }
    for order in orders {
        by_order.push(score("ppm-c", Some(order), &model, Some(Method::PpmC(order)), Told::Nothing));
    }
    let mut methods = Vec::from_iter(symbols.roads().map(|_| score("go-straight", None, &model, None, Told::Nothing)));
    methods.push(score("markov", Some(1), &model, Some(Method::Frequency(1)), Told::Nothing));
    methods.extend(by_order.iter().filter(|scores| scores.order == Some(order)).cloned());
    let blend = |name, told| score(name, Some(order), &model, Some(Method::Blend), told);
    methods.push(blend("blend-without-vehicle", Told::Nothing));
    methods.push(blend("blend", Told::Vehicle));
    if split.test.iter().any(|trip| trip.query(0).at.is_some()) {
        methods.push(blend("blend-with-time", Told::VehicleAndTime));
    }
    Evaluation {
        training_trips: split.training.len(),
        test_trips: split.test.len(),
        sampled_trips: sample.len(),
        untested_trips: split.untested,
        steps: forks.iter().map(Vec::len).sum(),
        forks: forks.iter().flatten().filter(|&&fork| fork).count(),
        methods,
        by_order,
        ends: Ends::score(&model, &sample),
        destination_known: Bound::score(&model, &sample),
        not_begun: symbols.roads().map(|_| Outsets::score(&model, &split.training, &sample)),
        weights,
    }
}
