//! The way to a known destination, for one vehicle or from many.

use cluster::Fallible;
use ppm::{
    Avoided, Conditions, Goal, Model, Path, Planner, Query, Route, Stop, Stretch, Symbol, Symbols, Timer, Times,
};
use protocol::{Bound, History, Prefer, Refusal};
use roads::{EdgeIndex, Place, Plane, Point, Roads, Usage, Wish};
use serde::{Deserialize, Serialize};

use super::conditions::{closed_edges, conditions};
use super::held::model_for;
use crate::node::Node;

/// A place that is further from every road is off the map.
const FURTHEST_METRES: f32 = 1000.0;
/// A vehicle that is no further from a place is there, whatever road it is on.
pub(super) const DOOR_METRES: f64 = 25.0;
/// So is one that is as near to the kerb, of a place that lies no further from the road.
const KERB_METRES: f64 = 300.0;

/// What ways are sought with.
#[derive(Clone, Copy)]
pub struct Ways<'a> {
    pub model: &'a Model,
    pub conditions: &'a Conditions,
    node: &'a Node,
}

impl<'a> Ways<'a> {
    pub fn new(node: &'a Node, model: &'a Model, conditions: &'a Conditions) -> Self {
        Self { model, conditions, node }
    }

    pub fn plan<T>(self, prefer: Prefer, avoided: Avoided, plan: impl FnOnce(Planner) -> T) -> T {
        let Self { model, conditions, node } = self;
        let shortcuts =
            || if self.are_present() { node.hierarchies.shortcuts(model, prefer, conditions) } else { None };
        plan(Planner { model, preference: prefer.into(), avoided, conditions, shortcuts: &shortcuts })
    }

    /// A hierarchy has the closures of the present, and its traffic or none.
    fn are_present(self) -> bool {
        const SOON_SECONDS: f32 = 900.0;
        let present = Conditions { closed: closed_edges(self.node, self.model, None), today: None };
        let is_soon = self.conditions.today.as_ref().is_none_or(|today| today.lead_seconds <= SOON_SECONDS);
        is_soon && present.closed_digest() == self.conditions.closed_digest()
    }
}

/// `what` names the place for the client.
pub(super) fn place(roads: &Roads, [lon, lat]: [f64; 2], what: &str) -> Fallible<Place> {
    let off_map = |cause: String| Refusal::OffMap { what: what.into(), cause };
    let point = Point::from_degrees(lat, lon).ok_or_else(|| off_map("its degrees are out of range".into()))?;
    let (_, metres) = roads.nearest(point).ok_or(Refusal::NoRoads)?;
    if metres > FURTHEST_METRES {
        let hint = if roads.bounds().contains([lat, lon]) { "; latitude and longitude look swapped" } else { "" };
        return Err(off_map(format!("the nearest road is {:.1} km away{hint}", metres / 1000.0)));
    }
    roads.place(point, Wish::default()).ok_or_else(|| off_map("the roads near it are closed".into()))
}

fn point([lon, lat]: [f64; 2]) -> Option<Point> {
    Point::from_degrees(lat, lon)
}

/// Whether a vehicle is at a place, or at the spot on the roads that serves it.
pub fn is_at_door(roads: &Roads, position: Point, door: Point) -> bool {
    let kerb =
        || roads.place(door, Wish::default()).map(|place| roads.point_at(place.sides[0].edge, place.sides[0].offset));
    let metres = position.haversine(door);
    metres <= DOOR_METRES || metres <= KERB_METRES && kerb().is_some_and(|kerb| position.haversine(kerb) <= DOOR_METRES)
}

/// Whether a history ends where it is bound.
pub(super) fn has_arrived(roads: Option<&Roads>, history: &History) -> bool {
    match &history.to {
        Some(Bound::Place(door)) => {
            let both = history.position.and_then(point).zip(point(*door));
            roads.zip(both).is_some_and(|(roads, (position, door))| is_at_door(roads, position, door))
        }
        Some(Bound::Edge(edge)) => edge == history.key(),
        None => false,
    }
}

/// With no position, a vehicle is at the end of its edge.
fn still_to_go(model: &Model, from: Symbol, position: Option<Point>, path: &Path) -> Stretch {
    let on_roads = model.symbols().on_roads(from).zip(position);
    let behind = on_roads
        .map_or(1.0, |((roads, edge), position)| Stop::at(roads, roads.project(edge, &Plane::at(position))).share);
    let end = if path.edges.len() == 1 { path.to } else { 1.0 };
    Stretch { edge: from, share: (end - behind).max(0.0) }
}

/// For a vehicle on the edge `from`, which is at its end unless its position is known.
fn path_of_vehicle(planner: Planner, goal: &Goal, from: Symbol, position: Option<Point>) -> Option<Path> {
    /// A vehicle is past the junction at which its edge begins.
    const JUST_ENTERED: f64 = 1e-3;
    let Some((roads, edge)) = planner.model.symbols().on_roads(from) else {
        return planner.path_to(goal, &[goal.start_on(from, 0.0)]);
    };
    let snap = position.map(|position| roads.project(edge, &Plane::at(position)));
    let start = goal.start_on(from, snap.map_or(JUST_ENTERED, |snap| Stop::at(roads, snap).share));
    let length = roads.edge(edge).length;
    let offset = snap.map_or(length, |snap| snap.offset);
    let faces_gate = roads.edge(edge).usage != Usage::Closed && !roads.may_drive(edge, offset..length);
    let straight_on = if faces_gate { None } else { planner.path_to(goal, &[start]) };
    if straight_on.is_some() || !faces_gate && roads.leads_on(edge, offset) {
        return straight_on;
    }
    planner.path_to(goal, &starts_near(roads, roads.point_at(edge, offset)))
}

