//! Whole routes, known destinations, times by the hour, and the live fleet's near future.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::lab::{Lab, json_lines, wait_until};

/// A Monday, at midnight UTC.
const MONDAY: i64 = 1_700_438_400;
const HOUR: i64 = 3600;

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is no list"))
}

#[test]
fn a_route_is_whole_or_says_that_it_is_not() {
    let lab = Lab::of(1, "");
    let edges: Vec<String> = (0..80).map(|edge| format!("e{edge}")).collect();
    let trips: Vec<Value> = (0..5).map(|id| json!({"id": id.to_string(), "edges": edges})).collect();
    lab.post(0, "/v1/trips?wait=true", json!({"trips": trips}));
    for (query, length, is_complete) in [
        ("", 50, false),
        ("&steps=1000", 79, true),
        ("&method=ppm-c", 50, false),
        ("&to_edge=e70", 70, true),
        ("&to_edge=e70&steps=3", 3, false),
    ] {
        let route = &lab.get(0, &format!("/v1/predict/route?edges=e0{query}"))["routes"][0];
        assert_eq!((list(&route["edges"]).len(), &route["complete"]), (length, &json!(is_complete)), "{query}");
    }
}

#[test]
fn the_hour_and_the_destination_decide_with_no_roads() {
    let lab = Lab::of(3, "--replicas 1");
    let mut trips = Vec::new();
    for day in 0..40 {
        for (hour, edges, seconds) in
            [(8, ["home", "a", "b", "work", "desk"], 30), (23, ["home", "a", "b", "bar", "stool"], 10)]
        {
            let start = MONDAY + (24 * day + hour) * HOUR;
            trips.push(json!({"id": start.to_string(), "vehicle": "jo", "start": start, "edges": edges, "edge_seconds": vec![seconds; 5]}));
        }
    }
    lab.post(0, "/v1/trips", json!({"trips": trips}));
    lab.post(0, "/v1/settle", json!({}));
    for (node, hour, turn, end, seconds) in [(1, 8, "work", "desk", 90.0), (2, 23, "bar", "stool", 30.0)] {
        let query = format!("edges=home,a,b&vehicle=jo&from_start=true&at={}", MONDAY + (24 * 42 + hour) * HOUR);
        assert_eq!(lab.get(node, &format!("/v1/predict?{query}"))["next"][0]["edge"], turn);
        assert_eq!(lab.get(node, &format!("/v1/predict/destination?{query}"))["destinations"][0]["edge"], end);
        let query = format!("edges=home&to_edge={turn}&at={}", MONDAY + hour * HOUR);
        let route = &lab.get(node, &format!("/v1/predict/route?{query}"))["routes"][0];
        assert!((number(&route["seconds"]) / seconds - 1.0).abs() < 0.15, "{route}");
        assert!(number(&route["seconds_low"]) <= number(&route["seconds"]), "{route}");
        assert!(number(&route["seconds"]) <= number(&route["seconds_high"]), "{route}");
        assert!(
            number(&lab.get(node, &format!("/v1/predict?edges=a,b&to_edge={end}"))["next"][0]["probability"]) > 0.9
        );
    }
    for (query, code) in
        [("edges=work&to_edge=home", "no_route"), ("edges=a&to_edge=moon", "off_map"), ("to_edge=a", "invalid")]
    {
        for path in ["/v1/predict", "/v1/predict/route", "/v1/predict/destination"] {
            let (status, problem) = lab.call(0, "GET", &format!("{path}?{query}"), &Value::Null);
            assert_eq!((status, &problem["code"]), (422, &json!(code)), "{path}?{query}");
        }
    }
}

fn end_of(lab: &Lab, edge: &Value) -> [f64; 2] {
    let line = &lab.get(0, &format!("/v1/edges/{}", edge.as_str().unwrap()))["geometry"]["coordinates"];
    let [.., before, end] = list(line) else { panic!("{line}") };
    [0, 1].map(|axis| 0.1 * number(&before[axis]) + 0.9 * number(&end[axis]))
}

#[test]
fn a_known_destination_is_reached_over_roads_that_nobody_has_driven() {
    let lab = Lab::in_city(1, "");
    for trip in json_lines(&lab.read("truth.jsonl")).iter().step_by(60) {
        let [first, .., last] = list(&trip["edges"]) else { continue };
        let route = &lab.post(0, "/v1/predict/route", json!({"edges": [first], "to_edge": last}))["routes"][0];
        let edges = [std::slice::from_ref(first), list(&route["edges"])].concat();
        assert_eq!(edges.last(), Some(last));
        for [edge, next] in edges.array_windows() {
            assert!(list(&lab.get(0, &format!("/v1/edges/{}", edge.as_str().unwrap()))["next"]).contains(next));
        }
        let next = lab.post(0, "/v1/predict", json!({"edges": [first], "to_edge": last}));
        assert!(list(&next["next"])[..2].iter().any(|next| next["edge"] == edges[1]), "{next}");
    }
    let (status, problem) =
        lab.call(0, "POST", "/v1/predict/route", &json!({"edges": ["1_2"], "to_lat": 5, "to_lon": 5}));
    assert_eq!((status, &problem["code"]), (422, &json!("off_map")));
}

