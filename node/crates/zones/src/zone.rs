//! Named areas.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub type Position = [f64; 2];
/// Closed rings, the outer one first.
pub type Polygon = Vec<Vec<Position>>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Zone {
    pub id: String,
    pub properties: Map<String, Value>,
    pub polygons: Vec<Polygon>,
}

/// Stored as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ZoneSet {
    pub zones: Vec<Zone>,
}

/// Gives a hole to the last polygon that is around it. With none, it is a polygon of its own.
pub(crate) fn add_hole(polygons: &mut Vec<Polygon>, hole: Vec<Position>) {
    let around =
        |polygon: &&mut Polygon| hole.iter().take(3).all(|&at| crate::crossing::rings_cover(&polygon[..1], at));
    match polygons.iter_mut().rfind(around) {
        Some(polygon) => polygon.push(hole),
        None => polygons.push(vec![hole]),
    }
}

pub(crate) fn projected(system: &str) -> String {
    format!(
        "its coordinates are projected ({system}), not WGS84 degrees; \
         convert it first, as with: ogr2ogr -t_srs EPSG:4326 zones.geojson FILE"
    )
}

pub(crate) fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.trim_matches('\u{a0}').into(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

impl Zone {
    /// Fails where a vertex is not in degrees.
    pub fn check(&self) -> Result<(), String> {
        match self.vertices().find(|[x, y]| !(x.abs() <= 360.0 && y.abs() < 90.5)) {
            Some([x, y]) if x.abs() <= 90.0 && y.abs() <= 180.0 => {
                Err(format!("zone {:?} has a vertex at {x}, {y}; longitude must come before latitude", self.id))
            }
            Some([x, y]) => Err(projected(&format!("zone {:?} has a vertex at {x}, {y}", self.id))),
            None => Ok(()),
        }
    }

    /// A polygon that runs past 180 degrees east or west also covers the same places a full turn back.
    pub(crate) fn wrap(&mut self) {
        let beyond = self.polygons.iter().filter(|polygon| polygon[0].iter().any(|[x, _]| x.abs() > 180.5));
        for polygon in beyond.cloned().collect::<Vec<_>>() {
            let turn = if polygon[0].iter().any(|[x, _]| *x > 180.5) { -360.0 } else { 360.0 };
            let turned: Polygon =
                polygon.iter().map(|ring| ring.iter().map(|[x, y]| [x + turn, *y]).collect()).collect();
            if !self.polygons.contains(&turned) {
                self.polygons.push(turned);
            }
        }
    }

    /// Whether an edge spans more than half of the globe, and so was probably meant to cross the antimeridian.
    pub fn goes_the_long_way(&self) -> bool {
        let is_long = |[[a, _], [b, _]]: &[Position; 2]| (a - b).abs() > 180.0 && a.abs().min(b.abs()) < 179.999;
        self.polygons.iter().flatten().any(|ring| ring.array_windows().any(is_long))
    }

    /// Closes open rings, and drops repeated vertices and empty rings.
    pub fn new(properties: Map<String, Value>, mut polygons: Vec<Polygon>) -> Self {
        for polygon in &mut polygons {
            polygon.retain(|ring| !ring.is_empty());
            for ring in polygon {
                ring.push(ring[0]);
                ring.dedup();
            }
        }
        polygons.retain(|polygon| !polygon.is_empty());
        Self { id: String::new(), properties, polygons }
    }

    /// Whether a ring passes through one vertex twice.
    pub fn touches_itself(&self) -> bool {
        self.polygons.iter().flatten().any(|ring| {
            let mut vertices: Vec<_> = ring.iter().skip(1).map(|vertex| vertex.map(f64::to_bits)).collect();
            vertices.sort_unstable();
            vertices.array_windows().any(|[a, b]| a == b)
        })
    }

    pub fn vertices(&self) -> impl Iterator<Item = &Position> {
        self.polygons.iter().flatten().flatten()
    }
}

impl ZoneSet {
    /// The first zone that has each zone's id: features that share an id are one zone.
    pub fn namesakes(&self) -> Vec<u32> {
        let mut first = std::collections::HashMap::new();
        self.zones.iter().zip(0..).map(|(zone, at)| *first.entry(&zone.id).or_insert(at)).collect()
    }

    /// One feature on each line.
    pub fn to_geojson(&self) -> String {
        let feature = |zone: &Zone| {
            let geometry = match &zone.polygons[..] {
                [polygon] => json!({"type": "Polygon", "coordinates": polygon}),
                polygons => json!({"type": "MultiPolygon", "coordinates": polygons}),
            };
            json!({"type": "Feature", "id": zone.id, "properties": zone.properties, "geometry": geometry}).to_string()
        };
        let features: Vec<_> = self.zones.iter().map(feature).collect();
        format!("{{\"type\":\"FeatureCollection\",\"features\":[\n{}\n]}}\n", features.join(",\n"))
    }
}

/// The lowest and the highest corner.
pub(crate) fn extent<'a>(points: impl IntoIterator<Item = &'a Position>) -> [Position; 2] {
    points.into_iter().fold([[f64::MAX; 2], [f64::MIN; 2]], |[low, high], &[x, y]| {
        [[low[0].min(x), low[1].min(y)], [high[0].max(x), high[1].max(y)]]
    })
}
