//! Looks up all that a model knows about one history.

use roads::Plane;

use crate::evidence::{Choice, Layer, Way};
use crate::subtree::{ORIGIN_ORDER, OWN_ORDER, origin_tag};
use crate::{BOUNDARY, Evidence, Model, Query, trie};

impl Model {
    /// Fills `evidence`. Only the blend needs the `personal` layers.
    pub fn gather(&self, query: &Query, personal: bool, evidence: &mut Evidence) {
        let key = query.key();
        let subtree = key.and_then(|key| self.subtree(key));
        let everyone = subtree.map_or(&[][..], |subtree| &subtree.everyone);
        let choice = |symbol, way| Choice { symbol, total: self.total(symbol) as f64, way };
        evidence.choices.clear();
        evidence.choices.push(choice(BOUNDARY, Way::default()));
        let on_roads = key.and_then(|key| self.symbols.on_roads(key));
        (evidence.order, evidence.edge_total) = (self.shape.order, self.edge_total as f64);
        (evidence.on_roads, evidence.travelled) = (on_roads.is_some(), 0.0);
        if let Some((roads, edge)) = on_roads {
            let here = roads.edge(edge);
            let first = self.symbols.on_roads(query.history[0]).filter(|_| personal);
            let origin = first.map(|(_, first)| Plane::at(roads.start(first)));
            evidence.travelled = origin.map_or(0.0, |origin| origin.distance(here.end));
            let lane = self.symbols.lane_after(query.history).unwrap_or(edge);
            let legal = roads.turns(edge).iter().filter(|turn| roads.lanes().turn(lane, turn.to).is_some());
            evidence.choices.extend(legal.map(|turn| {
                let onward = roads.edge(turn.to);
                let gained = origin.map_or(0.0, |origin| origin.distance(onward.end) - evidence.travelled);
                let class_drop = f32::from(onward.class as u8) - f32::from(here.class as u8);
                let away = gained / onward.length.max(1.0);
                choice(turn.to + 1, Way { angle: turn.angle.into(), reverses: turn.reverses, class_drop, away })
            }));
        } else {
            let seen = trie::children(everyone).map(|next| next.symbol).filter(|&next| next != BOUNDARY);
            evidence.choices.extend(seen.map(|next| choice(next, Way::default())));
        }
        evidence.counts.clear();
        evidence.counts.resize(evidence.choices.len() * (self.shape.order + OWN_ORDER + ORIGIN_ORDER), 0);
        evidence.read(Layer::Everyone, everyone, query);
        let vehicle = query.vehicle.filter(|_| personal).and_then(|name| self.vehicles.get(name));
        if let (Some(subtree), Some(&tag)) = (subtree, vehicle) {
            evidence.read(Layer::Own, subtree.by_vehicle.trie(tag), query);
        }
        evidence.knows_vehicle = vehicle.is_some() && !self.shape.paper;
        let Some(subtree) = subtree.filter(|_| personal) else { return };
        if let Some(&origin) = query.history.first().filter(|_| query.from_start && evidence.has_choice()) {
            let here = on_roads.map(|(roads, edge)| Plane::at(roads.edge(edge).end));
            let tag = origin_tag(origin, self.symbols.position(origin), here.as_ref());
            evidence.read(Layer::Origin, subtree.by_origin.trie(tag), query);
        }
    }
}
