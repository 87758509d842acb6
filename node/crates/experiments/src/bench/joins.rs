//! Queries while nodes join.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::run::{Input, Run};
use super::workload::Workload;
use client::local::LocalCluster;

const SLOT: Duration = Duration::from_millis(500);
/// How long the cluster is watched at each size once it has settled.
const CALM: Duration = Duration::from_secs(1);

/// What one client that asks one query at a time saw in half a second.
#[derive(Serialize, Deserialize)]
pub struct Slot {
    pub seconds: f64,
    pub nodes: usize,
    pub queries_per_second: f64,
    pub failures: usize,
    pub median_milliseconds: f64,
    pub p99_milliseconds: f64,
}

pub fn watch(workload: &Workload, most_nodes: usize, flags: &str) -> Result<Vec<Slot>> {
    eprintln!("querying while the cluster grows from 1 node to {most_nodes}");
    let mut cluster = LocalCluster::start(1, flags, 0)?;
    let (client, size) = (cluster.clients[0].clone(), parking_lot::Mutex::new(1));
    Run::measure(&client, workload, Input::Fixes, false)?;
    std::thread::scope(|scope| {
        let growing = scope.spawn(|| {
            for nodes in 2..=most_nodes {
                std::thread::sleep(CALM);
                *size.lock() = nodes;
                cluster.add(0)?;
                client.wait_for("a join", |status| status.settled && status.nodes.len() == nodes)?;
            }
            std::thread::sleep(CALM);
            anyhow::Ok(())
        });
        let (start, mut slots, mut histories) = (Instant::now(), Vec::new(), workload.histories.iter().cycle());
        while !growing.is_finished() {
            let (began, mut times, mut failures) = (Instant::now(), Vec::new(), 0);
            while began.elapsed() < SLOT || times.is_empty() {
                let (asked, history) = (Instant::now(), histories.next().map_or("", |history| history));
                failures += usize::from(client.get::<IgnoredAny>(&format!("/v1/predict?edges={history}")).is_err());
                times.push(asked.elapsed().as_secs_f64() * 1000.0);
            }
            times.sort_by(f64::total_cmp);
            slots.push(Slot {
                seconds: start.elapsed().as_secs_f64(),
                nodes: *size.lock(),
                queries_per_second: (times.len() - failures) as f64 / began.elapsed().as_secs_f64(),
                failures,
                median_milliseconds: times[times.len() / 2],
                p99_milliseconds: times[times.len() * 99 / 100],
            });
        }
        growing.join().map_err(|_| anyhow!("adding a node failed"))?.map(|()| slots)
    })
}
