//! The most probable continuations, by a beam search that can be carried from node to node.

use serde::{Deserialize, Serialize};

use crate::predict::rounded;
use crate::{Method, Model, Prediction, Query, Symbol};

const BEAM: usize = 4;
/// A route ends once the trip has more likely ended than not.
const SURVIVAL: f64 = 0.5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Route {
    /// The predicted edges only.
    pub edges: Vec<String>,
    /// Of these turns, given that the trip lasts so long.
    pub probability: f64,
    pub seconds: Option<f64>,
    survival: f64,
    /// The expected number of its edges that are driven before the vehicle leaves it. The beam keeps the
    /// highest: by probability alone it would trade a likely next turn for any long road with no exit.
    followed: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Walk {
    /// The origin, and the recent edges.
    history: Vec<String>,
    from_start: bool,
    vehicle: Option<String>,
    method: Method,
    steps: usize,
    top: usize,
    /// Routes of one length that are still to be extended, and those one edge longer.
    open: Vec<Route>,
    extended: Vec<Route>,
    finished: Vec<Route>,
    /// A route that ends counts only if it is among the `top` of its length, or short ones would always win.
    bar: f64,
    model_empty: bool,
}

impl Walk {
    pub fn new(
        history: &[String],
        from_start: bool,
        vehicle: Option<String>,
        method: Method,
        steps: usize,
        top: usize,
    ) -> Self {
        let recent = history.iter().skip(history.len().saturating_sub(protocol::MAX_ORDER).max(1));
        let history = history.first().into_iter().chain(recent).cloned().collect();
        let open =
            vec![Route { edges: Vec::new(), probability: 1.0, seconds: Some(0.0), survival: 1.0, followed: 0.0 }];
        Self {
            history,
            from_start,
            vehicle,
            method,
            steps,
            top,
            open,
            extended: Vec::new(),
            finished: Vec::new(),
            bar: 0.0,
            model_empty: false,
        }
    }

    fn key<'a>(&'a self, route: &'a Route) -> &'a str {
        route.edges.last().or(self.history.last()).map_or("", |edge| edge)
    }

    /// The edge whose owner must go on (empty where any node can), unless the walk is over.
    pub fn waits_for(&self) -> Option<&str> {
        self.open.first().map(|route| self.key(route))
    }

    /// Goes as far as the edges that are `owned` allow.
    pub fn advance(&mut self, model: &Model, owned: impl Fn(&str) -> bool) {
        if model.is_empty() {
            (self.model_empty, self.open) = (true, Vec::new());
        }
        // The paper's walk is greedy.
        let width = if matches!(self.method, Method::Frequency(_)) { self.top } else { self.top.max(BEAM) };
        let history: Vec<Symbol> = self.history.iter().map(|edge| model.symbols.find(edge)).collect();
        let mut prediction = Prediction::default();
        while let Some(at) = self.open.iter().position(|route| owned(self.key(route))) {
            let route = self.open.swap_remove(at);
            self.extend(route, &history, width, model, &mut prediction);
            if self.open.is_empty() {
                best_first(&mut self.extended, width, |route| route.followed);
                best_first(&mut self.finished, self.top, |route| route.probability);
                self.bar = self.extended.get(self.top - 1).map_or(0.0, |route| route.followed);
                self.open = self.extended.drain(..).filter(|_| self.finished.len() < self.top).collect();
            }
        }
    }

    fn extend(
        &mut self,
        mut route: Route,
        history: &[Symbol],
        width: usize,
        model: &Model,
        prediction: &mut Prediction,
    ) {
        let driven: Vec<_> = history.iter().copied().chain(route.edges.iter().map(|e| model.symbols.find(e))).collect();
        model.predict(
            &Query { history: &driven, from_start: self.from_start, vehicle: self.vehicle.as_deref() },
            self.method,
            prediction,
        );
        if let Some(&edge) = driven.last().filter(|_| !route.edges.is_empty()) {
            route.seconds = route.seconds.zip(model.seconds(edge)).map(|(before, on_it)| before + on_it);
            route.survival *= 1.0 - prediction.end;
        }
        let mut best = Vec::new();
        prediction.top(model, width, &mut best);
        // Off the roads, an edge that was never seen to follow is a guess and not a way on.
        best.retain(|choice| driven.is_empty() || prediction.evidence.row(choice.0).is_some());
        let circles = |choice: &(Symbol, f64)| driven.contains(&choice.0);
        if best.first().is_none_or(circles) || route.survival < SURVIVAL || route.edges.len() == self.steps {
            self.finished.extend((!route.edges.is_empty() && route.followed >= self.bar).then_some(route));
            return;
        }
        for (edge, probability) in best.into_iter().filter(|choice| !circles(choice)) {
            let edges = route.edges.iter().cloned().chain([model.symbols.name(edge).into_owned()]).collect();
            let probability = rounded(route.probability * probability);
            self.extended.push(Route { edges, probability, followed: route.followed + probability, ..route });
        }
    }

    pub fn found_model_empty(&self) -> bool {
        self.model_empty
    }

    pub fn routes(self) -> Vec<Route> {
        self.finished
    }
}

fn best_first(routes: &mut Vec<Route>, keep: usize, merit: fn(&Route) -> f64) {
    routes.sort_by(|a, b| merit(b).total_cmp(&merit(a)).then_with(|| a.edges.cmp(&b.edges)));
    routes.truncate(keep);
}
