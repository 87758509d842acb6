//! Where a trip will go that has not begun, and by which way.

use cluster::Fallible;
use ppm::{Endings, Model, Outset, Place, Query, Route};
use protocol::{Bound, History, Refusal};
use roads::Point;

use super::ways::{Journey, place};
use crate::node::Node;

pub(super) fn endings<'a>(model: &'a Model, history: &History) -> Fallible<Endings<'a>> {
    let [lon, lat] = history.outset.ok_or(Refusal::Internal)?;
    place(model.roads().ok_or(Refusal::NoRoads)?, [lon, lat], "the start")?;
    let from = Point::from_degrees(lat, lon).ok_or(Refusal::Internal)?;
    let outset = Outset { from, at: history.at, vehicle: history.vehicle.as_deref(), occupied: history.occupied };
    Ok(Endings::of_outset(model, &outset))
}

/// None where there is no way.
fn route_to(node: &Node, model: &Model, history: &History, query: &Query, end: Place, steps: usize) -> Option<Route> {
    let bound = History { to: Some(Bound::Edge(model.symbols().name(end.edge).into())), ..history.clone() };
    let route = Journey::of(node, model, &bound, query).ok()??.route(query.at, steps);
    Some(Route { probability: end.probability * route.probability, ..route })
}

/// With the time of the way there.
pub(super) fn timed(node: &Node, model: &Model, history: &History, query: &Query, end: Place) -> Place {
    Place { time: route_to(node, model, history, query, end, usize::MAX).and_then(|route| route.time), ..end }
}

/// One to each of the likeliest places.
pub(super) fn routes(
    node: &Node,
    model: &Model,
    history: &History,
    query: &Query,
    steps: usize,
) -> Fallible<Vec<Route>> {
    let places = endings(model, history)?.places(history.top);
    Ok(places.into_iter().filter_map(|end| route_to(node, model, history, query, end, steps)).collect())
}
