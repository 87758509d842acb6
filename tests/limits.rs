//! Input past a limit is refused clearly.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::lab::{Lab, try_call, wait_until};

#[test]
fn too_much_gets_413_422_or_429_and_the_node_recovers() {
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

    let announce = |megabytes: usize| {
        let mut stream = TcpStream::connect((lab.host(0), 7400)).unwrap();
        write!(stream, "POST /v1/fixes HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n", megabytes << 20)
            .unwrap();
        stream
    };
    let mut status_line = [0; 12];
    announce(17).read_exact(&mut status_line).unwrap();
    assert_eq!(&status_line, b"HTTP/1.1 413");
    let status = || lab.call(0, "POST", "/v1/fixes", &json!({"fixes": [], "padding": " ".repeat(4096)})).0;
    let mut hogs = Vec::new();
    wait_until("the budget for bodies is used up", || (hogs.extend([announce(16), announce(1)]), status()).1 == 429);
    lab.get(0, "/v1/predict");
    drop(hogs);
    wait_until("it recovers", || status() == 200);
}
