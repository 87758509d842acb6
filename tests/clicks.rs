//! What the page asks of a node: a trip through clicks, and streets as people write them.

use serde_json::{Value, json};

use crate::lab::Lab;
use crate::sketch::{Sketch, Spot, lon_lat};

fn through(lab: &Lab, spots: &[Spot]) -> Value {
    let point = |&spot: &Spot| json!({"lon": lon_lat(spot)[0], "lat": lon_lat(spot)[1]});
    lab.post(0, "/v1/predict/through", json!({"points": Vec::from_iter(spots.iter().map(point))}))["edges"].take()
}

#[test]
fn clicks_on_either_side_of_a_divided_street_go_straight_along_it_and_stop_at_a_corner() {
    let row = |north: i32| Vec::from_iter((0..8).map(|at| (100 * at, north)));
    let westward: Vec<Spot> = row(24).into_iter().rev().collect();
    let mut map = Sketch::default();
    map.way(&row(0), "highway=primary oneway=yes").way(&westward, "highway=primary oneway=yes");
    for east in (0..8).map(|at| 100 * at) {
        map.way(&[(east, -100), (east, 0), (east, 24), (east, 124)], "highway=residential");
    }
    let lab = map.load("");
    for (first, second) in [(0, 0), (0, 24), (24, 0), (24, 24)] {
        assert_eq!(through(&lab, &[(150, first), (450, second)]), json!(map.edges(&row(0)[1..=5])), "{first} {second}");
        assert_eq!(
            through(&lab, &[(450, first), (150, second)]),
            json!(map.edges(&westward[2..=6])),
            "{first} {second}"
        );
    }
    assert_eq!(through(&lab, &[(150, 0), (406, -3)]), json!(map.edges(&row(0)[1..=4])));
}

#[test]
fn a_street_is_found_as_people_write_it() {
    let names =
        ["Geary&#32;Boulevard", "Market&#32;Street", "23rd&#32;Street", "3rd&#32;Street", "O'Farrell&#32;Street"];
    let mut map = Sketch::default();
    for (north, name) in (0..).step_by(100).zip(names) {
        map.way(&[(0, north), (100, north)], &format!("highway=residential name={name}"));
    }
    let lab = map.load("");
    let found = |typed: &str| {
        let streets = lab.get(0, &format!("/v1/streets?name={typed}"));
        Vec::from_iter(streets["streets"].as_array().unwrap().iter().map(|street| street["name"].clone()))
    };
    for (typed, name) in [
        ("Geary+Blvd", "Geary Boulevard"),
        ("Market+St.", "Market Street"),
        ("arke", "Market Street"),
        ("Third", "3rd Street"),
        ("ofarrell", "O'Farrell Street"),
    ] {
        assert_eq!(found(typed), [name], "{typed}");
    }
}
