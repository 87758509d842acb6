//! Real processes that are killed, paused, wiped, added and taken away. No count may change.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::Value;

use crate::lab::{Lab, is_settled, json_lines, wait_until};

const PARTS: usize = 12;

/// Ingests every part through node 0, and keeps querying it, while `trouble` runs. Neither may fail.
fn under_load(lab: &Lab, trouble: impl FnOnce()) {
    lab.deal(PARTS);
    let (edges, calm, ingested) = (json_lines(&lab.read("truth.jsonl")), AtomicBool::new(false), AtomicUsize::new(0));
    std::thread::scope(|scope| {
        let ingest = scope.spawn(|| {
            for part in (0..).take_while(|&part| part < PARTS || !calm.load(Ordering::Relaxed)).take(400) {
                lab.ask(0, &format!("ingest part-{}.csv", part % PARTS));
                ingested.fetch_add(1, Ordering::Relaxed);
            }
        });
        scope.spawn(|| {
            for trip in edges.iter().cycle().take(50_000).take_while(|_| !calm.load(Ordering::Relaxed)) {
                lab.get(0, &format!("/v1/predict?edges={}", trip["edges"][0].as_str().unwrap()));
            }
        });
        wait_until("the ingest is under way", || ingested.load(Ordering::Relaxed) > 0 || ingest.is_finished());
        trouble();
        calm.store(true, Ordering::Relaxed);
    });
}

fn sees_down(lab: &Lab, node: usize, down: usize) -> bool {
    lab.get(node, "/metrics").as_str().unwrap().contains(&format!("wayahead_members_up {}", 3 - down))
}

#[test]
fn a_kill_under_load_fails_no_query_and_no_ingest() {
    let lab = Lab::in_city(3, "--order 3");
    under_load(&lab, || {
        lab.kill(2);
        let killed = Instant::now();
        wait_until("both see the death", || sees_down(&lab, 0, 1) && sees_down(&lab, 1, 1));
        assert!(killed.elapsed() < Duration::from_secs(10));
    });
    lab.assert_exact(1, "traces.csv", 3);
    lab.start(2);
    lab.settle(2, 3);
    lab.kill(0);
    lab.assert_exact(2, "traces.csv", 3);
}

#[test]
fn an_ingest_whose_node_is_killed_is_safe_to_repeat() {
    let lab = Lab::in_city(3, "--order 3");
    std::thread::scope(|scope| {
        scope.spawn(|| lab.output(&lab.at(0, "ingest traces.csv")));
        wait_until("fixes arrive", || lab.figures(1, "fixes")[0] > 0);
        (0..3).for_each(|node| lab.kill(node));
    });
    (0..3).for_each(|node| lab.start(node));
    lab.ask(1, "ingest traces.csv");
    lab.assert_exact(2, "traces.csv", 3);
}

#[test]
fn a_paused_node_never_answers_from_an_old_model() {
    let lab = Lab::in_city(3, "--order 3");
    lab.signal(2, Signal::STOP);
    lab.ask(0, "ingest traces.csv");
    lab.signal(2, Signal::CONT);
    let (status, answer) = lab.call(2, "GET", "/v1/predict", &Value::Null);
    assert!(status == 503 || answer["next"] == lab.get(0, "/v1/predict")["next"], "{answer}");
    lab.settle(2, 3);
    lab.assert_exact(2, "traces.csv", 3);
}

