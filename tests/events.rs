//! The log of events, as `/v1/events`, the vehicle stream and `notify` give it.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Stdio;
use std::sync::mpsc;

use serde_json::{Value, json};

use crate::lab::{BINARY, Lab, wait_until};
use crate::sketch::now;

/// They meet at longitude 1.
const SQUARES: &str = "name;wkt\nwest;POLYGON ((0 0, 1 0, 1 1, 0 1))\neast;POLYGON ((1 0, 2 0, 2 1, 1 1))\n";

fn with_squares(nodes: usize) -> Lab {
    let lab = Lab::of(nodes, "");
    lab.write("squares.csv", SQUARES);
    lab.ask(0, "zones load squares squares.csv");
    lab
}

/// The named events, each with its data and any id.
fn resume(
    lab: &Lab,
    node: usize,
    query: &str,
    last_id: Option<&str>,
) -> impl Iterator<Item = (String, Value, String)> + use<> {
    let config = ureq::Agent::config_builder().proxy(None).timeout_global(Some(std::time::Duration::from_secs(90)));
    let mut request = ureq::Agent::from(config.build()).get(lab.url(node, &format!("/v1/vehicles/stream?{query}")));
    if let Some(id) = last_id {
        request = request.header("Last-Event-ID", id);
    }
    let mut lines = BufReader::new(request.call().unwrap().into_body().into_reader()).lines().map(Result::unwrap);
    std::iter::from_fn(move || {
        let name = lines.find_map(|line| line.strip_prefix("event: ").map(String::from))?;
        let data = serde_json::from_str(lines.next()?.strip_prefix("data: ")?).unwrap();
        Some((name, data, lines.next()?.trim_start_matches("id: ").into()))
    })
}

fn listen(lab: &Lab, node: usize, query: &str) -> impl Iterator<Item = (String, Value)> + use<> {
    resume(lab, node, query, None).map(|(name, data, _)| (name, data))
}

/// Follows the log, from any node.
#[derive(Default)]
pub struct Reader {
    cursor: String,
}

impl Reader {
    /// Waits for so many, and gives all that came.
    pub fn take(&mut self, lab: &Lab, node: usize, count: usize) -> Vec<Value> {
        let mut events = Vec::new();
        wait_until(&format!("{count} events have come"), || {
            let (status, page) = lab.call(node, "GET", &format!("/v1/events?after={}", self.cursor), &Value::Null);
            if status == 200 {
                self.cursor = page["cursor"].as_str().unwrap().into();
                events.extend_from_slice(page["events"].as_array().unwrap());
            }
            events.len() >= count && page["more"] == false
        });
        events
    }
}

/// Each one's kind and any zone.
pub fn words(events: &[Value]) -> Vec<String> {
    let word =
        |event: &Value| format!("{} {}", event["kind"].as_str().unwrap(), event["zone"].as_str().unwrap_or_default());
    events.iter().map(|event| word(event).trim().into()).collect()
}

fn post(lab: &Lab, node: usize, fixes: impl IntoIterator<Item = Value>) {
    lab.post(node, "/v1/fixes", json!({"fixes": Vec::from_iter(fixes)}));
}

fn recent(vehicle: &str, second: i64, metres: f64) -> Value {
    json!({"vehicle": vehicle, "time": second, "lat": 0.5, "lon": 1.0 + metres / 111_195.0})
}

/// Ten seconds after the one before, and so many metres east of the border.
fn fix(vehicle: &str, number: usize, metres: f64) -> Value {
    json!({"vehicle": vehicle, "time": 1_700_000_000 + 10 * number, "lat": 0.5, "lon": 1.0 + metres / 111_195.0})
}

#[test]
fn each_crossing_is_told_once_on_any_node_even_within_one_request() {
    let lab = with_squares(2);
    let of_set = listen(&lab, 1, "zones=squares");
    let of_east = listen(&lab, 0, "zones=squares&zone=east").filter(|(name, _)| name != "gone");
    let places = [&[-200.0][..], &[8.0, -9.0].repeat(10), &[150.0], &[-150.0; 20]].concat();
    let fixes: Vec<Value> = places.iter().enumerate().map(|(number, &metres)| fix("a", number, metres)).collect();
    lab.post(0, "/v1/fixes", json!({"fixes": fixes}));
    lab.post(0, "/v1/fixes", json!({"fixes": fixes}));
    lab.post(0, "/v1/fixes", json!({"fixes": [fix("a", 50, 300.0)]}));
    let told =
        |(name, data): (String, Value)| format!("{name} {} {}", data["zone"], &data["time"].as_str().unwrap()[14..19]);
    let expected = [
        r#"left "west" 16:50"#,
        r#"entered "east" 16:50"#,
        r#"left "east" 17:00"#,
        r#"entered "west" 17:00"#,
        r#"left "west" 21:40"#,
        r#"entered "east" 21:40"#,
    ];
    assert_eq!(of_set.take(6).map(told).collect::<Vec<_>>(), expected);
    assert_eq!(of_east.take(3).map(told).collect::<Vec<_>>(), [expected[1], expected[2], expected[5]]);
}

