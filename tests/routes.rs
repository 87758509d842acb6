//! Where places are put on the roads, and what a route may suggest.

use serde_json::{Value, json};

use crate::lab::{Lab, wait_until};
use crate::sketch::{Sketch, Spot, lon_lat, metres, now, osrm};

const STREET: &str = "highway=residential";

/// A main road that bends 200 m north, and a straight short cut of 600 m with these tags.
fn short_cut(tags: &str) -> Sketch {
    let mut map = Sketch::default();
    map.way(&[(-600, 0), (0, 0), (0, 200), (600, 200), (600, 0), (1200, 0)], STREET).way(&[(0, 0), (600, 0)], tags);
    map
}

const ACROSS: [Spot; 2] = [(-100, 0), (700, 0)];

fn learn(lab: &Lab, edges: &[String], seconds: &[u32], trips: usize) {
    let trip = |id: usize| json!({"id": format!("{id}-{}", edges[1]), "edges": edges, "edge_seconds": seconds});
    lab.post(0, "/v1/trips?wait=true", json!({"trips": Vec::from_iter((0..trips).map(trip))}));
}

/// A free cab has just driven through these spots, ten seconds apart.
fn report(lab: &Lab, spots: &[Spot]) {
    let now = now() as usize;
    let fix = |(at, &spot): (usize, &Spot)| {
        let [lon, lat] = lon_lat(spot);
        json!({"vehicle": "cab", "time": now - 10 * (spots.len() - at), "lat": lat, "lon": lon, "occupied": false})
    };
    lab.post(0, "/v1/fixes?wait=true", json!({"fixes": Vec::from_iter(spots.iter().enumerate().map(fix))}));
    wait_until("the cab is on an edge", || lab.get(0, "/v1/vehicles")["vehicles"][0]["edge"].is_string());
}

/// By the nearest vehicles, and by the cab's own card.
fn seconds_of_cab(lab: &Lab, to: Spot) -> [Option<f64>; 2] {
    let [lon, lat] = lon_lat(to);
    let nearest = lab.get(0, &format!("/v1/vehicles/nearest?by=time&lat={lat}&lon={lon}"));
    let (_, card) = lab.call(0, "GET", &format!("/v1/vehicles/cab?to_lat={lat}&to_lon={lon}"), &Value::Null);
    [nearest["vehicles"][0]["seconds"].as_f64(), card["route"]["seconds"].as_f64()]
}

#[test]
fn two_towns_across_a_river_each_work_alone_and_a_scrap_is_passed_over() {
    let mut map = Sketch::default();
    map.town((0, 0), 12).town((1200, 0), 5).way(&[(30, -40), (70, -40)], "highway=service");
    map.way(&[(1100, 100), (1200, 100)], "highway=primary impassable=yes");
    let lab = map.load("");
    assert_eq!(metres(&lab, &[(1050, 0), (1250, 0)], ""), None);
    assert_eq!(metres(&lab, &[(1250, 0), (1550, 0)], ""), Some(300));
    assert_eq!(metres(&lab, &[(450, 0), (50, -38)], ""), Some(400));
    let moved =
        |options| osrm(&lab, "nearest", &[(50, -38)], options)["waypoints"][0]["distance"].as_f64().unwrap().round();
    assert_eq!(["", "snapping=any", "radiuses=10"].map(moved), [38.0, 2.0, 2.0]);
    report(&lab, &[(750, 0), (650, 0), (550, 0), (450, 0)]);
    assert!(seconds_of_cab(&lab, (50, -38)).iter().all(|seconds| (30.0..70.0).contains(&seconds.unwrap())));
    assert_eq!(seconds_of_cab(&lab, (1250, 0)), [None; 2]);
}

#[test]
fn a_place_is_not_put_in_a_tunnel_or_behind_a_gate() {
    let mut map = Sketch::default();
    map.node((250, -50), "barrier=gate access=private");
    map.node((400, -50), "barrier=gate locked=yes");
    map.town((0, 0), 6).way(&[(0, 0), (100, 100)], "highway=primary tunnel=yes");
    map.way(&[(200, 0), (250, -50), (250, -400)], STREET).way(&[(400, 0), (400, -50), (400, -200)], STREET);
    let lab = map.load("");
    let moved =
        |spot, options| osrm(&lab, "nearest", &[spot], options)["waypoints"][0]["distance"].as_f64().unwrap().round();
    assert_eq!([moved((30, 30), ""), moved((30, 30), "bearings=45,10")], [30.0, 0.0]);
    assert_eq!([moved((250, -390), ""), moved((400, -30), ""), moved((400, -70), "")], [340.0, 0.0, 70.0]);
    assert_eq!(metres(&lab, &[(400, -30), (400, 250)], ""), Some(280));
}

