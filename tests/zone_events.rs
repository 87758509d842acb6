//! The vehicle stream's events for crossing a zone's border.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::lab::Lab;

/// They meet at longitude 1.
const SQUARES: &str = "name;wkt\nwest;POLYGON ((0 0, 1 0, 1 1, 0 1))\neast;POLYGON ((1 0, 2 0, 2 1, 1 1))\n";

fn with_squares(nodes: usize) -> Lab {
    let lab = Lab::of(nodes, "");
    lab.write("squares.csv", SQUARES);
    lab.ask(0, "zones load squares squares.csv");
    lab
}

/// The named events, with their data.
fn listen(lab: &Lab, node: usize, query: &str) -> impl Iterator<Item = (String, Value)> + use<> {
    let config = ureq::Agent::config_builder().proxy(None).timeout_global(Some(std::time::Duration::from_secs(90)));
    let response = ureq::Agent::from(config.build()).get(lab.url(node, &format!("/v1/vehicles/stream?{query}"))).call();
    let mut lines = BufReader::new(response.unwrap().into_body().into_reader()).lines().map(Result::unwrap);
    std::iter::from_fn(move || {
        let name = lines.find_map(|line| line.strip_prefix("event: ").map(String::from))?;
        Some((name, serde_json::from_str(lines.next()?.strip_prefix("data: ")?).unwrap()))
    })
}

/// Ten seconds after the one before, and so many metres east of the border.
fn fix(vehicle: &str, number: usize, metres: f64) -> Value {
    json!({"vehicle": vehicle, "time": 1_700_000_000 + 10 * number, "lat": 0.5, "lon": 1.0 + metres / 111_195.0})
}

#[test]
fn each_crossing_is_told_once_on_any_node_even_within_one_request() {
    let lab = with_squares(2);
    let of_set = listen(&lab, 1, "zones=squares");
    let of_east = listen(&lab, 0, "zones=squares&zone=east").filter(|(name, _)| name != "gone");
    let places = [&[-200.0][..], &[8.0, -9.0].repeat(10), &[150.0], &[-150.0; 20]].concat();
    let fixes: Vec<Value> = places.iter().enumerate().map(|(number, &metres)| fix("a", number, metres)).collect();
    lab.post(0, "/v1/fixes", json!({"fixes": fixes}));
    lab.post(0, "/v1/fixes", json!({"fixes": fixes}));
    lab.post(0, "/v1/fixes", json!({"fixes": [fix("a", 50, 300.0)]}));
    let told =
        |(name, data): (String, Value)| format!("{name} {} {}", data["zone"], &data["time"].as_str().unwrap()[14..19]);
    let expected = [
        r#"left "west" 16:50"#,
        r#"entered "east" 16:50"#,
        r#"left "east" 17:00"#,
        r#"entered "west" 17:00"#,
        r#"left "west" 21:40"#,
        r#"entered "east" 21:40"#,
    ];
    assert_eq!(of_set.take(6).map(told).collect::<Vec<_>>(), expected);
    assert_eq!(of_east.take(3).map(told).collect::<Vec<_>>(), [expected[1], expected[2], expected[5]]);
}

#[test]
fn a_reader_that_falls_behind_is_told_that_it_missed_events() {
    let lab = with_squares(1);
    let mut events = listen(&lab, 0, "zones=squares");
    for number in 0..8 {
        let metres = [-200.0, 200.0][number % 2];
        let fixes: Vec<Value> = (0..20_000).map(|vehicle| fix(&vehicle.to_string(), number, metres)).collect();
        lab.post(0, "/v1/fixes", json!({"fixes": fixes}));
    }
    assert!(events.any(|(name, _)| name == "missed"));
}
