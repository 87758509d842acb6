//! Today's traffic, and the times that a customer is shown.

use serde_json::{Value, json};

use crate::lab::{Lab, wait_until};
use crate::sketch::{Sketch, Spot, coordinates, fix, lon_lat, now};

const DAY: i64 = 86_400;
/// Along the town's southern street, and its northern one.
const SOUTH: [Spot; 2] = [(50, 0), (1450, 0)];
const NORTH: [Spot; 2] = [(50, 1500), (1450, 1500)];

fn town() -> Sketch {
    let mut map = Sketch::default();
    map.town((0, 0), 16);
    map
}

fn street(north: i32) -> Vec<Spot> {
    (0..16).map(|at| (100 * at, north)).collect()
}

/// Every street from west to east took 8 s a block, twice in each hour about this one, on the last two weeks' days.
fn learn_usual(lab: &Lab, map: &Sketch, now: i64) {
    let mut trips = Vec::new();
    for (north, day, half_hour) in (0..16 * 14 * 6).map(|at: i64| (at % 16, 1 + at / 16 % 14, at / (16 * 14) - 3)) {
        let edges = map.edges(&street(100 * north as i32));
        let start = now - day * DAY + 1800 * half_hour;
        let seconds = vec![if north == 0 { 8 } else { 9 }; edges.len()];
        trips.push(json!({"id": trips.len(), "start": start, "edges": edges, "edge_seconds": seconds}));
    }
    lab.post(0, "/v1/trips", json!({"trips": trips}));
    lab.post(0, "/v1/settle", json!({}));
}

/// Of twenty cabs on the southern street at a third of its speed, of which the last has just got through.
fn crawl(until: i64) -> Vec<Value> {
    let of_cab = |cab: i64| {
        (0..=30).map(move |step| fix(&format!("cab-{cab}"), until - 15 * cab - 12 * (30 - step), (50 * step as i32, 0)))
    };
    (0..20).flat_map(of_cab).collect()
}

/// It has waypoints every few blocks, so that it keeps to the street.
fn along(lab: &Lab, node: usize, [from, to]: [Spot; 2], at: &str) -> Value {
    let spots: Vec<Spot> = (from.0..=to.0).step_by(200).map(|east| (east, from.1)).collect();
    lab.get(node, &format!("/route/v1/car/{}?{at}", coordinates(&spots)))["routes"][0].take()
}

fn slowing(lab: &Lab, node: usize, ends: [Spot; 2], at: &str) -> f64 {
    along(lab, node, ends, at)["duration"].as_f64().unwrap() / if ends == SOUTH { 14.0 * 8.0 } else { 14.0 * 9.0 }
}

fn unix(time: &Value) -> i64 {
    time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second()
}

#[test]
fn a_jam_counts_now_on_every_node_and_not_next_week_nor_across_town() {
    let map = town();
    let lab = map.load_on(3, "");
    let now = now();
    learn_usual(&lab, &map, now);
    lab.post(0, "/v1/fixes?wait=true", json!({"fixes": crawl(now)}));
    lab.post(0, "/v1/settle", json!({}));
    wait_until("all nodes have the jam", || (0..3).all(|node| slowing(&lab, node, SOUTH, "at=now") > 2.25));
    let usual = 0.9..1.25;
    for (ends, at) in [(SOUTH, format!("at={}", now + 7 * DAY)), (SOUTH, String::new()), (NORTH, "at=now".into())] {
        assert!(usual.contains(&slowing(&lab, 1, ends, &at)), "{ends:?} {at}: {}", slowing(&lab, 1, ends, &at));
    }
    let in_an_hour = slowing(&lab, 1, SOUTH, &format!("at={}", now + 3600));
    assert!(1.0 < in_an_hour && in_an_hour < 1.4, "{in_an_hour}");
    let route = along(&lab, 2, SOUTH, &format!("at={now}"));
    assert!(usual.contains(&(route["usual_seconds"].as_f64().unwrap() / 112.0)) && route["timed_from"] == "trips");
    // The arrival is rounded to a second, and the duration to a tenth.
    let until_arrival = (unix(&route["arrives_at"]) - now) as f64;
    assert!((until_arrival - route["duration"].as_f64().unwrap()).abs() <= 0.55, "{route}");

    let metres = |service: &str, at: &str| {
        let answer =
            lab.get(1, &format!("/{service}/v1/car/{}?prefer=fastest&annotations=distance&{at}", coordinates(&SOUTH)));
        answer["routes"][0]["distance"].as_f64().or(answer["distances"][0][1].as_f64()).unwrap()
    };
    for service in ["route", "table"] {
        assert!(metres(service, "") < 1410.0 && metres(service, "at=now") > 1590.0, "{service}");
    }
    let slow = lab.get(2, "/v1/traffic?bbox=8.9,-0.1,9.1,0.1");
    let slow: Vec<&Value> = slow["features"].as_array().unwrap().iter().map(|edge| &edge["properties"]).collect();
    assert!(
        slow.len() >= 13
            && slow.iter().all(|edge| map.edges(&street(0)).contains(&edge["edge"].as_str().unwrap().into()))
    );
    assert!(slow[0]["seconds"].as_f64().unwrap() > 2.0 * slow[0]["usual_seconds"].as_f64().unwrap());

    lab.kill(2);
    lab.start(2);
    lab.settle(2, 3);
    wait_until("it has caught up", || {
        (slowing(&lab, 2, SOUTH, "at=now") / slowing(&lab, 0, SOUTH, "at=now") - 1.0).abs() < 0.02
    });
}

