//! `wayahead node`: starts the parts in order, and stops them.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use cluster::{Options, Replica, Stop};
use tokio::signal::unix::{SignalKind, signal};

use crate::actors::{self, Alarms};
use crate::http;
use crate::net::{Network, Wire};
use crate::node::{Node, now};
use crate::settings::Settings;
use crate::store::{Folder, Running};

/// How long a new node listens for a cluster by mDNS before it founds one, in milliseconds.
const DISCOVERY: i64 = 2500;
/// About a second of counting.
const SNAPSHOT_BYTES: u64 = 8 << 20;

pub fn run(settings: Settings) -> Result<()> {
    let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_env_filter(&settings.log);
    if settings.log_json {
        log.json().init()
    } else {
        log.init()
    }
    let folder = Folder::open(&settings.data_dir)?;
    let listener = http::bind(settings.http()?)?;
    let network = Network::start(&settings, folder.identity()?, folder.remembered())?;
    let options = Options {
        id: network.id.clone(),
        boot: getrandom::u64().map_err(|cause| anyhow!("the system gives no random numbers: {cause}"))?,
        name: settings.name.clone(),
        addresses: network.addresses.iter().map(ToString::to_string).collect(),
        version: env!("CARGO_PKG_VERSION").into(),
        wanted: settings.wanted(),
        joins: !settings.join()?.is_empty() || folder.remembered().len() > 1,
        expect_nodes: settings.expect_nodes,
        listen_until: if settings.uses_mdns() { now() + DISCOVERY } else { 0 },
        grace: i64::from(settings.grace_seconds) * 1000,
        snapshot_bytes: SNAPSHOT_BYTES,
        without: None,
    };
    let running =
        Running { id: options.id.to_string(), http: listener.local_addr()?, listen: options.addresses.clone() };
    let alarms = Arc::new(Alarms::default());
    let replica = Replica::open(
        options,
        folder.store()?,
        Arc::new(Wire { peers: network.peers.clone(), alarms: alarms.clone() }),
    );
    let node =
        Arc::new(Node::new(settings, replica.map_err(|refusal| folder.explain(refusal))?, network.peers.clone()));
    actix::System::new().block_on(async {
        let storekeepers = actors::start(&node, &alarms)?;
        let failure = network.serve(node.clone(), storekeepers);
        let server = http::serve(node.clone(), listener)?;
        let handle = server.handle();
        actix::spawn(server);
        folder.announce(&running)?;
        tracing::info!(id = running.id, name = node.settings.name, http = %running.http, listen = ?running.listen, "the node is serving");
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let outcome = tokio::select! {
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
            failure = failure => Err(failure.context("the network thread ended")?),
            outcome = watch(&node, &folder) => outcome,
        };
        tracing::info!("finishing the requests in hand");
        node.draining.store(true, Ordering::Relaxed);
        handle.stop(true).await;
        outcome
    })
}

/// Remembers where the peers are, until the node has a reason to stop.
async fn watch(node: &Node, folder: &Folder) -> Result<()> {
    loop {
        tokio::time::sleep(Duration::from_millis(250)).await;
        folder.remember(&node.replica.view());
        match node.replica.should_stop() {
            None => {}
            Some(Stop::Refused(cause)) => bail!("the cluster refuses this node: {cause}"),
            Some(Stop::Left) => {
                tracing::warn!(
                    "this node has left the cluster and holds nothing; to join again, delete its data folder"
                );
                // Whoever asked it to leave is still to hear that it has.
                tokio::time::sleep(Duration::from_secs(1)).await;
                return Ok(());
            }
        }
    }
}
