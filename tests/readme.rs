//! The README's commands work as written, and so do the examples in configs/.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::lab::{BINARY, Lab, ROOT, try_call, wait_until};

fn commands(prefix: &str) -> Vec<String> {
    let readme = std::fs::read_to_string(format!("{ROOT}/README.md")).unwrap();
    let found: Vec<_> =
        readme.lines().filter_map(|line| line.strip_prefix(prefix)?.split('#').next()).map(String::from).collect();
    assert!(!found.is_empty(), "the README has no {prefix}");
    found
}

#[test]
fn cargo_run_knows_which_of_the_programs_is_meant() {
    let words = ["metadata", "--no-deps", "--offline", "--format-version", "1"];
    let metadata = std::process::Command::new(env!("CARGO")).args(words).current_dir(ROOT).output().unwrap();
    let metadata: serde_json::Value = serde_json::from_slice(&metadata.stdout).unwrap();
    let defaults =
        metadata["packages"].as_array().unwrap().iter().filter_map(|package| package["default_run"].as_str());
    assert_eq!(Vec::from_iter(defaults), ["wayahead"]);
}

#[test]
fn the_demo_serves_until_it_is_interrupted_and_leaves_nothing() {
    let lab = Lab::new("");
    let mut demo = lab
        .program(BINARY, &commands("cargo run --release -- ")[0])
        .env("TMPDIR", lab.path(""))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut output = BufReader::new(demo.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut lines = Vec::new();
    output.any(|line| (line.starts_with("Open"), lines.push(line)).0);
    let urls: Vec<_> =
        lines.iter().filter_map(|line| line.split("asked of ").nth(1)).map(|url| url.trim_end_matches(')')).collect();
    let free = || {
        try_call("GET", &format!("{}/v1/vehicles?free=true", urls[1]), &[], b"").unwrap().1["vehicles"]
            .as_array()
            .unwrap()
            .len()
    };
    wait_until("the fleet is live", || free() > 10);
    kill_process(Pid::from_child(&demo), Signal::INT).unwrap();
    assert!(demo.wait().unwrap().success() && lines.iter().filter(|line| line.contains("served by")).count() == 3);
    assert!(urls.iter().all(|url| try_call("GET", url, &[], b"").is_err()));
    assert_eq!(lab.path("").read_dir().unwrap().count(), 0);
}

#[test]
fn the_walk_through_works() {
    let lab = Lab::of(1, "");
    lab.run("city . --side 12 --taxis 6 --commuters 2 --drives 12");
    std::fs::create_dir(lab.path("traces")).unwrap();
    lab.write("today.csv", lab.read("traces.csv").lines().take(6).collect::<Vec<_>>().join("\n"));
    for (from, to) in [("roads.osm", "city.osm.pbf"), ("traces.csv", "traces/all.csv")] {
        std::fs::rename(lab.path(from), lab.path(to)).unwrap();
    }
    for words in commands("wayahead ").iter().filter(|words| !words.starts_with("node")) {
        let output = lab.program(BINARY, words).env("WAYAHEAD_NODE", lab.url(0, "")).output().unwrap();
        assert!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn the_example_configs_and_the_experiment_run() {
    let lab = Lab::new("");
    assert!(lab.program("cp", "-r").args([&format!("{ROOT}/configs"), "."]).status().unwrap().success());
    assert!(lab.said(&lab.node_words(0, "--config configs/lab.toml"), false).contains("cluster_key"));
    lab.start_with(0, "--config configs/one-machine.toml");
    lab.start_with(1, "");
    lab.settle(0, 2);
    lab.run("city . --side 10 --taxis 8 --commuters 0 --drives 8");
    let small = "--roads roads.osm --traces traces.csv --fixes 500,99999 --nodes 1,2 --repeats 1";
    assert_eq!(
        lab.run(&format!("bench scale-out --config configs/scale-out-paper.toml {small}")).matches("\nedges").count(),
        4
    );
    assert_eq!(
        (lab.read("scale-out/runs.csv").lines().count(), lab.read("scale-out/index.html").matches("<svg").count()),
        (13, 10)
    );
    assert!(lab.said(&lab.at(0, &format!("bench scale-out {small}")), false).contains("--nodes cannot apply"));
    let small = "--roads roads.osm --traces traces.csv --fixes 500 --inputs fixes --repeats 1";
    let on_the_lab = lab.at(0, &format!("bench scale-out --config configs/scale-out.toml {small}"));
    assert!(lab.run(&on_the_lab).contains("Only one size of cluster"));
    assert_eq!(lab.read("scale-out/earlier-1/runs.csv").lines().count(), 13);
    lab.start(2);
    lab.settle(0, 3);
    assert!(lab.run(&on_the_lab).contains("3 nodes build the model"));
    lab.ask(0, "ingest traces.csv");
    assert!(lab.said(&on_the_lab, false).contains("nothing of yours is erased"));
}

#[test]
fn one_command_makes_each_figure_of_the_paper_with_its_table() {
    let lab = Lab::new("");
    lab.run("city . --side 10 --taxis 8 --commuters 0 --drives 8");
    lab.run("bench paper --roads roads.osm --traces traces.csv --fixes 300,600,900 --nodes 1,2 --repeats 1");
    let rows = |figure: &str| {
        assert!(lab.read(&format!("paper/{figure}.svg")).contains("<svg"));
        lab.read(&format!("paper/{figure}.csv")).lines().count() - 1
    };
    assert_eq!(["figure-9", "figure-10", "figure-11", "figure-12", "memory", "disk"].map(rows), [6, 6, 6, 6, 8, 4]);
    assert!(rows("figure-8") > 10 && lab.read("paper/figure-8.csv").contains("\n\"paper"));
}