#[test]
fn a_waiting_cab_a_file_and_a_replay_are_not_the_traffic_of_real_vehicles() {
    let map = town();
    let lab = map.load("");
    let now = now();
    learn_usual(&lab, &map, now);
    lab.write("crawl.jsonl", String::from_iter(crawl(now).iter().map(|fix| format!("{fix}\n"))));
    lab.ask(0, "ingest crawl.jsonl");
    let east = |step: i64| 50 * (step.min(14) + (step - 160).max(0)) as i32;
    let waiting = (0..175).map(|step| fix("waiting", now - 4 * (175 - step), (east(step), 0)));
    lab.post(0, "/v1/fixes", json!({"fixes": Vec::from_iter(waiting)}));
    assert!(slowing(&lab, 0, SOUTH, "at=now") < 1.1);

    let then = now - 3 * DAY;
    let mut replayed = crawl(then);
    replayed.iter_mut().for_each(|fix| fix["vehicle"] = format!("old-{}", fix["vehicle"].as_str().unwrap()).into());
    lab.post(0, "/v1/fixes?replay=true", json!({"fixes": replayed}));
    wait_until("the replay has its jam", || slowing(&lab, 0, SOUTH, &format!("at={then}")) > 2.25);
    assert!(slowing(&lab, 0, SOUTH, "at=now") < 1.1);
    assert!(unix(&along(&lab, 0, SOUTH, "at=now")["arrives_at"]) > now);
}

#[test]
fn with_only_a_replay_now_is_its_time() {
    let map = town();
    let lab = map.load("");
    let then = now() - 100 * DAY;
    learn_usual(&lab, &map, then);
    lab.post(0, "/v1/fixes?replay=true", json!({"fixes": crawl(then)}));
    wait_until("the replay has its jam", || slowing(&lab, 0, SOUTH, "at=now") > 2.25);
    assert!((then..then + 600).contains(&unix(&along(&lab, 0, SOUTH, "at=now")["arrives_at"])));
}

fn card(lab: &Lab, vehicle: &str, to: Spot) -> Value {
    let [lon, lat] = lon_lat(to);
    lab.get(0, &format!("/v1/vehicles/{vehicle}?to_lat={lat}&to_lon={lon}"))
}

#[test]
fn a_slow_driver_is_given_longer_than_another_in_the_same_place() {
    let map = town();
    let lab = map.load("");
    let now = now();
    learn_usual(&lab, &map, now);
    for (vehicle, seconds_a_block) in [("slow", 16), ("usual", 9)] {
        // Between two rounds it is silent for long enough to end a drive.
        let rounds = (0..6 * 15).map(|step: i64| (step / 15, step % 15));
        let driven = rounds.map(|(round, block)| {
            let second = now - 600 * (5 - round) - seconds_a_block * (14 - block);
            fix(vehicle, second, (50 + 100 * block as i32, 200 + 100 * round as i32))
        });
        lab.post(0, "/v1/fixes", json!({"fixes": Vec::from_iter(driven)}));
    }
    let edges = map.edges(&street(1500));
    let seconds = |vehicle: &str| {
        let query = format!("edges={}&to_edge={}&at=now&vehicle={vehicle}", edges[0], edges[14]);
        lab.get(0, &format!("/v1/predict/route?{query}"))["routes"][0]["seconds"].as_f64().unwrap()
    };
    let [slow, usual, unknown] = ["slow", "usual", "unknown"].map(seconds);
    assert!(slow > 1.05 * unknown && usual <= 1.01 * unknown, "{slow} {usual} {unknown}");
}

#[test]
fn a_card_says_when_a_vehicle_arrives_until_it_is_there_or_stale() {
    let mut map = Sketch::default();
    map.way(&[(0, 0), (100, 0), (2100, 0)], "highway=residential maxspeed=36");
    let lab = map.load("");
    lab.write("brief.toml", "stale_seconds = 3");
    lab.kill(0);
    lab.start_with(0, "--config brief.toml");
    lab.settle(0, 1);
    let then = now() - 30;
    lab.post(0, "/v1/fixes", json!({"fixes": [fix("cab", then - 20, (300, 0)), fix("cab", then, (500, 0))]}));
    let far = card(&lab, "cab", (1500, 0));
    let route = &far["route"];
    assert_eq!((far["arrived"].as_bool(), route["timed_from"].as_str()), (Some(false), Some("speed_limits")));
    let [seconds, usual, high] = ["seconds", "usual_seconds", "seconds_high"].map(|name| route[name].as_f64().unwrap());
    assert!((usual - 100.0).abs() < 2.0 && high > 2.0 * seconds, "{route}");
    assert_eq!(unix(&route["arrives_at"]), then + seconds.round() as i64);
    assert!(unix(&card(&lab, "cab", (600, 0))["route"]["arrives_at"]) >= then + 30);
    let there = card(&lab, "cab", (510, 60));
    assert_eq!((there["arrived"].as_bool(), there["route"]["seconds"].as_f64()), (Some(true), Some(0.0)));
    wait_until("it is stale", || card(&lab, "cab", (1500, 0))["stale"] == true);
    let stale = card(&lab, "cab", (1500, 0));
    assert!(stale["route"]["seconds"].is_number() && stale["route"]["arrives_at"].is_null());
}
