//! A healthy cluster's counts and answers.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::lab::{Lab, brute_force, json_lines};

fn stays_exact(nodes: usize, replicas: usize) -> Lab {
    let lab = Lab::in_city(nodes, &format!("--order 4 --replicas {replicas}"));
    lab.deal(3);
    lab.ask(0, "ingest part-0.csv part-1.csv");
    lab.assert_exact(nodes - 1, "part-0.csv part-1.csv", 4);
    for again in ["part-1.csv part-2.csv", "traces.csv"] {
        lab.ask(nodes - 1, &format!("ingest {again}"));
        lab.assert_exact(0, "traces.csv", 4);
    }
    (0..nodes).for_each(|node| lab.kill(node));
    (0..nodes).for_each(|node| lab.start(node));
    lab.settle(0, nodes);
    lab.assert_exact(0, "traces.csv", 4);
    lab
}

#[test]
fn one_node_is_exact_through_late_fixes_repeats_and_a_restart() {
    stays_exact(1, 3);
}

#[test]
fn three_nodes_are_exact_through_late_fixes_repeats_and_a_restart() {
    stays_exact(3, 3);
}

#[test]
fn six_nodes_are_exact_and_each_serves_its_share() {
    let lab = stays_exact(6, 1);
    let entries = lab.figures(0, "entries");
    let mean = entries.iter().sum::<u64>() / 6;
    assert!(entries.iter().all(|&own| own > mean / 2 && own < 2 * mean), "{entries:?}");
    let edges: BTreeSet<_> = json_lines(&lab.read("truth.jsonl"))
        .iter()
        .map(|trip| trip["edges"][2].as_str().unwrap_or("1_2").to_owned())
        .collect();
    let queries: Vec<_> = edges.iter().map(|edge| json!({"edges": [edge]})).chain([json!({"edges": 7})]).collect();
    let results = lab.post(2, "/v1/predict/batch", json!({"queries": queries}))["results"].as_array().unwrap().clone();
    assert!(
        edges.iter().zip(&results).all(|(edge, result)| *result == lab.get(4, &format!("/v1/predict?edges={edge}")))
    );
    assert_eq!(results[edges.len()]["status"], 422);
    assert_eq!(results.iter().filter_map(|result| result["served_by"].as_str()).collect::<BTreeSet<_>>().len(), 6);
}

#[test]
fn matching_recovers_the_true_routes_of_the_synthetic_city() {
    let lab = Lab::new("");
    lab.run("city . --side 14 --taxis 0 --commuters 20 --drives 12 --interval 10");
    let steps = |trips: &str| brute_force(trips, 0).into_values().sum::<i64>();
    let (matched, truth) = (lab.run("match --roads roads.osm traces.csv --threads 1"), lab.read("truth.jsonl"));
    let (found, expected) = (brute_force(&matched, 0), brute_force(&truth, 0));
    let shared: i64 = expected.iter().map(|(key, count)| found.get(key).map_or(0, |found| *found.min(count))).sum();
    assert!(shared * 100 > 99 * steps(&truth).max(steps(&matched)));
    assert_eq!(matched, lab.run("match --roads roads.osm traces.csv --threads 3"));
    let drawn: Value = serde_json::from_str(&lab.run("match --roads roads.osm traces.csv --format geojson")).unwrap();
    assert_eq!([0, 1].map(|at| drawn["features"][at]["properties"]["kind"].clone()), ["trace", "route"]);
}

#[test]
fn points_get_a_named_street_a_route_and_a_destination() {
    let lab = Lab::in_city(2, "--replicas 1");
    lab.ask(0, "ingest traces.csv");
    let text = lab.read("traces.csv");
    lab.write("trace.csv", text.lines().take(6).collect::<Vec<_>>().join("\n"));
    let ask = |flag: &str| -> Value {
        serde_json::from_str(&lab.ask(1, &format!("predict --trace trace.csv --json {flag}"))).unwrap()
    };
    let (next, route, end) =
        (ask(""), ask("--route")["routes"][0].clone(), ask("--destination")["destinations"][0].clone());
    let last = lab.get(
        0,
        &format!("/v1/edges/{}", next["matched"]["edges"].as_array().unwrap().last().unwrap().as_str().unwrap()),
    );
    assert!(next["next"][0]["name"].is_string() && last["next"].as_array().unwrap().contains(&next["next"][0]["edge"]));
    assert!(route["seconds"].as_f64() > Some(0.0) && route["geometry"]["type"] == "LineString");
    assert!(end["lat"].is_number() && end["probability"].as_f64() > Some(0.0));
    assert_eq!(lab.get(0, "/v1/predict?edges=unheard-of&vehicle=nobody")["order"], 0);
    let far = json!({"points": [{"lat": 1, "lon": 1}, {"lat": 1.001, "lon": 1}]});
    assert_eq!(lab.call(0, "POST", "/v1/predict", &far).1["code"], "no_match");
}

#[test]
fn new_settings_and_a_new_map_recount_everything() {
    let lab = Lab::in_city(3, "--order 2 --replicas 1");
    lab.ask(0, "ingest traces.csv");
    lab.ask(1, "cluster set order 3");
    lab.ask(2, "cluster set replicas 2");
    lab.assert_exact(0, "traces.csv", 3);
    lab.write("roads.osm", lab.read("roads.osm").replace(r#"v="tertiary""#, r#"v="footway""#));
    assert!(lab.said(&lab.at(0, "roads load roads.osm"), false).contains("--replace"));
    lab.ask(0, "roads load roads.osm --replace");
    lab.kill(0);
    lab.assert_exact(1, "traces.csv", 3);
}

#[test]
fn ingest_names_the_cure() {
    let lab = Lab::of(1, "");
    lab.run("city . --side 8 --taxis 2 --commuters 0 --drives 4");
    assert!(lab.said(&lab.at(0, "ingest traces.csv"), false).contains("wayahead roads load"));
    lab.ask(0, "roads load roads.osm");
    lab.write("swapped.csv", lab.read("traces.csv").replacen("lat,lon", "lon,lat", 1) + "taxi-1,never,1,1,0\n");
    let said = lab.said(&lab.at(0, "ingest swapped.csv"), true);
    assert!(said.contains("look swapped") && said.contains("skipped 1: unreadable time"), "{said}");
    assert!(lab.said(&lab.at(0, "ingest swapped.csv --strict"), false).contains("swapped.csv:"));
}

#[test]
fn one_vehicle_with_most_fixes_is_matched_by_every_node() {
    let lab = Lab::of(3, "--replicas 1 --order 2");
    lab.run("city . --side 14 --taxis 1 --commuters 0 --drives 3000");
    lab.ask(0, "roads load roads.osm");
    let matching = || (0..3).map(|node| lab.metric(node, "wayahead_cpu_seconds_total{stage=\"learn\"}"));
    let before: Vec<f64> = matching().collect();
    lab.ask(0, "ingest traces.csv");
    lab.assert_exact(1, "traces.csv", 2);
    let used: Vec<f64> = matching().zip(before).map(|(after, before)| after - before).collect();
    assert!(used.iter().all(|seconds| 20.0 * seconds > used.iter().sum()), "{used:?}");
}
