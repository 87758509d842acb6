//! Input past a limit is refused clearly.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};

use crate::lab::{BINARY, Lab, try_call, wait_until};

#[test]
fn too_much_gets_413_or_422() {
    let lab = Lab::of(1, "");
    let history = |length: usize| lab.call(0, "POST", "/v1/predict", &json!({"edges": vec!["e"; length]})).0;
    assert_eq!([history(4096), history(4097)], [200, 422]);
    assert_eq!(
        lab.call(
            0,
            "GET",
            &format!("/v1/predict?edges={}", vec!["12345678901_12345678902_12345678903"; 1024].join(",")),
            &Value::Null
        )
        .0,
        200
    );
    assert_eq!(
        lab.call(0, "POST", "/v1/predict/batch", &json!({"queries": vec![json!({}); 10_001]})).1["code"],
        "over_limit"
    );
    assert_eq!(lab.post(0, "/v1/trips", json!({"trips": [{"id": "1", "edges": ["e".repeat(257)]}]}))["accepted"], 0);
    assert_eq!(try_call("POST", &lab.url(0, "/v1/predict"), &[], "[".repeat(100_000).as_bytes()).unwrap().0 / 100, 4);
    assert_eq!(lab.call(0, "POST", "/v1/settle", &json!({"vehicles": ["v".repeat(70_000)]})).0, 422);
    assert_eq!(lab.call(0, "PUT", "/v1/predict", &json!({})).0, 405);
    let mut status_line = [0; 12];
    announce(&lab, "Content-Length: 17000000").read_exact(&mut status_line).unwrap();
    assert_eq!(&status_line, b"HTTP/1.1 413");
}

fn announce(lab: &Lab, header: &str) -> TcpStream {
    let mut stream = TcpStream::connect((lab.host(0), 7400)).unwrap();
    write!(stream, "POST /v1/fixes HTTP/1.1\r\nHost: localhost\r\n{header}\r\n\r\n").unwrap();
    stream
}

#[test]
fn bodies_are_charged_as_they_arrive_and_have_a_deadline() {
    let lab = Lab::of(1, "");
    let large_write = || lab.call(0, "POST", "/v1/fixes", &json!({"fixes": [], "padding": " ".repeat(100_000)})).0;
    let mut slow: Vec<_> = (0..16).map(|_| announce(&lab, "Transfer-Encoding: chunked")).collect();
    slow.extend((0..8).map(|_| announce(&lab, "Content-Length: 16000000")));
    assert_eq!(large_write(), 200);

    // Four of these fill the budget. One that meets the large write on its way in is refused, and another takes its place.
    let mut hogs = Vec::new();
    wait_until("the budget for bodies is used up", || {
        let mut hog = announce(&lab, "Content-Length: 16777216");
        if hog.write_all(&vec![b' '; (16 << 20) - 1]).is_ok() {
            hogs.push(hog);
        }
        large_write() == 429
    });
    assert_eq!(lab.get(0, "/v1/osmand?id=a&lat=1&lon=1")["accepted"], 1);
    ["/v1/predict", "/v1/status", "/metrics"].into_iter().for_each(|path| _ = lab.get(0, path));
    drop(hogs);
    wait_until("it recovers", || large_write() == 200);

    let mut dripping = slow.pop().unwrap();
    dripping.set_read_timeout(Some(Duration::from_secs(1))).unwrap();
    let mut status_line = [0; 12];
    wait_until("the slow body is refused", || {
        dripping.write(b" ").is_ok() && dripping.read_exact(&mut status_line).is_ok()
    });
    assert_eq!(&status_line, b"HTTP/1.1 408");
}

