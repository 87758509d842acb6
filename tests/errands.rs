//! A vehicle's stored destination, and its events.

use serde_json::{Value, json};

use crate::events::{Reader, words};
use crate::lab::Lab;
use crate::sketch::{Sketch, Spot, fix, lon_lat, now};

fn town(nodes: usize) -> Lab {
    Sketch::default().town((0, 0), 16).load_on(nodes, "")
}

fn send_to(lab: &Lab, vehicle: &str, spot: Spot, due: Option<i64>) -> (u16, Value) {
    let [lon, lat] = lon_lat(spot);
    lab.call(0, "PUT", &format!("/v1/vehicles/{vehicle}/destination"), &json!({"lat": lat, "lon": lon, "due": due}))
}

#[test]
fn a_destination_is_on_every_card_survives_a_restart_and_is_late_and_reached_once() {
    let lab = town(3);
    let now = now();
    let post = |fixes: &[Value]| lab.post(0, "/v1/fixes", json!({"fixes": fixes}));
    post(&[fix("slow", now - 100, (50, 0)), fix("early", now - 100, (50, 0))]);
    for (vehicle, due) in [("slow", now + 20), ("slow", now + 20), ("early", now + 3000)] {
        assert_eq!(send_to(&lab, vehicle, (1450, 0), Some(due)).0, 200);
    }
    assert_eq!(send_to(&lab, "slow", (50_000, 0), None).1["code"], "off_map");
    let mut reader = Reader::default();
    let late = reader.take(&lab, 1, 1);
    assert_eq!((words(&late), &late[0]["vehicle"]), (vec!["late".into()], &json!("slow")));
    let card = lab.get(2, "/v1/vehicles/early");
    assert_eq!((&card["arrived"], &card["destination"]["late"]), (&json!(false), &json!(false)));
    assert_eq!(card["route"]["edges"].as_array().unwrap().len(), 14);
    for node in [1, 2] {
        lab.kill(node);
        lab.start(node);
        lab.settle(0, 3);
    }
    post(&[fix("slow", now - 50, (750, 0)), fix("slow", now - 5, (1445, 0)), fix("slow", now, (1500, 0))]);
    assert_eq!(words(&reader.take(&lab, 2, 1)), ["arrived"]);
    assert_eq!(lab.call(1, "DELETE", "/v1/vehicles/early/destination", &Value::Null).0, 204);
    assert!(lab.get(2, "/v1/vehicles/early")["destination"].is_null());
    assert_eq!(words(&Reader::default().take(&lab, 0, 2)), ["late", "arrived"]);
}

#[test]
fn a_way_round_the_town_is_a_detour_and_the_next_street_is_not() {
    let lab = town(1);
    let start = now() - 600;
    let spot = |vehicle: &str, step: i32| match vehicle {
        "round" => (100, 50 + 100 * step.min(14)),
        _ => (150 + 50 * step.min(14), 100),
    };
    let mut reader = Reader::default();
    let mut events = Vec::new();
    let mut step = 0;
    crate::lab::wait_until("a detour is told", || {
        let fixes = ["round", "near"].map(|vehicle| fix(vehicle, start + 15 * i64::from(step), spot(vehicle, step)));
        lab.post(0, "/v1/fixes", json!({"fixes": fixes}));
        if step == 0 {
            ["round", "near"].into_iter().for_each(|vehicle| _ = send_to(&lab, vehicle, (1050, 0), None));
        }
        step += 1;
        std::thread::sleep(std::time::Duration::from_millis(200));
        events = reader.take(&lab, 0, 0);
        !events.is_empty()
    });
    assert_eq!((words(&events), &events[0]["vehicle"]), (vec!["detour".into()], &json!("round")));
    assert!((950..1100).contains(&events[0]["usual_distance"].as_u64().unwrap()), "{}", events[0]);
}

#[test]
fn fares_have_their_usual_distance_and_those_that_cannot_be_real_are_marked() {
    let lab = town(1);
    let row = |second: i64, east: i32, occupied: u8| {
        let [lon, lat] = lon_lat((east, 0));
        format!("cab,{},{lat},{lon},{occupied}\n", 1_700_000_000 + second)
    };
    let rows = [(0, 50, 0), (10, 50, 1), (130, 1050, 0), (140, 1050, 1), (145, 50, 0), (200, 50, 1), (90_000, 250, 0)];
    lab.write("cab.csv", "vehicle,time,lat,lon,occupied\n".to_owned() + &rows.map(|(a, b, c)| row(a, b, c)).concat());
    lab.ask(0, "ingest cab.csv");
    let fares = lab.get(0, "/v1/fleet/fares");
    assert_eq!(json!([0, 1, 2].map(|fare| &fares[fare]["unreal"])), json!([null, "too_fast", "too_long"]));
    assert_eq!(fares[0]["usual_distance_km"], 1);
    let report = &lab.get(0, "/v1/fleet/report")[0];
    assert_eq!([&report["fares"], &report["unreal_fares"]], [3, 2]);
}
