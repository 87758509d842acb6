//! HTTPS, the proxy example, checks and metrics.

use serde_json::json;

use crate::helpers::{Background, await_port, has, make_certificates};
use crate::lab::{BINARY, Lab, ROOT, wait_until};

#[test]
fn a_node_serves_https_and_commands_trust_the_labs_own_authority() {
    if !has("openssl", &["version"]) {
        return;
    }
    let lab = Lab::new("");
    make_certificates(&lab, &lab.host(0));
    assert!(lab.said(&lab.node_words(0, "--tls-cert cert.pem"), false).contains("both tls_cert and tls_key"));
    assert!(
        lab.said(&lab.node_words(0, "--tls-cert cert.pem --tls-key ca.key"), false).contains("with the key ca.key")
    );
    lab.spawn(0, lab.program(BINARY, &lab.node_words(0, "--tls-cert cert.pem --tls-key key.pem")));
    let status = format!("status --check --node https://{}:7400", lab.host(0));
    wait_until("it serves", || lab.output(&format!("{status} --ca-cert ca.pem")).status.success());
    assert!(lab.said(&status, false).contains("--ca-cert"));
    lab.said(&lab.at(0, "status"), false);
}

#[test]
fn the_nginx_example_passes_uploads_and_downloads_over_tls() {
    if !has("nginx", &["-v"]) || !has("openssl", &["version"]) {
        return;
    }
    let lab = Lab::new("--config tokens.toml");
    let host = lab.host(0);
    lab.write("tokens.toml", "tokens.admin = \"0123456789abcdef\"");
    lab.start(0);
    make_certificates(&lab, &host);
    let folder = lab.path("").display().to_string();
    let example = std::fs::read_to_string(format!("{ROOT}/configs/nginx.conf")).unwrap();
    let example = example.replace("listen 443", &format!("listen {host}:8443")).replace("127.0.0.1", &host);
    let temporary =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {kind};"));
    let server = temporary.concat() + &example.replace("/etc/wayahead/", &folder);
    lab.write("nginx.conf", format!("daemon off; master_process off; pid nginx.pid; events {{}} http {{ {server} }}"));
    let _proxy = Background::start(
        &lab,
        &mut lab.program("nginx", &format!("-p {folder} -c nginx.conf -e stderr")),
        "nginx.log",
    );
    await_port(&format!("{host}:8443"));
    let through =
        |words: &str| lab.run(&format!("{words} --node https://{host}:8443 --ca-cert ca.pem --token 0123456789abcdef"));
    lab.run("city . --side 10 --taxis 100 --commuters 0 --drives 120");
    through("roads load roads.osm");
    through("ingest traces.csv");
    assert_eq!(through("export fixes").lines().count(), lab.read("traces.csv").lines().count());
}

#[test]
fn the_check_fails_while_any_partition_is_unserved_or_takes_no_writes() {
    let lab = Lab::of(3, "--replicas 3");
    let check = lab.at(0, "status --check");
    lab.kill(2);
    lab.settle(0, 2);
    lab.said(&check, true);
    lab.kill(1);
    assert!(lab.said(&check, false).contains("1024 take no writes"));
    lab.start(1);
    wait_until("it passes", || lab.output(&check).status.success());
    assert!(lab.ask(0, "predict --json").contains(r#""served_by_name":"n0""#));
}

#[test]
fn metrics_tell_of_latency_refusals_and_lag_and_the_alert_rules_use_only_those() {
    let lab = Lab::in_city(1, "");
    lab.call(0, "GET", "/v1/predict?top=99999999", &json!(null));
    lab.post(0, "/v1/fixes", json!({"fixes": [{"vehicle": 1, "time": 1, "lat": 0, "lon": 0}]}));
    assert_eq!(lab.metric(0, r#"wayahead_refused_requests_total{code="over_limit"}"#), 1.0);
    assert_eq!(lab.metric(0, r#"wayahead_http_request_duration_seconds_count{kind="predict"}"#), 1.0);
    lab.post(0, "/v1/fixes", json!({"fixes": lab.fixes("traces.csv")[..20]}));
    wait_until("learning lags", || lab.metric(0, "wayahead_learning_lag_seconds") > 0.0);
    wait_until("it has caught up", || lab.metric(0, "wayahead_learning_lag_seconds") == 0.0);

    let path = format!("{ROOT}/configs/alerts.yml");
    let rules = std::fs::read_to_string(&path).unwrap();
    let metrics = lab.get(0, "/metrics");
    let words = rules.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    for name in words.filter(|word| word.starts_with("wayahead_")) {
        assert!(metrics.as_str().unwrap().lines().any(|line| line.split([' ', '{']).next() == Some(name)), "{name}");
    }
    if has("promtool", &["--version"]) {
        assert!(lab.program("promtool", "check rules").arg(path).output().unwrap().status.success());
    }
}