/// Starts the node under a limit that `ulimit` sets.
fn start_limited(lab: &Lab, limit: &str) {
    let mut shell = lab.program("bash", "-c");
    shell
        .args([&format!(r#"ulimit {limit} && exec "$@""#), "bash", BINARY])
        .args(lab.node_words(0, "").split_whitespace());
    lab.spawn(0, shell);
    lab.await_serving(0);
    lab.settle(0, 1);
}

#[test]
fn four_bodies_of_nested_values_fit_in_400_megabytes() {
    let lab = Lab::new("--threads 4");
    // The allocator reserves far more than it uses, so this cap only stops a node that runs away.
    start_limited(&lab, "-d 2000000");
    let nested = format!("[{}0]", r#"{"":0},"#.repeat((16 << 20) / 7 - 100));
    let many = format!("[{}0]", "0,".repeat((8 << 20) - 100));
    let requests = [
        ("/v1/match", format!(r#"{{"points": [{{"lat": 1, "lon": 1, "time": {nested}}}]}}"#)),
        ("/v1/predict", format!(r#"{{"points": [{{"lat": 1, "lon": 1, "time": {nested}}}]}}"#)),
        ("/v1/predict", format!(r#"{{"edges": "{}"}}"#, "a,".repeat((8 << 20) - 100))),
        ("/v1/predict/batch", format!(r#"{{"queries": {many}}}"#)),
        ("/v1/fixes", format!(r#"{{"fixes": [{{"vehicle": "a", "lat": 1, "lon": 1, "time": {nested}}}]}}"#)),
        ("/v1/fixes", format!(r#"{{"fixes": {many}}}"#)),
        ("/v1/trips", format!(r#"{{"trips": [{{"id": "1", "edges": ["a"], "start": {nested}}}]}}"#)),
        ("/v1/osmand", format!(r#"{{"device_id": "a", "location": {{"timestamp": {nested}}}}}"#)),
        ("/v1/owntracks", format!(r#"{{"_type": "location", "tst": {nested}}}"#)),
        ("/v1/zones/any/lookup", format!(r#"{{"points": [{{"lat": 1, "lon": 1, "time": {nested}}}]}}"#)),
    ];
    let check = |path: &str, body: &str, allowed: &[u16]| {
        let post = || try_call("POST", &lab.url(0, path), &[], body.as_bytes()).unwrap().0;
        let statuses =
            std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(post)).map(|posting| posting.join().unwrap()));
        assert!(statuses.iter().all(|status| allowed.contains(status)), "{path}: {statuses:?}");
        assert!(lab.figures(0, "peak_memory_bytes")[0] < 400_000_000, "{path}");
    };
    for (path, body) in &requests {
        check(path, body, &[200, 404, 422]);
    }
    lab.run("city . --side 8 --taxis 2 --commuters 0 --drives 6");
    lab.ask(0, "roads load roads.osm");
    check("/match/v1/car", &format!(r#"{{"coordinates": {many}}}"#), &[400]);
}

#[test]
fn connections_never_take_the_files_that_the_store_needs() {
    let lab = Lab::new("");
    start_limited(&lab, "-n 500");
    let mut first = TcpStream::connect((lab.host(0), 7400)).unwrap();
    let crowd: Vec<_> = (0..540).map(|_| TcpStream::connect((lab.host(0), 7400)).unwrap()).collect();
    // Forgetting a stored vehicle makes the store open many new files.
    let forget = r#"{"vehicles": ["a"]}"#;
    write!(first, "GET /v1/osmand?id=a&lat=1&lon=1 HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    write!(first, "POST /v1/forget HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n").unwrap();
    write!(first, "Content-Length: {}\r\n\r\n{forget}", forget.len()).unwrap();
    let answers = std::io::read_to_string(first).unwrap();
    assert_eq!(answers.matches("HTTP/1.1 200").count(), 2, "{answers}");
    drop(crowd);
    assert_eq!(lab.get(0, "/v1/osmand?id=b&lat=1&lon=1")["accepted"], 1);
}

#[test]
fn xml_that_unpacks_without_end_is_refused_at_a_stated_limit() {
    let lab = Lab::new("");
    for (filler, limit) in [(" ", "16 MiB"), ("<a>", "256 deep")] {
        for (file, root, words) in [("a.gpx", "gpx", "trips a.gpx.gz"), ("a.osm", "osm", "roads load a.osm.gz")] {
            lab.write(file, format!("<?xml version=\"1.0\"?><{root}>{}", filler.repeat(17 << 20)));
            assert!(lab.program("gzip", &format!("-1 -f {file}")).status().unwrap().success());
            let said = lab.said(words, false);
            assert!(said.contains(limit), "{said}");
        }
    }
}
