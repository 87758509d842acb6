//! `wayahead notify`
//!
//! It reads a page of events, posts them all, and only then keeps the page's cursor. So a kill loses none, and repeats
//! at most a page.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use client::remote::escaped;
use serde::Deserialize;
use serde_json::Value;
use server::problem::Problem;

use crate::kept_file;
use crate::nodes::{Cluster, Nodes};
use crate::webhook::Webhook;

const PAGE: usize = 200;
const POLL_PERIOD: Duration = Duration::from_millis(200);
const KINDS: [&str; 7] = ["entered", "left", "withdrawn", "silent", "late", "detour", "arrived"];

#[derive(clap::Args)]
pub struct Args {
    /// Gets each event as a JSON object in a POST, again and again until it answers 2xx
    #[arg(value_name = "URL")]
    webhook: String,
    /// Sent with each post, as in "Authorization: Bearer SECRET"; may be repeated
    #[arg(long, value_name = "NAME: VALUE", env = "WAYAHEAD_WEBHOOK_HEADER", hide_env_values = true)]
    header: Vec<String>,
    /// Keeps how far the events have been delivered [default: a file in ./wayahead-cursors]
    #[arg(long, value_name = "FILE")]
    cursor: Option<PathBuf>,
    /// With no cursor yet, begin now, and not with the oldest event that is kept
    #[arg(long)]
    from_now: bool,
    /// Only events of these kinds
    #[arg(long, value_name = "KIND,..", value_delimiter = ',', value_parser = KINDS)]
    kinds: Vec<String>,
    /// Stop once every event so far is delivered
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    cluster: Cluster,
}

#[derive(Deserialize)]
struct Page {
    events: Vec<Value>,
    cursor: String,
    more: bool,
}

pub fn run(args: Args) -> Result<()> {
    let webhook = Webhook::new(&args.webhook, &args.header)?;
    let usual_name = format!("{:.16}", protocol::content_id(args.webhook.as_bytes()));
    let path = std::path::absolute(args.cursor.unwrap_or_else(|| Path::new("wayahead-cursors").join(usual_name)))?;
    let mut cursor = match kept_file::read(&path).with_context(|| format!("cannot read {}", path.display()))? {
        Some(bytes) => String::from_utf8_lossy(&bytes).trim().to_owned(),
        None if args.from_now => "now".into(),
        None => String::new(),
    };
    let mut nodes = Nodes::new(&args.cluster)?;
    ctrlc::set_handler(|| std::process::exit(0))?;
    eprintln!("posting events to {}; the cursor is kept in {}", webhook.name(), path.display());
    loop {
        let query = format!("/v1/events?limit={PAGE}&after={}", escaped(&cursor));
        let mut page: Page = nodes.ask(|client| client.get(&query)).map_err(|cause| with_cure(cause, &path))?;
        page.events.retain(|event| args.kinds.is_empty() || args.kinds.iter().any(|kind| event["kind"] == **kind));
        webhook.deliver(&page.events);
        if page.cursor != cursor {
            cursor = page.cursor;
            let written = kept_file::write(&path, cursor.as_bytes());
            written.with_context(|| format!("cannot write {}; --cursor names another file", path.display()))?;
        }
        if !page.more {
            if args.once {
                return Ok(());
            }
            std::thread::sleep(POLL_PERIOD);
        }
    }
}

fn with_cure(cause: anyhow::Error, cursor_file: &Path) -> anyhow::Error {
    match cause.downcast_ref::<Problem>() {
        Some(problem) if matches!(problem.status, 410 | 422) => {
            anyhow!("{problem}; delete {} to begin with the oldest event that is kept", cursor_file.display())
        }
        _ => cause,
    }
}
