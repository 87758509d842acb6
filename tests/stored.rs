//! Stores written by each released format must open, whole, for good. Never rewrite a fixture: add one.

use crate::lab::{Lab, ROOT, parse_counts};

#[test]
fn a_store_of_format_1_opens_whole() {
    let lab = Lab::new("");
    assert!(
        lab.program("tar", "-xzf").arg(format!("{ROOT}/tests/fixtures/store-1.tar.gz")).status().unwrap().success()
    );
    lab.start(0);
    lab.settle(0, 1);
    assert_eq!(lab.counts(0), parse_counts(&lab.read("counts.jsonl")));
    assert_eq!(lab.ask(0, "zones join districts"), lab.read("zone-counts.csv"));
    assert!(lab.said(&lab.at(0, "ingest traces.csv given.trips"), true).contains("\"taxi-2\" was forgotten"));
    assert_eq!(lab.counts(0), parse_counts(&lab.read("counts.jsonl")));
}
