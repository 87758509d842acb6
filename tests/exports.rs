//! Fixes, trips and edges going out, and coming back in.

use serde_json::{Value, json};

use crate::lab::{Lab, json_lines};

const FORMATS: [&str; 4] = ["csv", "jsonl", "geojson", "parquet"];

fn learned_city(nodes: usize, flags: &str) -> Lab {
    let lab = Lab::in_city(nodes, flags);
    lab.write("traces.csv", lab.read("traces.csv").replace("taxi-1,", "=taxi,"));
    lab.ask(0, "ingest traces.csv");
    lab
}

/// The counts and the fleet report of a fresh node that has ingested one file.
fn after_ingest(lab: &Lab, file: &str) -> (Value, String) {
    let fresh = Lab::of(1, "");
    fresh.ask(0, &format!("roads load {}", lab.path("roads.osm").display()));
    fresh.ask(0, &format!("ingest --strict {}", lab.path(file).display()));
    (fresh.get(0, "/v1/counts/checksum"), fresh.ask(0, "fleet report --by vehicle"))
}

#[test]
fn exported_fixes_and_trips_teach_a_fresh_node_the_same_in_every_format() {
    let lab = learned_city(3, "--replicas 2");
    let report = lab.ask(0, "fleet report --by vehicle");
    lab.kill(2);
    for format in FORMATS {
        lab.ask(1, &format!("export fixes --output fixes.{format}"));
        assert_eq!(after_ingest(&lab, &format!("fixes.{format}")), (lab.get(0, "/v1/counts/checksum"), report.clone()));
    }
    lab.start(2);
    lab.settle(0, 3);
    lab.post(
        0,
        "/v1/trips?wait=true",
        json!({"trips": [{"id": 7, "edges": ["-x", "y"]}, {"id": "8", "vehicle": 5, "edges": ["y"]}]}),
    );
    for format in FORMATS {
        lab.ask(1, &format!("export trips --output trips.{format}"));
        assert_eq!(after_ingest(&lab, &format!("trips.{format}")).0, lab.get(0, "/v1/counts/checksum"), "{format}");
    }
}

#[test]
fn trips_match_the_track_and_the_export_agree() {
    let lab = learned_city(2, "--replicas 1");
    let fields = ["vehicle", "trip", "start", "end", "edges", "edge_seconds", "occupied"];
    let essentials = |trips: &[Value]| -> Vec<Value> {
        let of_taxi = trips.iter().filter(|trip| trip["vehicle"] == "taxi-2");
        of_taxi.map(|trip| json!([fields.map(|field| &trip[field]), trip["length"].as_f64()])).collect()
    };
    let matched = json_lines(&lab.run("match --roads roads.osm traces.csv"));
    assert_eq!(essentials(&json_lines(&lab.ask(1, "export trips"))), essentials(&matched));
    let track = lab.get(1, "/v1/vehicles/taxi-2/track");
    assert_eq!(essentials(track["trips"].as_array().unwrap()), essentials(&matched));
    assert_eq!(track["trips"][0]["geometry"]["type"], "LineString");
    assert_eq!(track["fixes"].as_array().unwrap().len(), lab.read("traces.csv").matches("taxi-2,").count());
    let third = &track["trips"][2];
    assert!(lab.run("trips traces.csv").contains(&format!(",drive,{}\n", third["trip"].as_str().unwrap())));

    let [from, to] = [&third["start"], &track["trips"][3]["start"]].map(|time| time.as_str().unwrap());
    let part = lab.get(0, &format!("/v1/vehicle/track?id=taxi-2&from={from}&to={to}"));
    assert_eq!((&part["trips"], &part["fixes"][0]["time"]), (&json!([third]), &third["start"]));
    let edges = json_lines(&lab.ask(0, &format!("export edges --format jsonl --only taxi-2 --from {from} --to {to}")));
    assert_eq!(
        edges.iter().map(|edge| edge["count"].as_u64().unwrap()).sum::<u64>(),
        third["edges"].as_array().unwrap().len() as u64
    );
    assert_eq!(lab.call(0, "GET", "/v1/vehicles/nobody/track", &Value::Null).0, 404);
}

#[test]
fn edges_have_the_models_counts_and_times() {
    let lab = learned_city(2, "--replicas 1");
    let counts = lab.counts(0);
    let collection: Value = serde_json::from_str(&lab.ask(1, "export edges")).unwrap();
    let edges = collection["features"].as_array().unwrap();
    assert_eq!(lab.get(0, "/v1/roads")["edges"], edges.len());
    for edge in edges.iter().map(|feature| &feature["properties"]) {
        assert_eq!(edge["count"], *counts.get(&json!([[], edge["edge"]]).to_string()).unwrap_or(&0));
    }
    let timed = edges.iter().find(|feature| feature["properties"]["timed_trips"] != 0).unwrap();
    let asked = lab.get(0, &format!("/v1/edges/{}", timed["properties"]["edge"].as_str().unwrap()));
    assert_eq!(
        [&timed["geometry"], &timed["properties"]["seconds_by_hour"]],
        [&asked["geometry"], &asked["seconds_by_hour"]]
    );
}

#[test]
fn an_export_that_cannot_be_whole_fails_and_leaves_no_file() {
    let lab = learned_city(2, "--replicas 1");
    assert!(lab.said(&lab.at(0, "export fixes --output fixes.csv.gz"), false).contains("--format"));
    lab.kill(1);
    assert!(lab.said(&lab.at(0, "export fixes --output fixes.csv"), false).contains("n1"));
    assert!(!lab.path("fixes.csv").exists());
}
