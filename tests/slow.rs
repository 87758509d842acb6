//! One sick node, or one heavy client, holds up nobody else. simulations/benchmarks/sick.py has the times.

use std::io::Write;
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::lab::{BINARY, Lab, ROOT, wait_until};

fn trips(ids: std::ops::Range<usize>) -> Value {
    let trip = |id| json!({"id": id, "vehicle": format!("cab-{id}"), "edges": [format!("trip-{id}"), "b"]});
    json!({"trips": Vec::from_iter(ids.map(trip))})
}

#[test]
fn with_one_disk_hung_all_three_nodes_take_writes_and_learn_them() {
    let lab = Lab::new("--model ppm-c --expect-nodes 3");
    let mut compiler = lab.program("cc", "-shared -fPIC -o hung_sync.so");
    assert!(compiler.arg(format!("{ROOT}/tests/hung_sync.c")).status().unwrap().success());
    (0..2).for_each(|node| lab.start(node));
    let mut sick = lab.program(BINARY, &lab.node_words(2, ""));
    sick.env("LD_PRELOAD", lab.path("hung_sync.so")).env("HUNG_SYNC", lab.path("hung"));
    lab.spawn(2, sick);
    lab.await_serving(2);
    lab.settle(0, 3);

    lab.write("hung", "");
    let is_learned = |node, id| lab.get(node, &format!("/v1/predict?edges=trip-{id}"))["order"] == 1;
    lab.post(0, "/v1/fixes", json!({"fixes": [{"vehicle": "cab", "time": 1_700_000_000, "lat": 1, "lon": 1}]}));
    lab.post(0, "/v1/trips?wait=true", trips(0..30));
    lab.post(2, "/v1/trips?wait=true", trips(30..60));
    assert!((0..60).all(|id| is_learned(id % 3, id)));
    let sick = &lab.get(1, "/v1/status")["nodes"][2];
    assert!(sick["stepped_down"] == true && sick["trouble"].as_str().unwrap().contains("stalled"), "{sick}");
    assert!(!lab.read("n2.log").contains("was paused"));

    std::fs::remove_file(lab.path("hung")).unwrap();
    lab.settle(2, 3);
    lab.kill(0);
    assert!((0..60).all(|id| is_learned(2, id)));
}

#[test]
fn large_tables_leave_room_for_routes_and_stop_when_their_clients_have_gone() {
    let lab = Lab::in_city(1, "--threads 1");
    let fixes = lab.fixes("traces.csv");
    let points: Vec<String> =
        fixes.iter().step_by(5).take(500).map(|fix| format!("{},{}", fix["lon"], fix["lat"])).collect();
    let ask_for_table = |_| {
        let mut client = TcpStream::connect((lab.host(0), 7400)).unwrap();
        write!(client, "GET /table/v1/car/{} HTTP/1.1\r\nHost: localhost\r\n\r\n", points.join(";")).unwrap();
        client
    };
    let refused = |code: &str| lab.metric(0, &format!("wayahead_refused_requests_total{{code=\"{code}\"}}"));
    let clients: Vec<TcpStream> = (0..48).map(ask_for_table).collect();
    wait_until("there is no room for more tables", || refused("busy") > 0.0);
    assert_eq!(lab.get(0, &format!("/route/v1/car/{};{}", points[0], points[9]))["code"], "Ok");
    drop(clients);
    wait_until("tables are given up", || refused("malformed") > 0.0);
    assert_eq!(lab.get(0, &format!("/table/v1/car/{}", points[..100].join(";")))["code"], "Ok");
}

#[test]
fn a_node_whose_model_outgrows_its_memory_limit_goes_on_and_forget_cures_it() {
    let lab = Lab::of(1, "--model ppm-c --order 32 --memory-limit 250MB");
    let mut rng = fastrand::Rng::with_seed(1);
    for id in 0..20 {
        let edges: Vec<String> = (0..50_000).map(|_| rng.u8(..).to_string()).collect();
        lab.post(0, "/v1/trips", json!({"trips": [{"id": id, "vehicle": "large", "edges": edges}]}));
    }
    for is_restarted in [false, true] {
        if is_restarted {
            lab.kill(0);
            lab.start(0);
        }
        wait_until("it stops counting", || lab.metric(0, "wayahead_out_of_memory") == 1.0);
        assert!(lab.ask(0, "status").contains("memory_limit of 250 MB"));
        let (status, problem) = lab.call(0, "GET", "/v1/predict?edges=1", &Value::Null);
        assert!(status == 503 && problem["detail"].as_str().unwrap().contains("memory_limit"), "{problem}");
        lab.post(0, "/v1/trips", trips(0..1));
    }
    lab.ask(0, "forget large");
    lab.settle(0, 1);
    assert_eq!(lab.get(0, "/v1/predict?edges=trip-0")["order"], 1);
}
