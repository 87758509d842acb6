//! The most probable continuations, by a beam search that can be carried from node to node. It serves PPM-C and the
//! paper's model, and the blend where no learned trip goes on from the history.

use protocol::{History, Method};
use serde::{Deserialize, Serialize};

use super::route::Route;
use crate::base::rounding::rounded;
use crate::base::symbols::Symbol;
use crate::model::Model;
use crate::model::query::Query;
use crate::next::predict::{Prediction, Predictor};
use crate::time::timer::Timer;
use crate::today::conditions::Conditions;

const BEAM: usize = 4;
/// A route ends once the trip has more likely ended than not.
const SURVIVAL: f64 = 0.5;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Walked {
    route: Route,
    /// Of the route's edges. They mean nothing on another node, which finds its own.
    #[serde(skip)]
    symbols: Vec<Symbol>,
    survival: f64,
    /// The expected number of its edges that are driven before the vehicle leaves it. The beam keeps the
    /// highest: by probability alone it would trade a likely next turn for any long road with no exit.
    followed: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Walk {
    /// With only the origin and the recent edges.
    history: History,
    steps: usize,
    /// Routes of one length that are still to be extended, and those one edge longer.
    open: Vec<Walked>,
    extended: Vec<Walked>,
    finished: Vec<Walked>,
    /// A route that ends counts only if it is among the `top` of its length, or short ones would always win.
    bar: f64,
    model_empty: bool,
}

impl Walk {
    /// `history.top` must be 1 or more.
    pub fn new(mut history: History, steps: usize) -> Self {
        history.edges = Query::essentials(&history.edges).cloned().collect();
        history.matched = None;
        let route = Route { edges: Vec::new(), probability: 1.0, is_complete: true, time: None };
        let open = vec![Walked { route, symbols: Vec::new(), survival: 1.0, followed: 0.0 }];
        Self { history, steps, open, extended: Vec::new(), finished: Vec::new(), bar: 0.0, model_empty: false }
    }

    fn key<'a>(&'a self, walked: &'a Walked) -> &'a str {
        walked.route.edges.last().map_or(self.history.key(), |edge| edge)
    }

    /// The edge whose owner must go on (empty where any node can), unless the walk is over.
    pub fn waits_for(&self) -> Option<&str> {
        self.open.first().map(|walked| self.key(walked))
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    /// Goes as far as the edges that are `owned` allow.
    pub fn advance(&mut self, model: &Model, conditions: &Conditions, owned: impl Fn(&str) -> bool) {
        if model.is_empty() {
            self.model_empty = true;
            self.open.clear();
        }
        let top = self.history.top;
        // The paper's walk is greedy.
        let width = if matches!(self.history.method, Method::Frequency(_)) { top } else { top.max(BEAM) };
        let history: Vec<Symbol> = self.history.edges.iter().map(|edge| model.symbols().find(edge)).collect();
        let mut prediction = Prediction::default();
        while let Some(at) = self.open.iter().position(|walked| owned(self.key(walked))) {
            let walked = self.open.swap_remove(at);
            self.extend(walked, &history, width, model, conditions, &mut prediction);
            if self.open.is_empty() {
                best_first(&mut self.extended, width, |walked| walked.followed);
                best_first(&mut self.finished, top, |walked| walked.route.probability);
                self.bar = self.extended.get(top - 1).map_or(0.0, |walked| walked.followed);
                if self.finished.len() < top {
                    self.open.append(&mut self.extended);
                }
            }
        }
    }

    fn extend(
        &mut self,
        mut walked: Walked,
        history: &[Symbol],
        width: usize,
        model: &Model,
        conditions: &Conditions,
        prediction: &mut Prediction,
    ) {
        if walked.symbols.len() != walked.route.edges.len() {
            walked.symbols = walked.route.edges.iter().map(|edge| model.symbols().find(edge)).collect();
        }
        let driven = [history, &walked.symbols].concat();
        let query = Query::of(&self.history, &driven, conditions);
        Predictor::new(model).predict(&query, self.history.method, prediction);
        let has_begun = !walked.route.edges.is_empty();
        if has_begun {
            walked.survival *= 1.0 - prediction.end;
        }
        let mut best = Vec::new();
        prediction.top(model, width, &mut best);
        // Off the roads, an edge that was never seen to follow is a guess and not a way on.
        best.retain(|choice| driven.is_empty() || prediction.evidence.row(choice.0).is_some());
        best.retain(|choice| !conditions.is_closed(choice.0));
        let circles = |choice: &(Symbol, f64)| driven.contains(&choice.0);
        walked.route.is_complete = best.first().is_none_or(circles) || walked.survival < SURVIVAL;
        if walked.route.is_complete || walked.route.edges.len() == self.steps {
            if has_begun && walked.followed >= self.bar {
                walked.route.time = Timer::of(model, &query).along(&driven[history.len()..]);
                self.finished.push(walked);
            }
            return;
        }
        for (edge, probability) in best.into_iter().filter(|choice| !circles(choice)) {
            let mut longer = walked.clone();
            longer.route.edges.push(model.symbols().name(edge).into_owned());
            longer.symbols.push(edge);
            longer.route.probability = rounded(walked.route.probability * probability);
            longer.followed += longer.route.probability;
            self.extended.push(longer);
        }
    }

    pub fn found_model_empty(&self) -> bool {
        self.model_empty
    }

    pub fn routes(self) -> Vec<Route> {
        self.finished.into_iter().map(|walked| walked.route).collect()
    }
}

fn best_first(all: &mut Vec<Walked>, keep: usize, merit: fn(&Walked) -> f64) {
    all.sort_by(|a, b| merit(b).total_cmp(&merit(a)).then_with(|| a.route.edges.cmp(&b.route.edges)));
    all.truncate(keep);
}