#[test]
fn a_stream_resumes_on_another_node_after_the_last_event_that_it_gave() {
    let lab = with_squares(2);
    let mut first = resume(&lab, 0, "zones=squares", None);
    post(&lab, 0, [fix("a", 0, -200.0), fix("a", 1, 200.0)]);
    let (name, _, id) = first.next().unwrap();
    assert_eq!(name, "left");
    drop(first);
    post(&lab, 0, [fix("a", 2, -200.0)]);
    let rest = Vec::from_iter(resume(&lab, 1, "", Some(&id)).take(3).map(|(_, data, _)| data));
    assert_eq!(words(&rest), ["entered east", "left east", "entered west"]);
    assert_eq!(lab.get(0, "/v1/events?last=2")["events"], json!(rest[1..]));
    assert_eq!(lab.call(0, "GET", "/v1/events?after=yesterday", &Value::Null).0, 422);
}

#[test]
fn a_killed_node_loses_no_crossing_and_the_log_equals_the_visits() {
    let lab = with_squares(3);
    let swing = |vehicle: usize, number: usize| fix(&format!("v{vehicle:02}"), number, [-200.0, 200.0][number / 2 % 2]);
    let mut reader = Reader::default();
    let mut events = Vec::new();
    // Each odd fix comes before the even one that it follows, and so moves a crossing.
    for (step, number) in (0..12).map(|step| (step, step ^ 1)) {
        post(&lab, 0, (0..40).map(|vehicle| swing(vehicle, number)));
        match step {
            2 => lab.kill(1),
            6 => lab.start(1),
            8 => {
                lab.settle(0, 3);
                lab.kill(2);
            }
            _ => events.extend(reader.take(&lab, 0, 0)),
        }
    }
    lab.settle(0, 2);
    events.extend(reader.take(&lab, 1, 0));
    let withdrawn: BTreeSet<&str> = events.iter().filter_map(|event| event["of"].as_str()).collect();
    let stands = |event: &&Value| event["of"].is_null() && !withdrawn.contains(event["id"].as_str().unwrap());
    let told = |event: &Value| ["vehicle", "zone", "kind", "time"].map(|field| event[field].to_string());
    let told: BTreeSet<_> = events.iter().filter(stands).map(told).collect();
    lab.write_fixes(
        "all.csv",
        &Vec::from_iter((0..40 * 12).map(|at| {
            let mut fix = swing(at / 12, at % 12);
            fix["occupied"] = 0.into();
            fix
        })),
    );
    let from_files = lab.run("fleet visits all.csv --zones squares.csv --format json");
    assert_eq!(lab.ask(1, "fleet visits --zones squares --format json"), from_files);
    let mut expected = BTreeSet::new();
    for visit in serde_json::from_str::<Vec<Value>>(&from_files).unwrap() {
        for kind in ["entered", "left"].into_iter().filter(|kind| !visit[kind].is_null()) {
            expected.insert([&visit["vehicle"], &visit["zone"], &json!(kind), &visit[kind]].map(Value::to_string));
        }
    }
    assert_eq!((told.len(), &told), (40 * 10, &expected));
    assert!(lab.said(&lab.at(0, "fleet visits --zones squares --zone north"), false).contains("none called \"north\""));
}

