//! `wayahead node`: starts the parts in order, and stops them.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use cluster::{Options, Stop};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::actors::{Hosts, Storekeepers, Vacancies, Wire, lookout, spotter};
use crate::clock::uptime;
use crate::credentials::Credentials;
use crate::net::{Lane, Network};
use crate::node::Node;
use crate::settings::{Flags, Settings};
use crate::store::{Folder, Running};
use crate::{http, live, query};

/// How long a new node listens for a cluster by mDNS before it founds one.
const DISCOVERY: Duration = Duration::from_millis(2500);
/// About a second of counting.
const SNAPSHOT_BYTES: u64 = 8 << 20;
/// Some hundredths of a second of matching.
const SHARED_FIXES: usize = 5000;
/// Some thousand trips.
const LARGE_ROUND_BYTES: u64 = 256 << 10;
/// Where the system sets no limit on open files.
const MOST_OPEN_FILES: u64 = 1 << 20;

pub fn run(flags: Flags) -> Result<()> {
    let settings = Settings::load(&flags)?;
    let credentials = Credentials::new(&settings)?;
    let system = actix::System::new();
    // Opening a large store takes a while, and a reload meanwhile must not end the node.
    let hangups = system.block_on(async { signal(SignalKind::hangup()) })?;
    let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_env_filter(&settings.log);
    if settings.log_json {
        log.json().init()
    } else {
        log.init()
    }
    let open_files = raise_open_files();
    let folder = Folder::open(&settings.data_dir)?;
    let listener = http::bind(settings.http()?)?;
    let network = Network::start(&settings, folder.identity()?, folder.remembered())?;
    let options = options(&settings, &network, &folder)?;
    let running =
        Running { id: options.id.to_string(), http: listener.local_addr()?, listen: options.addresses.clone() };
    let (hosts, vacancies): (Hosts, Vacancies) = Hosts::new();
    let world = Arc::new(Wire { peers: network.peers.clone(), hosts });
    let opened = cluster::open(options, folder.store()?, world);
    let (replica, owners) = opened.map_err(|refusal| folder.explain(refusal))?;
    system.block_on(async {
        let node = Arc::new(Node::new(settings, credentials, replica.clone(), network.peers.clone()));
        vacancies.fill(owners, node.settings.threads, &node.meter)?;
        spotter::start(node.clone());
        lookout::start(node.clone());
        actix::spawn(live::stay_whole(node.clone()));
        actix::spawn(reload_on(hangups, flags, node.clone()));
        answer_peers(&node);
        let failure = network.serve(replica);
        let server = http::serve(node.clone(), listener, open_files)?;
        let handle = server.handle();
        actix::spawn(server);
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        folder.announce(&running)?;
        let Running { id, http, listen } = &running;
        tracing::info!(id, name = node.settings.name, %http, ?listen, "the node is serving");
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

async fn reload_on(mut hangups: Signal, flags: Flags, node: Arc<Node>) {
    while hangups.recv().await.is_some() {
        match Settings::load(&flags).and_then(|settings| node.credentials.reload(&settings)) {
            Ok(()) => tracing::info!("the tokens and any certificate are reloaded; other settings take a restart"),
            Err(cause) => tracing::error!("nothing is reloaded: {cause:#}"),
        }
    }
}

/// Gives the limit that is in force afterwards.
fn raise_open_files() -> usize {
    let maximum = getrlimit(Resource::Nofile).maximum;
    // If this fails, connections are held under the limit as it is.
    _ = setrlimit(Resource::Nofile, Rlimit { current: maximum.or(Some(MOST_OPEN_FILES)), maximum });
    getrlimit(Resource::Nofile).current.unwrap_or(MOST_OPEN_FILES) as usize
}

fn options(settings: &Settings, network: &Network, folder: &Folder) -> Result<Options> {
    Ok(Options {
        id: network.id.clone(),
        run: protocol::Run(fastrand::u64(..)),
        name: settings.name.clone(),
        addresses: network.addresses.iter().map(ToString::to_string).collect(),
        version: env!("CARGO_PKG_VERSION").into(),
        wanted: settings.wanted(),
        joins: !settings.join()?.is_empty() || folder.remembered().len() > 1,
        expect_nodes: settings.expect_nodes,
        listen_until: if settings.uses_mdns() { uptime() + DISCOVERY } else { Duration::ZERO },
        grace: Duration::from_secs(settings.grace_seconds.into()),
        snapshot_bytes: SNAPSHOT_BYTES,
        shared_fixes: SHARED_FIXES,
        large_round_bytes: Some(LARGE_ROUND_BYTES),
        memory_limit: settings.memory_limit()?,
        without: None,
    })
}

fn answer_peers(node: &Arc<Node>) {
    let storekeepers = Arc::new(Storekeepers::start(&node.replica, &node.meter, node.settings.threads));
    node.peers.accept(Lane::Store, move |request| {
        let storekeepers = storekeepers.clone();
        async move { storekeepers.serve(request).await }
    });
    let asked = node.clone();
    node.peers.accept(Lane::Query, move |question| query::answer_peer(asked.clone(), question));
}

/// Remembers where the peers are, until the node has a reason to stop.
async fn watch(node: &Node, folder: &Folder) -> Result<()> {
    let mut remembered = None;
    loop {
        let view = node.replica.view();
        if !remembered.as_ref().is_some_and(|before| Arc::ptr_eq(before, &view)) && folder.remember(&view) {
            remembered = Some(view);
        }
        match node.replica.should_stop() {
            None => tokio::time::sleep(Duration::from_millis(250)).await,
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
