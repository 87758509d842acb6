//! `wayahead init`

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use serde_json::json;

use server::address::Address;
use server::store::write_private;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write wayahead.toml
    #[arg(default_value = ".", value_name = "DIR")]
    folder: PathBuf,
    /// How many machines must meet before the cluster takes writes
    #[arg(long, default_value_t = 6, value_name = "N")]
    nodes: usize,
    /// The address of one of the machines, where mDNS cannot find them; may be repeated
    #[arg(long, value_name = "HOST:PORT")]
    join: Vec<Address>,
}

fn secret(bytes: usize) -> Result<String> {
    let mut secret = vec![0; bytes];
    getrandom::fill(&mut secret).map_err(|cause| anyhow!("the system gives no random numbers: {cause}"))?;
    Ok(hex::encode(secret))
}

pub fn run(Args { folder, nodes, join }: Args) -> Result<()> {
    let path = folder.join("wayahead.toml");
    ensure!(!path.exists(), "{} exists, and a new key would lock its cluster out; move it away first", path.display());
    let join = json!(join.into_iter().map(|address| address.0).collect::<Vec<_>>());
    let key = secret(32)?;
    let [predict, read, write, admin, feed] = [secret(20)?, secret(20)?, secret(20)?, secret(20)?, secret(20)?];
    let config = format!(
        r#"# The same file goes on every machine. It holds secrets: keep it readable by its owner alone.
http = "0.0.0.0:7400"
listen = "0.0.0.0:7401"
# Nodes on one LAN find each other without this.
join = {join}
expect_nodes = {nodes}
cluster_key = "{key}"

[tokens]
# For phones and trackers: it may send fixes, and nothing else.
feed = "{feed}"
# Each of these four may also do what those above it may.
predict = "{predict}"
read = "{read}"
write = "{write}"
admin = "{admin}"
"#
    );
    std::fs::create_dir_all(&folder)?;
    write_private(&path, config.as_bytes())?;
    eprintln!("wrote {0}. Copy it to each machine, and run there: wayahead node --config {0}", path.display());
    eprintln!("Clients take one of its tokens, as --token or WAYAHEAD_TOKEN.");
    Ok(())
}
