//! Commands that change the cluster.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use roads::Extract;
use serde_json::{Value, json};

use super::client::{Client, Remote, escaped};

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
        load_roads(&remote.client(), &file, replace)
    }
}

pub fn load_roads(client: &Client, file: &Path, replace: bool) -> Result<()> {
    let path = format!("/v1/roads?replace={replace}");
    client.patient().upload::<Value>("PUT", &path, "application/octet-stream", &Extract::read(file)?.to_bytes())?;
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
    Set {
        #[arg(value_parser = ["order", "model", "replicas"])]
        setting: String,
        value: String,
        #[command(flatten)]
        remote: Remote,
    },
}

impl Cluster {
    pub fn run(self) -> Result<()> {
        let Self::Set { setting, value, remote } = self;
        let parsed = match setting.as_str() {
            "model" => json!(value.parse::<protocol::ModelKind>().map_err(anyhow::Error::msg)?),
            _ => json!(value.parse::<usize>().with_context(|| format!("{setting} takes a number"))?),
        };
        remote.client().patient().call::<Value>("PATCH", "/v1/cluster", &json!({&setting: parsed}))?;
        eprintln!("{setting} is now {value}");
        Ok(())
    }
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
        remove(&self.remote.client(), &self.member, self.force)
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
    client
        .patient()
        .wait_for("the hand-off, which goes on", |status| status.nodes.iter().all(|node| removed["id"] != node.id))?;
    let name = nodes.iter().find(|node| node.id == member).map_or(member, |node| &node.name);
    eprintln!("{name} is no longer a member");
    Ok(())
}

#[derive(clap::Args)]
pub struct Forget {
    #[arg(required = true, value_name = "VEHICLE")]
    vehicles: Vec<String>,
    #[command(flatten)]
    remote: Remote,
}

impl Forget {
    pub fn run(self) -> Result<()> {
        let erased: Value =
            self.remote.client().patient().call("POST", "/v1/forget", &json!({"vehicles": self.vehicles}))?;
        eprintln!(
            "erased everything up to {}: {} trips. A node that is down does so when it returns",
            erased["until"].as_str().unwrap_or_default(),
            erased["trips"]
        );
        let unknown = (self.vehicles.len() as u64).saturating_sub(erased["vehicles"].as_u64().unwrap_or_default());
        if unknown > 0 {
            eprintln!("warning: nothing was stored for {unknown} of the ids; check their spelling");
        }
        Ok(())
    }
}
