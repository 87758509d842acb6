//! The fleet over time and live, and its feeds.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::lab::{Lab, try_call, wait_until};

#[test]
fn reports_are_the_same_from_files_and_from_a_cluster_with_a_node_down() {
    let lab = Lab::in_city(4, "");
    lab.deal(2);
    ["ingest part-0.csv", "fleet report", "ingest traces.csv", "zones load districts districts.geojson"]
        .into_iter()
        .for_each(|words| _ = lab.ask(0, words));
    let reports = ["total", "hour", "weekday", "weekday-hour", "day", "vehicle"].map(|by| format!("report --by {by}"));
    let others = [
        "fares --usual-distance false",
        "shifts --format json",
        "idle",
        "report --from 2026-01-05T09:07:00Z --to 2026-01-05 --unit miles",
        "report --only taxi-3 --max-step 10",
    ];
    for (node, dying) in [(1, None), (2, Some(3))] {
        dying.into_iter().for_each(|dying| lab.kill(dying));
        for words in reports
            .iter()
            .map(String::as_str)
            .chain(others)
            .map(|words| format!("fleet {words} --timezone Asia/Kolkata"))
        {
            let from_files = lab.run(&format!("{words} traces.csv"));
            assert!(from_files.lines().count() > 1 && lab.ask(node, &words) == from_files, "{words}");
        }
        assert_eq!(
            lab.ask(node, "fleet report --by zone --zones districts"),
            lab.run("fleet report --by zone --zones districts.geojson traces.csv")
        );
        assert_eq!(lab.ask(node, "zones join districts"), lab.run("zones join districts.geojson traces.csv --count"));
    }
}

#[test]
fn a_replay_shows_live_and_counts_nothing_twice() {
    let lab = Lab::in_city(3, "--order 3 --replicas 1");
    lab.deal(2);
    lab.ask(0, "ingest part-0.csv");
    lab.ask(1, "replay traces.csv --speed 1000000");
    lab.settle(0, 3);
    lab.assert_exact(0, "traces.csv", 3);
    let vehicles = lab.get(2, "/v1/vehicles")["vehicles"].as_array().unwrap().clone();
    assert!(vehicles.len() == 30 && vehicles.iter().all(|vehicle| vehicle["edge"].is_string()), "{vehicles:?}");
    // By the replay's clock, those that stopped earlier are stale.
    let time = |vehicle: &&serde_json::Value| vehicle["time"].to_string();
    let [first, last] = [vehicles.iter().min_by_key(time).unwrap(), vehicles.iter().max_by_key(time).unwrap()];
    assert_eq!([&first["stale"], &last["stale"]], [true, false]);
    assert!(lab.get(0, &format!("/v1/vehicles/{}", last["vehicle"].as_str().unwrap()))["route"]["edges"].is_array());
}

#[test]
fn a_live_trip_is_learned_only_when_it_ends() {
    let lab = Lab::in_city(1, "");
    let (text, now) = (lab.read("traces.csv"), jiff::Timestamp::now().as_second());
    let fix = |(row, at): (&str, i64)| {
        let [lat, lon] = [2, 3].map(|cell| row.split(',').nth(cell).unwrap().parse::<f64>().unwrap());
        json!({"vehicle": "cab", "time": now - 90 + 15 * at, "lat": lat, "lon": lon, "occupied": at < 5})
    };
    let fixes: Vec<_> = text.lines().skip(1).zip(0..6).map(fix).collect();
    lab.post(0, "/v1/fixes?wait=true", json!({"fixes": fixes[..5]}));
    assert!(lab.counts(0).is_empty());
    lab.post(0, "/v1/fixes?wait=true", json!({"fixes": fixes[5..]}));
    assert_eq!(lab.counts(0)["[[],null]"], 1);
}

