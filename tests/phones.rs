//! Phones that resend until they get 2xx, many at once, with names and fixes of every kind.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::json;

use crate::lab::{Lab, try_call};

#[test]
fn what_a_resend_cannot_cure_gets_200_and_is_counted_and_logged_once() {
    let lab = Lab::of(1, "");
    let messages = [
        ("/v1/osmand?id=7&timestamp=1700000000&batt=80", "", "no position"),
        ("/v1/osmand", r#"{"device_id": "7", "location": {"battery": {"level": 0.8}}}"#, "no position"),
        ("/v1/osmand?id=7&lat={0}&lon={1}", "", "lat and lon must be numbers"),
        ("/v1/osmand?lat=1&lon=1", "", "the request names no device"),
        ("/v1/osmand?id=7", "{cut off", "malformed"),
        (
            "/v1/owntracks?u=jo",
            r#"{"_type": "encrypted", "data": "AAAA"}"#,
            "encrypted; clear the encryption key in OwnTracks",
        ),
    ];
    for (path, body, cause) in messages {
        let count = || lab.metric(0, &format!("wayahead_rejected_fixes_total{{cause=\"{cause}\"}}"));
        let before = count();
        let url = lab.url(0, &path.replace('{', "%7B").replace('}', "%7D"));
        assert_eq!(try_call("POST", &url, &[], body.as_bytes()).unwrap().0, 200, "{path}");
        assert_eq!(count(), before + 1.0, "{path}");
    }
    assert_eq!(lab.read("n0.log").matches("vehicle=\"7\"").count(), 1);
    assert_eq!(lab.get(0, "/v1/osmand?id=7&location=3.5,4.5")["accepted"], 1);
    assert_eq!(lab.get(0, "/v1/vehicles/7")["lon"], 4.5);
    let location = json!({"coords": {"latitude": 3.5, "longitude": 4.5}, "extras": "a note"});
    assert_eq!(lab.post(0, "/v1/osmand", json!({"device_id": "8", "location": location}))["accepted"], 1);
}

fn connect(lab: &Lab, node: usize) -> TcpStream {
    TcpStream::connect((lab.host(node), 7400)).unwrap()
}

fn status_of(mut stream: TcpStream) -> String {
    let mut line = [0; 12];
    stream.read_exact(&mut line).unwrap();
    String::from_utf8_lossy(&line[9..]).into()
}

#[test]
fn every_vehicle_can_be_reached_and_no_two_are_confused() {
    let lab = Lab::of(1, "");
    let names = ["stream", "nearest", "..", "a/b?c", "zoë", "zoé", "søs"];
    for (lat, name) in (1..).zip(&names[..4]) {
        lab.post(0, "/v1/fixes", json!({"fixes": [{"vehicle": name, "time": 1000, "lat": lat, "lon": 1}]}));
    }
    // The last is in Latin-1.
    for (lat, user) in (5..).zip(["zoë".as_bytes(), "zoé".as_bytes(), b"s\xf8s"]) {
        let body = format!(r#"{{"_type": "location", "lat": {lat}, "lon": 1, "tst": 1000}}"#);
        let head =
            format!("POST /v1/owntracks HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\nX-Limit-U: ", body.len());
        let mut stream = connect(&lab, 0);
        stream.write_all(&[head.as_bytes(), user, b"\r\n\r\n", body.as_bytes()].concat()).unwrap();
        assert_eq!(status_of(stream), "200");
    }
    for (lat, name) in (1..).zip(names) {
        let vehicle = lab.get(0, &format!("/v1/vehicle?{}", serde_urlencoded::to_string([("id", name)]).unwrap()));
        assert_eq!((&vehicle["vehicle"], &vehicle["lat"]), (&json!(name), &json!(f64::from(lat))));
    }
}

#[test]
fn a_leap_in_time_or_place_does_not_pin_a_vehicle() {
    let lab = Lab::of(1, "");
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let shown_after = |vehicle: &str, time: u64, lat: f64| {
        lab.get(0, &format!("/v1/osmand?id={vehicle}&lat={lat}&lon=1&timestamp={time}"));
        lab.get(0, &format!("/v1/vehicles/{vehicle}"))["lat"].as_f64().unwrap()
    };
    shown_after("ahead", now + 3000, 1.5);
    assert_eq!(shown_after("ahead", now, 1.0), 1.0);
    let shown =
        [(30, 1.0), (20, 1.001), (10, 2.116), (0, 1.002)].map(|(ago, lat)| shown_after("jumps", now - ago, lat));
    assert_eq!(shown, [1.0, 1.001, 1.001, 1.002]);
}

#[test]
fn nine_hundred_phones_on_one_tick_all_get_through() {
    let lab = Lab::of(3, "");
    let mut phones: Vec<_> = (0..900).map(|_| connect(&lab, 0)).collect();
    for (id, phone) in phones.iter_mut().enumerate() {
        phone
            .write_all(format!("GET /v1/osmand?id={id}&lat=1&lon=1 HTTP/1.1\r\nHost: localhost\r\n\r\n").as_bytes())
            .unwrap();
    }
    assert!(phones.into_iter().all(|phone| status_of(phone) == "200"));
    assert_eq!(lab.figures(0, "fixes"), [900; 3]);
}
