//! Many nodes and no faults: how evenly they share, and how much they talk.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use cluster::{Options, trip_row};
use protocol::{ModelKind, Stage, WantedSettings};
use serde_json::{Value, json};
use traces::GivenTrip;

use crate::lab::Lab;

pub fn run(nodes: usize) -> Result<Value> {
    let lab = Lab::new(0, city::FIRST_MORNING, Box::new(|_| {}));
    let wanted = WantedSettings { model: Some(ModelKind::PpmC), ..WantedSettings::default() };
    let join = |expect_nodes| {
        let machine = lab.add(Options { wanted, expect_nodes, joins: lab.size() > 0, ..Options::default() });
        Ok::<_, anyhow::Error>(lab.replica(machine).context("a node did not start")?.meet(lab.replicas()[0].id())?)
    };
    (1..nodes).try_for_each(|_| join(nodes - 1))?;
    let forming = converge(&lab)?;
    let trip = |number: usize| {
        let edges = (0..20).map(|step| format!("e{}", (number * 7 + step) % 5000)).collect();
        trip_row(&GivenTrip {
            id: number.to_string(),
            vehicle: Some(format!("v{}", number % 200)),
            edges,
            ..GivenTrip::default()
        })
    };
    lab.replicas()[0].write(&(0..2000).map(trip).collect::<Vec<_>>(), false)?;
    let learning = converge(&lab)?;
    join(0)?;
    let (joining, idle) = (converge(&lab)?, converge(&lab)?);
    let shares: Vec<usize> = lab.replicas().iter().map(|replica| replica.view().share.len()).collect();
    let mean = shares.iter().sum::<usize>() as f64 / nodes as f64;
    let partitions = json!({"least": shares.iter().min(), "mean": mean, "most": shares.iter().max()});
    Ok(
        json!({"nodes": nodes, "partitions": partitions, "forming": forming, "learning": learning, "joining": joining, "idle": idle}),
    )
}

/// In a round, every node runs each pass once.
fn converge(lab: &Arc<Lab>) -> Result<Value> {
    lab.state.lock().machines.iter_mut().for_each(|machine| machine.sent = 0);
    (0..lab.size()).for_each(|machine| lab.detect(machine));
    for rounds in 1..20 {
        Stage::ALL.into_iter().for_each(|stage| (0..lab.size()).for_each(|machine| lab.run(machine, stage)));
        if lab.replicas()[0].status().is_settled() {
            let sent: u64 = lab.state.lock().machines.iter().map(|machine| machine.sent).sum();
            return Ok(json!({"rounds": rounds, "requests_per_node": sent / lab.size() as u64}));
        }
    }
    bail!("the cluster does not settle")
}
