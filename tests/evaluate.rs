//! `evaluate` is honest, and scores what a cluster serves.

use serde_json::{Value, json};

use crate::lab::{Lab, json_lines};

fn evaluate(lab: &Lab, words: &str) -> Value {
    serde_json::from_str(&lab.run(&format!("evaluate --json {words}"))).unwrap()
}

fn figure(evaluation: &Value, method: &str, name: &str, part: &str) -> f64 {
    evaluation["methods"].as_array().unwrap().iter().find(|scores| scores["method"] == method).unwrap()[name][part]
        .as_f64()
        .unwrap()
}

#[test]
fn data_with_no_signal_shows_none() {
    let (lab, mut rng) = (Lab::new(""), fastrand::Rng::with_seed(1));
    // From each of 40 edges there are four ways on, taken at random.
    let trip = |number: usize| {
        let edges: Vec<_> = std::iter::successors(Some(rng.u8(..40)), |edge| Some((edge * 4 + rng.u8(..4)) % 40))
            .take(20)
            .map(|edge| format!("e{edge}"))
            .collect();
        json!({"vehicle": format!("v{}", number % 20), "edges": edges}).to_string() + "\n"
    };
    lab.write("noise.jsonl", (0..3000).map(trip).collect::<String>());
    let evaluation = evaluate(&lab, "noise.jsonl noise.jsonl --order 3");
    for method in ["markov", "paper", "ppm-c", "blend"] {
        assert!((figure(&evaluation, method, "top1", "value") - 0.25).abs() < 0.015, "{method}");
        assert!(figure(&evaluation, method, "log_loss", "high") > 4f64.ln(), "{method}");
    }
    assert!(figure(&evaluation, "blend", "log_loss", "value") < 4f64.ln() + 0.01);
}

#[test]
fn the_vehicle_gains_on_commuters_with_or_without_roads() {
    let lab = Lab::new("");
    lab.run("city . --side 20 --taxis 0 --commuters 80 --drives 30");
    for words in ["truth.jsonl", "--roads roads.osm traces.csv --report report"] {
        let evaluation = evaluate(&lab, words);
        let [blend, anonymous, ppm_c] = ["blend", "blend-without-vehicle", "ppm-c"]
            .map(|method| ["low", "high"].map(|end| figure(&evaluation, method, "top1_forks", end)));
        assert!(blend[0] > anonymous[1] && blend[0] > ppm_c[1], "{words}: {blend:?} {anonymous:?} {ppm_c:?}");
        let loss = |method| figure(&evaluation, method, "log_loss", "value");
        assert!(anonymous[1] > ppm_c[0] && loss("blend-without-vehicle") < loss("ppm-c"), "{words}: {anonymous:?}");
    }
    assert_eq!(lab.read("report/index.html").matches("<svg").count(), 2);
}

#[test]
fn a_copy_of_a_training_trip_is_left_out_and_a_habit_is_not() {
    let lab = Lab::new("");
    let trip =
        |vehicle: &str, start: i64| format!("{}\n", json!({"vehicle": vehicle, "start": start, "edges": ["a", "b"]}));
    let trips = (1..=10).map(|day| trip("jo", 86_400 * day)).chain((1..=5).map(|day| trip("jo's twin", 86_400 * day)));
    lab.write("trips.jsonl", trips.collect::<String>());
    let evaluation = evaluate(&lab, "trips.jsonl --export split");
    assert_eq!(
        (&evaluation["test_trips"], &evaluation["untested_trips"]["copies_of_training_trips"]),
        (&json!(2), &json!(1))
    );
    assert_eq!(lab.read("split/training.jsonl").lines().count(), 12);
    lab.write("answers.jsonl", "\n{\"id\": \"nobody's\", \"next\": \"b\"}");
    assert!(
        lab.said("evaluate trips.jsonl --predictions answers.jsonl", false).contains("answers.jsonl:2: no test trip")
    );
}

