//! The live view is whole, or says that it is not.

use serde_json::{Value, json};

use crate::lab::{Lab, wait_until};

fn with_thirty_vehicles() -> Lab {
    let lab = Lab::in_city(3, "");
    let fixes = lab.fixes("traces.csv");
    for (number, vehicle) in fixes.chunk_by(|a, b| a["vehicle"] == b["vehicle"]).enumerate() {
        lab.post(number % 3, "/v1/fixes", json!({"fixes": vehicle[..8]}));
    }
    wait_until("all nodes show all", || (0..3).all(|node| shown(&lab, node).len() == 30));
    lab
}

fn shown(lab: &Lab, node: usize) -> Vec<Value> {
    lab.get(node, "/v1/vehicles")["vehicles"].as_array().unwrap().clone()
}

#[test]
fn a_node_that_restarts_at_once_shows_all_and_one_with_no_majority_shows_none() {
    let lab = with_thirty_vehicles();
    lab.kill(2);
    lab.start(2);
    let call = |path| lab.call(2, "GET", path, &Value::Null);
    wait_until("it answers", || call("/v1/vehicles").0 == 200);
    assert_eq!(shown(&lab, 2), shown(&lab, 0));

    (0..2).for_each(|node| lab.kill(node));
    wait_until("it knows that it is alone", || call("/v1/vehicles").0 == 503);
    for path in ["/v1/vehicles/taxi-1", "/v1/vehicles/nearest?lat=1&lon=1", "/v1/vehicles/stream"] {
        let (status, problem) = call(path);
        assert!(status == 503 && problem["detail"].as_str().unwrap().contains("no majority"), "{problem}");
    }
}

#[test]
fn a_new_map_keeps_every_vehicle_and_no_edge_of_the_old_one() {
    let lab = with_thirty_vehicles();
    assert!(shown(&lab, 0).iter().any(|vehicle| vehicle["edge"].is_string()));
    lab.run("city other --side 15 --taxis 1 --commuters 0 --drives 1");
    lab.ask(1, "roads load other/roads.osm --replace");
    for node in 0..3 {
        let vehicles = shown(&lab, node);
        assert!(vehicles.len() == 30 && vehicles.iter().all(|vehicle| vehicle["edge"].is_null()));
    }
}
