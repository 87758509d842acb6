//! Every weight, by the stage that uses it; docs/model.md has the formulas. Any real number is allowed: strengths are
//! logarithms, and discounts are logits.

use super::group::{WeightGroup, group};

group! {
    /// Of the chance of each next edge, given that the trip goes on.
    pub(crate) struct BlendWeights("") {
        shared first_strength = 0.0,
        shared strength = 0.5,
        shared strength_growth = 0.5,
        shared first_discount = 0.0,
        shared discount = 0.0,
        personal own_strength = 1.5,
        personal own_discount = 0.0,
        shared origin_strength = 2.0,
        shared origin_discount = 0.0,
        shared shared_power = 1.0,
        personal own_power = 0.7,
        shared origin_power = 0.5,
        shared away_near = 0.0,
        shared away_far = 0.0,
        shared bend = -1.5,
        shared right = 0.0,
        shared reverse = -2.0,
        shared class_drop = -0.2,
        shared popularity = 0.0,
    }
}

group! {
    /// Of the chance that the trip ends.
    pub(crate) struct EndWeights("end_") {
        shared strength = 1.0,
        shared strength_growth = 1.0,
        personal own_strength = 2.0,
    }
}

group! {
    /// Of past trips' votes on the next edge.
    pub(crate) struct VoteWeights("vote_") {
        shared blend_power = 1.0,
        shared shared_power = 0.0,
        shared shared_strength = 4.0,
        personal own_power = 0.0,
        personal own_strength = 4.0,
        personal own_usual_power = 0.0,
        personal own_usual_strength = 3.0,
    }
}

group! {
    /// Of the chance of a turn in a search for a route.
    pub(crate) struct TurnWeights("way_") {
        shared first_strength = 0.5,
        shared heading_strength = 1.0,
        shared arrival_strength = 1.0,
        personal own_strength = 1.5,
    }
}

group! {
    /// Of the pull of a known destination on the next edge.
    pub(crate) struct BoundWeights("bound_") {
        shared blend_power = 0.6,
        shared first_power = -0.5,
        shared heading_power = 0.0,
        shared way_power = 0.8,
        shared toward = 0.3,
        shared on_route = 2.5,
    }
}

group! {
    /// Of what makes a past trip like the present one.
    pub(crate) struct LikenessWeights("like_") {
        shared origin = -2.0,
        shared shared = 0.5,
        shared clock = 0.0,
        personal own = 1.0,
        personal own_shared = 0.0,
        personal own_clock = 0.0,
        personal own_age = 0.0,
    }
}

group! {
    /// Of the chance that a trip ends in a place.
    pub(crate) struct PlaceWeights("place_") {
        shared offset = 0.0,
        shared slope = 1.0,
        shared first = 0.0,
        shared support = 0.0,
        shared strength = 0.0,
    }
}

group! {
    /// Of what makes a past trip like one that has not begun.
    pub(crate) struct OutsetWeights("outset_") {
        shared origin = -1.5,
        shared clock = -0.5,
        shared other_kind_of_day = -0.3,
        shared returns = -1.0,
        personal own = 2.0,
        personal own_origin = 0.0,
        personal own_clock = -0.5,
        personal own_hour = 0.5,
        personal own_other_kind_of_day = -0.5,
        personal own_weekday = 0.2,
        personal own_age = -0.2,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct WeightSet {
    pub blend: BlendWeights,
    pub end: EndWeights,
    pub vote: VoteWeights,
    pub turn: TurnWeights,
    pub bound: BoundWeights,
    pub likeness: LikenessWeights,
    pub place: PlaceWeights,
    pub outset: OutsetWeights,
    pub outset_place: PlaceWeights,
}

impl WeightSet {
    /// Each weight with its key.
    pub fn keyed(&mut self) -> Vec<(String, &mut f64)> {
        let mut keyed = Vec::new();
        keyed.extend(with_keys(&mut self.blend));
        keyed.extend(with_keys(&mut self.end));
        keyed.extend(with_keys(&mut self.vote));
        keyed.extend(with_keys(&mut self.turn));
        keyed.extend(with_keys(&mut self.bound));
        keyed.extend(with_keys(&mut self.likeness));
        keyed.extend(with_keys(&mut self.place));
        keyed.extend(with_keys(&mut self.outset));
        keyed.extend(with_keys(&mut self.outset_place).map(|(key, value)| (format!("outset_{key}"), value)));
        keyed
    }
}

fn with_keys<G: WeightGroup>(group: &mut G) -> impl Iterator<Item = (String, &mut f64)> {
    G::FIELDS.iter().map(|field| field.key.into()).zip(group.values_mut())
}
