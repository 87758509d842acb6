//! Closed roads.

use serde_json::{Value, json};

use crate::lab::{Lab, wait_until};
use crate::sketch::{Sketch, Spot, coordinates, lon_lat, metres, now};

const ENDS: [Spot; 2] = [(50, 0), (450, 0)];

fn square((east, north): Spot, half: i32) -> Value {
    let corners =
        [(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)].map(|(x, y)| lon_lat((east + x * half, north + y * half)));
    json!({"type": "Polygon", "coordinates": [corners]})
}

fn metres_on(lab: &Lab, node: usize, options: &str) -> i64 {
    let answer = lab.get(node, &format!("/route/v1/car/{}?{options}", coordinates(&ENDS)));
    answer["routes"][0]["distance"].as_f64().unwrap().round() as i64
}

#[test]
fn every_node_avoids_a_closure_through_a_restart_until_it_ends() {
    let mut map = Sketch::default();
    let street = "highway=residential";
    map.way(&[(0, 0), (200, 0), (300, 0), (500, 0)], street).way(&[(200, 0), (200, 100), (300, 100), (300, 0)], street);
    let lab = map.load_on(3, "");
    let until = now() + 3600;
    let closure = json!({"edges": [map.edge((200, 0), (300, 0))], "until": until});
    assert_eq!(lab.call(1, "PUT", "/v1/closures/works", &closure).0, 200);
    assert_eq!([0, 1, 2].map(|node| metres_on(&lab, node, "")), [600; 3]);
    assert_eq!(metres(&lab, &ENDS, ""), Some(600));
    assert_eq!(metres(&lab, &[ENDS[1], ENDS[0]], ""), Some(400));
    assert_eq!(metres_on(&lab, 0, &format!("at={until}")), 400);
    let matched = lab.get(0, &format!("/match/v1/car/{}", coordinates(&[(50, 0), (250, 0), (450, 0)])));
    assert_eq!(matched["matchings"][0]["distance"].as_f64().unwrap().round(), 400.0);

    (0..3).for_each(|node| lab.kill(node));
    (0..3).for_each(|node| lab.start(node));
    lab.settle(2, 3);
    assert_eq!(metres_on(&lab, 2, ""), 600);
    assert_eq!(lab.get(2, "/v1/closures")["closures"][0]["id"], "works");
    assert_eq!(lab.call(2, "DELETE", "/v1/closures/works", &Value::Null).0, 204);
    assert_eq!(metres_on(&lab, 0, ""), 400);

    lab.call(0, "PUT", "/v1/closures/parade", &json!({"geometry": square((250, 0), 10), "until": now() + 4}));
    assert_eq!(metres(&lab, &[ENDS[1], ENDS[0]], ""), Some(600));
    wait_until("it is over", || metres_on(&lab, 1, "") == 400);
    assert_eq!(lab.get(1, "/v1/closures"), json!({"closures": []}));
}

#[test]
fn a_closed_area_can_be_left_but_not_entered_and_no_predicted_route_crosses_it() {
    let mut map = Sketch::default();
    map.town((0, 0), 8);
    let lab = map.load("");
    let straight = map.edges(&[(0, 300), (100, 300), (200, 300), (300, 300), (400, 300)]);
    let round = map.edges(&[(0, 300), (100, 300), (100, 400), (100, 500), (100, 600)]);
    let trips = (0..10).map(|id| json!({"id": id, "edges": if id < 8 { &straight } else { &round }}));
    lab.post(0, "/v1/trips?wait=true", json!({"trips": Vec::from_iter(trips)}));
    let predicted = || lab.get(0, &format!("/v1/predict/route?edges={}", straight[0]))["routes"][0]["edges"].take();
    assert_eq!(predicted(), json!(straight[1..]));
    lab.call(0, "PUT", "/v1/closures/fair", &json!({"geometry": square((350, 350), 170)}));
    assert_eq!(predicted(), json!(round[1..]));
    assert_eq!(metres(&lab, &[(350, 300), (650, 300)], ""), Some(300));
    assert_eq!(metres(&lab, &[(650, 300), (350, 300)], ""), None);

    let refused = [
        (json!({}), "give edges"),
        (json!({"edges": ["1_999"]}), "no edge"),
        (json!({"geometry": square((9000, 0), 10)}), "no road"),
        (json!({"geometry": {"type": "Point", "coordinates": [9, 0]}}), "no polygons"),
        (json!({"edges": round, "from": 2_000_000_000, "until": 1_900_000_000}), "after from"),
    ];
    for (closure, cause) in refused {
        let (status, problem) = lab.call(0, "PUT", "/v1/closures/bad", &closure);
        assert!(status == 422 && problem["detail"].as_str().unwrap().contains(cause), "{problem}");
    }
}