#[test]
fn growing_to_six_and_shrinking_to_three_under_load() {
    for replicas in [1, 3] {
        let lab = Lab::in_city(1, &format!("--order 3 --replicas {replicas}"));
        under_load(&lab, || {
            (1..6).for_each(|node| lab.start(node));
            wait_until("all have joined", || {
                lab.get(0, "/v1/status")["nodes"].to_string().matches(r#""state":"up""#).count() == 6
            });
            for (node, words) in [(5, lab.at(5, "leave")), (3, lab.at(1, "remove n3")), (1, lab.at(1, "leave"))] {
                lab.run(&words);
                assert!(lab.await_exit(node));
            }
        });
        lab.settle(0, 3);
        lab.assert_exact(4, "traces.csv", 3);
    }
}

#[test]
fn a_join_moves_only_the_newcomers_share() {
    let lab = Lab::in_city(4, "--order 3");
    lab.ask(0, "ingest traces.csv");
    lab.settle(0, 4);
    let moved = || [lab.figures(0, "repaired_bytes"), lab.figures(0, "shuffled_bytes")];
    let (before, fixes) = (moved(), lab.figures(0, "fixes").iter().sum::<u64>());
    lab.start(4);
    lab.settle(0, 5);
    let (after, share) = (moved(), lab.figures(0, "fixes")[4] as f64 / fixes as f64);
    assert!((0..2).all(|kind| before[kind] == after[kind][..4]), "{before:?} then {after:?}");
    assert_eq!(lab.figures(0, "fixes").iter().sum::<u64>(), fixes);
    // A node that has lost its store fetches exactly its share.
    lab.kill(4);
    std::fs::remove_dir_all(lab.path("n4/store")).unwrap();
    lab.start(4);
    lab.settle(4, 5);
    assert!(share > 0.05 && after[0][4] * 10 <= 12 * moved()[0][4]);
    lab.assert_exact(4, "traces.csv", 3);
}

#[test]
fn a_wiped_machine_joins_anew_and_its_old_self_goes_after_the_grace_period() {
    let lab = Lab::new("--order 3 --config grace.toml");
    lab.write("grace.toml", "grace_seconds = 1");
    (0..3).for_each(|node| lab.start_with(node, "--expect-nodes 3"));
    lab.run("city . --side 10 --taxis 12 --commuters 0 --drives 8");
    ["roads load roads.osm", "ingest traces.csv"].into_iter().for_each(|words| _ = lab.ask(0, words));
    lab.kill(2);
    std::fs::remove_dir_all(lab.path("n2")).unwrap();
    lab.start(2);
    wait_until("the old member is gone", || {
        is_settled(&lab.get(0, "/v1/status"), 3) && lab.figures(0, "fixes").len() == 3
    });
    lab.assert_exact(2, "traces.csv", 3);
    [0, 1].into_iter().for_each(|node| lab.kill(node));
    wait_until("the last node is alone", || sees_down(&lab, 2, 2));
    assert!(lab.said(&lab.at(2, "ingest traces.csv --timeout 8"), false).contains("too few replicas"));
    assert_eq!((lab.figures(2, "fixes").len(), lab.call(2, "GET", "/v1/predict", &Value::Null).0), (3, 503));
}

#[test]
fn with_one_replica_a_query_names_the_owner_that_is_down() {
    let lab = Lab::of(3, "--replicas 1");
    let owner = lab.get(2, "/v1/status")["id"].clone();
    let path = (0..)
        .map(|edge| format!("/v1/predict?edges=e{edge}"))
        .find(|path| lab.get(0, path)["served_by"] == owner)
        .unwrap();
    lab.signal(2, Signal::TERM);
    assert!(lab.await_exit(2));
    let (status, problem) = lab.call(0, "GET", &path, &Value::Null);
    assert!(status == 503 && problem["detail"].as_str().unwrap().contains("n2"), "{problem}");
    wait_until("it is seen down", || sees_down(&lab, 0, 1));
    assert!(lab.said(&lab.at(0, "remove n2"), false).contains("--force"));
}

#[test]
fn more_replicas_stand_in_for_the_counts_of_an_owner_that_is_down_but_not_for_its_fixes() {
    let lab = Lab::in_city(3, "--replicas 1 --order 3");
    lab.ask(0, "ingest traces.csv");
    lab.kill(2);
    wait_until("it is seen down", || sees_down(&lab, 0, 1) && sees_down(&lab, 1, 1));
    lab.said(&lab.at(0, "cluster set replicas 3 --timeout 3"), false);
    lab.assert_exact(0, "traces.csv", 3);
    assert_eq!(lab.call(0, "GET", "/v1/fleet/report", &Value::Null).0, 503);
    lab.start(2);
    lab.settle(0, 3);
    lab.kill(2);
    lab.assert_exact(0, "traces.csv", 3);
}

#[test]
fn forget_erases_a_vehicle_also_on_a_node_that_was_down() {
    const SECRET: &str = "Zq7-secret-edge-Xw9";
    let lab = Lab::in_city(3, "--order 3");
    lab.write("secret.trips", format!("{SECRET} 1_2"));
    lab.write("ahead.jsonl", r#"{"edges": ["a", "b"], "start": "2200-01-01T00:00:00Z"}"#);
    lab.ask(0, "ingest traces.csv");
    lab.ask(0, "ingest secret.trips ahead.jsonl --vehicle taxi-13");
    let files = || {
        walkdir::WalkDir::new(lab.path(""))
            .into_iter()
            .map(|entry| entry.unwrap().path().to_owned())
            .filter(|path| path.to_string_lossy().contains("/store"))
    };
    // The second is how the keys of the vehicle's rows begin; the tombstone has its name alone.
    let traces_left = || {
        let holds = |bytes: &Vec<u8>| {
            [SECRET.as_bytes(), b"taxi-13\xff"].iter().any(|text| memchr::memmem::find(bytes, text).is_some())
        };
        files().filter_map(|path| std::fs::read(path).ok()).filter(holds).count()
    };
    assert!(traces_left() >= 3);
    lab.kill(2);
    assert!(lab.said(&lab.at(1, "forget taxi-13 tax1-2"), true).contains("nothing was stored for 1 of the ids"));
    lab.start(2);
    assert!(lab.said(&lab.at(2, "ingest traces.csv"), true).contains("was forgotten"));
    lab.settle(0, 3);
    assert_eq!(traces_left(), 0);
    lab.write(
        "others.csv",
        lab.read("traces.csv").lines().filter(|row| !row.starts_with("taxi-13,")).collect::<Vec<_>>().join("\n"),
    );
    lab.assert_exact(2, "others.csv", 3);
    assert_eq!(lab.call(2, "GET", "/v1/vehicles/taxi-13", &Value::Null).0, 404);
    lab.kill(2);
    lab.start(2);
    lab.settle(2, 3);
    assert_eq!(lab.figures(2, "repaired_bytes")[2], 0);
}