#[test]
fn a_cab_at_the_door_is_not_sent_round_the_block() {
    let mut map = Sketch::default();
    map.way(&[(0, 0), (500, 0), (1000, 0), (1000, 24), (500, 24), (0, 24), (0, 0)], "highway=primary oneway=yes");
    map.way(&[(500, 24), (500, 200)], STREET).way(&[(1000, 0), (1100, 0)], STREET);
    let lab = map.load("");
    assert_eq!(metres(&lab, &[(100, 0), (300, 14)], ""), Some(200));
    assert_eq!(metres(&lab, &[(100, 0), (300, 24)], ""), Some(1620));
    assert_eq!(metres(&lab, &[(100, 0), (90, 0)], ""), Some(0));
    report(&lab, &[(100, 0), (200, 0), (300, 0), (400, 22)]);
    assert_eq!(seconds_of_cab(&lab, (400, 22)), [Some(0.0); 2]);
    assert!(seconds_of_cab(&lab, (50, 0)).iter().all(|seconds| *seconds > Some(60.0)), "it has passed there");
}

#[test]
fn a_stop_is_approached_on_the_side_of_the_curb_and_settings_give_the_defaults() {
    let mut map = Sketch::default();
    map.way(&[(0, 0), (500, 0)], STREET);
    let lab = map.load("");
    let spots = [(100, -8), (400, 8)];
    let by = |approaches: &str| metres(&lab, &spots, &format!("approaches={approaches}"));
    assert_eq!([by(";"), by("curb;curb"), by("curb;opposite")], [Some(300), Some(500), Some(300)]);
    assert_eq!(osrm(&lab, "route", &spots, "")["routes"][0]["weight_name"], "routability");
    lab.kill(0);
    lab.write("left.toml", "driving_side = 'left'\nprefer = 'fastest'\n");
    lab.start_with(0, "--config left.toml");
    lab.settle(0, 1);
    assert_eq!([by("opposite;curb"), by("opposite;opposite")], [Some(300), Some(500)]);
    assert_eq!(osrm(&lab, "route", &spots, "")["routes"][0]["weight_name"], "duration");
}

#[test]
fn a_reserved_road_is_for_the_ends_until_trips_drive_through_it() {
    for tags in ["highway=residential access=destination", "highway=service service=parking_aisle maxspeed=30"] {
        let map = short_cut(tags);
        let lab = map.load("");
        assert_eq!(metres(&lab, &ACROSS, ""), Some(1200));
        assert_eq!(metres(&lab, &[(-100, 0), (500, 0)], ""), Some(600));
        assert_eq!(metres(&lab, &[(100, 0), (700, 0)], ""), Some(600));
        let edges =
            [(-600, 0), (0, 0), (600, 0), (1200, 0)].array_windows().map(|[a, b]| map.edge(*a, *b)).collect::<Vec<_>>();
        learn(&lab, &edges[1..], &[70; 2], 3);
        assert_eq!(metres(&lab, &ACROSS, ""), Some(1200), "trips that began on it did not drive through");
        learn(&lab, &edges, &[70; 3], 3);
        assert_eq!(metres(&lab, &ACROSS, ""), Some(800));
    }
}

#[test]
fn no_route_passes_a_locked_gate_or_a_closed_way_though_a_trace_may() {
    let mut gated = Sketch::default();
    gated.node((300, 0), "barrier=gate locked=yes");
    gated
        .way(&[(-600, 0), (0, 0), (0, 200), (600, 200), (600, 0), (1200, 0)], STREET)
        .way(&[(0, 0), (300, 0), (600, 0)], STREET);
    let lab = gated.load("");
    assert_eq!(metres(&lab, &[(200, 0), (400, 0)], ""), Some(1400));
    report(&lab, &[(-100, 0), (0, 0), (100, 0), (200, 0)]);
    assert_eq!(seconds_of_cab(&lab, (200, 0)), [Some(0.0); 2]);
    assert!(seconds_of_cab(&lab, (700, 0)).iter().all(|seconds| *seconds > Some(140.0)));
    for map in [
        gated,
        short_cut("highway=service service=emergency_access maxspeed=50"),
        short_cut("highway=primary impassable=yes"),
    ] {
        let lab = map.load("");
        assert_eq!(metres(&lab, &ACROSS, ""), Some(1200));
        let trace: Vec<Spot> = (-1..8).map(|at| (100 * at, 0)).collect();
        assert_eq!(osrm(&lab, "match", &trace, "")["matchings"][0]["distance"].as_f64().map(f64::round), Some(800.0));
    }
}

#[test]
fn a_waypoint_does_not_lift_a_restriction() {
    let mut map = Sketch::default();
    let one_way = "highway=primary oneway=yes";
    map.way(&[(0, 0), (300, 0)], one_way).way(&[(300, 0), (300, 40)], STREET).way(&[(300, 40), (0, 40)], one_way);
    map.way(&[(300, 0), (900, 0), (900, 40), (300, 40)], one_way).way(&[(0, 40), (0, 0)], one_way).ban([1, 2, 3]);
    let lab = map.load("");
    assert_eq!(metres(&lab, &[(100, 0), (100, 40)], ""), Some(1640));
    for options in ["", "continue_straight=false"] {
        assert!(metres(&lab, &[(100, 0), (300, 20), (100, 40)], options) > Some(1640));
    }
}

