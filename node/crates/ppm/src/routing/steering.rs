//! The next edge for a vehicle whose destination is known.

use serde::{Deserialize, Serialize};

use super::cost::Preference;
use super::goal::{Exits, Goal, LAYERS, Strengths, TurnCounts};
use crate::base::symbols::Symbol;
use crate::model::query::Query;
use crate::next::evidence::Evidence;
use crate::next::predict::{Prediction, reweigh};
use crate::weights::set::{BoundWeights, TurnWeights};

/// What the destination says of one way on: its counts, how directly it leads there from -1 to 1, and whether the
/// likeliest route takes it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Pointer(pub TurnCounts, pub f32, pub bool);

impl Goal<'_> {
    /// The likeliest route from the end of an edge, beginning with that edge. Empty where there is no way.
    pub fn edges_from(&self, edge: Symbol) -> Vec<Symbol> {
        self.path_from(&[self.start_on(edge, 0.0)], Preference::Likeliest).map(|path| path.edges).unwrap_or_default()
    }

    /// One for each of the evidence's choices, at the first edge of the likeliest `route`.
    pub(crate) fn pointers(&self, edge: Symbol, route: &[Symbol], evidence: &Evidence) -> Vec<Pointer> {
        let mut exits = Exits::default();
        self.exits(edge, &mut exits);
        let symbols = self.model.symbols();
        let toward = |next: Symbol| {
            let (roads, index) = symbols.on_roads(next)?;
            let plane = self.plane?;
            let gained = plane.distance(symbols.position(edge)?) - plane.distance(roads.edge(index).end);
            Some(gained / roads.edge(index).length.max(1.0))
        };
        let pointer = |next: Symbol| {
            let counts = exits.next.binary_search(&next).map(|exit| exits.counts[exit]);
            Pointer(counts.unwrap_or_default(), toward(next).unwrap_or(0.0), Some(&next) == route.get(1))
        };
        evidence.choices.iter().map(|choice| pointer(choice.symbol)).collect()
    }

    /// Bends a prediction for the query toward the destination, to which `route` leads from the query's edge.
    pub fn steer(&self, query: &Query, route: &[Symbol], prediction: &mut Prediction) {
        let Some(&edge) = query.history.last() else { return };
        prediction.end = f64::from(route == [edge]);
        if prediction.evidence.has_choice() && route.len() > 1 {
            let pointers = self.pointers(edge, route, &prediction.evidence);
            let weights = self.model.weights_for(query.vehicle);
            let steering = Steering::new(&weights.turn, &weights.bound);
            prediction.refine(|shares| steering.apply(&pointers, shares));
        }
    }
}

/// How pointers change the shares.
pub(crate) struct Steering {
    strengths: Strengths,
    weights: BoundWeights,
}

impl Steering {
    pub fn new(turn: &TurnWeights, bound: &BoundWeights) -> Self {
        Self { strengths: Strengths::new(turn), weights: *bound }
    }

    /// For each way on, what each weight is multiplied by.
    pub fn signs(&self, pointers: &[Pointer], shares: &[f64]) -> Vec<BoundWeights> {
        /// Of an edge that was never seen to follow.
        const LEAST_CHANCE: f32 = 1e-6;
        let counts: Vec<TurnCounts> = pointers.iter().map(|pointer| pointer.0).collect();
        let chances = self.strengths.chances(&counts);
        let signs = |(Pointer(counts, toward, is_on_route), share): (&Pointer, &f64)| {
            let chances = chances(counts);
            let after_layer = |layer: usize| f64::from(chances[layer].max(LEAST_CHANCE).ln());
            BoundWeights {
                blend_power: share.ln(),
                first_power: after_layer(0),
                heading_power: after_layer(1),
                way_power: after_layer(LAYERS - 1),
                toward: f64::from(*toward),
                on_route: f64::from(*is_on_route),
            }
        };
        pointers.iter().zip(shares).map(signs).collect()
    }

    pub fn apply(&self, pointers: &[Pointer], shares: &mut [f64]) {
        let BoundWeights { blend_power, first_power, heading_power, way_power, toward, on_route } = self.weights;
        let score = |signs: BoundWeights| {
            let by_layers =
                first_power * signs.first_power + heading_power * signs.heading_power + way_power * signs.way_power;
            let by_map = toward * signs.toward + on_route * signs.on_route;
            blend_power * signs.blend_power + by_layers + by_map
        };
        let scores = self.signs(pointers, shares).into_iter().map(score).collect();
        reweigh(shares, scores);
    }
}