/// Where a vehicle at a position sets out if its edge leads nowhere, or is not known.
fn starts_near(roads: &Roads, position: Point) -> Vec<Stop> {
    place(roads, position.lon_lat(), "a vehicle").map_or(Vec::new(), |place| Stop::all_of(roads, &place))
}

/// A history that is bound for a known destination, and its way there.
pub(super) struct Journey<'a> {
    pub goal: Goal<'a>,
    pub from: Symbol,
    pub path: Path,
    /// What it has to go of the edge that it is on, if it is on one.
    on: Option<Stretch>,
}

impl<'a> Journey<'a> {
    /// None where the destination is not known. Fails where there is no way.
    pub fn of(node: &Node, model: &'a Model, history: &History, query: &Query<'a>) -> Fallible<Option<Self>> {
        let Some(bound) = &history.to else { return Ok(None) };
        let known = |id: &str| {
            let cause = "it is not on the roads, and no learned trip has driven it".into();
            model.symbols().known(id).ok_or_else(|| Refusal::OffMap { what: format!("the edge {id:?}"), cause })
        };
        let stops = match bound {
            Bound::Edge(id) => vec![Stop::end_of(known(id)?)],
            Bound::Place(position) => {
                let roads = model.roads().ok_or(Refusal::NoRoads)?;
                Stop::all_of(roads, &place(roads, *position, "the destination")?)
            }
        };
        let ways = Ways::new(node, model, query.conditions);
        let vehicle = history.vehicle.as_deref();
        if let Some(outset) = history.outset {
            let roads = model.roads().ok_or(Refusal::NoRoads)?;
            let starts = Stop::all_of(roads, &place(roads, outset, "the start")?);
            let from = starts[0].edge;
            let goal = Goal::new(model, &[from], stops, vehicle).under(query.conditions);
            let path = ways.plan(history.prefer, Avoided::default(), |planner| planner.path_to(&goal, &starts));
            let path = path.ok_or_else(|| Refusal::NoRoute { from: model.symbols().name(from).into() })?;
            return Ok(Some(Self { goal, from, path, on: None }));
        }
        let from = known(history.key())?;
        let goal = Goal::new(model, query.history, stops, vehicle).under(query.conditions);
        if has_arrived(model.roads().map(|roads| &**roads), history) {
            let path = Path { edges: vec![from], from: 1.0, to: 1.0 };
            return Ok(Some(Self { goal, from, path, on: Some(Stretch { edge: from, share: 0.0 }) }));
        }
        let position = history.position.and_then(point);
        let path =
            ways.plan(history.prefer, Avoided::default(), |planner| path_of_vehicle(planner, &goal, from, position));
        let path = path.ok_or_else(|| Refusal::NoRoute { from: history.key().into() })?;
        let on = Some(still_to_go(model, from, position, &path));
        Ok(Some(Self { goal, from, path, on }))
    }

    /// `at` is the time at the end of the history.
    pub fn route(&self, at: Option<i64>, steps: usize) -> Route {
        self.goal.route(self.on, &self.path, at, steps)
    }
}

/// Where a vehicle is, and the edge that it drives on if that is known.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Start(pub Point, pub Option<EdgeIndex>);

#[derive(Serialize, Deserialize)]
pub(super) struct Approaches {
    pub starts: Vec<Start>,
    pub to: Point,
    /// Unix milliseconds.
    pub at: i64,
    pub prefer: Prefer,
}

/// The seconds from each start; none where there is no way.
pub(super) fn approaches(node: &Node, Approaches { starts, to, at, prefer }: Approaches) -> Fallible<Vec<Option<f64>>> {
    let model = &model_for(node, "")?.model;
    let roads = model.roads().ok_or(Refusal::NoRoads)?;
    let stops = |&Start(point, edge): &Start| {
        let on_roads = edge.and_then(|edge| model.symbols().on_roads(Symbols::of_edge(edge)));
        match on_roads.map(|(_, edge)| roads.project(edge, &Plane::at(point))) {
            Some(snap) if roads.leads_on(snap.edge, snap.offset) => vec![Stop::at(roads, snap)],
            _ => starts_near(roads, point),
        }
    };
    let origins: Vec<Vec<Stop>> = starts.iter().map(stops).collect();
    let destination = [Stop::all_of(roads, &place(roads, to.lon_lat(), "the place")?)];
    let conditions = conditions(node, model, Some(at), None);
    let mut timer = Timer::new(model, Some(at)).under(&conditions);
    let mut all = vec![None; starts.len()];
    Ways::new(node, model, &conditions).plan(prefer, Avoided::default(), |planner| {
        planner.each_path(roads, &origins, &destination, |start, _, path| {
            let driving = path.and_then(|path| timer.total(path.stretches()));
            let is_there = starts[start].0.haversine(to) <= DOOR_METRES;
            all[start] = if is_there { Some(0.0) } else { driving.map(|seconds| Times::new(model).to_place(seconds)) };
            true
        });
    });
    Ok(all)
}