#[test]
fn three_nodes_give_the_routes_and_times_that_evaluate_scores() {
    let lab = Lab::in_city(3, "--replicas 1");
    let evaluation: Value =
        serde_json::from_str(&lab.run("evaluate --json --roads roads.osm traces.csv --export split")).unwrap();
    lab.ask(0, "ingest split/training.jsonl");
    let test = json_lines(&lab.read("split/test.jsonl"));
    let score = |ask: &dyn Fn(usize, &Value) -> Value| -> Value {
        let lines = test.iter().enumerate().map(|(number, trip)| format!("{}\n", ask(number, trip)));
        lab.write("answers.jsonl", lines.collect::<String>());
        serde_json::from_str(&lab.run("evaluate --json --roads roads.osm traces.csv --predictions answers.jsonl"))
            .unwrap()
    };
    let route = |number: usize, trip: &Value, given: usize, mut query: Value| {
        let start = trip["start"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_millisecond();
        let elapsed: f64 = list(&trip["edge_seconds"])[..given].iter().map(self::number).sum();
        query["at"] = (start + (1000.0 * elapsed).round() as i64).into();
        query["edges"] = list(&trip["edges"])[..given].into();
        query["vehicle"] = trip["vehicle"].clone();
        let route = lab.post(number % 3, "/v1/predict/route", query)["routes"][0].take();
        json!({"id": trip["id"], "given": given, "edges": route["edges"].as_array().unwrap_or(&vec![]), "seconds": route["seconds"]})
    };
    let bound = score(&|number, trip| route(number, trip, 1, json!({"to_edge": list(&trip["edges"]).last()})));
    let known = &evaluation["destination_known"];
    assert_eq!(bound["route"]["f1"], known["likeliest"]["whole"]["f1"]);
    assert!((number(&bound["arrival_seconds"]["value"]) - number(&known["time_seconds"]["value"])).abs() < 0.05);
    let half = |trip: &Value| list(&trip["edges"]).len().div_ceil(2);
    let free = score(&|number, trip| route(number, trip, half(trip), json!({"from_start": true, "steps": 1000})));
    assert_eq!(free["route"]["f1"], list(&evaluation["methods"]).last().unwrap()["route"]["f1"]);

    let edge = lab.get(1, &format!("/v1/edges/{}", test[0]["edges"][2].as_str().unwrap()));
    assert!(number(&edge["timed_trips"]) > 0.0 && list(&edge["seconds_by_hour"]).len() == 168, "{edge}");
}

#[test]
fn osrm_routes_and_tables_agree_with_each_other_and_with_predictions() {
    let lab = Lab::in_city(1, "");
    lab.ask(0, "ingest traces.csv");
    let trips = json_lines(&lab.read("truth.jsonl"));
    let places: Vec<[f64; 2]> = trips.iter().step_by(18).map(|trip| end_of(&lab, &trip["edges"][1])).collect();
    let text = |places: &[[f64; 2]]| Vec::from_iter(places.iter().map(|[lon, lat]| format!("{lon},{lat}"))).join(";");
    let small = lab.get(0, &format!("/table/v1/car/{}?annotations=duration,distance&at={MONDAY}", text(&places[..4])));
    let large = lab.post(0, "/table/v1/car", json!({"coordinates": places, "annotations": ["duration"], "at": MONDAY}));
    assert!(places.len() > 30 && list(&large["durations"]).iter().flat_map(list).all(Value::is_number));
    for (from, to) in (0..4).flat_map(|from| (0..4).map(move |to| (from, to))) {
        let route =
            &lab.get(0, &format!("/route/v1/car/{}?at={MONDAY}", text(&[places[from], places[to]])))["routes"][0];
        assert!((number(&route["duration"]) - number(&small["durations"][from][to])).abs() < 0.11, "{route} {small}");
        assert!((number(&route["distance"]) - number(&small["distances"][from][to])).abs() < 0.11);
        assert!(
            (number(&large["durations"][from][to]) - number(&route["duration"])).abs()
                <= 0.3 * number(&route["duration"])
        );
    }
    let via = lab.get(0, &format!("/route/v1/car/{}?waypoints=0;2;3&steps=true&overview=by_legs", text(&places[..4])));
    assert_eq!([&via["waypoints"], &via["routes"][0]["legs"]].map(|all| list(all).len()), [3, 2]);
    assert!(via["routes"][0]["legs"][0]["geometry"].is_string());
    let nearest = lab.get(0, &format!("/nearest/v1/car/{}?number=3", text(&places[..1])));
    assert!(list(&nearest["waypoints"]).len() == 3 && number(&nearest["waypoints"][0]["distance"]) < 1.0);
    for (request, code) in [
        (format!("/match/v1/car/{}?waypoints=1;2", text(&places[..3])), "InvalidValue"),
        (format!("/match/v1/car/{}?waypoints=0;7", text(&places[..3])), "InvalidOptions"),
        (format!("/route/v1/car/{};5,5?radiuses=;100", text(&places[..1])), "NoSegment"),
    ] {
        let (status, failure) = lab.call(0, "GET", &request, &Value::Null);
        assert_eq!((status, &failure["code"]), (400, &json!(code)), "{request}");
    }

    let fixes = lab.fixes("traces.csv");
    let trace: Vec<_> = fixes[..6000].iter().map(|fix| [&fix["lon"], &fix["lat"]]).collect();
    let options =
        json!({"coordinates": trace, "alternatives": false, "continue_straight": "default", "overview": "false"});
    assert_eq!(list(&lab.post(0, "/match/v1/car", options)["tracepoints"]).len(), 6000);
    // A step due east begins with a question mark.
    let [lon, lat] = places[0];
    let line = polyline::encode_coordinates([[lon, lat], [lon + 0.002, lat]].map(Into::into), 5).unwrap();
    let escaped: String =
        line.bytes().map(|byte| if byte == b'?' { "?".into() } else { format!("%{byte:X}") }).collect();
    assert!(escaped.contains('?'));
    assert!(
        lab.get(0, &format!("/route/v1/car/polyline({escaped})?geometries=geojson"))["routes"][0]["geometry"]
            .is_object()
    );
}

/// Posts the fixes as a vehicle's, moved so that the last is of now.
fn post_live(lab: &Lab, vehicle: &str, fixes: &[Value], occupied: bool) {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() as i64;
    let shift = now - fixes[fixes.len() - 1]["time"].as_i64().unwrap();
    let moved = |fix: &Value| json!({"vehicle": vehicle, "time": fix["time"].as_i64().unwrap() + shift, "lat": fix["lat"], "lon": fix["lon"], "occupied": occupied});
    lab.post(0, "/v1/fixes", json!({"fixes": Vec::from_iter(fixes.iter().map(moved))}));
}

#[test]
fn a_live_vehicle_has_its_whole_trip_ahead_and_a_parked_one_has_none() {
    let lab = Lab::of(3, "--replicas 1");
    lab.run("city . --side 30 --taxis 0 --commuters 1 --drives 1 --interval 2");
    lab.ask(0, "roads load roads.osm");
    lab.ask(0, "zones load districts districts.geojson");
    let drive = lab.fixes("traces.csv");
    let truth = json_lines(&lab.read("truth.jsonl")).remove(0);
    let again = |id: usize| json!({"id": id.to_string(), "edges": truth["edges"]});
    lab.post(0, "/v1/trips?wait=true", json!({"trips": Vec::from_iter((0..9).map(again))}));
    let goal = &drive[drive.len() - 1];
    let parked: Vec<Value> =
        (0..20).map(|at| json!({"time": 30 * at, "lat": drive[0]["lat"], "lon": drive[0]["lon"]})).collect();
    post_live(&lab, "fare", &drive[..drive.len() / 2], true);
    post_live(&lab, "parked", &parked, false);
    wait_until("all nodes show them", || {
        (1..3).all(|node| list(&lab.get(node, "/v1/vehicles?free=true")["vehicles"]).len() == 1)
    });

    let fare = lab.get(1, "/v1/vehicles/fare");
    assert_eq!(list(&fare["route"]["edges"]).last(), list(&truth["edges"]).last());
    assert_eq!(Some(&fare["destinations"][0]["edge"]), list(&truth["edges"]).last());
    assert!(fare["route"]["complete"] == true && number(&fare["destinations"][0]["radius"]) <= 400.0, "{fare}");
    let still = lab.get(2, "/v1/vehicles/parked");
    assert!(still["route"].is_null() && still["destinations"] == json!([]), "{still}");
    let sent = lab.get(2, &format!("/v1/vehicle?id=parked&to_lat={}&to_lon={}", goal["lat"], goal["lon"]));
    assert!(number(&sent["route"]["seconds"]) > number(&fare["route"]["seconds"]));

    let nearest = |query: &str| {
        let found = lab.get(1, &format!("/v1/vehicles/nearest?lat={}&lon={}&{query}", goal["lat"], goal["lon"]));
        Vec::from_iter(list(&found["vehicles"]).iter().map(|found| found["vehicle"].as_str().unwrap().to_owned()))
            .join(" ")
    };
    assert_eq!(["by=time", "in=1", "in=3600"].map(nearest), ["parked", "", "fare parked"]);
    let forecast = lab.get(2, "/v1/fleet/forecast?zones=districts&in=600");
    let sum = |name: &str| list(&forecast).iter().map(|zone| number(&zone[name])).sum::<f64>();
    assert!(sum("free_now") == 1.0 && (0.5..2.0).contains(&sum("free_then")), "{forecast}");
}
