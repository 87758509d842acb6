//! `wayahead status`

use anyhow::{Result, bail};
use indicatif::{HumanBytes, HumanCount};

use client::output::{print, table};
use client::remote::Remote;
use server::http::{NodeStatus, Status};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long)]
    json: bool,
    /// Fail unless every partition is served and takes writes
    #[arg(long)]
    check: bool,
    /// With --check, also fail while any member is down or behind
    #[arg(long, requires = "check")]
    all_up: bool,
    #[command(flatten)]
    remote: Remote,
}

pub fn run(args: Args) -> Result<()> {
    let status = args.remote.client()?.status()?;
    print(if args.json { serde_json::to_string_pretty(&status)? + "\n" } else { describe(&status) })?;
    match shortfall(&status).or_else(|| if args.all_up { stragglers(&status) } else { None }) {
        Some(shortfall) if args.check => bail!(shortfall),
        _ => Ok(()),
    }
}

fn shortfall(status: &Status) -> Option<String> {
    let Status { unserved_partitions: unserved, unwritable_partitions: unwritable, .. } = status;
    (unserved + unwritable > 0).then(|| {
        format!("of {} partitions, {unserved} are not served and {unwritable} take no writes", protocol::PARTITIONS)
    })
}

fn stragglers(status: &Status) -> Option<String> {
    let describe = |node: &NodeStatus| match node.state.as_str() {
        "up" => format!("{} is behind", node.name),
        state => format!("{} is {state}", node.name),
    };
    let stragglers: Vec<String> = status.nodes.iter().filter(|node| !node.caught_up).map(describe).collect();
    (!stragglers.is_empty()).then(|| stragglers.join(", "))
}

fn memory(nodes: &[NodeStatus]) -> String {
    let row = |node: &NodeStatus| {
        let parts = node.memory.named().map(|(_, bytes)| bytes);
        let sizes = [node.usage.resident_bytes].into_iter().chain(parts).map(|bytes| HumanBytes(bytes).to_string());
        [node.name.clone()].into_iter().chain(sizes).collect()
    };
    table("NAME,MEMORY,MAP,TRIE,TRIPS,SUMMARIES,STORE,OTHER", nodes.iter().filter(|node| node.state != "down").map(row))
}

pub fn describe(status: &Status) -> String {
    let Status { replicas, order, model, nodes, .. } = status;
    let up = nodes.iter().filter(|node| node.state != "down").count();
    let state = match () {
        () if !status.formed => &format!("waiting for {} nodes to meet", status.expect_nodes.max(2)),
        () if 2 * up <= nodes.len() => "no majority",
        () if status.settled => "settled",
        () => "working",
    };
    let roads = status.roads_version.as_ref().map_or("no roads".into(), |version| format!("roads {version:.8}"));
    let row = |node: &NodeStatus| {
        let share = format!("{:.0}%", 100.0 * node.partitions as f64 / protocol::PARTITIONS as f64);
        let sizes = [
            HumanCount(node.fixes).to_string(),
            HumanCount(node.entries).to_string(),
            HumanBytes(node.stored_bytes).to_string(),
        ];
        let state = if node.stepped_down { "stepped down".into() } else { node.state.clone() };
        let mut row = vec![node.name.clone(), node.address.clone(), state, share];
        row.extend(sizes.map(|size| if node.state == "down" { "-".into() } else { size }));
        row.push(node.pending.iter().chain(&node.trouble).cloned().collect::<Vec<_>>().join("; "));
        row
    };
    let kept = if status.keep_days > 0 { format!(", keeps {} days", status.keep_days) } else { String::new() };
    let zone = if ["", "UTC"].contains(&&*status.timezone) { String::new() } else { format!(", {}", status.timezone) };
    let members = table("NAME,ADDRESS,STATE,SHARE,FIXES,COUNTS,DISK,PENDING", nodes.iter().map(row));
    let memory = memory(nodes);
    let warnings = shortfall(status).into_iter().chain(status.warning.clone());
    let warning: String = warnings.map(|warning| format!("\n{warning}\n")).collect();
    format!(
        "{state}: {up} of {} nodes up, replicas {replicas}, {model} of order {order}, {roads}{zone}{kept}\n\n{members}\n{memory}{warning}",
        nodes.len()
    )
}
