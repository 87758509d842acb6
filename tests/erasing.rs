//! `forget` and `keep-days` erase what they are asked to, and nothing by accident.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::lab::Lab;

const DAY: i64 = 86_400;

fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() as i64
}

fn fix(vehicle: &str, time: i64) -> Value {
    json!({"vehicle": vehicle, "time": time, "lat": 1, "lon": 1})
}

#[test]
fn a_route_that_erases_refuses_what_it_does_not_know_and_a_query_names_it() {
    let lab = Lab::of(1, "");
    lab.post(0, "/v1/fixes?unknown=1", json!({"fixes": [fix("a", 1000)], "unknown": 1}));
    let refused = [
        ("POST", "/v1/forget", json!({"vehicles": ["a"], "only_if": "old"})),
        ("POST", "/v1/forget?only_if=old", json!({"vehicles": ["a"]})),
        ("PATCH", "/v1/cluster", json!({"keep_days": 1, "only_if": "old"})),
        ("PATCH", "/v1/cluster?only_if=old", json!({"keep_days": 1})),
        ("DELETE", "/v1/nodes/n0?only_if=old", Value::Null),
        ("DELETE", "/v1/zones/districts?only_if=old", Value::Null),
    ];
    for (method, path, body) in refused {
        let (status, problem) = lab.call(0, method, path, &body);
        assert!(status == 422 && problem["detail"].as_str().unwrap().contains("only_if"), "{path}: {problem}");
    }
    for before in [Value::Null, json!(""), json!({})] {
        assert_eq!(lab.call(0, "POST", "/v1/forget", &json!({"vehicles": ["a"], "before": before})).0, 422, "{before}");
    }
    assert_eq!(lab.figures(0, "fixes"), [1]);
    for path in ["/v1/predict", "/v1/predict/route", "/v1/predict/destination"] {
        assert_eq!(lab.get(0, &format!("{path}?edges=a&tpo=3"))["ignored"], json!(["tpo"]));
        assert_eq!(lab.post(0, path, json!({"edges": ["a"], "tpo": 3}))["ignored"], json!(["tpo"]));
        assert_eq!(lab.get(0, &format!("{path}?edges=a&top=3")).get("ignored"), None);
    }
    assert_eq!(
        lab.post(0, "/v1/predict/batch", json!({"queries": [{"tpo": 3}]}))["results"][0]["ignored"],
        json!(["tpo"])
    );
    let report =
        ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build()).get(lab.url(0, "/v1/fleet/report?form=x"));
    assert_eq!(report.call().unwrap().headers()["x-ignored"], "form");
}

