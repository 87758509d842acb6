//! Two operators, or one script, do two things at once, and nothing is lost.

use serde_json::{Value, json};

use crate::lab::{Lab, wait_until};

/// Gives the statuses of one call at each of two nodes.
fn at_once(lab: &Lab, method: &str, calls: [(&str, Value); 2]) -> [u16; 2] {
    std::thread::scope(|scope| {
        let running = [0, 1].map(|node| {
            let (path, body) = &calls[node];
            scope.spawn(move || lab.call(node, method, path, body).0)
        });
        running.map(|call| call.join().unwrap())
    })
}

#[test]
fn two_settings_changed_at_once_both_stand() {
    let lab = Lab::of(2, "--model ppm-c");
    for round in 0..6 {
        let (order, replicas) = (2 + round, 1 + round % 2);
        let changes = [json!({"order": order}), json!({"replicas": replicas})].map(|body| ("/v1/cluster", body));
        assert_eq!(at_once(&lab, "PATCH", changes), [204, 204]);
        lab.settle(0, 2);
        let status = lab.get(1, "/v1/status");
        assert_eq!([&status["order"], &status["replicas"]], [order, replicas]);
    }
}

#[test]
fn of_a_pair_that_both_leave_at_once_one_is_refused() {
    let lab = Lab::of(2, "");
    let statuses = at_once(&lab, "DELETE", [("/v1/nodes/n0", Value::Null), ("/v1/nodes/n1", Value::Null)]);
    assert!(statuses == [202, 409] || statuses == [409, 202], "{statuses:?}");
    let leaver = usize::from(statuses[1] == 202);
    assert!(lab.await_exit(leaver));
    wait_until("the other is alone", || lab.figures(1 - leaver, "partitions").len() == 1);
}
