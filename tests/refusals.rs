//! What a node refuses to start with. Each message names the cause and the cure.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::lab::{BINARY, Lab};

fn assert_refused(lab: &Lab, words: &str, message: &[&str]) {
    lab.write("n9.log", "");
    lab.spawn(9, lab.program(BINARY, words));
    assert!(!lab.await_exit(9));
    assert!(message.iter().all(|part| lab.read("n9.log").contains(part)), "{words}: {}", lab.read("n9.log"));
}

#[test]
fn bad_settings_and_things_in_use() {
    let lab = Lab::of(1, "");
    let second = lab.node_words(1, "");
    lab.write("typo.toml", "replicaz = 2");
    assert_refused(&lab, &format!("{second} --config typo.toml"), &["replicaz", "correct or remove"]);
    assert_refused(&lab, "node --listen 0.0.0.0:0", &["beyond loopback", "wayahead init"]);
    assert_refused(&lab, &second.replace("--data-dir n1", "--data-dir n0"), &["in use", "--data-dir"]);
    for (port, flag) in [(7400, "--http"), (7401, "--listen")] {
        assert_refused(
            &lab,
            &second.replace(&format!("{}:{port}", lab.host(1)), &format!("{}:{port}", lab.host(0))),
            &["in use", flag],
        );
    }
    assert_refused(&lab, &format!("{second} --order 3"), &["names order 3 but the cluster has order 8"]);
    lab.start(1);
    lab.settle(0, 2);
    lab.kill(1);
    assert_refused(&lab, &format!("{second} --replicas 2"), &["replicas 3", "cluster set"]);
}

#[test]
fn a_wrong_key_and_a_copied_folder() {
    let lab = Lab::new("");
    ["a", "b"]
        .into_iter()
        .for_each(|digit| lab.write(&format!("{digit}.toml"), format!("cluster_key = \"{}\"", digit.repeat(64))));
    lab.start_with(0, "--config a.toml");
    lab.settle(0, 1);
    assert_refused(&lab, &lab.node_words(1, "--config b.toml"), &["another cluster key", "copy the same config"]);
    lab.start_with(1, "--config a.toml");
    lab.settle(0, 2);
    crate::lab::wait_until("it remembers its peers", || lab.path("n1/peers.json").exists());
    assert!(lab.program("cp", "-r n1 n2").status().unwrap().success());
    assert_refused(&lab, &lab.node_words(2, "--config a.toml"), &["already up", "copy"]);
    lab.settle(0, 2);
    lab.run("init lab");
    assert!(
        ["n0/identity.key", "lab/wayahead.toml"].iter().all(|file| lab
            .path(file)
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o77
            == 0)
    );
}

#[test]
fn a_newer_or_damaged_store() {
    let lab = Lab::of(1, "");
    lab.kill(0);
    let database = fjall::Database::builder(lab.path("n0/store")).open().unwrap();
    database.keyspace("meta", Default::default).unwrap().insert("format", [4]).unwrap();
    database.persist(fjall::PersistMode::SyncAll).map(|()| drop(database)).unwrap();
    assert_refused(&lab, &lab.node_words(0, ""), &["format 4", "newer wayahead"]);
    lab.write("n0/store/version", "damaged");
    assert_refused(&lab, &lab.node_words(0, ""), &["damaged", "from its peers"]);
}

#[test]
fn a_newcomer_adopts_the_clusters_map_and_is_told() {
    let lab = Lab::new("--order 3");
    lab.run("city other --side 8 --taxis 1 --commuters 0 --drives 1");
    let alone = lab.node_words(1, "").replace(&format!("--join {}:7401", lab.host(0)), "");
    lab.spawn(1, lab.program(BINARY, &alone));
    lab.await_serving(1);
    lab.ask(1, "roads load other/roads.osm");
    lab.ask(1, "zones load theirs other/districts.geojson");
    lab.ask(1, "cluster set keep-days 1");
    lab.kill(1);
    lab.start(0);
    lab.run("city . --side 10 --taxis 6 --commuters 0 --drives 6");
    lab.ask(0, "roads load roads.osm");
    lab.ask(0, "ingest traces.csv");
    let map = lab.get(0, "/v1/roads");
    lab.start(1);
    lab.settle(0, 2);
    for node in 0..2 {
        assert_eq!(lab.get(node, "/v1/roads"), map);
        assert_eq!(lab.get(node, "/v1/zones")["sets"], json!([]));
        lab.assert_exact(node, "traces.csv", 3);
    }
    assert!(lab.read("n1.log").contains("adopted the map, zones and settings"));
}

#[test]
fn a_node_that_is_starting_does_not_say_that_there_are_no_zones() {
    let lab = Lab::new("--expect-nodes 2");
    lab.start(0);
    let status = |path| lab.call(0, "GET", path, &serde_json::Value::Null).0;
    assert_eq!(["/v1/zones", "/v1/zones/districts"].map(status), [503, 503]);
}
