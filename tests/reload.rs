//! Upkeep with no stop: SIGHUP, and the check that lets nodes restart in turn.

use rustix::process::Signal;

use crate::helpers::{await_port, has, make_certificates};
use crate::lab::{BINARY, Lab, wait_until};

const OLD: &str = "the-old-token-0123456";
const NEW: &str = "the-new-token-0123456";

#[test]
fn sighup_reloads_tokens_and_the_certificate_and_keeps_them_when_the_new_are_wrong() {
    if !has("openssl", &["version"]) {
        return;
    }
    let lab = Lab::new("--config node.toml --tls-cert cert.pem --tls-key key.pem");
    let host = lab.host(0);
    let set_token = |token: &str| lab.write("node.toml", format!("[tokens]\nadmin = \"{token}\"\n"));
    let status =
        |token: &str| lab.output(&format!("status --node https://{host}:7400 --ca-cert ca.pem --token {token}"));
    let reload = |said: &str, times: usize| {
        lab.signal(0, Signal::HUP);
        wait_until(said, || lab.read("n0.log").matches(said).count() == times);
    };
    set_token(OLD);
    make_certificates(&lab, &host);
    lab.spawn(0, lab.program(BINARY, &lab.node_words(0, "")));
    await_port(&format!("{host}:7400"));
    assert!(status(OLD).status.success());
    set_token(NEW);
    make_certificates(&lab, &host);
    assert!(!status(OLD).status.success(), "the new authority has not signed the old certificate");
    reload("are reloaded", 1);
    assert_eq!([OLD, NEW].map(|token| status(token).status.success()), [false, true]);
    for (times, config) in [(1, "[tokens"), (2, "")] {
        lab.write("node.toml", config);
        reload("nothing is reloaded", times);
        assert_eq!([OLD, NEW].map(|token| status(token).status.success()), [false, true]);
    }
}

#[test]
fn a_certificate_of_version_1_is_refused_with_its_cure() {
    let lab = Lab::new("");
    lab.write("cert.pem", include_str!("fixtures/version-1-certificate.pem"));
    if !has("openssl", &["version"]) {
        return;
    }
    assert!(lab.program("openssl", "genpkey -algorithm ed25519 -out key.pem").status().unwrap().success());
    let said = lab.said(&lab.node_words(0, "--tls-cert cert.pem --tls-key key.pem"), false);
    assert!(said.contains("X.509 version 1") && said.contains("-addext"), "{said}");
}

#[test]
fn all_up_fails_while_a_member_is_down_where_the_plain_check_passes() {
    let lab = Lab::of(3, "");
    lab.ask(0, "status --check --all-up");
    lab.kill(2);
    lab.settle(0, 2);
    lab.ask(0, "status --check");
    assert!(lab.said(&lab.at(0, "status --check --all-up"), false).contains("n2 is down"));
    lab.start(2);
    wait_until("all are up", || lab.output(&lab.at(0, "status --check --all-up")).status.success());
    assert_eq!(lab.call(2, "GET", "/readyz", &serde_json::Value::Null).0, 200);
}
