//! The worked example of the route-prediction paper.

use serde_json::{Value, json};

use crate::lab::Lab;

#[test]
fn every_node_gives_the_papers_six_cases() {
    let lab = Lab::of(3, "--model paper --order 2 --replicas 1");
    assert_eq!(lab.get(1, "/v1/predict")["model_empty"], true);
    lab.write("splits.trips", "e1 e2 e5 e1 e3 e1 e4 e1 e2 e5 e1\ne5 e1 e3 e1 e4 e1 e2 e5 e1 e3 e1\n");
    lab.ask(0, "ingest splits.trips");
    let cases: [(&str, &[(&str, f64)]); 5] = [
        ("", &[("e1", 8.0 / 18.0), ("e2", 3.0 / 18.0), ("e5", 3.0 / 18.0), ("e3", 2.0 / 18.0), ("e4", 2.0 / 18.0)]),
        ("e2", &[("e5", 1.0)]),
        ("e1", &[("e2", 3.0 / 8.0), ("e3", 3.0 / 8.0), ("e4", 2.0 / 8.0)]),
        ("e1,e2", &[("e5", 1.0)]),
        ("e3,e4", &[]),
    ];
    for node in 0..3 {
        for (history, expected) in cases {
            let next = lab.get(node, &format!("/v1/predict?edges={history}"))["next"].as_array().unwrap().clone();
            let agrees = |(found, (edge, share)): (&Value, &(&str, f64))| {
                found["edge"] == *edge && (found["probability"].as_f64().unwrap() - share).abs() < 1e-9
            };
            assert!(
                next.len() == expected.len() && next.iter().zip(expected).all(agrees),
                "after {history:?}: {next:?}"
            );
        }
        assert_eq!(lab.get(node, "/v1/predict/route")["routes"][0]["edges"], json!(["e1", "e2", "e5"]));
    }
    assert!(lab.ask(2, "predict e1 e2").contains("100.0%  e5"));
}
