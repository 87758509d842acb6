//! Joins on files and on the cluster.

use serde_json::{Value, json};

use crate::lab::Lab;

const SQUARES: &str = "code;wkt\n=west;POLYGON ((0 0, 1 0, 1 1, 0 1, 0 0))\neast;POLYGON ((1 0, 2 0, 2 1, 1 1))\n";
const POINTS: &str = "note,lat,lon\nborder,0.5,1\n@home,0.5,1.5\nlost,,\nsea,-5,5\n";
const JOINED: &str =
    "note,lat,lon,zone\nborder,0.5,1,'=west\nborder,0.5,1,east\n'@home,0.5,1.5,east\nlost,,,\nsea,-5,5,\n";

fn with_files(lab: Lab) -> Lab {
    lab.write("squares.csv", SQUARES);
    lab.write("points.csv", POINTS);
    lab
}

#[test]
fn every_row_is_kept_in_order_by_every_method() {
    let lab = with_files(Lab::new(""));
    for method in ["index", "decomposed", "filter-refine"] {
        assert_eq!(lab.run(&format!("zones join squares.csv points.csv --id code --method {method}")), JOINED);
    }
    let said = lab.said("zones join squares.csv points.csv --stats", true);
    assert!(said.contains("points.csv:4: no position"), "{said}");
    assert!(serde_json::from_str::<Value>(said.lines().last().unwrap()).unwrap()["join_seconds"].is_number());
    assert!(lab.said("zones join squares.csv points.csv --id name", false).contains("there are: code"));
    lab.write("sheet.csv", "\u{feff}Visits\r\n\r\nNote;LAT;Lon\r\nborder;0,5;1\r\n;;\r\nhome;0,5;1,5\r\n");
    assert_eq!(lab.run("zones join squares.csv sheet.csv --id code --count"), "zone,count\n'=west,1\neast,2\n");
}

#[test]
fn swapped_points_and_a_zone_across_the_antimeridian_are_not_silent() {
    let lab = Lab::new("");
    let zone = |east: i32| format!("name,wkt\nisles,\"POLYGON ((178 10, {east} 10, {east} 12, 178 12, 178 10))\"\n");
    lab.write("beyond.csv", zone(183));
    lab.write("long.csv", zone(-177));
    lab.write("points.csv", "lat,lon\n11,179\n11,-178\n11,0\n");
    assert_eq!(lab.run("zones join beyond.csv points.csv --count"), "zone,count\nisles,2\n");
    assert!(lab.said("zones join long.csv points.csv", true).contains("zone \"isles\" has an edge"));
    lab.write("box.csv", "name,wkt\nbox,\"POLYGON ((10 50, 11 50, 11 51, 10 51, 10 50))\"\n");
    lab.write("swapped.csv", "lat,lon\n10.5,50.5\n10.2,50.1\n");
    assert!(lab.said("zones join box.csv swapped.csv", true).contains("look swapped"));
}

#[test]
fn pieces_join_as_their_zones_do() {
    let lab = Lab::new("");
    lab.run("city . --side 12 --taxis 4 --commuters 0");
    let whole = lab.run("zones join districts.geojson traces.csv");
    for format in ["geojson", "wkt"] {
        lab.write("pieces", lab.run(&format!("zones decompose districts.geojson --max-vertices 12 --format {format}")));
        assert!(
            lab.read("pieces").lines().count() > 36 && lab.run("zones join pieces traces.csv") == whole,
            "{format}"
        );
    }
}

#[test]
fn a_set_reaches_every_node_for_good() {
    let lab = with_files(Lab::of(3, ""));
    lab.kill(2);
    lab.ask(0, "zones load squares squares.csv --id code");
    lab.start(2);
    lab.settle(2, 3);
    assert_eq!(lab.ask(2, "zones join squares points.csv"), JOINED);
    assert_eq!(lab.get(2, "/v1/zones/squares/lookup?lat=1&lon=2")["zones"], json!(["east"]));
    let many = lab.post(1, "/v1/zones/squares/lookup", json!({"points": ([[0.5, 0.5], [9.0, 9.0]].repeat(15_000))}));
    assert_eq!(many["zones"], json!(([&["=west"][..], &[]].repeat(15_000))));
    assert_eq!(lab.call(0, "PUT", "/v1/zones/copy?id=code", &lab.get(1, "/v1/zones/squares")).1["zones"], 2);
    lab.ask(1, "zones delete squares");
    assert_eq!(lab.ask(2, "zones list"), "NAME  ZONES\ncopy  2\n");
}

#[test]
fn destinations_have_a_probability_for_each_zone() {
    let lab = Lab::in_city(2, "--replicas 1");
    ["zones load districts districts.geojson", "ingest traces.csv"].into_iter().for_each(|words| _ = lab.ask(0, words));
    let zones = lab.get(1, "/v1/predict/destination?zones=districts")["zones"].as_array().unwrap().clone();
    assert!(
        zones.len() > 4
            && (zones.iter().map(|zone| zone["probability"].as_f64().unwrap()).sum::<f64>() - 1.0).abs() < 1e-9
    );
}
