//! Node processes in a temporary folder, each on a loopback address of its own.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_wayahead");
pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < Duration::from_secs(90), "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(40));
    }
}

/// Says so past the harness's capture. CI sets RUN_EVERY_TEST, so that nothing is skipped there.
pub fn skip(reason: &str) {
    assert!(std::env::var_os("RUN_EVERY_TEST").is_none(), "this test must run, but {reason}");
    let _ = writeln!(std::io::stderr(), "SKIPPED {}: {reason}", std::thread::current().name().unwrap());
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// By context and next edge, as JSON.
pub type Counts = BTreeMap<String, i64>;

/// Counts the trips in JSON Lines at every order up to `order`, by brute force.
pub fn brute_force(trips: &str, order: usize) -> Counts {
    let mut counts = Counts::new();
    for trip in json_lines(trips) {
        let padded = [&[Value::Null], &trip["edges"].as_array().unwrap()[..], &[Value::Null]].concat();
        for (at, length) in (1..padded.len()).flat_map(|at| (0..=order.min(at)).map(move |length| (at, length))) {
            *counts.entry(json!([padded[at - length..at], padded[at]]).to_string()).or_default() += 1;
        }
    }
    counts
}

pub fn try_call(method: &str, url: &str, headers: &[(&str, &str)], body: &[u8]) -> Result<(u16, Value), ureq::Error> {
    // A settle lasts as long as the work that is pending.
    let patience = Duration::from_secs(if url.ends_with("/v1/settle") { 300 } else { 60 });
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).timeout_global(Some(patience));
    let request =
        headers.iter().fold(ureq::http::Request::builder().method(method).uri(url), |request, (name, value)| {
            request.header(*name, *value)
        });
    let response = ureq::Agent::from(config.build()).run(request.body(body).unwrap())?;
    let (status, text) = (response.status().as_u16(), response.into_body().into_with_config().read_to_string()?);
    Ok((status, serde_json::from_str(&text).unwrap_or(text.into())))
}

pub struct Lab {
    children: parking_lot::Mutex<BTreeMap<usize, Child>>,
    folder: tempfile::TempDir,
    number: u8,
    flags: String,
}

impl Lab {
    /// `flags` go to every node.
    pub fn new(flags: &str) -> Self {
        static LABS: AtomicU8 = AtomicU8::new(0);
        let number = LABS.fetch_add(1, Ordering::Relaxed);
        Self { children: Default::default(), folder: tempfile::tempdir().unwrap(), number, flags: flags.into() }
    }

    pub fn of(nodes: usize, flags: &str) -> Self {
        let lab = Self::new(flags);
        (0..nodes).for_each(|node| lab.start_with(node, &format!("--expect-nodes {nodes}")));
        lab.settle(0, nodes);
        lab
    }