#[test]
fn a_cluster_fits_the_same_weights_and_gives_the_same_probabilities() {
    let lab = Lab::in_city(3, "--replicas 1");
    let trips = json_lines(&lab.read("truth.jsonl"));
    let (training, test): (Vec<_>, Vec<_>) = trips.chunks(24).map(|of_vehicle| of_vehicle.split_at(18)).unzip();
    lab.write("training.jsonl", training.concat().iter().map(|trip| format!("{trip}\n")).collect::<String>());
    lab.ask(0, "ingest training.jsonl");
    let evaluation = evaluate(&lab, "--roads roads.osm truth.jsonl --test-share 0.25");
    assert_eq!(lab.get(1, "/v1/model")["weights"], evaluation["weights"]);
    let test = test.concat();
    let steps = test.iter().flat_map(|trip| {
        let edges = trip["edges"].as_array().unwrap();
        (1..edges.len()).map(move |at| {
            (json!({"edges": edges[..at], "vehicle": trip["vehicle"], "from_start": true, "top": 9}), &edges[at])
        })
    });
    let (queries, truths): (Vec<_>, Vec<_>) = steps.unzip();
    let answers = lab.post(2, "/v1/predict/batch", json!({"queries": queries}));
    let loss = |(answer, truth): (&Value, &&Value)| {
        let given = answer["next"].as_array().unwrap().iter().find(|next| next["edge"] == **truth).unwrap();
        -given["probability"].as_f64().unwrap().max(1e-6).ln()
    };
    let log_loss =
        answers["results"].as_array().unwrap().iter().zip(&truths).map(loss).sum::<f64>() / truths.len() as f64;
    assert!((log_loss - figure(&evaluation, "blend", "log_loss", "value")).abs() < 1e-9);
}

#[test]
fn a_cluster_is_scored_like_its_files_and_over_a_period() {
    let lab = Lab::in_city(1, "");
    lab.ask(0, "ingest traces.csv");
    let fixes = lab.fixes("traces.csv");
    let first = fixes.iter().filter_map(|fix| fix["time"].as_i64()).min().unwrap();
    let period = format!("--from {} --to {}", first + 3 * 3600, first + 5 * 3600);
    let files = "--roads roads.osm traces.csv";
    let [of_files, of_node] = [files.into(), lab.at(0, "")].map(|source| evaluate(&lab, &format!("{source} {period}")));
    let all = evaluate(&lab, files);
    let trips = |scores: &Value| ["training_trips", "test_trips"].map(|name| scores[name].as_u64().unwrap());
    assert!(trips(&of_files) == trips(&of_node) && trips(&of_files).iter().sum::<u64>() < trips(&all).iter().sum());
    assert_eq!(of_files["methods"][4]["top1_forks"], of_node["methods"][4]["top1_forks"]);
    assert_eq!(evaluate(&lab, &format!("--live {files}")), evaluate(&lab, &lab.at(0, "--live")));
    let orders = evaluate(&lab, &format!("{files} --all-orders --order 5"));
    assert_eq!([&orders["methods"][2]["order"], &orders["methods"][3]["order"]], [5, 5]);
}

#[test]
fn live_times_follow_a_jam_only_once_it_has_been_seen() {
    let lab = Lab::new("");
    lab.run("city . --side 10 --taxis 60 --commuters 0 --drives 60");
    let mut fixes = lab.fixes("traces.csv");
    let mut times: Vec<i64> = fixes.iter().filter_map(|fix| fix["time"].as_i64()).collect();
    times.sort_unstable();
    let [jam, end] = [50, 60].map(|percent| times[times.len() * percent / 100]);
    fixes.retain(|fix| fix["time"].as_i64() < Some(end));
    for fix in &mut fixes {
        let time = fix["time"].as_i64().unwrap();
        fix["time"] = (time + (time - jam).max(0)).into();
    }
    lab.write_fixes("jam.csv", &fixes);
    let errors = |to: i64| {
        let scores = evaluate(&lab, &format!("--live --roads roads.osm jam.csv --from {jam} --to {to}"));
        ["usual_seconds", "with_own_pace_seconds"].map(|name| scores["whole_trips"][name]["value"].as_f64().unwrap())
    };
    let [usual, live] = errors(2 * end - jam);
    assert!(live < 0.6 * usual, "{live} {usual}");
    let [usual, live] = errors(jam + 90);
    assert!(live > 0.85 * usual, "{live} {usual}");
}

#[test]
fn before_a_trip_the_model_beats_the_plain_rule_on_commuters_whose_habits_vary() {
    let lab = Lab::new("");
    lab.run("city . --side 30 --taxis 0 --commuters 20 --varied-habits --drives 150 --seed 7");
    let not_begun = evaluate(&lab, "--roads roads.osm truth.jsonl --order 2")["not_begun"].take();
    assert!(not_begun["lead_over_plain_rule"]["low"].as_f64() > Some(0.0), "{not_begun}");
}
