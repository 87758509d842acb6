//! A node's settings: defaults, then the file, then `WAYAHEAD_*` variables, then flags.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use bytesize::ByteSize;
use config::{Config, Environment, File, FileFormat};
use protocol::{ModelKind, Prefer, WantedSettings};
use serde::{Deserialize, Deserializer, Serialize};

use crate::address::Address;
use crate::memory;
use crate::tls::Identity;

/// These variables are the client's.
const NOT_SETTINGS: [&str; 7] = [
    "WAYAHEAD_WEBHOOK_HEADER",
    "WAYAHEAD_NODE",
    "WAYAHEAD_TOKEN",
    "WAYAHEAD_TIMEOUT",
    "WAYAHEAD_CONFIG",
    "WAYAHEAD_CA_CERT",
    "WAYAHEAD_BROKER_PASSWORD",
];
const SHORTEST_TOKEN: usize = 16;
const LEAST_MEMORY: u64 = 50_000_000;

#[derive(clap::Args, Serialize)]
pub struct Flags {
    /// A TOML file of settings, such as `wayahead init` writes
    #[arg(long, value_name = "FILE", env = "WAYAHEAD_CONFIG")]
    #[serde(skip)]
    config: Option<PathBuf>,
    /// Where the node keeps its identity and its store [default: wayahead-data]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The address for clients [default: 127.0.0.1:7400]
    #[arg(long, value_name = "HOST:PORT")]
    http: Option<String>,
    /// The address for other nodes, or a multiaddr [default: 127.0.0.1:7401]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// The --listen address of a node of the cluster; may be repeated
    #[arg(long, value_name = "HOST:PORT")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    join: Vec<String>,
    /// What status calls this node [default: the host's name]
    #[arg(long)]
    name: Option<String>,
    /// Refuse writes until this many members have met for the first time
    #[arg(long, value_name = "N")]
    expect_nodes: Option<usize>,
    /// Copies of each partition, for a new cluster [default: 3]
    #[arg(long)]
    replicas: Option<usize>,
    /// The longest context, for a new cluster [default: 8]
    #[arg(long)]
    order: Option<usize>,
    /// blend, ppm-c or paper, for a new cluster [default: blend]
    #[arg(long)]
    model: Option<ModelKind>,
    /// Threads for matching, for counting and for HTTP [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// The memory at which the node stops counting, such as 8GB [default: 80% of the cgroup's or the machine's]
    #[arg(long, value_name = "SIZE")]
    memory_limit: Option<String>,
    /// Leave out live fixes that state a worse accuracy, or are marked as not valid; 0 keeps them all [default: 150]
    #[arg(long, value_name = "METRES")]
    max_accuracy: Option<u32>,
    /// Serve HTTPS with this certificate and its chain, as PEM
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE")]
    tls_key: Option<PathBuf>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tokens {
    #[serde(deserialize_with = "list")]
    pub predict: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub read: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub write: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub admin: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub feed: Vec<String>,
}

impl Tokens {
    /// The four roles that each include those before, and then `feed`.
    pub fn by_role(&self) -> [&[String]; 5] {
        [&self.predict, &self.read, &self.write, &self.admin, &self.feed]
    }

    pub fn is_empty(&self) -> bool {
        self.by_role().iter().all(|tokens| tokens.is_empty())
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Left,
    #[default]
    Right,
}

/// docs/operating.md describes each. There is no `Debug`, so that no secret can be logged.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub data_dir: PathBuf,
    http: String,
    listen: String,
    #[serde(deserialize_with = "list")]
    join: Vec<String>,
    pub name: String,
    pub expect_nodes: usize,
    replicas: Option<usize>,
    order: Option<usize>,
    model: Option<ModelKind>,
    pub threads: usize,
    memory_limit: Option<String>,
    cluster_key: Option<String>,
    mdns: bool,
    pub tokens: Tokens,
    tls_cert: Option<PathBuf>,
    tls_key: Option<PathBuf>,
    #[serde(deserialize_with = "list")]
    pub cors_origins: Vec<String>,
    pub grace_seconds: u32,
    pub stale_seconds: u32,
    pub max_fix_age: u32,
    pub max_accuracy: f64,
    pub prefer: Prefer,
    pub driving_side: Side,
    pub tile_url: Option<String>,
    pub log: String,
    pub log_json: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            data_dir: "wayahead-data".into(),
            http: "127.0.0.1:7400".into(),
            listen: "127.0.0.1:7401".into(),
            join: Vec::new(),
            name: rustix::system::uname().nodename().to_string_lossy().into(),
            expect_nodes: 1,
            replicas: None,
            order: None,
            model: None,
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            memory_limit: None,
            cluster_key: None,
            mdns: true,
            tokens: Tokens::default(),
            tls_cert: None,
            tls_key: None,
            cors_origins: Vec::new(),
            grace_seconds: 24 * 3600,
            stale_seconds: 300,
            max_fix_age: 3600,
            max_accuracy: traces::USUAL_MAX_ACCURACY,
            prefer: Prefer::Likeliest,
            driving_side: Side::Right,
            tile_url: None,
            log: "warn,wayahead=info".into(),
            log_json: false,
        }
    }
}

