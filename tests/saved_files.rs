//! Files as fleets really save them.

use serde_json::{Value, json};

use crate::lab::Lab;
use crate::sketch::{Sketch, lon_lat};

/// Each is a vehicle, its seconds, and its metres east and north.
type Row<'a> = (&'a str, i64, i32, i32);

fn table(column: &str, rows: &[Row]) -> String {
    let line = |&(vehicle, second, east, north): &Row| {
        let [lon, lat] = lon_lat((east, north));
        format!("{vehicle},{},{lat:.7},{lon:.7}\n", 1_700_000_000 + second)
    };
    format!("{column},time,lat,lon\n{}", String::from_iter(rows.iter().map(line)))
}

fn report(lab: &Lab, words: &str) -> Vec<Value> {
    serde_json::from_str(&lab.run(&format!("fleet report --format json {words}"))).unwrap()
}

fn vehicles(lab: &Lab, file: &str) -> Vec<Value> {
    report(lab, &format!("{file} --by vehicle")).iter().map(|row| row["vehicle"].clone()).collect()
}

/// Two vehicles five kilometres apart, which report by turns.
fn two(first: &'static str, second: &'static str) -> Vec<Row<'static>> {
    (0..40).map(|at| ([first, second][at as usize % 2], 15 * i64::from(at), 100 * at, 5000 * (at % 2))).collect()
}

#[test]
fn a_usual_column_names_the_vehicles_once_it_has_several_values() {
    let lab = Lab::new("");
    for column in ["IMEI", "plate", "VIN", "MMSI", "bus_id", "Vehicle Name"] {
        lab.write("fleet.csv", table(column, &two("a", "b")));
        assert_eq!(vehicles(&lab, "fleet.csv"), ["a", "b"], "{column}");
    }
    let long: Vec<Row> = (0..20_000).map(|second| ("a", second, 0, 0)).collect();
    lab.write("one.csv", table("IMEI", &long));
    assert_eq!(vehicles(&lab, "one.csv"), ["one"]);
    lab.write("sorted.csv", table("IMEI", &[&long[..], &[("b", 0, 0, 0)]].concat()));
    assert_eq!(vehicles(&lab, "sorted.csv"), ["a", "b"]);
}