    /// With a small synthetic city's roads loaded, and its files in the folder.
    pub fn in_city(nodes: usize, flags: &str) -> Self {
        let lab = Self::of(nodes, flags);
        lab.run("city . --side 14 --taxis 24 --commuters 6 --drives 24");
        lab.ask(0, "roads load roads.osm");
        lab
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn host(&self, node: usize) -> String {
        format!("127.{}.{}.{}", 1 + std::process::id() % 250, self.number, node + 1)
    }

    pub fn url(&self, node: usize, path: &str) -> String {
        format!("http://{}:7400{path}", self.host(node))
    }

    pub fn program(&self, program: impl AsRef<Path>, words: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(words.split_whitespace()).current_dir(self.folder.path());
        command
    }

    /// Every node but the first joins through the first.
    pub fn node_words(&self, node: usize, flags: &str) -> String {
        let (host, join) =
            (self.host(node), if node == 0 { String::new() } else { format!("--join {}:7401", self.host(0)) });
        format!(
            "node --name n{node} --data-dir n{node} --http {host}:7400 --listen {host}:7401 {join} {} {flags}",
            self.flags
        )
    }

    pub fn spawn(&self, node: usize, mut command: Command) {
        let log = std::fs::File::options().create(true).append(true).open(self.path(&format!("n{node}.log"))).unwrap();
        self.children
            .lock()
            .insert(node, command.arg("--with-parent").stdin(Stdio::piped()).stderr(log).spawn().unwrap());
    }

    pub fn start_with(&self, node: usize, flags: &str) {
        self.spawn(node, self.program(BINARY, &self.node_words(node, flags)));
        self.await_serving(node);
    }

    pub fn await_serving(&self, node: usize) {
        wait_until("the node serves", || {
            assert!(self.is_running(node), "node {node} stopped");
            try_call("GET", &self.url(node, "/healthz"), &[], b"").is_ok()
        });
    }

    pub fn is_running(&self, node: usize) -> bool {
        self.children.lock().get_mut(&node).unwrap().try_wait().unwrap().is_none()
    }

    pub fn pid(&self, node: usize) -> u32 {
        self.children.lock()[&node].id()
    }

    pub fn start(&self, node: usize) {
        self.start_with(node, "");
    }

    pub fn signal(&self, node: usize, signal: Signal) {
        kill_process(Pid::from_child(&self.children.lock()[&node]), signal).unwrap();
    }

    pub fn kill(&self, node: usize) {
        self.signal(node, Signal::KILL);
        self.await_exit(node);
    }

    /// Whether it ended well.
    pub fn await_exit(&self, node: usize) -> bool {
        wait_until("the node exits", || !self.is_running(node));
        self.children.lock().remove(&node).unwrap().wait().unwrap().success()
    }

    pub fn output(&self, words: &str) -> Output {
        self.program(BINARY, words).output().unwrap()
    }

    /// The standard output of a command that must succeed.
    pub fn run(&self, words: &str) -> String {
        let output = self.output(words);
        assert!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// The standard error of a command.
    pub fn said(&self, words: &str, succeeds: bool) -> String {
        let output = self.output(words);
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.success(), succeeds, "{words}: {said}");
        said
    }

    pub fn at(&self, node: usize, words: &str) -> String {
        format!("{words} --node {}", self.url(node, ""))
    }

    pub fn ask(&self, node: usize, words: &str) -> String {
        self.run(&self.at(node, words))
    }

    pub fn call(&self, node: usize, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        try_call(method, &self.url(node, path), &[], body.as_bytes()).unwrap()
    }

    pub fn get(&self, node: usize, path: &str) -> Value {
        let (status, answer) = self.call(node, "GET", path, &Value::Null);
        assert_eq!(status, 200, "{path}: {answer}");
        answer
    }

    pub fn post(&self, node: usize, path: &str, body: Value) -> Value {
        let (status, answer) = self.call(node, "POST", path, &body);
        assert_eq!(status, 200, "{path}: {answer}");
        answer
    }

    /// One figure of every member, in the order of their names.
    pub fn figures(&self, node: usize, name: &str) -> Vec<u64> {
        self.get(node, "/v1/status")["nodes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|node| node[name].as_u64().unwrap())
            .collect()
    }

    /// Zero where the node does not have it.
    pub fn metric(&self, node: usize, name: &str) -> f64 {
        let metrics = self.get(node, "/metrics");
        let mut lines = metrics.as_str().unwrap().lines();
        lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok()).unwrap_or_default()
    }

    /// The rows of the synthetic city's traces as they are posted, with times in seconds.
    pub fn fixes(&self, traces: &str) -> Vec<Value> {
        let fix = |row: &str| {
            let cells: Vec<&str> = row.split(',').collect();
            let time = cells[1].parse::<i64>().unwrap();
            let [lat, lon] = [2, 3].map(|at| cells[at].parse::<f64>().unwrap());
            json!({"vehicle": cells[0], "time": time, "lat": lat, "lon": lon, "occupied": cells[4]})
        };
        self.read(traces).lines().skip(1).map(fix).collect()
    }

    /// Writes fixes that are as they are posted, as a CSV file.
    pub fn write_fixes<'a>(&self, name: &str, fixes: impl IntoIterator<Item = &'a Value>) {
        let columns = ["vehicle", "time", "lat", "lon", "occupied"];
        let cell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let rows = fixes.into_iter().map(|fix| columns.map(|column| cell(&fix[column])).join(",") + "\n");
        self.write(name, columns.join(",") + "\n" + &String::from_iter(rows));
    }

    pub fn settle(&self, node: usize, up: usize) {
        wait_until(&format!("{up} nodes have settled"), || is_settled(&self.get(node, "/v1/status"), up));
    }

    pub fn counts(&self, node: usize) -> Counts {
        parse_counts(&self.ask(node, "export counts"))
    }

    pub fn assert_exact(&self, node: usize, traces: &str, order: usize) {
        let (found, expected) =
            (self.counts(node), brute_force(&self.run(&format!("match --roads roads.osm {traces}")), order));
        let difference = expected.iter().find(|(key, count)| found.get(*key) != Some(count));
        assert!(
            found == expected && !found.is_empty(),
            "{} counts and not {}; {difference:?}",
            found.len(),
            expected.len()
        );
    }

    /// Deals the rows of traces.csv into the files part-0.csv and so on, a few at a time, so that each has part of every trip.
    pub fn deal(&self, parts: usize) {
        let text = self.read("traces.csv");
        let lines: Vec<_> = text.lines().collect();
        for part in 0..parts {
            let rows = lines[1..].chunks(7).skip(part).step_by(parts).flatten().rev();
            self.write(
                &format!("part-{part}.csv"),
                [&lines[0]].into_iter().chain(rows).copied().collect::<Vec<_>>().join("\n"),
            );
        }
    }
}

pub fn is_settled(status: &Value, up: usize) -> bool {
    status["settled"] == true
        && status["nodes"].as_array().unwrap().iter().filter(|node| node["state"] == "up").count() == up
}

pub fn parse_counts(export: &str) -> Counts {
    let count = |line: &Value| (json!([line["context"], line["next"]]).to_string(), line["count"].as_i64().unwrap());
    let counts: Counts = json_lines(export).iter().map(count).collect();
    assert_eq!(counts.len(), export.lines().count(), "a count is exported twice");
    counts
}

impl Drop for Lab {
    fn drop(&mut self) {
        for (node, mut child) in std::mem::take(self.children.get_mut()) {
            let _ = child.kill().and_then(|()| child.wait());
            if std::thread::panicking() {
                eprintln!("log of node {node}:\n{}", self.read(&format!("n{node}.log")));
            }
        }
    }
}