/// A list, or text with commas between the items.
fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected text or a list of text")]
    enum Given {
        Text(String),
        List(Vec<String>),
    }
    Ok(match Given::deserialize(deserializer)? {
        Given::Text(text) => text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(Into::into).collect(),
        Given::List(items) => items,
    })
}

impl Settings {
    pub fn load(flags: &Flags) -> Result<Self> {
        let variables =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let variables = variables.filter(|(name, _)| !NOT_SETTINGS.contains(&name.as_str())).collect();
        let mut sources = Config::builder();
        if let Some(path) = &flags.config {
            let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
            // The parser's message quotes the line, which may hold a secret.
            let parsed = Config::builder().add_source(File::from_str(&text, FileFormat::Toml)).build();
            let unquoted =
                |error: String| error.lines().filter(|line| !line.contains('|')).collect::<Vec<_>>().join(": ");
            sources = sources
                .add_source(parsed.map_err(|error| anyhow!("{}: {}", path.display(), unquoted(error.to_string())))?);
        }
        sources = sources.add_source(
            Environment::with_prefix("WAYAHEAD").prefix_separator("_").separator("__").source(Some(variables)),
        );
        let mut given = serde_json::to_value(flags)?;
        given.as_object_mut().into_iter().for_each(|flags| flags.retain(|_, value| !value.is_null()));
        let settings: Self = (sources.add_source(Config::try_from(&given)?).build()?.try_deserialize())
            .context("a setting in the config file or in a WAYAHEAD_ variable is wrong; correct or remove it")?;
        settings.check()?;
        Ok(settings)
    }

    fn check(&self) -> Result<()> {
        const CURE: &str = "`wayahead init` writes a config with a cluster key and tokens";
        self.wanted().check().map_err(anyhow::Error::msg)?;
        ensure!((1..=1024).contains(&self.threads), "threads must be from 1 to 1024");
        ensure!(self.max_accuracy >= 0.0, "max_accuracy must be metres, or 0 to keep every fix");
        traces::check_vehicle(&self.name)
            .map_err(|_| anyhow!("a node's name takes 1 to 256 bytes, with no control character"))?;
        let long_enough = self.tokens.by_role().into_iter().flatten().all(|token| token.len() >= SHORTEST_TOKEN);
        ensure!(long_enough, "a token needs at least {SHORTEST_TOKEN} characters; {CURE}");
        let (http, listen, keyed) = (self.http()?, self.listen()?, self.cluster_key()?.is_some());
        for address in [http, listen] {
            ensure!(
                keyed || address.ip().is_loopback(),
                "listening on {address}, beyond loopback, needs a cluster key; {CURE}"
            );
        }
        ensure!(
            http.ip().is_loopback() || !self.tokens.is_empty(),
            "HTTP on {http}, beyond loopback, needs tokens; {CURE}"
        );
        ensure!(self.tls_cert.is_some() == self.tls_key.is_some(), "HTTPS needs both tls_cert and tls_key");
        if let Some(identity) = self.tls_identity() {
            identity.load()?;
        }
        for origin in &self.cors_origins {
            ensure!(
                origin.contains("://") && !origin.ends_with('/'),
                "{origin:?} is not an origin such as https://maps.example.org"
            );
        }
        self.memory_limit()?;
        self.join().map(drop)
    }

    pub fn tls_identity(&self) -> Option<Identity<'_>> {
        Some(Identity { certificate: self.tls_cert.as_ref()?, key: self.tls_key.as_ref()? })
    }

    pub fn wanted(&self) -> WantedSettings {
        WantedSettings { replicas: self.replicas, order: self.order, model: self.model }
    }

    pub fn http(&self) -> Result<SocketAddr> {
        self.http.parse::<Address>().and_then(|address| address.socket()).context("in the setting http")
    }

    pub fn listen(&self) -> Result<SocketAddr> {
        self.listen.parse::<Address>().and_then(|address| address.socket()).context("in the setting listen")
    }

    pub fn join(&self) -> Result<Vec<Address>> {
        self.join.iter().map(|address| address.parse().context("in the setting join")).collect()
    }

    pub fn memory_limit(&self) -> Result<Option<u64>> {
        let Some(size) = &self.memory_limit else { return Ok(memory::default_limit()) };
        let bytes = size.parse().ok().map(|ByteSize(bytes)| bytes).filter(|&bytes| bytes >= LEAST_MEMORY);
        bytes.map(Some).with_context(|| format!("memory_limit must be a size from 50MB up, such as 8GB, not {size:?}"))
    }

    pub fn cluster_key(&self) -> Result<Option<[u8; 32]>> {
        let key = self.cluster_key.as_deref().map(|key| hex::FromHex::from_hex(key.trim())).transpose();
        key.map_err(|_| anyhow!("cluster_key must be 64 hexadecimal digits, as `wayahead init` writes it"))
    }

    /// mDNS finds nothing on loopback, and would announce the node where it does not listen.
    pub fn uses_mdns(&self) -> bool {
        self.mdns && self.listen().is_ok_and(|address| !address.ip().is_loopback())
    }
}
