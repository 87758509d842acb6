//! Disks that fill, and rows that are damaged.

use std::fs::File;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::lab::{BINARY, Lab, skip, wait_until};

/// A node's data folder on a disk of its own, which only that node's mount namespace has.
struct SmallDisk {
    ballast: PathBuf,
}

impl SmallDisk {
    /// None where this user may not mount.
    fn start(lab: &Lab, node: usize, megabytes: usize, flags: &str) -> Option<Self> {
        std::fs::create_dir(lab.path(&format!("n{node}"))).unwrap();
        let mounts = lab.program("unshare", &format!("--mount mount -t tmpfs tmpfs n{node}")).output();
        if !mounts.is_ok_and(|output| output.status.success()) {
            skip("it takes root to mount a small disk");
            return None;
        }
        let mut shell = lab.program("unshare", "--mount bash -c");
        shell.arg(format!(r#"mount -t tmpfs -o size={megabytes}m tmpfs n{node} && exec "$@""#)).args(["bash", BINARY]);
        shell.args(lab.node_words(node, flags).split_whitespace());
        lab.spawn(node, shell);
        lab.await_serving(node);
        Some(Self { ballast: format!("/proc/{}/cwd/n{node}/ballast", lab.pid(node)).into() })
    }

    fn fill_but_for(&self, free_bytes: u64) {
        let mut ballast = File::create(&self.ballast).unwrap();
        std::io::copy(&mut std::io::repeat(1), &mut ballast).unwrap_err();
        ballast.set_len(ballast.metadata().unwrap().len() - free_bytes).unwrap();
    }

    fn make_room(&self) {
        std::fs::remove_file(&self.ballast).unwrap();
    }
}

fn random_trip(id: usize, vehicle: &str) -> Value {
    let mut rng = fastrand::Rng::with_seed(id as u64);
    let edges: Vec<_> = [format!("trip-{id}")].into_iter().chain((0..2000).map(|_| rng.u128(..).to_string())).collect();
    json!({"trips": [{"id": id.to_string(), "vehicle": vehicle, "edges": edges}]})
}

#[test]
fn a_lone_node_with_a_full_disk_fails_writes_keeps_what_it_stored_and_recovers() {
    let lab = Lab::new("--model ppm-c");
    let Some(disk) = SmallDisk::start(&lab, 0, 64, "") else { return };
    disk.fill_but_for(1 << 20);
    let write = |id| lab.call(0, "POST", "/v1/trips", &random_trip(id, "cab")).0;
    let (stored, status) = (0..500).map(|id| (id, write(id))).find(|(_, status)| *status != 200).unwrap();
    assert!(stored > 0 && status == 507, "{status} after {stored}");
    assert!(lab.read("n0.log").contains("No space left"));
    lab.get(0, "/v1/predict");
    disk.make_room();
    lab.settle(0, 1);
    assert!((0..stored).all(|id| lab.get(0, &format!("/v1/predict?edges=trip-{id}"))["order"] == 1));
    assert_eq!(write(stored), 200);
}

#[test]
fn a_leader_whose_disk_fills_while_trips_are_open_steps_down_and_the_others_stay_exact() {
    let lab = Lab::new("--order 3 --expect-nodes 3");
    (0..2).for_each(|node| lab.start(node));
    let Some(disk) = SmallDisk::start(&lab, 2, 64, "") else { return };
    lab.settle(0, 3);
    lab.run("city . --side 10 --taxis 0 --commuters 30 --drives 1");
    lab.ask(0, "roads load roads.osm");
    // Each vehicle's drive is moved so that it stays open for four more seconds.
    let end = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() as i64 - 296;
    let mut fixes = lab.fixes("traces.csv");
    for drive in fixes.chunk_by_mut(|a, b| a["vehicle"] == b["vehicle"]) {
        let shift = end - drive[drive.len() - 1]["time"].as_i64().unwrap();
        drive.iter_mut().for_each(|fix| fix["time"] = (fix["time"].as_i64().unwrap() + shift).into());
    }
    lab.write_fixes("open.csv", &fixes);
    lab.post(0, "/v1/fixes", json!({"fixes": fixes}));
    disk.fill_but_for(0);
    wait_until("it steps down", || lab.metric(2, "wayahead_stepped_down") == 1.0);
    assert_eq!(lab.call(2, "GET", "/readyz", &Value::Null).0, 503);
    wait_until("the trips have ended", || lab.post(0, "/v1/settle", json!({"vehicles": ["commuter-1"]}))["trips"] != 0);
    let full = &lab.get(0, "/v1/status")["nodes"][2];
    assert!(full["stepped_down"] == true && full["trouble"].as_str().unwrap().contains("disk"), "{full}");
    for node in 0..3 {
        lab.assert_exact(node, "open.csv", 3);
    }
    disk.make_room();
    lab.settle(2, 3);
    assert_eq!(lab.metric(2, "wayahead_stepped_down"), 0.0);
    lab.kill(0);
    lab.assert_exact(2, "open.csv", 3);
}

#[test]
fn forget_never_takes_the_room_that_writes_need() {
    let lab = Lab::new("--model ppm-c --order 1");
    let Some(disk) = SmallDisk::start(&lab, 0, 96, "") else { return };
    (0..60).for_each(|id| _ = lab.post(0, "/v1/trips", random_trip(id, if id == 0 { "gone" } else { "kept" })));
    lab.settle(0, 1);
    disk.fill_but_for(4 << 20);
    assert!(lab.said(&lab.at(0, "forget unknown"), true).contains("nothing was stored for 1"));
    assert!(lab.get(0, "/v1/status")["nodes"][0]["trouble"].is_null());
    assert!(lab.said(&lab.at(0, "forget gone"), true).contains("too little free disk"));
    assert_eq!(lab.get(0, "/v1/predict?edges=trip-0")["order"], 0);
    lab.post(0, "/v1/trips?wait=true", random_trip(60, "kept"));
    assert!(lab.get(0, "/v1/status")["nodes"][0]["trouble"].as_str().unwrap().contains("erased bytes stay"));
    disk.make_room();
    wait_until("the store is rewritten", || lab.get(0, "/v1/status")["nodes"][0]["trouble"].is_null());
}

/// Spoils the first stored piece of fixes, of a node that is stopped. Gives its vehicle.
fn damage_first_row(lab: &Lab, node: usize) -> String {
    let database = fjall::Database::builder(lab.path(&format!("n{node}/store"))).open().unwrap();
    let pieces = database.keyspace("pieces", Default::default).unwrap();
    let (key, value) = pieces.first_key_value().unwrap().into_inner().unwrap();
    let vehicle = String::from_utf8(key.split(|&byte| byte == 0xff).next().unwrap().into()).unwrap();
    pieces.insert(key, [&[!value[0]], &value[1..]].concat()).unwrap();
    database.persist(fjall::PersistMode::SyncAll).unwrap();
    vehicle
}

#[test]
fn a_damaged_row_is_fetched_again() {
    let lab = Lab::in_city(3, "--order 3");
    lab.ask(0, "ingest traces.csv");
    lab.kill(2);
    damage_first_row(&lab, 2);
    lab.start(2);
    wait_until("the damage is found", || lab.metric(2, "wayahead_damaged_rows_total") == 1.0);
    lab.settle(2, 3);
    let fixes = lab.figures(2, "fixes");
    assert_eq!(fixes, [fixes[0]; 3]);
    lab.assert_exact(2, "traces.csv", 3);
}

#[test]
fn a_damaged_row_with_no_other_copy_is_reported_and_the_rest_is_learned() {
    let lab = Lab::of(1, "--order 3");
    lab.run("city . --side 10 --taxis 6 --commuters 0 --drives 6");
    lab.ask(0, "ingest traces.csv --without-roads");
    lab.kill(0);
    let vehicle = damage_first_row(&lab, 0);
    lab.start(0);
    lab.ask(0, "roads load roads.osm");
    assert!(lab.get(0, "/v1/status")["nodes"][0]["trouble"].as_str().unwrap().contains(&vehicle));
    assert_ne!(lab.post(0, "/v1/settle", json!({"vehicles": ["taxi-5"]}))["trips"], 0);
    lab.ask(0, "ingest traces.csv");
    lab.assert_exact(0, "traces.csv", 3);
}
