//! Small synthetic maps, drawn in metres east and north of one point.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::lab::Lab;

pub type Spot = (i32, i32);

pub fn lon_lat((east, north): Spot) -> [f64; 2] {
    const DEGREES_A_METRE: f64 = 1.0 / 111_195.08;
    [9.0 + f64::from(east) * DEGREES_A_METRE, f64::from(north) * DEGREES_A_METRE]
}

/// As in one of OSRM's URLs.
pub fn coordinates(spots: &[Spot]) -> String {
    let pair = |&spot: &Spot| format!("{:.7},{:.7}", lon_lat(spot)[0], lon_lat(spot)[1]);
    Vec::from_iter(spots.iter().map(pair)).join(";")
}

fn tags(text: &str) -> String {
    let pairs = text.split(' ').filter_map(|tag| tag.split_once('='));
    pairs.map(|(key, value)| format!(r#"<tag k="{key}" v="{value}"/>"#)).collect()
}

#[derive(Default)]
pub struct Sketch {
    /// Each node's id and tags.
    nodes: BTreeMap<Spot, (usize, String)>,
    /// Ways, whose ids count from 1, and then relations.
    elements: Vec<String>,
}

impl Sketch {
    pub fn node(&mut self, spot: Spot, text: &str) -> usize {
        let id = self.nodes.len() + 1;
        self.nodes.entry(spot).or_insert((id, tags(text))).0
    }

    pub fn way(&mut self, spots: &[Spot], text: &str) -> &mut Self {
        let nodes: String = spots.iter().map(|&spot| format!(r#"<nd ref="{}"/>"#, self.node(spot, ""))).collect();
        self.elements.push(format!(r#"<way id="{}">{nodes}{}</way>"#, self.elements.len() + 1, tags(text)));
        self
    }

    /// Residential streets, 100 m apart.
    pub fn town(&mut self, (west, south): Spot, side: i32) -> &mut Self {
        for line in 0..side {
            let row: Vec<Spot> = (0..side).map(|at| (west + 100 * at, south + 100 * line)).collect();
            let column: Vec<Spot> = (0..side).map(|at| (west + 100 * line, south + 100 * at)).collect();
            self.way(&row, "highway=residential").way(&column, "highway=residential");
        }
        self
    }

    pub fn ban(&mut self, [from, via, to]: [usize; 3]) {
        let member = |(id, role)| format!(r#"<member type="way" ref="{id}" role="{role}"/>"#);
        let members = [(from, "from"), (via, "via"), (to, "to")].map(member).concat();
        let tags = tags("type=restriction restriction=no_u_turn");
        self.elements.push(format!(r#"<relation id="1">{members}{tags}</relation>"#));
    }

    /// The id of a straight edge.
    pub fn edge(&self, from: Spot, to: Spot) -> String {
        format!("{}_{}", self.nodes[&from].0, self.nodes[&to].0)
    }

    /// One node with these flags, and this map.
    pub fn load(&self, flags: &str) -> Lab {
        self.load_on(1, flags)
    }

    /// The ids of the edges from each spot to the next.
    pub fn edges(&self, spots: &[Spot]) -> Vec<String> {
        spots.array_windows().map(|&[from, to]| self.edge(from, to)).collect()
    }

    pub fn load_on(&self, nodes: usize, flags: &str) -> Lab {
        let node = |(&spot, (id, tags)): (&Spot, &(usize, String))| {
            let [lon, lat] = lon_lat(spot);
            format!(r#"<node id="{id}" lat="{lat:.7}" lon="{lon:.7}">{tags}</node>"#)
        };
        let lab = Lab::of(nodes, flags);
        lab.write(
            "roads.osm",
            format!("<osm>{}{}</osm>", String::from_iter(self.nodes.iter().map(node)), self.elements.concat()),
        );
        lab.ask(0, "roads load roads.osm");
        lab
    }
}

/// In Unix seconds.
pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() as i64
}

/// As it is posted.
pub fn fix(vehicle: &str, second: i64, spot: Spot) -> Value {
    let [lon, lat] = lon_lat(spot);
    json!({"vehicle": vehicle, "time": second, "lat": lat, "lon": lon})
}

/// An answer of one of OSRM's services, or its failure.
pub fn osrm(lab: &Lab, service: &str, spots: &[Spot], options: &str) -> Value {
    lab.call(0, "GET", &format!("/{service}/v1/car/{}?{options}", coordinates(spots)), &Value::Null).1
}

/// The length of the route to the nearest 10 m, which is the same by either preference and in a table.
pub fn metres(lab: &Lab, spots: &[Spot], options: &str) -> Option<i64> {
    let mut lengths = Vec::new();
    for prefer in ["likeliest", "fastest"] {
        let options = format!("prefer={prefer}&{options}");
        let route = osrm(lab, "route", spots, &options);
        assert!(route["code"] == "Ok" || route["code"] == "NoRoute", "{route}");
        lengths.push(route["routes"][0]["distance"].as_f64());
        if spots.len() == 2 {
            lengths.push(
                osrm(lab, "table", spots, &format!("annotations=distance&{options}"))["distances"][0][1].as_f64(),
            );
        }
    }
    let rounded: Vec<_> =
        lengths.iter().map(|length| length.map(|length| (length / 10.0).round() as i64 * 10)).collect();
    assert!(rounded.iter().all(|length| *length == rounded[0]), "{spots:?}: {lengths:?}");
    rounded[0]
}
