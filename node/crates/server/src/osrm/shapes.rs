//! Routes, legs, steps and waypoints as OSRM writes them. Durations are the visits' own seconds.

use matching::Visit;
use protocol::Prefer;
use roads::{Roads, Snap};
use serde_json::{Value, json};

use super::options::{Geometries, Options, Overview};

const TURNS: [&str; 8] =
    ["straight", "slight right", "right", "sharp right", "uturn", "sharp left", "left", "slight left"];

pub fn tenths(number: impl Into<f64>) -> f64 {
    (number.into() * 10.0).round() / 10.0
}

pub fn waypoint(roads: &Roads, Snap { edge, offset, distance }: Snap) -> Value {
    let name = roads.name(edge).unwrap_or_default();
    json!({"location": roads.point_at(edge, offset).lon_lat(), "name": name, "distance": distance, "hint": ""})
}

fn totals(visits: &[Visit]) -> Value {
    let metres: f32 = visits.iter().map(|visit| visit.to - visit.from).sum();
    let seconds = tenths(visits.iter().map(|visit| f64::from(visit.seconds)).sum::<f64>());
    json!({"distance": tenths(metres), "duration": seconds, "weight": seconds})
}

pub struct Shapes<'a> {
    pub options: &'a Options,
    pub roads: &'a Roads,
}

impl Shapes<'_> {
    /// No leg is empty.
    pub fn route(&self, whole: &[Visit], legs: &[Vec<Visit>]) -> Value {
        let mut route = totals(whole);
        let is_fastest = self.options.prefer == Prefer::Fastest;
        route["weight_name"] = if is_fastest { "duration" } else { "routability" }.into();
        route["legs"] = legs.iter().map(|leg| self.leg(leg)).collect();
        if self.options.overview == Overview::Whole {
            route["geometry"] = self.geometry(whole);
        }
        route
    }

    fn geometry(&self, visits: &[Visit]) -> Value {
        let line = Visit::line(visits, self.roads);
        let precision = match self.options.geometries {
            Geometries::GeoJson => return json!({"type": "LineString", "coordinates": line}),
            Geometries::Polyline => 5,
            Geometries::Polyline6 => 6,
        };
        polyline::encode_coordinates(line.into_iter().map(Into::into), precision).unwrap_or_default().into()
    }

    fn leg(&self, visits: &[Visit]) -> Value {
        let mut leg = totals(visits);
        leg["summary"] = "".into();
        leg["steps"] = if self.options.steps { self.steps(visits) } else { json!([]) };
        if self.options.overview == Overview::ByLegs {
            leg["geometry"] = self.geometry(visits);
        }
        if !self.options.annotations.is_empty() {
            leg["annotation"] = self.annotation(visits);
        }
        leg
    }

    fn annotation(&self, visits: &[Visit]) -> Value {
        let mut distances = Vec::new();
        let mut durations = Vec::new();
        let mut speeds = Vec::new();
        for visit in visits {
            let at_limit = f32::from(self.roads.edge(visit.edge).speed_limit) / 3.6;
            let speed =
                Some((visit.to - visit.from) / visit.seconds).filter(|speed| speed.is_normal()).unwrap_or(at_limit);
            let vertices = visit.vertices(self.roads);
            for (a, b) in vertices.clone().zip(vertices.skip(1)) {
                let metres = (b.2.min(visit.to) - a.2.max(visit.from)).max(0.0);
                distances.push(tenths(metres));
                durations.push(tenths(metres / speed));
                speeds.push(tenths(speed));
            }
        }
        let mut all = json!({
            "nodes": Visit::nodes(visits, self.roads), "datasources": vec![0; distances.len()],
            "distance": distances, "duration": durations, "weight": durations, "speed": speeds,
        });
        all.as_object_mut().into_iter().for_each(|fields| fields.retain(|name, _| self.options.wants(name)));
        if self.options.wants("datasources") {
            all["metadata"] = json!({"datasource_names": ["wayahead"]});
        }
        all
    }

    /// One step for each named street, and one for arriving.
    fn steps(&self, visits: &[Visit]) -> Value {
        let roads = self.roads;
        let last = visits[visits.len() - 1];
        let arrival = [Visit { from: last.to, seconds: 0.0, ..last }];
        let mut steps = Vec::new();
        let mut before = None;
        for street in visits.chunk_by(|a, b| roads.name(a.edge) == roads.name(b.edge)) {
            steps.push(self.step(street, before, Some(roads.bearing(street[0].edge, street[0].from))));
            before = street.last().map(|visit| roads.bearing(visit.edge, visit.to));
        }
        steps.push(self.step(&arrival, before, None));
        steps.into()
    }

    /// There is no bearing before departing, and none after arriving.
    fn step(&self, street: &[Visit], before: Option<i32>, after: Option<i32>) -> Value {
        let location = self.roads.point_at(street[0].edge, street[0].from).lon_lat();
        let mut maneuver =
            json!({"location": location, "bearing_before": before.unwrap_or(0), "bearing_after": after.unwrap_or(0)});
        let back = before.map(|before| (before + 180) % 360);
        let (kind, mut intersection) = match (back, after) {
            (None, _) => ("depart", json!({"bearings": [after], "entry": [true], "out": 0})),
            (_, None) => ("arrive", json!({"bearings": [back], "entry": [true], "in": 0})),
            _ => ("turn", json!({"bearings": [back, after], "entry": [false, true], "in": 0, "out": 1})),
        };
        maneuver["type"] = kind.into();
        if let Some((before, after)) = before.zip(after) {
            maneuver["modifier"] = TURNS[(after - before + 22).rem_euclid(360) as usize / 45].into();
        }
        intersection["location"] = json!(location);
        let mut step = totals(street);
        step["name"] = self.roads.name(street[0].edge).unwrap_or_default().into();
        step["mode"] = "driving".into();
        step["driving_side"] = json!(self.options.driving_side);
        step["geometry"] = self.geometry(street);
        step["maneuver"] = maneuver;
        step["intersections"] = json!([intersection]);
        step
    }
}