#[test]
fn poor_fixes_and_a_lone_one_from_the_future_make_no_event_and_hide_none() {
    let lab = with_squares(1);
    let now = now();
    let phone = |second: i64, lon: f64, more: &str| {
        lab.get(0, &format!("/v1/osmand?id=van&timestamp={}&lat=0.5&lon={lon}&{more}", now + second))
    };
    phone(-60, 0.998, "accuracy=8");
    assert!(phone(-50, 1.002, "accuracy=900")["rejected"][0]["reason"].as_str().unwrap().contains("accuracy"));
    assert_eq!(phone(-40, 1.002, "valid=false")["accepted"], 0);
    phone(3000, 0.998, "");
    phone(-20, 1.002, "valid=true");
    lab.settle(0, 1);
    let events = Reader::default().take(&lab, 0, 2);
    assert_eq!(words(&events), ["left west", "entered east"]);
    assert_eq!(lab.metric(0, r#"wayahead_rejected_fixes_total{cause="marked as not valid"}"#), 1.0);
    lab.write(
        "poor.csv",
        "vehicle,time,lat,lon,Accuracy (m),valid\na,1,1,1,5,true\na,2,1,1,900,true\na,3,1,1,5,FALSE\n",
    );
    let said = lab.said("trips poor.csv --strict", true);
    assert!(said.contains("read 1 fixes") && said.contains("skipped 1: marked as not valid"), "{said}");
    assert!(lab.said("trips poor.csv --max-accuracy 0", true).contains("read 3 fixes"));
}

#[test]
fn a_vehicle_is_silent_once_and_neither_an_old_fix_nor_a_replayed_cab_that_stopped_is_free() {
    let lab = Lab::new("");
    let mut command = lab.program(BINARY, &lab.node_words(0, ""));
    command.env("WAYAHEAD_STALE_SECONDS", "5");
    lab.spawn(0, command);
    lab.await_serving(0);
    lab.settle(0, 1);
    let now = now();
    lab.write("file.csv", format!("vehicle,time,lat,lon\ningested,{now},1,1\n"));
    lab.output(&lab.at(0, "ingest file.csv"));
    post(&lab, 0, [recent("quits", now, 0.0), recent("indoors", now, 0.0), recent("old", now - 6 * 3600, 0.0)]);
    let replayed = [recent("stopped", 1000, 0.0), recent("goes on", 1060, 0.0)];
    lab.post(0, "/v1/fixes?replay=true", json!({"fixes": replayed}));
    let is_stale =
        |vehicle: &str| lab.get(0, &format!("/v1/vehicle?id={}", vehicle.replace(' ', "+")))["stale"] == true;
    assert_eq!(["old", "stopped", "goes on", "quits"].map(is_stale), [true, true, false, false]);
    let mut reader = Reader::default();
    let mut silent = Vec::new();
    wait_until("four are silent", || {
        lab.get(0, "/v1/osmand?id=indoors&lat=1&lon=1&accuracy=2000");
        silent.extend(reader.take(&lab, 0, 0).iter().map(|event| event["vehicle"].as_str().unwrap().to_owned()));
        silent.len() >= 4
    });
    silent.sort();
    assert_eq!(silent, ["goes on", "old", "quits", "stopped"]);
    assert!(!is_stale("indoors"));
}

/// A webhook that refuses every third post, and hands over the others.
fn webhook(lab: &Lab) -> (String, mpsc::Receiver<Value>) {
    let listener = TcpListener::bind(format!("{}:0", lab.host(9))).unwrap();
    let url = format!("http://{}/hook", listener.local_addr().unwrap());
    let (sender, posts) = mpsc::channel();
    std::thread::spawn(move || {
        for (number, stream) in listener.incoming().flatten().enumerate() {
            let mut stream = BufReader::new(stream);
            let head: Vec<String> =
                stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let length =
                head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
            let mut body = vec![0; length.unwrap_or(0)];
            let event = stream.read_exact(&mut body).ok().and_then(|()| serde_json::from_slice(&body).ok());
            let is_taken = number % 3 != 2 && event.is_some_and(|event| sender.send(event).is_ok());
            let status = if is_taken { 204 } else { 500 };
            _ = write!(stream.get_mut(), "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
        }
    });
    (url, posts)
}

#[test]
fn notify_delivers_every_event_in_order_through_refusals_and_a_kill() {
    let lab = with_squares(1);
    let (url, posts) = webhook(&lab);
    let swing =
        |vehicle: usize| (0..11).map(move |number| fix(&vehicle.to_string(), number, [-200.0, 200.0][number % 2]));
    post(&lab, 0, (0..12).flat_map(swing));
    let events = Reader::default().take(&lab, 0, 12 * 20);
    let words = lab.at(0, &format!("notify {url} --cursor cursor"));
    let mut first = lab.program(BINARY, &words).stderr(Stdio::null()).spawn().unwrap();
    let mut delivered = Vec::from_iter(posts.iter().take(210));
    first.kill().and_then(|()| first.wait()).unwrap();
    lab.run(&format!("{words} --once"));
    delivered.extend(posts.try_iter());
    assert!(delivered.len() < 300, "it began again at the start");
    let mut seen = BTreeSet::new();
    delivered.retain(|event| seen.insert(event["id"].to_string()));
    let by_vehicle = |mut events: Vec<Value>| {
        events.sort_by_key(|event| event["vehicle"].to_string());
        events
    };
    assert_eq!(by_vehicle(delivered), by_vehicle(events));
}
