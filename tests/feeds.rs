//! `wayahead feed`, from a pipe, a real Mosquitto and librdkafka's mock Kafka cluster.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};

use rumqttc::{Client, Event, MqttOptions, Packet, QoS};
use serde_json::{Value, json};

use crate::helpers::{Background, Relay, await_port, has, make_certificates};
use crate::lab::{BINARY, Lab, ROOT, skip, wait_until};
use crate::real::with_data;

const COLUMNS: &str = "--columns vehicle,lat,lon,occupied,time";
const MILLION: usize = 1_000_000;

pub fn start_feed(lab: &Lab, words: &str) -> Background {
    Background::start(lab, &mut lab.program(BINARY, &format!("feed {words}")), "feed.log")
}

pub fn await_said(lab: &Lab, text: &str) {
    wait_until(&format!("the feed says {text:?}"), || lab.read("feed.log").contains(text));
}

pub fn stored(lab: &Lab, node: usize) -> usize {
    lab.metric(node, "wayahead_fixes") as usize
}

#[test]
fn lines_are_stored_as_they_come_by_whichever_node_is_up() {
    let lab = Lab::of(3, "");
    let mut feed = start_feed(&lab, &format!("- --node {},{}", lab.url(1, ""), lab.url(2, "")));
    let mut pipe = feed.0.stdin.take().unwrap();
    writeln!(pipe, r#"{{"vehicle": 17, "time": 1700000000, "lat": 1, "lon": 2}}"#).unwrap();
    wait_until("the first line is stored", || stored(&lab, 0) == 1);
    lab.kill(1);
    let too_long = "x".repeat(3 << 20);
    writeln!(pipe, "{{\n{too_long}\nvehicle;time;lat;lon\n17;1700000010;1;2\n17;4000000000;1;2\n17;soon;1;2").unwrap();
    drop(pipe);
    assert!(feed.0.wait().unwrap().success(), "{}", lab.read("feed.log"));
    let said = lab.read("feed.log");
    for text in
        ["stored 2 fixes", "line 2: malformed JSON", "skipped 1: a message over 1 MiB", "in the future", "line 7"]
    {
        assert!(said.contains(text), "{text} is not in {said}");
    }
    assert_eq!(lab.get(0, "/v1/vehicles/17/track")["fixes"].as_array().unwrap().len(), 2);
}

#[test]
fn an_outage_of_the_whole_cluster_is_waited_out() {
    let lab = Lab::of(1, "");
    lab.kill(0);
    let mut feed = start_feed(&lab, &lab.at(0, "- --columns vehicle,time,lat,lon"));
    writeln!(feed.0.stdin.take().unwrap(), "a,1700000000,1,2").unwrap();
    await_said(&lab, "waiting for the cluster");
    lab.start(0);
    assert!(feed.0.wait().unwrap().success(), "{}", lab.read("feed.log"));
    assert_eq!(stored(&lab, 0), 1);
}

fn start_mosquitto(lab: &Lab, more: &str) -> Background {
    let host = lab.host(0);
    // As root, it would otherwise become a user that cannot read the lab's folder.
    let settings = "user root\nper_listener_settings true\nmax_queued_messages 0\nmax_inflight_messages 0";
    lab.write("mosquitto.conf", format!("{settings}\nlistener 1883 {host}\nallow_anonymous true\n{more}"));
    let broker = Background::start(lab, &mut lab.program("mosquitto", "-c mosquitto.conf"), "mosquitto.log");
    await_port(&format!("{host}:1883"));
    broker
}

/// Returns once the broker has all of them.
fn publish(lab: &Lab, topic: &str, messages: &[String]) {
    let mut options = MqttOptions::new("publisher", lab.host(0), 1883);
    options.set_inflight(1000).set_max_packet_size(4 << 20, 4 << 20);
    let (client, mut connection) = Client::new(options, 1000);
    std::thread::scope(|scope| {
        scope.spawn(|| messages.iter().for_each(|one| client.publish(topic, QoS::AtLeastOnce, false, &**one).unwrap()));
        let events = connection.iter().map(Result::unwrap);
        events.filter(|event| matches!(event, Event::Incoming(Packet::PubAck(_)))).nth(messages.len() - 1);
    });
}

#[test]
fn mqtt_takes_tls_and_a_password_and_no_bad_message_blocks_it() {
    if !has("mosquitto", &["-h"]) || !has("openssl", &["version"]) {
        return;
    }
    let lab = Lab::of(1, "");
    let host = lab.host(0);
    make_certificates(&lab, &host);
    assert!(lab.program("mosquitto_passwd", "-c -b passwords ann s3cret").status().unwrap().success());
    let secure = format!("listener 8883 {host}\ncertfile cert.pem\nkeyfile key.pem\npassword_file passwords\n");
    let _broker = start_mosquitto(&lab, &secure);
    let words = |login: &str, trust: &str| lab.at(0, &format!("mqtts://{login}@{host}/owntracks/# {trust}"));
    let trust = "--broker-ca-cert ca.pem";
    assert!(lab.said(&format!("feed {}", words("ann:wrong", trust)), false).contains("cannot log in"));
    assert!(lab.said(&format!("feed {}", words("ann:s3cret", "")), false).contains("certificate"));
    let _feed = start_feed(&lab, &words("ann:s3cret", trust));
    await_said(&lab, "reading");
    let location = json!({"_type": "location", "tst": 1_700_000_000, "lat": 1.5, "lon": 2.5}).to_string();
    publish(&lab, "owntracks/bo/phone", &["\u{0}\u{1}".into(), "x".repeat(2 << 20), location]);
    wait_until("the good one is stored", || stored(&lab, 0) == 1);
    assert_eq!(lab.get(0, "/v1/vehicle?id=bo/phone")["lat"], 1.5);
    assert!(lab.read("feed.log").contains("a message over 1 MiB"));
}

fn fix_at(second: u32) -> String {
    json!({"time": 1_700_000_000 + second, "lat": 1.5, "lon": 2.5}).to_string()
}

#[test]
fn a_topic_names_the_vehicle_and_a_narrowed_filter_stores_nothing_else() {
    if !has("mosquitto", &["-h"]) {
        return;
    }
    let lab = Lab::of(1, "");
    let _broker = start_mosquitto(&lab, "");
    let words = |filter: &str| lab.at(0, &format!("mqtt://{}/{filter} --client-id one --strict", lab.host(0)));
    let wide = start_feed(&lab, &words("fleet/# --vehicle-level 2"));
    await_said(&lab, "reading");
    publish(&lab, "fleet/cab7/gps", &[r#"{"_type": "lwt"}"#.into(), fix_at(0)]);
    wait_until("the fix is stored", || stored(&lab, 0) == 1);
    drop(wide);
    let _narrow = start_feed(&lab, &words("fleet/+/gps"));
    await_said(&lab, "reading");
    publish(&lab, "fleet/boss/private", &[fix_at(1)]);
    publish(&lab, "fleet/cab8/gps", &[fix_at(2)]);
    wait_until("the last is stored", || lab.call(0, "GET", "/v1/vehicles/cab8", &Value::Null).0 == 200);
    assert_eq!(lab.get(0, "/v1/vehicles/cab7")["lat"], 1.5);
    assert_eq!(stored(&lab, 0), 2);
    let _rival =
        Background::start(&lab, &mut lab.program(BINARY, &format!("feed {}", words("fleet/+/gps"))), "rival.log");
    await_said(&lab, "give each its own --client-id");
}

#[test]
fn a_broker_of_version_3_is_read_too() {
    if !has("mosquitto", &["-h"]) {
        return;
    }
    let lab = Lab::of(1, "");
    let _broker = start_mosquitto(&lab, "");
    // Such a broker closes a connection that asks for version 5.
    let relay =
        Relay::only_if(format!("{}:1883", lab.host(0)), |first| !first.windows(5).any(|some| some == b"MQTT\x05"));
    let _feed = start_feed(&lab, &lab.at(0, &format!("mqtt://{}/fleet/+", relay.address)));
    await_said(&lab, "reading");
    publish(&lab, "fleet/cab", &[fix_at(0), fix_at(1)]);
    wait_until("both are stored", || stored(&lab, 0) == 2);
}

#[test]
fn a_pipe_ends_well_though_the_node_that_took_its_fixes_has_stopped() {
    let lab = Lab::of(3, "");
    let mut feed = start_feed(&lab, &format!("- --vehicle a --node {},{}", lab.url(1, ""), lab.url(2, "")));
    let mut pipe = feed.0.stdin.take().unwrap();
    writeln!(pipe, "{}", fix_at(0)).unwrap();
    wait_until("the fix is shown", || lab.call(2, "GET", "/v1/vehicles/a", &Value::Null).0 == 200);
    lab.kill(1);
    drop(pipe);
    assert!(feed.0.wait().unwrap().success(), "{}", lab.read("feed.log"));
}

/// A million fixes of the first cabs, in order of time, and what `ingest` makes of them.
struct Cabs {
    lines: Vec<String>,
    checksum: Value,
}

impl Cabs {
    /// Also loads the roads into the lab.
    fn for_lab(lab: &Lab) -> &'static Self {
        static CABS: std::sync::OnceLock<Cabs> = std::sync::OnceLock::new();
        lab.ask(0, "roads load data/roads/san-francisco.osm.pbf");
        CABS.get_or_init(Self::ingested)
    }

    fn ingested() -> Self {
        let lab = with_data(Lab::of(1, "--order 2 --model ppm-c")).unwrap();
        let mut names: Vec<_> = lab.path("cabs").read_dir().unwrap().map(|file| file.unwrap().file_name()).collect();
        names.sort();
        let mut lines = Vec::new();
        for name in names.iter().filter_map(|name| name.to_str()?.strip_prefix("new_")?.strip_suffix(".txt")) {
            if lines.len() < MILLION {
                let rows = lab.read(&format!("cabs/new_{name}.txt"));
                lines.extend(rows.lines().map(|row| format!("{name},{}", row.replace(' ', ","))));
            }
        }
        lines.sort_by_cached_key(|line| (line[line.len() - 10..].to_owned(), line.clone()));
        lines.dedup();
        lab.write("fixes.csv", lines.join("\n"));
        lab.ask(0, "roads load data/roads/san-francisco.osm.pbf");
        lab.ask(0, &format!("ingest fixes.csv {COLUMNS}"));
        Self { lines, checksum: lab.get(0, "/v1/counts/checksum") }
    }
}

/// Each fault comes while the feed has fixes in hand, since it is far behind the broker.
fn feed_through_faults(lab: &Lab, cabs: &Cabs, source: &str, cut_connection: impl FnOnce()) {
    let words = format!("{source} {COLUMNS} --node {},{}", lab.url(1, ""), lab.url(2, ""));
    let await_stored = |fixes: usize| wait_until(&format!("{fixes} fixes are stored"), || stored(lab, 0) >= fixes);
    let feed = start_feed(lab, &words);
    await_stored(MILLION / 5);
    drop(feed);
    assert!(stored(lab, 0) < MILLION * 2 / 5);
    let _feed = start_feed(lab, &words);
    await_stored(MILLION * 2 / 5);
    lab.kill(1);
    await_stored(MILLION * 3 / 5);
    cut_connection();
    await_said(lab, "is back");
    lab.start(1);
    await_stored(MILLION * 4 / 5);
    await_stored(cabs.lines.len());
    lab.post(0, "/v1/settle", json!({}));
    assert_eq!(lab.get(2, "/v1/counts/checksum"), cabs.checksum);
}

#[test]
fn a_million_cab_fixes_come_exactly_through_mosquitto_and_three_kills() {
    if !has("mosquitto", &["-h"]) {
        return;
    }
    let Some(lab) = with_data(Lab::of(3, "--order 2 --model ppm-c")) else { return };
    let cabs = Cabs::for_lab(&lab);
    let _broker = start_mosquitto(&lab, "");
    let relay = Relay::to(format!("{}:1883", lab.host(0)));
    let source = format!("mqtt://{}/fixes", relay.address);
    // A broker keeps messages only for a session that has subscribed.
    let subscribing = start_feed(&lab, &lab.at(0, &source));
    await_said(&lab, "reading");
    drop(subscribing);
    publish(&lab, "fixes", &cabs.lines);
    feed_through_faults(&lab, cabs, &source, || relay.cut());
}

#[test]
fn a_million_cab_fixes_come_exactly_through_kafka_and_three_kills() {
    let Some(lab) = with_data(Lab::of(3, "--order 2 --model ppm-c")) else { return };
    if !has("python3", &["--version"]) {
        return;
    }
    let cabs = Cabs::for_lab(&lab);
    lab.write("lines", cabs.lines.join("\n"));
    let mut command = lab.program("python3", "");
    let mut broker =
        Background::start(&lab, command.arg(format!("{ROOT}/tests/mock_kafka.py")).arg("lines"), "kafka.log");
    let Some(Ok(address)) = BufReader::new(broker.0.stdout.take().unwrap()).lines().next() else {
        return skip(&format!("librdkafka's mock cluster does not run: {}", lab.read("kafka.log")));
    };
    let mut commands = broker.0.stdin.take().unwrap();
    feed_through_faults(&lab, cabs, &format!("kafka://{address}/fixes --offsets offsets.json"), || {
        writeln!(commands, "down").unwrap();
        await_said(&lab, "waiting for the broker");
        writeln!(commands, "up").unwrap();
    });
    let committed = || {
        serde_json::from_str::<BTreeMap<i32, usize>>(&lab.read("offsets.json")).unwrap().into_values().sum::<usize>()
    };
    wait_until("the offsets are kept", || committed() == cabs.lines.len());
}
