//! `wayahead feed`, from a pipe, a real Mosquitto and librdkafka's mock Kafka cluster.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};

use rskafka::client::ClientBuilder;
use rskafka::client::partition::{Compression, UnknownTopicHandling};
use rskafka::record::Record;
use rumqttc::{Client, Event, MqttOptions, Packet, QoS};
use serde_json::{Value, json};

use crate::helpers::{Background, Relay, await_port, has, make_certificates};
use crate::lab::{BINARY, Lab, ROOT, skip, wait_until};
use crate::real::with_data;

const COLUMNS: &str = "--columns vehicle,lat,lon,occupied,time";
const MILLION: usize = 1_000_000;

fn start_feed(lab: &Lab, words: &str) -> Background {
    Background::start(lab, &mut lab.program(BINARY, &format!("feed {words}")), "feed.log")
}

fn await_said(lab: &Lab, text: &str) {
    wait_until(&format!("the feed says {text:?}"), || lab.read("feed.log").contains(text));
}

fn stored(lab: &Lab, node: usize) -> usize {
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

fn produce(address: &str, lines: &[String]) {
    const PARTITIONS: usize = 16;
    let record = |line: &String| Record {
        key: None,
        value: Some(line.clone().into()),
        headers: BTreeMap::new(),
        timestamp: Default::default(),
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let client = ClientBuilder::new(vec![address.into()]).build().await.unwrap();
        for number in 0..PARTITIONS {
            let partition = client.partition_client("fixes", number as i32, UnknownTopicHandling::Error).await.unwrap();
            let compression = [Compression::NoCompression, Compression::Zstd, Compression::Lz4, Compression::Snappy];
            for some in lines.chunks(500).skip(number).step_by(PARTITIONS) {
                partition.produce(some.iter().map(record).collect(), compression[number % 4]).await.unwrap();
            }
        }
    });
}

#[test]
fn a_million_cab_fixes_come_exactly_through_kafka_and_three_kills() {
    let Some(lab) = with_data(Lab::of(3, "--order 2 --model ppm-c")) else { return };
    if !has("python3", &["--version"]) {
        return;
    }
    let mut broker =
        Background::start(&lab, lab.program("python3", "").arg(format!("{ROOT}/tests/mock_kafka.py")), "kafka.log");
    let Some(Ok(address)) = BufReader::new(broker.0.stdout.take().unwrap()).lines().next() else {
        return skip("librdkafka is not installed");
    };
    let cabs = Cabs::for_lab(&lab);
    produce(&address, &cabs.lines);
    let mut commands = broker.0.stdin.take().unwrap();
    feed_through_faults(&lab, cabs, &format!("kafka://{address}/fixes --offsets offsets.json"), || {
        writeln!(commands, "down").unwrap();
        await_said(&lab, "waiting for the broker");
        writeln!(commands, "up").unwrap();
    });
    let committed = || {
        serde_json::from_str::<BTreeMap<i32, usize>>(&lab.read("offsets.json")).unwrap().into_values().sum::<usize>()
    };
    assert_eq!(committed(), cabs.lines.len());
}
