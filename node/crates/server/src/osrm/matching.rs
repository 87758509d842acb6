//! The match service. Durations are at the speed limit, as OSRM's are at its profile's speed.

use matching::{Piece, Projection, Visit};
use roads::{Roads, Snap};
use serde_json::{Value, json};
use traces::Fix;

use super::grammar::Failure;
use super::options::Options;
use super::shapes::{Shapes, waypoint};

/// A point that is further from its route has no tracepoint.
const FURTHEST_METRES: f32 = 100.0;

fn fixes(options: &Options) -> Vec<Fix> {
    if options.timestamps.is_empty() {
        return Fix::without_times(&options.points);
    }
    let fix = |(&at, &time): (_, &u32)| Fix { time: i64::from(time) * 1000, at, occupied: None };
    options.points.iter().zip(&options.timestamps).map(fix).collect()
}

pub fn answer(options: &Options, roads: &Roads) -> Result<Value, Failure> {
    let all = fixes(options);
    let goes_on = |a: &Fix, b: &Fix| !options.splits_at_gaps || !a.is_timed() || b.seconds_since(a) <= traces::SILENCE;
    let mut tracepoints = vec![Value::Null; all.len()];
    let mut matchings = Vec::new();
    let mut first = 0;
    for fixes in all.chunk_by(goes_on) {
        for piece in matching::pieces(roads, fixes) {
            let places = (first + piece.fixes.start..).zip(piece.projections(roads, fixes));
            let mut stops = Vec::new();
            for (index, place) in places.filter(|(_, place)| place.distance <= FURTHEST_METRES) {
                let edge = piece.visits[place.visit].edge;
                let mut point = waypoint(roads, Snap { edge, offset: place.offset, distance: place.distance });
                point["alternatives_count"] = 0.into();
                point["matchings_index"] = matchings.len().into();
                point["waypoint_index"] = options.is_waypoint(index).then_some(stops.len()).into();
                tracepoints[index] = point;
                stops.extend(options.is_waypoint(index).then_some(place));
            }
            matchings.push(matching(&piece, &stops, Shapes { options, roads }));
        }
        first += fixes.len();
    }
    if !matchings.is_empty() {
        if options.names_waypoints && matchings.len() > 1 {
            return Err(Failure::new("NoMatch", "Could not match the trace in one piece, as its waypoints ask."));
        }
        if options.names_waypoints && options.waypoints.iter().any(|&point| tracepoints[point].is_null()) {
            return Err(Failure::new("NoMatch", "Requested waypoint parameter could not be matched."));
        }
        return Ok(json!({"code": "Ok", "matchings": matchings, "tracepoints": tracepoints}));
    }
    let mut snaps = Vec::new();
    let is_near_a_road = |fix: &Fix| {
        roads.snap(fix.at, FURTHEST_METRES, &mut snaps);
        !snaps.is_empty()
    };
    Err(match all.iter().any(is_near_a_road) {
        true => Failure::new("NoMatch", "Could not match the trace."),
        false => Failure::new("NoSegment", "Could not find a matching segment for any coordinate."),
    })
}

fn matching(piece: &Piece, stops: &[Projection], shapes: Shapes) -> Value {
    let at_limit = |visit: &Visit| {
        let seconds = (visit.to - visit.from) * 3.6 / f32::from(shapes.roads.edge(visit.edge).speed_limit);
        Visit { seconds, ..*visit }
    };
    let leg = |[from, to]: &[Projection; 2]| {
        let mut visits = piece.visits[from.visit..=to.visit.max(from.visit)].to_vec();
        let last = visits.len() - 1;
        visits[0].from = from.offset;
        visits[last].to = to.offset.max(visits[last].from);
        visits.iter().map(at_limit).collect()
    };
    let legs: Vec<Vec<Visit>> = stops.array_windows().map(leg).collect();
    let mut matching = shapes.route(&Vec::from_iter(piece.visits.iter().map(at_limit)), &legs);
    matching["confidence"] = piece.confidence().into();
    matching
}
