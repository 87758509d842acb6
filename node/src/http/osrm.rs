//! OSRM's match service, so that its clients need only a new URL.

use std::collections::HashMap;

use actix_web::web::Path;
use actix_web::{HttpRequest, HttpResponse, get};
use matching::{Piece, Place, Visit};
use roads::{Plane, Point, Roads};
use serde_json::{Value, json};
use traces::Fix;

use super::access::{Can, PREDICT};
use super::reply::{Response, Shared};

/// As many as fit in a URL.
const MAX_POINTS: usize = 5000;
const IGNORED: [&str; 9] =
    ["token", "hints", "bearings", "approaches", "exclude", "snapping", "generate_hints", "skip_waypoints", "tidy"];

/// OSRM's code, and a message.
type Failure = (&'static str, String);

struct Options {
    fixes: Vec<Fix>,
    geometries: String,
    overview: bool,
    annotations: Vec<String>,
    steps: bool,
    split: bool,
    /// The points at which legs end; all by default.
    waypoints: Option<Vec<usize>>,
}

fn points(text: &str) -> Result<Vec<Point>, Failure> {
    let text = text.strip_suffix(".json").unwrap_or(text);
    let encoded = |prefix, precision| {
        Some(polyline::decode_polyline(text.strip_prefix(prefix)?.strip_suffix(')')?, precision).ok())
    };
    let pair = |pair: &str| pair.split_once(',').and_then(|(lon, lat)| Some((lon.parse().ok()?, lat.parse().ok()?)));
    let degrees: Option<Vec<(f64, f64)>> = match encoded("polyline(", 5).or_else(|| encoded("polyline6(", 6)) {
        Some(line) => line.map(|line| line.coords().map(|at| at.x_y()).collect()),
        None => text.split(';').map(pair).collect(),
    };
    let degrees = degrees.ok_or(("InvalidQuery", "Query string malformed in the coordinates".into()))?;
    match degrees.len() {
        0 | 1 => return Err(("InvalidOptions", "Number of coordinates needs to be at least two.".into())),
        count if count > MAX_POINTS => return Err(("TooBig", "Too many trace coordinates".into())),
        _ => {}
    }
    let valid = degrees.into_iter().map(|(lon, lat)| Point::from_degrees(lat, lon)).collect::<Option<_>>();
    valid.ok_or(("InvalidValue", "Invalid coordinate value.".into()))
}

impl Options {
    fn parse(coordinates: &str, query: &str) -> Result<Self, Failure> {
        let malformed = |name: &str| ("InvalidQuery", format!("Query string malformed in {name}"));
        let mut given: HashMap<String, String> =
            serde_urlencoded::from_str(query).map_err(|_| malformed("its encoding"))?;
        let mut choice = |name: &str, allowed: &[&str]| {
            let value = given.remove(name).unwrap_or_else(|| allowed[0].into());
            if value.split(',').all(|part| allowed.contains(&part)) { Ok(value) } else { Err(malformed(name)) }
        };
        let geometries = choice("geometries", &["polyline", "polyline6", "geojson"])?;
        let overview = choice("overview", &["simplified", "full", "false"])? != "false";
        let annotations = choice(
            "annotations",
            &["false", "true", "nodes", "distance", "duration", "speed", "weight", "datasources"],
        )?;
        let (steps, split) =
            (choice("steps", &["false", "true"])? == "true", choice("gaps", &["split", "ignore"])? == "split");
        let (points, radiuses) = (points(coordinates)?, given.remove("radiuses").map(|list| list.split(';').count()));
        let mut numbers = |name: &str| {
            let parse = |list: String| {
                list.split(';').map(|number| number.parse::<u32>().map_err(|_| malformed(name))).collect()
            };
            given.remove(name).map(parse).transpose()
        };
        let (times, waypoints): (Option<Vec<u32>>, Option<Vec<u32>>) = (numbers("timestamps")?, numbers("waypoints")?);
        if let Some(unknown) = given.keys().find(|name| !IGNORED.contains(&name.as_str())) {
            return Err(malformed(unknown));
        }
        for (name, count) in [("timestamps", times.as_ref().map(Vec::len)), ("radiuses", radiuses)] {
            if count.is_some_and(|count| count != points.len()) {
                return Err((
                    "InvalidOptions",
                    format!("Number of elements in {name} does not match coordinate size {}", points.len()),
                ));
            }
        }
        let fixes = match times {
            Some(times) if !times.is_sorted() => {
                return Err(("InvalidValue", "Timestamps need to be monotonically increasing.".into()));
            }
            Some(times) => points
                .into_iter()
                .zip(times)
                .map(|(at, time)| Fix { time: i64::from(time) * 1000, at, occupied: None })
                .collect(),
            None => Fix::without_times(&points),
        };
        let annotations = annotations.split(',').filter(|name| *name != "false").map(Into::into).collect();
        let waypoints = waypoints.map(|list| list.into_iter().map(|index| index as usize).collect());
        Ok(Self { fixes, geometries, overview, annotations, steps, split, waypoints })
    }

    fn geometry(&self, visits: &[Visit], roads: &Roads) -> Value {
        let line = Visit::line(visits, roads);
        if self.geometries == "geojson" {
            return json!({"type": "LineString", "coordinates": line});
        }
        let precision = if self.geometries == "polyline6" { 6 } else { 5 };
        polyline::encode_coordinates(line.into_iter().map(Into::into), precision).unwrap_or_default().into()
    }

    fn answer(&self, roads: &Roads) -> Result<Value, Failure> {
        let (mut tracepoints, mut matchings, mut first) = (vec![Value::Null; self.fixes.len()], Vec::new(), 0);
        let longest_gap = traces::TripRules::default().gap;
        for fixes in self.fixes.chunk_by(|a, b| !self.split || !a.is_timed() || b.seconds_since(a) <= longest_gap) {
            for piece in matching::pieces(roads, fixes) {
                let mut stops = Vec::new();
                for (index, place) in (first + piece.fixes.start..)
                    .zip(piece.places(roads, fixes))
                    .filter(|(_, place)| place.distance <= 100.0)
                {
                    let (edge, is_stop) = (
                        piece.visits[place.visit].edge,
                        self.waypoints.as_ref().is_none_or(|list| list.contains(&index)),
                    );
                    tracepoints[index] = json!({
                        "location": roads.point_at(edge, place.offset).lon_lat(), "name": roads.name(edge).unwrap_or_default(),
                        "distance": place.distance, "hint": "", "alternatives_count": 0,
                        "matchings_index": matchings.len(), "waypoint_index": is_stop.then_some(stops.len()),
                    });
                    stops.extend(is_stop.then_some(place));
                }
                matchings.push(self.matching(&piece, &stops, roads));
            }
            first += fixes.len();
        }
        match self.fixes.iter().any(|fix| roads.nearest(fix.at).is_some_and(|(_, metres)| metres < 100.0)) {
            _ if !matchings.is_empty() => Ok(json!({"code": "Ok", "matchings": matchings, "tracepoints": tracepoints})),
            true => Err(("NoMatch", "Could not match the trace.".into())),
            false => Err(("NoSegment", "Could not find a matching segment for any coordinate.".into())),
        }
    }

    fn matching(&self, piece: &Piece, stops: &[Place], roads: &Roads) -> Value {
        let leg = |[from, to]: &[Place; 2]| {
            let mut visits = piece.visits[from.visit..=to.visit.max(from.visit)].to_vec();
            let last = visits.len() - 1;
            visits[0].from = from.offset;
            visits[last].to = to.offset.max(visits[last].from);
            self.leg(&visits, roads)
        };
        let mut matching = totals(&piece.visits, roads);
        matching["legs"] = stops.array_windows().map(leg).collect();
        (matching["confidence"], matching["weight_name"]) = (piece.confidence().into(), "duration".into());
        if self.overview {
            matching["geometry"] = self.geometry(&piece.visits, roads);
        }
        matching
    }

    fn leg(&self, visits: &[Visit], roads: &Roads) -> Value {
        let mut leg = totals(visits, roads);
        (leg["summary"], leg["steps"]) = ("".into(), if self.steps { self.steps(visits, roads) } else { json!([]) });
        let (mut distance, mut duration, mut speed) = (Vec::new(), Vec::new(), Vec::new());
        for visit in visits {
            let (vertices, pace) = (visit.vertices(roads), f32::from(roads.edge(visit.edge).speed_limit) / 3.6);
            for (a, b) in vertices.clone().zip(vertices.skip(1)) {
                let metres = (b.2.min(visit.to) - a.2.max(visit.from)).max(0.0);
                distance.push(tenths(metres));
                duration.push(tenths(metres / pace));
                speed.push(tenths(pace));
            }
        }
        let all = json!({
            "nodes": Visit::nodes(visits, roads), "datasources": vec![0; distance.len()],
            "distance": distance, "duration": duration, "weight": duration, "speed": speed,
        });
        for (name, values) in all.as_object().into_iter().flatten() {
            if self.annotations.iter().any(|wanted| wanted == "true" || wanted == name) {
                leg["annotation"][name] = values.clone();
            }
        }
        leg
    }

    /// One step for each named street, and one for arriving.
    fn steps(&self, visits: &[Visit], roads: &Roads) -> Value {
        let arrival = [Visit { from: visits[visits.len() - 1].to, ..visits[visits.len() - 1] }];
        let streets: Vec<_> =
            visits.chunk_by(|a, b| roads.name(a.edge) == roads.name(b.edge)).chain([&arrival[..]]).collect();
        let bearing = |edge, at: f32| {
            (Plane::at(roads.point_at(edge, at - 5.0)).bearing(roads.point_at(edge, at + 5.0)).to_degrees() as i32)
                .rem_euclid(360)
        };
        let step = |(at, street): (usize, &&[Visit])| {
            let (arrives, location) =
                (at == streets.len() - 1, roads.point_at(street[0].edge, street[0].from).lon_lat());
            let before =
                streets[..at].last().and_then(|street| street.last()).map_or(0, |visit| bearing(visit.edge, visit.to));
            let after = if arrives { 0 } else { bearing(street[0].edge, street[0].from) };
            let mut maneuver = json!({"type": if arrives { "arrive" } else { "depart" }, "location": location, "bearing_before": before, "bearing_after": after});
            if at > 0 && !arrives {
                let turns =
                    ["straight", "slight right", "right", "sharp right", "uturn", "sharp left", "left", "slight left"];
                (maneuver["type"], maneuver["modifier"]) =
                    ("turn".into(), turns[(after - before + 22).rem_euclid(360) as usize / 45].into());
            }
            let mut step = totals(street, roads);
            (step["name"], step["mode"], step["driving_side"]) =
                (roads.name(street[0].edge).unwrap_or_default().into(), "driving".into(), "right".into());
            (step["geometry"], step["maneuver"]) = (self.geometry(street, roads), maneuver);
            let back = (before + 180) % 360;
            step["intersections"] = match at {
                0 => json!([{"location": location, "bearings": [after], "entry": [true], "out": 0}]),
                _ if arrives => json!([{"location": location, "bearings": [back], "entry": [true], "in": 0}]),
                _ => {
                    json!([{"location": location, "bearings": [back, after], "entry": [false, true], "in": 0, "out": 1}])
                }
            };
            step
        };
        streets.iter().enumerate().map(step).collect()
    }
}

fn tenths(number: f32) -> f64 {
    (f64::from(number) * 10.0).round() / 10.0
}

/// Durations are at the speed limit, as OSRM's are at its profile's speed.
fn totals(visits: &[Visit], roads: &Roads) -> Value {
    let metres = |visit: &Visit| visit.to - visit.from;
    let seconds =
        tenths(visits.iter().map(|visit| metres(visit) * 3.6 / f32::from(roads.edge(visit.edge).speed_limit)).sum());
    json!({"distance": tenths(visits.iter().map(metres).sum()), "duration": seconds, "weight": seconds})
}

/// OSRM's match service
///
/// Failures to match are in OSRM's form. A token may stand in the place of the profile.
#[utoipa::path(responses((status = 200, body = Object), (status = 400, body = Object)))]
#[get("/match/v1/{profile}/{coordinates}")]
pub async fn serve(_: Can<PREDICT>, node: Shared, path: Path<(String, String)>, request: HttpRequest) -> Response {
    let query = request.query_string().to_owned();
    let answer =
        node.compute(move |node| Ok(node.roads().map(|roads| Options::parse(&path.1, &query)?.answer(&roads))?));
    Ok(match answer.await? {
        Ok(answer) => HttpResponse::Ok().json(answer),
        Err((code, message)) => HttpResponse::BadRequest().json(json!({"code": code, "message": message})),
    })
}
