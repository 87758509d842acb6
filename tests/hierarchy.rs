//! Tables and long routes, before their hierarchy is ready and after.

use serde_json::{Value, json};

use crate::lab::{Lab, wait_until};

const PLACES: usize = 14;

fn table(lab: &Lab, asked: Value) -> Vec<Vec<f64>> {
    serde_json::from_value(lab.post(0, "/table/v1/car", asked)["durations"].take()).unwrap()
}

fn durations(lab: &Lab, places: &[Value], prefer: &str) -> Vec<Vec<f64>> {
    table(lab, json!({"coordinates": places, "prefer": prefer}))
}

/// Of two ways that cost the same, each search may find another.
fn are_alike(a: &[Vec<f64>], b: &[Vec<f64>]) -> bool {
    a.concat().iter().zip(b.concat()).all(|(a, b)| (a - b).abs() < 0.5)
}

#[test]
fn the_hierarchy_gives_the_plain_searchs_answers_and_follows_new_trips() {
    let lab = Lab::of(1, "");
    lab.run("city . --side 45 --taxis 10 --commuters 0 --drives 20");
    lab.ask(0, "roads load roads.osm");
    let fixes = lab.fixes("traces.csv");
    let spread = fixes.iter().step_by(fixes.len() / PLACES).take(PLACES);
    let places: Vec<Value> = spread.map(|fix| json!([fix["lon"], fix["lat"]])).collect();
    assert_eq!(lab.metric(0, "wayahead_hierarchy_bytes"), 0.0);
    for (prefer, ready) in [("likeliest", 1.0), ("fastest", 2.0)] {
        let plain = durations(&lab, &places, prefer);
        wait_until("it is ready", || {
            assert!(are_alike(&durations(&lab, &places, prefer), &plain));
            lab.metric(0, "wayahead_hierarchy_updates_total") == ready
        });
        assert!(are_alike(&durations(&lab, &places, prefer), &plain));
    }

    let before = durations(&lab, &places, "fastest");
    lab.ask(0, "ingest traces.csv");
    // No hierarchy serves a table with an exclusion, and the city has no tolls.
    let plain = table(&lab, json!({"coordinates": places, "prefer": "fastest", "exclude": "toll"}));
    assert!(!are_alike(&before, &plain));
    wait_until("it has the new costs", || {
        assert!(are_alike(&durations(&lab, &places, "fastest"), &plain));
        lab.metric(0, "wayahead_hierarchy_updates_total") == 3.0
    });
    let table = durations(&lab, &places, "fastest");
    assert!(are_alike(&table, &plain));
    for (from, to) in (0..PLACES).flat_map(|from| (0..PLACES).map(move |to| (from, to))) {
        let asked = json!({"coordinates": [places[from], places[to]], "prefer": "fastest"});
        let seconds = lab.post(0, "/route/v1/car", asked)["routes"][0]["duration"].as_f64().unwrap();
        assert!((seconds - table[from][to]).abs() < 0.11, "{seconds} against {}", table[from][to]);
    }
}
