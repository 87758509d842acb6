//! `backup` and `restore`.

use serde_json::{Value, json};

use crate::lab::{Lab, ROOT, wait_until};

/// All that a restore must bring back, as text.
fn state(lab: &Lab) -> Vec<String> {
    let status = lab.get(0, "/v1/status");
    let settings = ["order", "model", "timezone", "keep_days", "kept_from", "roads_version"].map(|name| &status[name]);
    let routes =
        ["/v1/counts/checksum", "/v1/closures", "/v1/fleet/report?by=zone&zones=districts", "/v1/export/trips"];
    routes.iter().map(|route| lab.get(0, route).to_string()).chain([json!(settings).to_string()]).collect()
}

fn restore(lab: &Lab, file: &std::path::Path, succeeds: bool) -> String {
    lab.said(&lab.at(0, &format!("restore {}", file.display())), succeeds)
}

#[test]
fn a_backup_with_a_node_down_comes_back_whole_in_a_cluster_of_another_size() {
    let source = Lab::in_city(3, "--order 3");
    for words in ["ingest traces.csv", "zones load districts districts.geojson", "cluster set timezone Asia/Kolkata"] {
        source.ask(0, words);
    }
    source.post(0, "/v1/forget", json!({"vehicles": ["taxi-2"]}));
    let edge = &source.get(0, "/v1/edges?lat=40.005&lon=-29.995")["id"];
    assert_eq!(source.call(0, "PUT", "/v1/closures/works", &json!({"edges": [edge]})).0, 200);
    source.kill(2);
    source.post(1, "/v1/trips", json!({"trips": [{"id": "last", "edges": ["a", "b"]}]}));
    source.ask(0, "backup all.backup");
    source.post(0, "/v1/settle", json!({}));
    let target = Lab::of(2, "--replicas 1");
    for _ in 0..2 {
        restore(&target, &source.path("all.backup"), true);
        assert_eq!(state(&target), state(&source));
    }
    let said = target.said(&target.at(0, &format!("ingest {}", source.path("traces.csv").display())), true);
    assert!(said.contains(r#""taxi-2" was forgotten"#), "{said}");
}

#[test]
fn a_damaged_file_another_map_and_a_loss_of_fixes_are_refused() {
    let source = Lab::in_city(1, "--order 2");
    source.ask(0, "ingest traces.csv");
    source.post(0, "/v1/forget", json!({"vehicles": ["taxi-2"]}));
    source.ask(0, "backup all.backup");
    let whole = std::fs::read(source.path("all.backup")).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() - 100] ^= 1;
    let target = Lab::of(1, "");
    let newer = b"wayahead backup 2\n";
    for (bytes, cause) in [
        (&flipped[..], "damaged"),
        (&whole[..whole.len() - 17], "cut off"),
        (b"a,b\n", "not a backup"),
        (newer, "later release"),
    ] {
        target.write("bad", bytes);
        assert!(restore(&target, &target.path("bad"), false).contains(cause), "{cause}");
    }
    target.post(0, "/v1/fixes", json!({"fixes": [{"vehicle": "taxi-2", "time": 1000, "lat": 1, "lon": 1}]}));
    assert!(restore(&target, &source.path("all.backup"), false).contains("would erase"));
    target.run("city . --side 8 --taxis 1 --commuters 0 --drives 1");
    target.ask(0, "roads load roads.osm");
    assert!(restore(&target, &source.path("all.backup"), false).contains("another map"));
    let status = target.get(0, "/v1/status");
    assert_eq!([&status["order"], &status["nodes"][0]["fixes"]], [8, 1]);
}

/// The file is never written again. It is of a small synthetic city.
#[test]
fn a_backup_of_version_1_is_restored() {
    let lab = Lab::of(1, "");
    let said = restore(&lab, format!("{ROOT}/tests/fixtures/version-1.backup").as_ref(), true);
    assert!(said.contains("restored 101 fixes and given trips"), "{said}");
    let status = lab.get(0, "/v1/status");
    assert_eq!(json!([status["order"], status["timezone"]]), json!([3, "Asia/Kolkata"]));
    assert_eq!(lab.get(0, "/v1/closures")["closures"][0]["id"], "works");
    assert!(lab.get(0, "/v1/fleet/report?by=zone&zones=districts").as_array().unwrap().len() > 1);
    let trips = lab.ask(0, "export trips");
    assert!(trips.contains(r#""edges":["a","b"]"#), "{trips}");
    wait_until("the vehicle is shown", || lab.call(0, "GET", "/v1/vehicles/taxi-1", &Value::Null).0 == 200);
    assert_eq!(lab.get(0, "/v1/vehicles/taxi-1")["destination"]["lat"], 40.003);
    let refused = lab.post(0, "/v1/fixes", json!({"fixes": [{"vehicle": "gone", "time": 1000, "lat": 1, "lon": 1}]}));
    assert_ne!(refused["rejected"][0], Value::Null);
}
