//! Many nodes and no faults: how evenly they share, and how much they talk.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use cluster::{Options, Status, trip_row};
use protocol::{ModelKind, Origin, Time, WantedSettings};
use serde_json::{Value, json};
use traces::GivenTrip;

use crate::lab::Lab;

/// Longer than any owner rests in a cluster of a hundred.
const ROUND: Duration = Duration::from_secs(31);
/// After a change, an owner asks everyone until a whole round of its own has found nothing.
const ROUNDS_TO_REST: usize = 4;

pub fn run(nodes: usize) -> Result<Value> {
    let lab = Lab::new(0, Time(city::FIRST_MORNING), Box::new(|_| {}));
    let wanted = WantedSettings { model: Some(ModelKind::PpmC), ..WantedSettings::default() };
    let join = |expect_nodes| -> Result<()> {
        let joins = !lab.machines().is_empty();
        let machine = lab.add(Options { wanted, expect_nodes, joins, grace: Duration::MAX, ..Options::default() });
        let replica = lab.replica(machine).context("a node did not start")?;
        Ok(cluster::meet(&replica, lab.replicas()[0].id())?)
    };
    (1..nodes).try_for_each(|_| join(nodes - 1))?;
    let forming = converge(&lab)?;
    let trip = |number: usize| GivenTrip {
        id: number.to_string(),
        vehicle: Some(format!("v{}", number % 200)),
        edges: (0..20).map(|step| format!("e{}", (number * 7 + step) % 5000)).collect(),
        ..GivenTrip::default()
    };
    let rows: Vec<_> = (0..2000).map(|number| trip_row(&trip(number))).collect();
    cluster::write(&lab.replicas()[0], &rows, Origin::File)?;
    let learning = converge(&lab)?;
    join(0)?;
    let joining = converge(&lab)?;
    (0..ROUNDS_TO_REST).for_each(|_| lab.round(ROUND));
    let idle = converge(&lab)?;
    let shares: Vec<usize> = lab.replicas().iter().map(|replica| replica.view().share.len()).collect();
    let mean = shares.iter().sum::<usize>() as f64 / nodes as f64;
    let partitions = json!({"least": shares.iter().min(), "mean": mean, "most": shares.iter().max()});
    Ok(json!({
        "nodes": nodes, "partitions": partitions,
        "forming": forming, "learning": learning, "joining": joining, "idle": idle,
    }))
}

/// In a round, every owner of every node does what is due.
fn converge(lab: &Lab) -> Result<Value> {
    lab.state.lock().machines.iter_mut().for_each(|machine| machine.sent = 0);
    for rounds in 1..20 {
        lab.round(ROUND);
        if Status::gather(&lab.replicas()[0]).is_settled() {
            let sent: u64 = lab.state.lock().machines.iter().map(|machine| machine.sent).sum();
            return Ok(json!({"rounds": rounds, "requests_per_node": sent / lab.machines().len() as u64}));
        }
    }
    bail!("the cluster does not settle")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_node_at_rest_sends_as_much_in_a_larger_cluster() {
        let at_rest = |nodes| super::run(nodes).unwrap()["idle"]["requests_per_node"].as_u64().unwrap();
        let few = at_rest(8);
        assert!(few > 0);
        assert_eq!(at_rest(24), few);
    }
}
