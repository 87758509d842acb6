//! Other people's data; docs/development.md says which. REAL_DATA names its folder.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::lab::{Lab, ROOT, brute_force, json_lines, skip};

/// With the data linked as `data`, and the cab traces unpacked as `cabs`.
pub fn with_data(lab: Lab) -> Option<Lab> {
    static CABS: std::sync::OnceLock<PathBuf> = std::sync::OnceLock::new();
    let Ok(data) =
        std::env::var_os("REAL_DATA").map_or(Path::new(ROOT).join("../shared/data"), PathBuf::from).canonicalize()
    else {
        skip("there is no real data; REAL_DATA names its folder");
        return None;
    };
    let cabs = CABS.get_or_init(|| {
        assert!(
            lab.program(data.join("unpack"), "").arg(env!("CARGO_TARGET_TMPDIR")).output().unwrap().status.success()
        );
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("cabspotting")
    });
    [(&data, "data"), (cabs, "cabs")]
        .into_iter()
        .for_each(|(target, name)| std::os::unix::fs::symlink(target, lab.path(name)).unwrap());
    Some(lab)
}

fn share_matched(lab: &Lab, words: &str) -> f64 {
    let said = lab.said(&format!("match --roads {words}"), true);
    said.split("matched ")
        .nth(1)
        .and_then(|rest| rest.split('%').next()?.parse().ok())
        .unwrap_or_else(|| panic!("{said}"))
}

#[test]
fn real_cabs_go_through_three_nodes() {
    const CABS: &str = "cabs/new_abboip.txt cabs/new_abcoij.txt cabs/new_abdremlu.txt";
    let Some(lab) = with_data(Lab::of(3, "--order 2 --replicas 2")) else { return };
    lab.ask(0, "roads load data/roads/san-francisco.osm.pbf");
    lab.ask(1, &format!("ingest {CABS}"));
    assert!(
        lab.counts(2) == brute_force(&lab.run(&format!("match --roads data/roads/san-francisco.osm.pbf {CABS}")), 2)
    );
    assert!(share_matched(&lab, &format!("data/roads/san-francisco.osm.pbf --fares {CABS}")) > 90.0);
    let up_market_street = [(37.77925, -122.41405), (37.7812, -122.41155), (37.7832, -122.40905)];
    let points: Vec<_> = up_market_street.iter().map(|(lat, lon)| json!({"lat": lat, "lon": lon})).collect();
    assert!((0..3).all(|node| lab.post(node, "/v1/predict", json!({"points": points}))["next"][0]["name"].is_string()));
}

#[test]
fn fleet_totals_equal_the_published_baseline() {
    let Some(lab) = with_data(Lab::new("")) else { return };
    let report = |by: &str| -> Value {
        serde_json::from_str(
            &lab.run(&format!("fleet report cabs --by {by} --timezone America/Los_Angeles --format json")),
        )
        .unwrap()
    };
    let (total, hours) = (report("total")[0].clone(), report("hour"));
    assert_eq!(
        json!([total["fixes"], total["pickups"], total["dropoffs"], hours[22]["pickups"], hours[4]["pickups"]]),
        json!([11_219_955, 463_902, 463_863, 30_419, 5779])
    );
    assert_eq!(
        [total["distance_km"].as_f64().unwrap().round(), (total["occupancy"].as_f64().unwrap() * 1e4).round()],
        [4_146_279.0, 4348.0]
    );
}

#[test]
fn other_cities_formats_and_extracts() {
    let Some(lab) = with_data(Lab::new("")) else { return };
    assert!(share_matched(&lab, "data/roads/porto.osm.pbf data/porto/train_1500.csv") > 80.0);
    assert!(share_matched(&lab, "data/ground-truth/00/roads.osm.pbf data/ground-truth/00/track.csv") > 98.0);
    assert!(json_lines(&lab.run("match --roads data/roads/sf-mission.osm.gz cabs/new_abboip.txt")).len() > 20);
    assert!(lab.run("trips data/gpx --all").lines().count() > 5);
}

#[test]
fn real_zones() {
    let Some(lab) = with_data(Lab::new("")) else { return };
    lab.write("places.csv", "lat,lon\n40.758,-73.9855\n40.65,-73.95\n");
    assert_eq!(
        lab.run("zones join data/zones/nyc-boroughs.geojson.gz places.csv --count"),
        "zone,count\nBrooklyn,1\nManhattan,1\n"
    );
    assert_eq!(
        lab.run("zones join data/zones/world-states.geojson.gz places.csv --count --id adm1_code"),
        "zone,count\nUSA-3559,2\n"
    );
    assert!(lab.said("zones join data/zones/nyc-boroughs-epsg2263.zip places.csv", false).contains("Long_Island"));
    assert!(lab.said("zones join data/zones/sf-neighborhoods.geojson places.csv", true).contains("intersects itself"));
}
