//! One run: from an empty model to a checked one.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use protocol::decode;
use protocol::upload::{UploadKey, UploadKind, UploadRow};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use traces::GivenTrip;

use super::workload::Workload;
use client::remote::Client;
use client::uploader::{Uploader, packed_trip};
use server::http::NodeStatus;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Input {
    /// Raw GPS, which the nodes match
    Fixes,
    /// Trips that are matched already
    Edges,
}

impl Input {
    pub fn name(self) -> &'static str {
        if self == Self::Fixes { "fixes" } else { "edges" }
    }

    pub fn words(self) -> &'static str {
        if self == Self::Fixes { "raw fixes" } else { "matched edges" }
    }
}

/// What a node's meter calls each stage, and what a report does.
pub const STAGES: [(&str, &str); 6] = [
    ("learn", "matching"),
    ("count", "counting"),
    ("fit", "fitting"),
    ("store", "storing"),
    ("shuffle", "shuffling"),
    ("repair", "comparing replicas"),
];

#[derive(Serialize, Deserialize)]
pub struct Run {
    pub input: Input,
    pub fixes: usize,
    pub wall_seconds: f64,
    /// Whether two nodes are on one host, so that wall time says nothing about scale-out.
    pub shares_cores: bool,
    /// CPU time and bytes fetched are those of this run alone.
    pub nodes: Vec<NodeStatus>,
}

/// A forgotten vehicle's old fixes are refused, so each run on a lab has vehicles of its own.
fn renamed(row: &UploadRow, prefix: &str) -> Result<UploadRow> {
    let vehicle = format!("{prefix}{}", row.key.vehicle);
    Ok(match row.key.kind {
        UploadKind::Trip if !prefix.is_empty() => {
            packed_trip(&GivenTrip { vehicle: Some(vehicle), ..decode(&row.value)? })
        }
        _ => UploadRow { key: UploadKey { vehicle: vehicle.into(), ..row.key }, value: row.value.clone() },
    })
}

impl Run {
    /// On a `lab`, the run's own vehicles are forgotten afterwards.
    pub fn measure(client: &Client, workload: &Workload, input: Input, lab: bool) -> Result<Self> {
        let client = &client.patient();
        client
            .upload::<Value>("PUT", "/v1/roads", "application/octet-stream", &workload.map)
            .context("the experiment's map cannot be loaded")?;
        let prefix = if lab { format!("bench-{}-", server::clock::now().0) } else { String::new() };
        let (before, start, mut uploader) = (client.status()?.nodes, Instant::now(), Uploader::new(client));
        let rows = if input == Input::Fixes { &workload.fixes } else { &workload.edges };
        rows.iter().try_for_each(|row| uploader.push(renamed(row, &prefix)?))?;
        uploader.flush()?;
        uploader.settle()?;
        let (wall_seconds, mut nodes) = (start.elapsed().as_secs_f64(), client.status()?.nodes);
        let counted: Value = client.get("/v1/counts/checksum")?;
        if lab {
            Vec::from_iter(uploader.vehicles).chunks(10_000).try_for_each(|some| {
                client.call::<Value>("POST", "/v1/forget", &json!({"vehicles": some})).map(drop)
            })?;
        }
        let expected = json!({"counts": workload.checksum.0, "checksum": format!("{:016x}", workload.checksum.1)});
        ensure!(counted == expected, "the cluster's counts, {counted}, differ from those of one process, {expected}");
        for (node, before) in nodes.iter_mut().zip(before) {
            let used = |(stage, seconds): (&String, &f64)| {
                (stage.clone(), seconds - before.usage.cpu_seconds.get(stage).unwrap_or(&0.0))
            };
            node.usage.cpu_seconds = node.usage.cpu_seconds.iter().map(used).collect::<BTreeMap<_, _>>();
            node.shuffled_bytes = node.shuffled_bytes.saturating_sub(before.shuffled_bytes);
        }
        let hosts: std::collections::BTreeSet<_> =
            nodes.iter().map(|node| node.address.rsplit_once(':').map(|(host, _)| host)).collect();
        Ok(Self { input, fixes: workload.size, wall_seconds, shares_cores: !lab || hosts.len() < nodes.len(), nodes })
    }

    pub fn cpu_seconds(&self, stage: &str) -> impl Iterator<Item = f64> {
        self.nodes.iter().map(move |node| node.usage.cpu_seconds.get(stage).copied().unwrap_or_default())
    }

    pub fn busiest(&self, stage: &str) -> f64 {
        self.cpu_seconds(stage).fold(0.0, f64::max)
    }
}