#[test]
fn the_latest_fix_shows_on_every_node_until_it_is_stale() {
    let lab = Lab::new("--config stale.toml");
    lab.write("stale.toml", "stale_seconds = 4");
    (0..2).for_each(|node| lab.start_with(node, "--expect-nodes 2"));
    lab.settle(0, 2);
    let mut stream = TcpStream::connect((lab.host(1), 7400)).unwrap();
    stream.set_read_timeout(Some(std::time::Duration::from_secs(30))).unwrap();
    write!(stream, "GET /v1/vehicles/stream?free=true HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    let mut lines = BufReader::new(stream).lines().map(Result::unwrap).take(500);
    let fix = |vehicle: &str, time: i64, lat: f64, occupied: bool| json!({"vehicle": vehicle, "time": time, "lat": lat, "lon": lat, "occupied": occupied});
    let now = crate::sketch::now();
    let fixes = [
        fix("near", now, 1.0, false),
        fix("near", 99_000_000_000, 5.0, false),
        fix("near", now + 1, 0.0, false),
        fix("far", now, 2.0, false),
        fix("taken", now, 1.1, true),
    ];
    let receipt = lab.post(0, "/v1/fixes", json!({"fixes": fixes}));
    assert_eq!(
        (&receipt["accepted"], &receipt["rejected"][0]["index"], &receipt["rejected"][1]["reason"]),
        (&json!(3), &json!(1), &json!("position 0,0"))
    );
    assert!(lines.any(|line| line.starts_with(r#"data: {"vehicle":"near""#)));
    lab.post(1, "/v1/fixes", json!({"fixes": [fix("near", now - 1, 9.0, false)]}));
    let names = |path: &str| {
        Vec::from_iter(
            lab.get(1, path)["vehicles"].as_array().unwrap().iter().map(|vehicle| vehicle["vehicle"].clone()),
        )
    };
    assert_eq!(names("/v1/vehicles/nearest?lat=1.1&lon=1.1"), ["near", "far"]);
    assert_eq!(names("/v1/vehicles?bbox=0,0,1.5,1.5"), ["near", "taken"]);
    assert!(lines.any(|line| line == "event: gone"));
    wait_until("all are stale", || names("/v1/vehicles/nearest?lat=1&lon=1").is_empty());
}

#[test]
fn phone_apps_post_as_they_do() {
    let lab = Lab::of(1, "");
    let location = r#"{"_type":"location","lat":3,"lon":4,"tst":1700000000,"tid":"t1"}"#;
    let requests = [
        ("GET", "/v1/osmand?id=a&lat=3&lon=4&timestamp=1700000000&speed=9", &[][..], "", "a"),
        ("POST", "/v1/osmand", &[], "deviceid=b&lat=3&lon=4&timestamp=1700000000000", "b"),
        (
            "POST",
            "/v1/osmand",
            &[],
            r#"{"device_id":"c","location":{"timestamp":"2023-11-14T22:13:20.000Z","coords":{"latitude":3,"longitude":4}}}"#,
            "c",
        ),
        ("POST", "/v1/owntracks?u=jo&d=phone", &[], location, "jo%2Fphone"),
        ("POST", "/v1/owntracks", &[("X-Limit-U", "al"), ("X-Limit-D", "car")], location, "al%2Fcar"),
        ("POST", "/v1/owntracks", &[], location, "t1"),
    ];
    for (method, path, headers, body, vehicle) in requests {
        assert_eq!(try_call(method, &lab.url(0, path), headers, body.as_bytes()).unwrap().0, 200, "{path}");
        let shown = lab.get(0, &format!("/v1/vehicles/{vehicle}"));
        assert_eq!(json!([shown["lat"], shown["lon"], shown["time"]]), json!([3.0, 4.0, "2023-11-14T22:13:20Z"]));
    }
    for ignored in
        [Value::Null, json!({"_type": "waypoint"}), json!({"_type": "location", "lat": 0, "lon": 0, "tid": "t1"})]
    {
        assert_eq!(lab.post(0, "/v1/owntracks", ignored), json!([]));
    }
    assert_eq!(lab.figures(0, "fixes"), [6]);
}
