//! After a large round, a node has summaries that others summed.

use serde_json::{Value, json};

use crate::lab::{Lab, json_lines};

/// Enough trips for a large round, given as edges with times.
fn lab_with_many_trips(nodes: usize) -> (Lab, Vec<Value>) {
    let lab = Lab::in_city(nodes, "--replicas 1");
    let matched = json_lines(&lab.run("match --roads roads.osm traces.csv"));
    let copy = |(number, trip): (usize, &Value)| {
        let start = 1_700_000_000 + 977 * number;
        json!({"id": number, "vehicle": format!("v{}", number % 40), "start": start, "edges": trip["edges"], "edge_seconds": trip["edge_seconds"]})
    };
    let lines = matched.iter().cycle().take(20_000).enumerate().map(|trip| format!("{}\n", copy(trip)));
    lab.write("many.jsonl", String::from_iter(lines));
    lab.ask(0, "ingest many.jsonl");
    (lab, matched.into_iter().take(30).collect())
}

fn routes(lab: &Lab, node: usize, trips: &[Value]) -> Vec<Value> {
    let route = |trip: &Value| {
        let edges = trip["edges"].as_array().unwrap();
        let query = json!({"edges": edges[..1], "to_edge": edges.last(), "at": "2023-11-20T08:00:00Z"});
        lab.post(node, "/v1/predict/route", query)["routes"].clone()
    };
    trips.iter().map(route).collect()
}

#[test]
fn every_node_gives_one_nodes_routes_and_times_also_with_an_owner_down() {
    let (alone, trips) = lab_with_many_trips(1);
    let expected = routes(&alone, 0, &trips);
    let (lab, _) = lab_with_many_trips(3);
    for node in 0..3 {
        assert_eq!(routes(&lab, node, &trips), expected);
        assert!(!lab.read(&format!("n{node}.log")).contains("summed here"));
    }
    lab.kill(2);
    assert_eq!(routes(&lab, 0, &trips), expected);
}

#[test]
fn the_parts_of_a_nodes_memory_add_up() {
    let (lab, _) = lab_with_many_trips(1);
    let node = &lab.get(0, "/v1/status")["nodes"][0];
    let parts =
        ["map", "trie", "trips", "summaries", "store", "other"].map(|part| node["memory"][part].as_u64().unwrap());
    assert!(parts.iter().all(|&bytes| bytes > 0));
    assert_eq!(Some(parts.iter().sum()), node["resident_bytes"].as_u64());
    assert!(parts[2] < 60 * 20_000, "the trips take {} bytes", parts[2]);
    assert_eq!(lab.metric(0, "wayahead_memory_bytes{part=\"trie\"}"), parts[1] as f64);
    assert!(lab.ask(0, "status").contains("SUMMARIES"));
}
