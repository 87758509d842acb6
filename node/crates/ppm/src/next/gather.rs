//! Looks up all that a model knows about one history.

use roads::Plane;

use super::evidence::{Choice, Evidence, Layer, Manoeuvre};
use crate::base::symbols::BOUNDARY;
use crate::counts::subtree::{ORIGIN_ORDER, OWN_ORDER, origin_tag};
use crate::counts::trie;
use crate::model::Model;
use crate::model::query::Query;

impl Evidence {
    /// Becomes that of a query. Only the blend needs the `personal` layers.
    pub fn gather(&mut self, model: &Model, query: &Query, personal: bool) {
        let key = query.key();
        let subtree = key.and_then(|key| model.owned.subtree(key));
        let everyone = subtree.map_or(&[][..], |subtree| &subtree.everyone);
        let choice =
            |symbol, manoeuvre| Choice { symbol, total: model.shared.summaries.totals.of(symbol) as f64, manoeuvre };
        self.choices.clear();
        self.choices.push(choice(BOUNDARY, Manoeuvre::default()));
        let on_roads = key.and_then(|key| model.symbols().on_roads(key));
        (self.order, self.edge_total) = (model.shared.shape.order, model.shared.summaries.totals.of_all_edges as f64);
        (self.on_roads, self.travelled) = (on_roads.is_some(), 0.0);
        if let Some((roads, edge)) = on_roads {
            let here = roads.edge(edge);
            let first = if personal { model.symbols().on_roads(query.history[0]) } else { None };
            let origin = first.map(|(_, first)| Plane::at(roads.start(first)));
            self.travelled = origin.map_or(0.0, |origin| origin.distance(here.end));
            let lane = model.symbols().lane_after(query.history).unwrap_or(edge);
            let legal = roads.turns(edge).iter().filter(|turn| roads.lanes().turn(lane, turn.to).is_some());
            self.choices.extend(legal.map(|turn| {
                let onward = roads.edge(turn.to);
                let gained = origin.map_or(0.0, |origin| origin.distance(onward.end) - self.travelled);
                let class_drop = f32::from(onward.class as u8) - f32::from(here.class as u8);
                let away = gained / onward.length.max(1.0);
                choice(turn.to + 1, Manoeuvre { angle: turn.angle.into(), reverses: turn.reverses, class_drop, away })
            }));
        } else {
            let seen = trie::children(everyone).map(|next| next.symbol).filter(|&next| next != BOUNDARY);
            self.choices.extend(seen.map(|next| choice(next, Manoeuvre::default())));
        }
        self.counts.clear();
        self.counts.resize(self.choices.len() * (model.shared.shape.order + OWN_ORDER + ORIGIN_ORDER), 0);
        self.read(Layer::Everyone, everyone, query);
        let vehicle = if personal { model.trips.vehicle(query.vehicle) } else { None };
        if let (Some(subtree), Some(tag)) = (subtree, vehicle) {
            self.read(Layer::Own, subtree.by_vehicle.trie(tag), query);
        }
        self.knows_vehicle = vehicle.is_some() && !model.shared.shape.paper;
        let (Some(subtree), Some(&origin)) = (subtree, query.history.first()) else { return };
        if personal && query.from_start && self.has_choice() {
            let here = on_roads.map(|(roads, edge)| Plane::at(roads.edge(edge).end));
            let tag = origin_tag(origin, model.symbols().position(origin), here.as_ref());
            self.read(Layer::Origin, subtree.by_origin.trie(tag), query);
        }
    }
}
