//! What is usual: times by local hours, of fares and of free cabs, and where a trip will go.

use serde_json::{Value, json};

use crate::lab::Lab;
use crate::sketch::{Sketch, lon_lat};

const HOUR: i64 = 3600;
const WEEK: i64 = 168 * HOUR;
/// Midnight in UTC before a Monday in January, and one in July.
const WINTER: i64 = 1_736_121_600;
const SUMMER: i64 = WINTER + 26 * WEEK;

/// Gives the ids of three edges in a row.
fn street() -> (Lab, Vec<String>) {
    let mut map = Sketch::default();
    map.town((0, 0), 4);
    (map.load(""), map.edges(&[(0, 0), (100, 0), (200, 0), (300, 0)]))
}

/// Each is a start, the seconds on each edge, and whether it is a fare. There are ten of each.
fn learn(lab: &Lab, edges: &[String], kinds: &[(i64, u32, Option<bool>)]) {
    let mut lines = String::new();
    for ((start, seconds, occupied), copy) in kinds.iter().flat_map(|kind| (0..10).map(move |copy| (kind, copy))) {
        let id = format!("{start}-{seconds}-{copy}");
        let trip = json!({"id": id, "start": start + copy, "edges": edges, "edge_seconds": [seconds, seconds, seconds], "occupied": occupied});
        lines += &format!("{trip}\n");
    }
    lab.write("trips.jsonl", lines);
    lab.ask(0, "ingest trips.jsonl");
}

fn seconds(lab: &Lab, edges: &[String], options: &str) -> f64 {
    let route = lab.get(0, &format!("/v1/predict/route?edges={}&steps=1&{options}", edges[0]));
    route["routes"][0]["seconds"].as_f64().unwrap()
}

#[test]
fn rush_hour_follows_the_clocks_of_the_clusters_time_zone() {
    let (lab, edges) = street();
    let mut kinds = Vec::new();
    // Eight o'clock in Los Angeles is 16 in UTC in winter, and 15 in summer.
    for eight in [WINTER + 16 * HOUR, SUMMER + 15 * HOUR] {
        for (week, hours_off) in (0..4).flat_map(|week| (-3..=3).map(move |hours_off| (week, hours_off))) {
            kinds.push((eight + week * WEEK + hours_off * HOUR, if hours_off == 0 { 60 } else { 20 }, None));
        }
    }
    learn(&lab, &edges, &kinds);
    let at = |time: i64| seconds(&lab, &edges, &format!("at={time}"));
    assert!(at(WINTER + 16 * HOUR) < 45.0);
    assert!(lab.said(&lab.at(0, "cluster set timezone Mars"), false).contains("not a time zone"));
    lab.ask(0, "cluster set timezone america/los_angeles");
    lab.kill(0);
    lab.start(0);
    lab.settle(0, 1);
    assert_eq!(lab.get(0, "/v1/status")["timezone"], "America/Los_Angeles");
    assert!(at(WINTER + 16 * HOUR) > 55.0 && at(SUMMER + 15 * HOUR) > 55.0 && at(WINTER + 15 * HOUR) < 25.0);
    let edge = lab.get(0, &format!("/v1/edges/{}", edges[1]));
    let slowest = |name: &str| (0..168).max_by_key(|&hour| edge[name][hour].as_f64().unwrap().to_bits()).unwrap() % 24;
    assert!(slowest("seconds_by_local_hour") == 8 && [15, 16].contains(&slowest("seconds_by_hour")));
    let trips = |zone: &str| lab.ask(0, &format!("export trips --to 2025-01-06T09:00 {zone}")).lines().count();
    assert_eq!([trips("--timezone cluster"), trips("")], [40, 0]);
}

#[test]
fn one_bad_day_hardly_moves_the_usual_but_a_slow_hour_of_every_week_does() {
    let (lab, edges) = street();
    let kind = |day: i64| (WINTER + (24 * day + 8) * HOUR, if day == 9 || day % 7 == 4 { 60 } else { 20 }, None);
    learn(&lab, &edges, &Vec::from_iter((0..21).map(kind)));
    let [wednesday, friday] = [23, 25].map(|day| seconds(&lab, &edges, &format!("at={}", kind(day).0)));
    assert!(wednesday < 23.0 && friday > 55.0, "{wednesday} {friday}");
}

#[test]
fn a_drive_to_a_place_is_timed_from_fares_and_a_free_cab_from_free_ones() {
    let (lab, edges) = street();
    learn(&lab, &edges, &[(WINTER, 40, Some(false)), (WINTER + WEEK, 40, Some(false))]);
    assert!((seconds(&lab, &edges, "") - 40.0).abs() < 4.0);
    learn(&lab, &edges, &[(WINTER, 10, Some(true)), (WINTER + WEEK, 10, Some(true))]);
    let bound = format!("to_edge={}&occupied=false", edges[2]);
    let [fare, bound, free] = ["occupied=true", &bound, "occupied=false"].map(|options| seconds(&lab, &edges, options));
    assert!(fare < 12.0 && bound == fare && (free - 40.0).abs() < 4.0, "{fare} {bound} {free}");
    assert_eq!(lab.get(0, &format!("/v1/edges/{}", edges[1]))["timed_trips"], 40);
}

#[test]
fn a_trip_that_has_not_begun_goes_where_the_vehicle_goes_from_there_on_such_a_day() {
    let mut map = Sketch::default();
    map.town((0, 0), 12);
    let lab = map.load("");
    let east = map.edges(&Vec::from_iter((0..12).map(|at| (100 * at, 0))));
    let north = map.edges(&Vec::from_iter((0..12).map(|at| (0, 100 * at))));
    let morning = |day: i64| WINTER + (24 * day + 8) * HOUR;
    let trip = |(day, vehicle): (i64, &str)| {
        let edges = if (day % 7 < 5) == (vehicle == "ana") { &east } else { &north };
        json!({"id": day, "vehicle": vehicle, "start": morning(day), "edges": edges, "edge_seconds": vec![10; 11]})
    };
    let trips = (0..42).flat_map(|day| [(day, "ana"), (day, "bo")]).map(trip);
    lab.post(0, "/v1/trips", json!({"trips": Vec::from_iter(trips)}));
    lab.post(0, "/v1/settle", json!({}));
    let [lon, lat] = lon_lat((20, 5));
    let asked = |kind: &str, vehicle: &str, day: i64| {
        lab.get(0, &format!("/v1/predict/{kind}?from_lat={lat}&from_lon={lon}&vehicle={vehicle}&at={}", morning(day)))
    };
    for (vehicle, day, way) in [("ana", 43, &east), ("ana", 47, &north), ("bo", 43, &north)] {
        let first = asked("destination", vehicle, day)["destinations"][0].take();
        assert!(first["edge"] == way[10] && first["probability"].as_f64() > Some(0.7), "{first}");
        assert!((90.0..150.0).contains(&first["seconds"].as_f64().unwrap()), "{first}");
    }
    assert_eq!(asked("route", "ana", 43)["routes"][0]["edges"], json!(east));
    for wrong in [
        format!("?from_lat={lat}&from_lon={lon}"),
        format!("/route?from_lat={lat}"),
        "/route?from_lat=5&from_lon=5".into(),
    ] {
        assert_eq!(lab.call(0, "GET", &format!("/v1/predict{wrong}"), &Value::Null).0, 422, "{wrong}");
    }
}