#[test]
fn every_way_in_refuses_the_future() {
    let lab = Lab::of(1, "");
    let ahead = now() + 2 * 3600;
    let trip = json!({"id": "1", "vehicle": "a", "edges": ["x", "y"], "start": ahead});
    lab.write_fixes("fixes.csv", [&fix("a", ahead)]);
    lab.write("trips.jsonl", trip.to_string());
    for file in ["fixes.csv", "trips.jsonl"] {
        let said = lab.said(&lab.at(0, &format!("ingest --without-roads {file}")), false);
        assert!(said.contains("error: nothing was stored: time more than an hour in the future"), "{said}");
    }
    let receipts = [
        lab.post(0, "/v1/fixes", json!({"fixes": [fix("a", ahead)]})),
        lab.post(0, "/v1/trips", json!({"trips": [trip]})),
        lab.get(0, &format!("/v1/osmand?id=a&lat=1&lon=1&timestamp={ahead}")),
    ];
    assert!(receipts.iter().all(|receipt| receipt["rejected"][0]["reason"].as_str().unwrap().contains("future")));
    assert_eq!(lab.metric(0, r#"wayahead_rejected_fixes_total{cause="time more than an hour in the future"}"#), 5.0);
    assert_eq!(lab.figures(0, "vehicles"), [0]);
}

#[test]
fn an_ingest_that_stores_nothing_fails_with_the_cause() {
    let lab = Lab::of(1, "");
    lab.write("null-island.csv", "vehicle,time,lat,lon\na,1700000000,0,0\n");
    assert!(lab.said(&lab.at(0, "ingest --without-roads null-island.csv"), false).contains("0,0"));
    lab.write_fixes("a.csv", [&fix("a", 1000)]);
    lab.ask(0, "forget a");
    assert!(
        lab.said(&lab.at(0, "ingest --without-roads a.csv"), false)
            .contains("nothing was stored: the vehicle was forgotten")
    );
}

/// The synthetic city's fixes, moved so that the fixes in their middle fall on the midnight two days ago.
fn fixes_around_a_midnight(lab: &Lab) -> (Vec<Value>, i64) {
    let midnight = (now() / DAY - 2) * DAY;
    let mut fixes = lab.fixes("traces.csv");
    for trace in fixes.chunk_by_mut(|a, b| a["vehicle"] == b["vehicle"]) {
        let shift = midnight - trace[trace.len() / 2]["time"].as_i64().unwrap();
        trace.iter_mut().for_each(|fix| fix["time"] = (fix["time"].as_i64().unwrap() + shift).into());
    }
    fixes.retain(|fix| fix["time"].as_i64().unwrap() < now());
    (fixes, midnight)
}

#[test]
fn keep_days_erases_older_days_everywhere_and_learns_what_remains_of_a_trip() {
    let lab = Lab::in_city(3, "--order 3");
    let (fixes, midnight) = fixes_around_a_midnight(&lab);
    let kept: Vec<_> = fixes.iter().filter(|fix| fix["time"].as_i64().unwrap() >= midnight).collect();
    let lost = fixes.len() - kept.len();
    lab.write_fixes("all.csv", &fixes);
    lab.write_fixes("kept.csv", kept.iter().copied());
    lab.ask(0, "ingest all.csv");
    assert!(lab.ask(1, "cluster set keep-days 2 --dry-run").contains(&format!(" {lost} fixes")));
    lab.assert_exact(0, "all.csv", 3);
    lab.kill(2);
    lab.ask(1, "cluster set keep-days 2");
    lab.assert_exact(0, "kept.csv", 3);
    lab.ask(1, "cluster set keep-days 0");
    lab.start(2);
    assert!(lab.said(&lab.at(0, "ingest all.csv"), true).contains(&format!("skipped {lost}: older than")));
    lab.settle(2, 3);
    assert_eq!(lab.figures(2, "fixes"), [kept.len() as u64; 3]);
    assert_eq!(lab.metric(2, "wayahead_erased_total"), lost as f64);
    lab.kill(0);
    lab.assert_exact(2, "kept.csv", 3);
    lab.post(1, "/v1/trips?wait=true", json!({"trips": [{"id": "no time", "edges": ["x", "y"]}]}));
    lab.ask(1, "cluster set keep-days 1");
    assert_eq!(lab.get(1, "/v1/predict?edges=x")["next"][0]["edge"], "y");
}

#[test]
fn forget_before_erases_only_a_vehicles_earlier_fixes() {
    let lab = Lab::in_city(1, "--order 3");
    let (fixes, midnight) = fixes_around_a_midnight(&lab);
    let is_kept = |fix: &&Value| fix["vehicle"] != "taxi-3" || fix["time"].as_i64().unwrap() >= midnight + 60;
    lab.write_fixes("all.csv", &fixes);
    lab.write_fixes("kept.csv", fixes.iter().filter(is_kept));
    lab.ask(0, "ingest all.csv");
    let lost = fixes.len() - fixes.iter().filter(is_kept).count();
    let forget = format!("forget taxi-3 --before {}", midnight + 60);
    assert!(lab.ask(0, &format!("{forget} --dry-run")).contains(&format!(" {lost} fixes of 1 vehicles")));
    lab.assert_exact(0, "all.csv", 3);
    lab.ask(0, &forget);
    lab.assert_exact(0, "kept.csv", 3);
    assert!(lab.said(&lab.at(0, "forget taxi-3 --before 2099-01-01"), false).contains("future"));
}
