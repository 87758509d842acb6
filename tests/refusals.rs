//! What a node refuses to start with. Each message names the cause and the cure.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::lab::{BINARY, Lab, skip};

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
    database.keyspace("meta", Default::default).unwrap().insert("format", [2]).unwrap();
    database.persist(fjall::PersistMode::SyncAll).map(|()| drop(database)).unwrap();
    assert_refused(&lab, &lab.node_words(0, ""), &["format 2", "newer wayahead"]);
    lab.write("n0/store/version", "damaged");
    assert_refused(&lab, &lab.node_words(0, ""), &["damaged", "from its peers"]);
}

#[test]
fn a_full_disk_fails_the_write_and_keeps_what_was_stored() {
    let lab = Lab::new("--model ppm-c");
    std::fs::create_dir(lab.path("n0")).unwrap();
    if !lab.program("unshare", "--mount mount -t tmpfs tmpfs n0").output().is_ok_and(|output| output.status.success()) {
        return skip("it takes root to mount a small disk");
    }
    // The small disk lasts as long as the shell, which runs the node again with room once it has stopped.
    let script = r#"mount -t tmpfs -o size=2m tmpfs n0 && { "$@" < <(cat wait); mount -o remount,size=200m n0; touch grown; exec "$@"; }"#;
    assert!(lab.program("mkfifo", "wait").status().unwrap().success());
    let mut shell = lab.program("unshare", "--mount bash -c");
    shell.args([script, "bash", BINARY]).args(lab.node_words(0, "").split_whitespace());
    lab.spawn(0, shell);
    let first_life = std::fs::File::create(lab.path("wait")).unwrap();
    lab.await_serving(0);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut write = |id: usize| {
        let edges: Vec<_> =
            [format!("trip-{id}")].into_iter().chain((0..2000).map(|_| rng.u128(..).to_string())).collect();
        lab.call(0, "POST", "/v1/trips", &json!({"trips": [{"id": id.to_string(), "edges": edges}]})).0
    };
    let (stored, status) = (0..500).map(|id| (id, write(id))).find(|(_, status)| *status != 200).unwrap();
    assert!(stored > 0 && status == 507, "{status} after {stored}");
    drop(first_life);
    crate::lab::wait_until("the disk has grown", || lab.path("grown").exists());
    lab.await_serving(0);
    lab.settle(0, 1);
    assert!((0..stored).all(|id| lab.get(0, &format!("/v1/predict?edges=trip-{id}"))["order"] == 1));
}
