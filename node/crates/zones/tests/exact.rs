//! The index against geo's exact predicate, and what decomposing must keep.

use geo::{Area, Intersects, LineString};
use wayahead_zones::{FilterRefine, Index, Lookup, Polygon, Position, Zone, ZoneSet, decompose, parse};

/// Vertices lie on a binary grid, so that many fall on each other's edges and on cell borders.
fn star(rng: &mut fastrand::Rng, centre: Position, radii: std::ops::Range<f64>, grid: f64) -> Vec<Position> {
    let corners = rng.usize(8..120);
    let corner = |at: usize| {
        let (radius, (y, x)) = (
            radii.start + rng.f64() * (radii.end - radii.start),
            (at as f64 * std::f64::consts::TAU / corners as f64).sin_cos(),
        );
        [centre[0] + radius * x, centre[1] + radius * y].map(|degrees| (degrees * grid).round() / grid)
    };
    let mut ring: Vec<_> = (0..corners).map(corner).collect();
    if rng.bool() {
        ring.reverse();
    }
    ring
}

fn random_set(rng: &mut fastrand::Rng, grid: f64) -> ZoneSet {
    let mut polygon = || {
        let centre = [rng.i8(-6..6), rng.i8(-6..6)].map(f64::from);
        vec![star(rng, centre, 3.0..5.0, grid), star(rng, centre, 1.0..2.0, grid)]
    };
    let zone =
        |number: usize| Zone { id: number.to_string(), ..Zone::new(Default::default(), vec![polygon(), polygon()]) };
    ZoneSet { zones: (0..4).map(zone).collect() }
}

fn as_geo(polygon: &Polygon) -> geo::Polygon {
    geo::Polygon::new(polygon[0].clone().into(), polygon[1..].iter().cloned().map(LineString::from).collect())
}

fn found(lookup: &dyn Lookup, point: Position) -> Vec<u32> {
    let mut zones = Vec::new();
    lookup.find(point, &mut zones);
    zones
}

#[test]
fn the_index_equals_geo_on_vertices_edges_and_cell_borders() {
    for seed in 0..60 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let set = random_set(&mut rng, [64.0, 1024.0, 1e7][seed as usize % 3]);
        let (index, plain) = (Index::new(&set), FilterRefine::new(&set, None));
        let shapes: Vec<Vec<_>> = set.zones.iter().map(|zone| zone.polygons.iter().map(as_geo).collect()).collect();
        let edges = set.zones.iter().flat_map(|zone| zone.polygons.iter().flatten()).flat_map(|ring| ring.windows(2));
        let mut points: Vec<_> = edges
            .flat_map(|e| {
                [
                    e[0],
                    [0, 1].map(|i| (e[0][i] + e[1][i]) / 2.0),
                    [(e[0][0] + 1e-30).next_up(), e[0][1]],
                    [e[0][0], e[1][1]],
                ]
            })
            .collect();
        // Cells are counted from one step below the lowest vertex.
        let origin = [0, 1].map(|i| {
            (points.iter().map(|p| p[i]).fold(0.0, f64::min) * 4_194_304.0).floor() / 4_194_304.0 - 1.0 / 4_194_304.0
        });
        points.extend((0..2000).map(|_| origin.map(|low| low + f64::from(rng.u16(..768)) / 32.0)));
        let mut hits = Vec::new();
        points.extend([[-1e300, 0.0], [0.0, 90.0]]);
        for (&point, number) in points.iter().zip(7..) {
            let covers =
                |zone: &u32| shapes[*zone as usize].iter().any(|shape| shape.intersects(&geo::Point::from(point)));
            let expected: Vec<_> = (0..4).filter(covers).collect();
            hits.extend(expected.iter().map(|&zone| (number, zone)));
            assert_eq!(
                (found(&index, point), found(&plain, point)),
                (expected.clone(), expected),
                "seed {seed}, {point:?}"
            );
        }
        points.extend([[f64::NAN; 2], [0.0, f64::NAN], [f64::INFINITY, 0.0]]);
        assert_eq!(index.find_all(&points, 7), hits, "seed {seed}");
    }
}

#[test]
fn pieces_are_small_and_keep_the_area() {
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (polygon, most) = (
            random_set(&mut rng, [1024.0, 1e7][seed as usize % 2]).zones.remove(0).polygons.remove(0),
            rng.usize(10..60),
        );
        let pieces = decompose(&polygon, most);
        assert!(pieces.iter().all(|piece| piece.iter().map(Vec::len).sum::<usize>() < most), "seed {seed}");
        let area: f64 = pieces.iter().map(|piece| as_geo(piece).unsigned_area()).sum();
        assert!((area / as_geo(&polygon).unsigned_area() - 1.0).abs() < 1e-9, "seed {seed}");
    }
}

fn set(geometries: &[&str]) -> Result<ZoneSet, String> {
    let features: Vec<_> = geometries
        .iter()
        .map(|g| format!(r#"{{"type":"Feature","properties":{{"code":null}},"geometry":{g}}}"#))
        .collect();
    parse(format!(r#"{{"type":"FeatureCollection","features":[{}]}}"#, features.join(",")).as_bytes(), None)
}

#[test]
fn odd_polygons_are_read() {
    let unclosed_bow_tie = r#"{"type":"Polygon","coordinates":[[[0,0,9],[2,2,9],[2,0,9],[0,2,9]]]}"#;
    let over_the_antimeridian = r#"{"type":"MultiPolygon","coordinates":[[[[179,0],[180,0],[180,1],[179,1]]],[[[-180,0],[-179,0],[-179,1],[-180,1]]]]}"#;
    let index = Index::new(&set(&[unclosed_bow_tie, over_the_antimeridian, "null"]).unwrap());
    let points = [
        [0.2, 1.0],
        [1.0, 0.2],
        [180.0, 0.5],
        [-180.0, 0.5],
        [-179.5, 0.5],
        [90.0, 0.5],
        [f64::NAN, 0.5],
        [1e300, -1e300],
    ];
    assert_eq!(
        points.map(|point| found(&index, point)),
        [vec![0], vec![], vec![1], vec![1], vec![1], vec![], vec![], vec![]]
    );
    assert_eq!(index.self_intersecting(), [0]);
}

#[test]
fn feet_are_never_taken_for_degrees() {
    let feet = r#"{"type":"Polygon","coordinates":[[[913175,120121],[913176,120121],[913176,120122]]]}"#;
    assert!(set(&[feet]).unwrap_err().contains("ogr2ogr"));
}

#[test]
fn many_copies_of_one_polygon_keep_the_index_small() {
    let zone = |number: usize| Zone {
        id: number.to_string(),
        ..Zone::new(Default::default(), vec![vec![vec![[0.0, 0.0], [9.0, 1.0], [4.0, 8.0]]]])
    };
    let index = Index::new(&ZoneSet { zones: (0..500).map(zone).collect() });
    assert!(index.bytes() < 64 << 20 && found(&index, [4.0, 4.0]).len() == 500);
}
