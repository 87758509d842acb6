//! Commands that change the cluster.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::tz::TimeZone;
use roads::Extract;
use serde_json::{Value, json};

use client::output::print;
use client::progress::while_waiting;
use client::remote::{Client, Remote, escaped};
use server::http::{Erasure, Status};
use server::query::parse_bound;

#[derive(clap::Subcommand)]
pub enum Roads {
    /// Give an OpenStreetMap extract (.osm.pbf, .osm or .osm.gz) to every node
    Load {
        file: PathBuf,
        /// Replace another map, and match all stored fixes again
        #[arg(long)]
        replace: bool,
        #[command(flatten)]
        remote: Remote,
    },
}

impl Roads {
    pub fn run(self) -> Result<()> {
        let Self::Load { file, replace, remote } = self;
        load_roads(&remote.client()?, &file, replace)
    }
}

pub fn load_roads(client: &Client, file: &Path, replace: bool) -> Result<()> {
    let path = format!("/v1/roads?replace={replace}");
    let map = Extract::read(file)?.to_bytes();
    while_waiting(client, "loading", || {
        client.patient().upload::<Value>("PUT", &path, "application/octet-stream", &map)
    })?;
    let map: Value = client.get("/v1/roads")?;
    eprintln!(
        "every node that is up has the map: {} edges, version {}",
        map["edges"],
        map["version"].as_str().unwrap_or_default()
    );
    Ok(())
}

#[derive(clap::Subcommand)]
pub enum Cluster {
    /// Change one setting, and wait until it is in force
    ///
    /// keep-days N erases, now and from now on, whatever is older than today and the N days before it.
    /// With 0, the default, nothing more expires.
    /// timezone takes a name such as America/Los_Angeles, and makes the hours of the week follow its clocks.
    Set {
        #[arg(value_parser = ["order", "model", "replicas", "keep-days", "timezone"])]
        setting: String,
        value: String,
        /// With keep-days: change nothing, and say how much would be erased
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        remote: Remote,
    },
}

impl Cluster {
    pub fn run(self) -> Result<()> {
        let Self::Set { setting, value, dry_run, remote } = self;
        let parsed = match setting.as_str() {
            "model" => json!(value.parse::<protocol::ModelKind>().map_err(anyhow::Error::msg)?),
            "timezone" => json!(value),
            _ => json!(value.parse::<u32>().with_context(|| format!("{setting} takes a number"))?),
        };
        let mut change = json!({setting.replace('-', "_"): parsed});
        if dry_run {
            change["dry_run"] = true.into();
        }
        let client = remote.client()?.patient();
        let erased: Option<Erasure> =
            while_waiting(&client, "changing", || client.call("PATCH", "/v1/cluster", &change))?;
        if !dry_run {
            eprintln!("{setting} is now {value}");
        }
        erased.map_or(Ok(()), |erased| describe(&erased, dry_run))
    }
}

/// A dry run's account is its result, so it goes to stdout.
fn describe(erased: &Erasure, dry_run: bool) -> Result<()> {
    let Erasure { until, vehicles, trips, fixes, warning } = erased;
    let amount = match until {
        Some(until) => format!("everything up to {until}: {trips} trips and {fixes} fixes of {vehicles} vehicles"),
        None => "nothing".into(),
    };
    if dry_run {
        return print(format!("would erase {amount}\n"));
    }
    eprintln!("erased {amount}. A node that is down does so when it returns");
    if let Some(warning) = warning {
        eprintln!("warning: {warning}");
    }
    Ok(())
}

#[derive(clap::Args)]
pub struct Remove {
    /// Its name or its id
    #[arg(value_name = "NODE")]
    member: String,
    /// Go ahead with no majority, or where the node may have the only copy of some data
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    remote: Remote,
}

impl Remove {
    pub fn run(self) -> Result<()> {
        remove(&self.remote.client()?, &self.member, self.force)
    }
}

pub fn leave(client: &Client) -> Result<()> {
    remove(client, &client.status()?.id, false)
}

fn remove(client: &Client, member: &str, force: bool) -> Result<()> {
    let removed: Value = client.call("DELETE", &format!("/v1/nodes/{}?force={force}", escaped(member)), &())?;
    let nodes = client.status()?.nodes;
    if nodes.iter().any(|node| removed["id"] == node.id) && nodes.iter().any(|node| node.state == "down") {
        eprintln!("a hand-off waits for members that are down: start them, or remove them");
    }
    let is_gone = |status: &Status| status.nodes.iter().all(|node| removed["id"] != node.id);
    while_waiting(client, "handing off", || client.patient().wait_for("the hand-off, which goes on", is_gone))?;
    let name = nodes.iter().find(|node| node.id == member).map_or(member, |node| &node.name);
    eprintln!("{name} is no longer a member");
    Ok(())
}

#[derive(clap::Args)]
pub struct Forget {
    #[arg(required = true, value_name = "VEHICLE")]
    vehicles: Vec<String>,
    /// Erase only what has an earlier time: an instant, or the start of a UTC day such as 2026-01-31
    #[arg(long, value_name = "TIME")]
    before: Option<String>,
    /// Erase nothing, and say how much would go
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    remote: Remote,
}

impl Forget {
    pub fn run(self) -> Result<()> {
        let vehicles: BTreeSet<&String> = self.vehicles.iter().collect();
        let mut request = json!({"vehicles": vehicles});
        if let Some(before) = &self.before {
            request["before"] = traces::time::format(parse_bound(before, &TimeZone::UTC, false)?).into();
            ensure!(!request["before"].is_null(), "--before must be after 1970");
        }
        if self.dry_run {
            request["dry_run"] = true.into();
        }
        let client = self.remote.client()?.patient();
        if self.before.is_some() || self.dry_run {
            // The first release would pass over both fields, and erase everything.
            let is_known = client.get::<Value>("/v1/status")?.get("keep_days").is_some();
            ensure!(is_known, "the node is of an older release, which knows neither --before nor --dry-run");
        }
        let erased: Erasure = while_waiting(&client, "erasing", || client.call("POST", "/v1/forget", &request))?;
        describe(&erased, self.dry_run)?;
        let unknown = (vehicles.len() as u64).saturating_sub(erased.vehicles);
        if unknown > 0 {
            let when = if self.before.is_some() { " before that time" } else { "" };
            eprintln!("warning: nothing was stored for {unknown} of the ids{when}; check their spelling");
            if !self.dry_run {
                eprintln!("the cut-off holds for them too, so whatever is as old is refused if it comes later");
            }
        }
        Ok(())
    }
}
