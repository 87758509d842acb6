//! Tokens and their roles, and web pages from elsewhere.

use crate::lab::{Lab, try_call, wait_until};

fn status(lab: &Lab, request: &str, headers: &[(&str, &str)]) -> u16 {
    let (method, path) = request.split_once(' ').unwrap();
    let body = match (method, path) {
        ("GET", _) => "",
        (_, "/v1/forget") => r#"{"vehicles":[]}"#,
        _ => r#"{"fixes":[]}"#,
    };
    try_call(method, &lab.url(0, path), headers, body.as_bytes()).unwrap().0
}

#[test]
fn each_role_may_do_what_weaker_ones_may_and_no_more() {
    let (lab, roles) = (Lab::new("--config tokens.toml"), ["predict", "read", "write", "admin"]);
    lab.write(
        "tokens.toml",
        format!(
            "log = \"trace\"\n{}",
            roles.map(|role| format!("tokens.{role} = \"{role}-0123456789abcdef\"\n")).concat()
        ),
    );
    lab.start(0);
    wait_until("it is ready", || status(&lab, "GET /readyz", &[]) == 200);
    let requests = [
        ("GET /v1/predict", 0),
        ("GET /v1/predict?vehicle=a", 1),
        ("GET /v1/vehicles", 1),
        ("GET /metrics", 1),
        ("POST /v1/fixes", 2),
        ("POST /v1/forget", 3),
    ];
    for (request, needed) in requests {
        let found =
            roles.map(|role| status(&lab, request, &[("Authorization", &format!("Bearer {role}-0123456789abcdef"))]));
        assert_eq!(found, [0, 1, 2, 3].map(|role| if role < needed { 403 } else { 200 }), "{request}");
        assert_eq!(
            [status(&lab, request, &[]), status(&lab, request, &[("Authorization", "Bearer admin")])],
            [401, 401]
        );
    }
    assert_eq!(status(&lab, "GET /v1/osmand?id=a&lat=1&lon=1&token=write-0123456789abcdef", &[]), 200);
    // phone:write-0123456789abcdef
    assert_eq!(
        status(&lab, "POST /v1/owntracks", &[("Authorization", "Basic cGhvbmU6d3JpdGUtMDEyMzQ1Njc4OWFiY2RlZg==")]),
        200
    );
    assert_eq!(status(&lab, "GET /match/v1/predict-0123456789abcdef/1,1;2,2", &[]), 409);
    let document = lab.get(0, "/openapi.json");
    for (path, methods) in document["paths"].as_object().unwrap().iter().filter(|(path, _)| path.contains("/v1/")) {
        for method in methods.as_object().unwrap().keys() {
            assert_eq!(
                status(&lab, &format!("{} {}", method.to_uppercase(), path.replace(['{', '}'], "")), &[]),
                401,
                "{path}"
            );
        }
    }
    assert!(!lab.read("n0.log").contains("0123456789abcdef"));
}

#[test]
fn a_phones_token_sends_fixes_and_nothing_else() {
    let lab = Lab::new("--config wayahead.toml --expect-nodes 1");
    lab.run("init .");
    let config = lab.read("wayahead.toml");
    let token = config.lines().find_map(|line| line.strip_prefix("feed = ")).unwrap().replace('"', "");
    lab.start(0);
    wait_until("it is ready", || status(&lab, "GET /readyz", &[]) == 200);
    for (path, methods) in lab.get(0, "/openapi.json")["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys().filter(|_| path.contains("/v1/") || path == "/metrics") {
            let request = format!("{} {}", method.to_uppercase(), path.replace(['{', '}'], ""));
            let takes_fixes = ["/v1/fixes", "/v1/osmand", "/v1/owntracks"].contains(&path.as_str());
            let found = status(&lab, &request, &[("Authorization", &format!("Bearer {token}"))]);
            assert_eq!(found, if takes_fixes { 200 } else { 403 }, "{request}");
        }
    }
}

#[test]
fn an_open_node_is_closed_to_other_sites() {
    let lab = Lab::new("--config cors.toml");
    lab.write("cors.toml", "cors_origins = [\"https://maps.example.org\"]");
    lab.start(0);
    lab.settle(0, 1);
    let write = "GET /v1/osmand?id=a&lat=1&lon=1";
    for header in [
        ("Host", "rebound.example.org:7400"),
        ("Host", "127.0.0.1.example.org"),
        ("Origin", "https://example.org"),
        ("Origin", "null"),
        ("Sec-Fetch-Site", "cross-site"),
    ] {
        assert_eq!(
            [status(&lab, write, &[header]), status(&lab, "GET /v1/vehicles", &[header])],
            [403, 403],
            "{header:?}"
        );
    }
    assert_eq!(lab.figures(0, "fixes"), [0]);
    for header in [
        ("Origin", "https://maps.example.org"),
        ("Origin", &lab.url(0, "")),
        ("Sec-Fetch-Site", "same-origin"),
        ("Host", "localhost:7400"),
    ] {
        assert_eq!(status(&lab, write, &[header]), 200, "{header:?}");
    }
}