#[test]
fn a_vehicle_that_keeps_leaping_is_warned_of_with_the_column_that_explains_it() {
    let lab = Lab::new("");
    let mut by_vehicle = two("a", "b");
    by_vehicle.sort();
    for rows in [two("a", "b"), by_vehicle] {
        lab.write("fleet.csv", table("Wagen", &rows));
        assert!(lab.said("fleet report fleet.csv", true).contains(r#"--columns "vehicle=Wagen""#));
        assert!(!lab.said("fleet report fleet.csv --columns vehicle=Wagen", true).contains("leaping"));
    }
    lab.write("shared.csv", table("vehicle", &two("a", "a")));
    assert!(lab.said("trips shared.csv", true).contains("two devices may share its id"));
}

#[test]
fn traccars_list_and_its_csv_with_loose_addresses_give_the_same_fixes() {
    let lab = Lab::new("");
    let position = |second: i64, accuracy: i64| {
        json!({"id": second, "deviceId": " 7 ", "fixTime": 1_700_000_000 + second, "latitude": 1.0 + second as f64 / 1e4,
               "longitude": 2, "address": "1 Side Street, Town, DE", "accuracy": accuracy})
    };
    let positions = [position(0, 5), position(10, 900), position(20, 5)];
    lab.write("list.json", serde_json::to_string_pretty(&positions).unwrap());
    let line = |fix: &Value| {
        Vec::from_iter(fix.as_object().unwrap().values().map(|cell| cell.to_string().replace('"', ""))).join(",")
    };
    lab.write(
        "table.csv",
        format!(
            "id,deviceId,fixTime,latitude,longitude,address,accuracy\n{}",
            positions.map(|fix| line(&fix)).join("\n")
        ),
    );
    let listed = report(&lab, "list.json --by vehicle");
    assert_eq!(json!([listed[0]["vehicle"], listed[0]["fixes"]]), json!(["7", 2]));
    assert_eq!(report(&lab, "table.csv --by vehicle"), listed);
}

#[test]
fn a_forget_of_either_spelling_of_an_id_holds() {
    let lab = Lab::of(1, "");
    let line = |vehicle: &str| json!({"vehicle": vehicle, "time": 1_700_000_000, "lat": 1, "lon": 2});
    lab.post(0, "/v1/fixes", json!({"fixes": [line("old ")]}));
    lab.write("padded.jsonl", format!("{}\n", line("new ")));
    lab.ask(0, "ingest padded.jsonl --without-roads");
    assert_eq!(lab.post(0, "/v1/forget", json!({"vehicles": ["old ", "new "]}))["fixes"], 2);
    lab.write("both.jsonl", format!("{}\n{}\n", line("old "), line("new ")));
    assert!(lab.said(&lab.at(0, "ingest both.jsonl --without-roads"), false).contains("nothing was stored"));
}

#[test]
fn driven_distance_keeps_the_steps_of_fares_and_leaves_a_wild_fix_out() {
    let lab = Lab::new("");
    let straight: Vec<Row> = (0..=20).map(|at| ("a", 60 * i64::from(at), 500 * at, 0)).collect();
    let with_fares = table("vehicle", &straight);
    let occupancy =
        |at: usize| if at == 0 { "occupied" } else { ["0", "1"][usize::from((7..12).contains(&at) || at == 16)] };
    let with_fares: String =
        with_fares.lines().enumerate().map(|(at, line)| format!("{line},{}\n", occupancy(at))).collect();
    let mut wild = straight.clone();
    wild[9].3 = 2500;
    for text in [with_fares, table("vehicle", &wild)] {
        lab.write("drive.csv", text);
        let driven = report(&lab, "drive.csv")[0]["driven_km"].as_f64().unwrap();
        assert!((driven - 10.0).abs() < 0.01, "{driven}");
    }
}

#[test]
fn a_receiver_that_repeats_itself_through_a_tunnel_makes_one_drive() {
    let mut map = Sketch::default();
    map.way(&[(0, 0), (700, 0)], "highway=secondary").way(&[(700, 0), (2500, 0)], "highway=secondary tunnel=yes");
    let lab = map.way(&[(2500, 0), (3300, 0)], "highway=secondary").load("");
    let place = |east: i32| if (700..2500).contains(&east) { 690 } else { east };
    lab.write(
        "van.csv",
        table("vehicle", &Vec::from_iter((0..110).map(|at| ("van", 2 * i64::from(at), place(30 * at), 0)))),
    );
    let pieces = crate::lab::json_lines(&lab.run("match --roads roads.osm van.csv"));
    assert_eq!(
        Vec::from_iter(pieces.iter().map(|piece| &piece["edges"])),
        [&json!(map.edges(&[(0, 0), (700, 0), (2500, 0), (3300, 0)]))]
    );
}

#[test]
fn a_track_as_gpx_reads_back_and_a_cell_that_is_too_long_for_a_spreadsheet_is_warned_of() {
    let lab = Lab::of(1, "");
    lab.write("van.csv", table("vehicle", &[("<van>", 0, 0, 0), ("<van>", 30, 300, 0), ("<van>", 9000, 300, 0)]));
    lab.ask(0, "ingest van.csv --without-roads");
    lab.ask(0, "export fixes --output track.gpx");
    let gpx = lab.read("track.gpx");
    assert!(gpx.contains("<name>&lt;van&gt;</name>") && gpx.matches("<trkseg>").count() == 2, "{gpx}");
    assert_eq!(lab.get(0, "/v1/vehicle/track?id=%3Cvan%3E&format=gpx"), gpx);
    assert_eq!(report(&lab, "track.gpx"), report(&lab, "van.csv"));
    let edges: Vec<String> = (0..6000).map(|number| format!("edge-{number}")).collect();
    lab.post(0, "/v1/trips", json!({"trips": [{"id": "long", "edges": edges}]}));
    assert!(lab.said(&lab.at(0, "export trips --output trips.csv"), true).contains("1 cells have over 32767"));
}
