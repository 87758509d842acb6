//! Puts a place on the roads. Every route, table and nearest vehicle does it here.

use crate::{EdgeIndex, Point, Roads, Snap, Usage};

/// A place moves at most so many metres further to get out of a tunnel or off a scrap.
const SHORT_MOVE: f32 = 250.0;
/// From behind a gate, or from a stub at the border, it moves up to so many, within its own land.
const LONG_MOVE: f32 = 2000.0;
/// A road that is less than so many metres further is about as near.
const SPARE_METRES: f32 = 15.0;
/// And so many, as at a junction, is no further at all.
const TIE_METRES: f32 = 0.5;
const MOST_SPARE_ROADS: usize = 6;
/// No more roads are looked at.
const MOST_ROADS: usize = 2000;

/// What a client asks of a place.
#[derive(Clone, Copy)]
pub struct Wish<'a> {
    /// In metres.
    pub radius: f32,
    /// Whether a vehicle may pass the place in one direction of a road.
    pub allows: &'a dyn Fn(Snap) -> bool,
    pub takes_tunnels: bool,
    pub takes_scraps: bool,
}

impl Default for Wish<'_> {
    fn default() -> Self {
        Self { radius: f32::INFINITY, allows: &|_| true, takes_tunnels: false, takes_scraps: false }
    }
}

#[derive(Clone, Debug)]
pub struct Place {
    /// On its road, and on any that is as near, in each direction that is allowed. There is at least one.
    pub sides: Vec<Snap>,
    /// Likewise on the roads that are about as near.
    pub spares: Vec<Snap>,
}

/// The directions of a road that a wish allows, at its nearest point.
type Sides = Vec<Snap>;

struct Placer<'a> {
    roads: &'a Roads,
    point: Point,
    wish: Wish<'a>,
}

impl Placer<'_> {
    /// Nearest first.
    fn candidates(&self) -> impl Iterator<Item = Sides> {
        let near = self.roads.by_distance(self.point).take(MOST_ROADS);
        let near = near.take_while(|snap| snap.distance <= self.wish.radius);
        near.map(|snap| self.sides(snap)).filter(|sides| !sides.is_empty())
    }

    fn sides(&self, snap: Snap) -> Sides {
        let road = self.roads.edge(snap.edge);
        let back = road.twin.map(|twin| Snap { edge: twin, offset: road.length - snap.offset, ..snap });
        let sides = [snap].into_iter().chain(back);
        sides.filter(|&side| road.usage != Usage::Closed && (self.wish.allows)(side)).collect()
    }

    fn is_in_tunnel(&self, sides: &Sides) -> bool {
        !self.wish.takes_tunnels && self.roads.edge(sides[0].edge).is_tunnel
    }

    /// Whether a vehicle can come there from a real part of the map, and go back.
    fn is_linked(&self, sides: &Sides) -> bool {
        let roads = self.roads;
        let is_sound = |edge| roads.parts().is_sound(edge);
        if self.wish.takes_scraps || sides.iter().any(|side| is_sound(side.edge)) {
            return true;
        }
        let can_come = |side: &Snap| {
            let mut before = roads.turn_graph().before(side.edge).iter();
            roads.may_drive(side.edge, 0.0..side.offset) && before.any(|&lane| is_sound(roads.lanes().edge(lane)))
        };
        sides.iter().any(can_come) && sides.iter().any(|side| roads.leads_on(side.edge, side.offset))
    }

    fn is_fit(&self, sides: &Sides) -> bool {
        !self.is_in_tunnel(sides) && self.is_linked(sides)
    }

    /// How many metres further a place may move from its nearest road, and whether also to another land.
    fn leeway(&self, nearest: &Sides) -> (f32, bool) {
        let is_on_scrap = !self.roads.parts().is_on_real_land(nearest[0].edge);
        (if is_on_scrap || self.is_linked(nearest) { SHORT_MOVE } else { LONG_MOVE }, is_on_scrap)
    }

    /// The road that a place is put on, and then the others that it could be put on.
    fn choices(&self) -> Option<impl Iterator<Item = Sides>> {
        let mut candidates = self.candidates().peekable();
        let nearest = candidates.peek()?.clone();
        let (longest_move, may_change_land) = self.leeway(&nearest);
        let mut passed_over = Vec::new();
        let mut fit = None;
        while fit.is_none()
            && let Some(sides) = candidates.next_if(|sides| sides[0].distance - nearest[0].distance <= longest_move)
        {
            let may_move = may_change_land || self.roads.are_on_one_land(sides[0].edge, nearest[0].edge);
            if may_move && self.is_fit(&sides) { fit = Some(sides) } else { passed_over.push(sides) }
        }
        let takes_any = fit.is_none();
        let others = passed_over.into_iter().chain(candidates).filter(move |sides| takes_any || self.is_fit(sides));
        Some(fit.into_iter().chain(others))
    }
}

impl Roads {
    /// If not, no way leads from one to the other.
    pub fn are_on_one_land(&self, a: EdgeIndex, b: EdgeIndex) -> bool {
        self.parts().are_on_one_land(a, b)
    }

    /// Whether a vehicle so many metres along an edge can drive on into a real part of the map.
    pub fn leads_on(&self, edge: EdgeIndex, offset: f32) -> bool {
        let is_sound = |edge| self.parts().is_sound(edge);
        let turns_onto_sound = || self.turns(edge).iter().any(|turn| is_sound(turn.to));
        is_sound(edge) || self.may_drive(edge, offset..self.edge(edge).length) && turns_onto_sound()
    }

    /// On the nearest road, unless that is a tunnel or a scrap and a better one is near. None where the wish allows none.
    pub fn place(&self, point: Point, wish: Wish) -> Option<Place> {
        let placer = Placer { roads: self, point, wish };
        let mut choices = placer.choices()?;
        let mut place = Place { sides: choices.next()?, spares: Vec::new() };
        let chosen = place.sides[0];
        let further = |sides: &Sides| sides[0].distance - chosen.distance;
        let about_as_near = choices.take_while(|sides| further(sides) < SPARE_METRES).take(MOST_SPARE_ROADS);
        for sides in about_as_near.filter(|sides| self.are_on_one_land(sides[0].edge, chosen.edge)) {
            if further(&sides) < TIE_METRES { place.sides.extend(sides) } else { place.spares.extend(sides) }
        }
        Some(place)
    }

    /// One direction of that road, and of the next nearest that would do.
    pub fn places(&self, point: Point, wish: Wish, count: usize) -> Vec<Snap> {
        let placer = Placer { roads: self, point, wish };
        placer.choices().into_iter().flatten().take(count).map(|sides| sides[0]).collect()
    }
}