#[test]
fn excluded_roads_are_avoided_and_void_options_are_named() {
    let lab = short_cut("highway=motorway toll=yes").load("");
    let without = |classes: &str| metres(&lab, &ACROSS, &format!("exclude={classes}"));
    assert_eq!(["ferry", "motorway", "toll"].map(without), [Some(800), Some(1200), Some(1200)]);
    assert_eq!(
        osrm(&lab, "nearest", &[(300, 0)], "exclude=toll")["waypoints"][0]["distance"].as_f64().map(f64::round),
        Some(200.0)
    );
    assert_eq!(osrm(&lab, "route", &ACROSS, "exclude=hills")["code"], "InvalidValue");
    let trace = [(-500, 0), (-400, 0), (900, 0), (1000, 0)];
    assert_eq!(osrm(&lab, "match", &trace, "exclude=toll")["ignored"], json!(["exclude"]));
    assert_eq!(osrm(&lab, "match", &trace, "timestamps=0;10;9000;9010&waypoints=0;3")["code"], "NoMatch");
}

#[test]
fn every_failure_of_osrms_services_has_a_message() {
    let lab = Lab::of(1, "");
    let failure = osrm(&lab, "route", &ACROSS, "");
    assert!(failure["code"] == "no_roads" && failure["message"].is_string(), "{failure}");
    lab.kill(0);
    lab.write("tokens.toml", "[tokens]\nadmin = 'sixteen-characters'\n");
    lab.start_with(0, "--config tokens.toml");
    let failure = osrm(&lab, "table", &ACROSS, "");
    assert!(failure["status"] == 401 && failure["message"] == failure["detail"], "{failure}");
}

#[test]
fn speeds_follow_the_direction_the_kind_of_road_and_enough_trips() {
    let mut map = Sketch::default();
    map.way(&[(0, 0), (1000, 0)], "highway=primary maxspeed=DE:rural maxspeed:backward=50");
    map.way(&[(1000, 0), (2000, 0)], "highway=motorway_link").way(&[(2000, 0), (2500, 0), (3000, 0)], STREET);
    map.way(&[(3000, 0), (4000, 0)], STREET);
    let lab = map.load("");
    let street = format!("{}_{}", map.edge((2000, 0), (2500, 0)), map.node((3000, 0), ""));
    let edges = [map.edge((0, 0), (1000, 0)), map.edge((1000, 0), (0, 0)), map.edge((1000, 0), (2000, 0)), street];
    let speed =
        |edge: &String| (3600.0 / lab.get(0, &format!("/v1/edges/{edge}"))["seconds"].as_f64().unwrap()).round();
    assert_eq!(edges.each_ref().map(speed), [100.0, 50.0, 45.0, 30.0]);
    assert_eq!(lab.ask(0, "export speeds"), "");

    let trip = [edges[2].clone(), edges[3].clone(), map.edge((3000, 0), (4000, 0))];
    learn(&lab, &trip, &[80, 4, 120], 1);
    assert!((40.0..60.0).contains(&speed(&edges[3])), "{}", speed(&edges[3]));
    learn(&lab, &trip, &[80, 4, 120], 200);
    assert_eq!(speed(&edges[3]), 130.0);
    let [from, middle, to] = [2000, 2500, 3000].map(|east| map.node((east, 0), ""));
    for at in ["", "--at 2026-03-02T08:00Z"] {
        assert_eq!(lab.ask(0, &format!("export speeds {at}")), format!("{from},{middle},130\n{middle},{to},130\n"));
    }
}

#[test]
fn the_fastest_way_is_not_the_one_that_drivers_take() {
    let map = short_cut(STREET);
    let lab = map.load("");
    let edges =
        [(-600, 0), (0, 0), (600, 0), (1200, 0)].array_windows().map(|[a, b]| map.edge(*a, *b)).collect::<Vec<_>>();
    learn(&lab, &edges, &[70, 400, 70], 60);
    for (prefer, takes_short_cut) in [("likeliest", true), ("fastest", false)] {
        let route = &osrm(&lab, "route", &[(-100, 0), (1100, 0)], &format!("prefer={prefer}"))["routes"][0];
        assert_eq!(route["distance"].as_f64() < Some(1300.0), takes_short_cut, "{route}");
        let query = format!("/v1/predict/route?edges={}&to_edge={}&prefer={prefer}", edges[0], edges[2]);
        assert_eq!(lab.get(0, &query)["routes"][0]["edges"][0] == edges[1], takes_short_cut);
    }
}
