//! Stores written by each released format must open, whole, for good. Never rewrite a fixture: add one.

use serde_json::json;

use crate::lab::{BINARY, Lab, ROOT, parse_counts, wait_until};

fn unpacked(fixture: &str) -> Lab {
    let lab = Lab::new("");
    let archive = format!("{ROOT}/tests/fixtures/{fixture}.tar.gz");
    assert!(lab.program("tar", "-xzf").arg(archive).status().unwrap().success());
    lab
}

#[test]
fn a_store_of_format_1_opens_whole() {
    let lab = unpacked("store-1");
    lab.start(0);
    lab.settle(0, 1);
    assert_eq!(lab.counts(0), parse_counts(&lab.read("counts.jsonl")));
    assert_eq!(lab.ask(0, "zones join districts"), lab.read("zone-counts.csv"));
    assert!(lab.said(&lab.at(0, "ingest traces.csv given.trips"), true).contains("\"taxi-2\" was forgotten"));
    assert_eq!(lab.counts(0), parse_counts(&lab.read("counts.jsonl")));
}

#[test]
fn a_migration_that_is_killed_at_any_moment_loses_nothing() {
    for microseconds in [0, 500, 2000, 8000] {
        let lab = unpacked("store-1");
        lab.spawn(0, lab.program(BINARY, &lab.node_words(0, "")));
        while !lab.read("n0.log").contains("migrating") {
            assert!(lab.is_running(0));
        }
        std::thread::sleep(std::time::Duration::from_micros(microseconds));
        lab.kill(0);
        lab.start(0);
        lab.settle(0, 1);
        assert_eq!(lab.counts(0), parse_counts(&lab.read("counts.jsonl")));
    }
}

/// The nodes were at other addresses. They find each other again through `--join`.
fn three_nodes_open_whole(fixture: &str) -> Lab {
    let lab = unpacked(fixture);
    (0..3).for_each(|node| lab.start(node));
    lab.settle(0, 3);
    let cluster_id = |node| lab.get(node, "/v1/status")["cluster_id"].as_str().unwrap().to_owned();
    for node in 0..3 {
        assert_eq!(cluster_id(node), cluster_id(0));
        assert_eq!(lab.counts(node), parse_counts(&lab.read("counts.jsonl")));
    }
    assert_eq!(lab.ask(1, "zones join districts"), lab.read("zone-counts.csv"));
    let report = lab.ask(2, "fleet report --by vehicle");
    let stored_report = lab.read("report.csv");
    assert_eq!(report.lines().count(), stored_report.lines().count());
    // Later releases add columns at the end, and have corrected one.
    let columns = stored_report.lines().next().unwrap().split(',');
    for (row, stored_row) in report.lines().zip(stored_report.lines()) {
        let mut cells = columns.clone().zip(row.split(',').zip(stored_row.split(',')));
        assert!(cells.all(|(column, (now, then))| now == then || column == "driven_km"), "{row} and not {stored_row}");
    }
    assert!(
        lab.said(&lab.at(0, "ingest traces.csv given.trips timed.jsonl"), true).contains("\"taxi-2\" was forgotten")
    );
    assert_eq!(lab.counts(0), parse_counts(&lab.read("counts.jsonl")));
    lab
}

#[test]
fn three_nodes_of_format_1_open_whole_and_no_cut_off_stays_far_ahead() {
    // There taxi-2 was forgotten up to a fix of 2099, and taxi-3 has such a fix.
    let lab = three_nodes_open_whole("store-1-three-nodes");
    assert!(lab.ask(0, "status").contains("roads load FILE --replace"));
    let erased = lab.post(0, "/v1/forget", json!({"vehicles": ["taxi-3"]}));
    assert!(erased["until"].as_str().unwrap() < "2099", "{erased}");
    assert!(!lab.ask(1, "fleet report --by vehicle").contains("taxi-3,"));
    for vehicle in ["taxi-2", "taxi-3"] {
        wait_until("it may report again", || {
            lab.get(1, &format!("/v1/osmand?id={vehicle}&lat=1&lon=1"))["accepted"] == 1
        });
    }
    lab.ask(0, "roads load roads.osm --replace");
    assert!(!lab.ask(0, "status").contains("--replace"));
}

/// How many fixes each node finds in its store with the others down, so that no repair can hide a row that it misses.
///
/// `repaired_bytes` cannot show that: trips of earlier rules are learned again, and a repair may copy those meanwhile.
fn fixes_of_each_alone(fixture: &str) -> Vec<u64> {
    let lab = unpacked(fixture);
    let fixes_of = |node| {
        lab.start(node);
        let fixes = lab.metric(node, "wayahead_fixes");
        lab.kill(node);
        fixes as u64
    };
    (0..3).map(fixes_of).collect()
}

#[test]
fn three_nodes_of_format_2_open_whole() {
    let lab = three_nodes_open_whole("store-2-three-nodes");
    assert_eq!(fixes_of_each_alone("store-2-three-nodes"), lab.figures(0, "fixes"));
}

#[test]
fn three_nodes_of_format_3_open_whole() {
    let lab = three_nodes_open_whole("store-3-three-nodes");
    assert_eq!(fixes_of_each_alone("store-3-three-nodes"), lab.figures(0, "fixes"));
    assert_eq!(lab.get(0, "/v1/status")["order"], 3);
}
