//! The data folder: a lock, the node's identity, where its peers were, and the store.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::net::SocketAddr;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use cluster::{Disk, View};
use libp2p::identity::Keypair;
use protocol::Refusal;
use serde::{Deserialize, Serialize};

use super::engine::Engine;

const IDENTITY: &str = "identity.key";
const PEERS: &str = "peers.json";
const RUNNING: &str = "node.json";
const STORE: &str = "store";

/// Each member's addresses, by id. Kept outside the store, so that a node that has lost that still finds its cluster.
pub type Remembered = BTreeMap<String, Vec<String>>;

/// Where a running node listens, for scripts that gave it port 0.
#[derive(Serialize, Deserialize)]
pub struct Running {
    pub id: String,
    pub http: SocketAddr,
    pub listen: Vec<String>,
}

impl Running {
    pub fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(RUNNING)).ok()?).ok()
    }
}

pub struct Folder {
    path: PathBuf,
    _lock: File,
}

/// Replaces a file at once, with one that only its owner can read.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(std::path::absolute(path)?.parent().unwrap_or(path))?;
        file.write_all(bytes)?;
        file.persist(path)?.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        let created =
            DirBuilder::new().recursive(true).mode(0o700).create(path).and_then(|()| File::create(path.join("lock")));
        let lock = created.with_context(|| format!("cannot use {} as the data folder", path.display()))?;
        let in_use = |_| {
            anyhow!(
                "the data folder {} is in use by another node; stop that one, or pass another --data-dir",
                path.display()
            )
        };
        lock.try_lock().map_err(in_use)?;
        // It is of an earlier run, or not there.
        let _ = fs::remove_file(path.join(RUNNING));
        Ok(Self { path: std::path::absolute(path)?, _lock: lock })
    }

    pub fn identity(&self) -> Result<Keypair> {
        let path = self.path.join(IDENTITY);
        if !path.exists() {
            write_private(&path, &Keypair::generate_ed25519().to_protobuf_encoding()?)?;
        }
        let damaged =
            || format!("{} is damaged; restore it, or empty the folder to join as a new node", path.display());
        Keypair::from_protobuf_encoding(&fs::read(&path).with_context(damaged)?).with_context(damaged)
    }

    pub fn store(&self) -> Result<Arc<dyn Disk>> {
        Ok(Arc::new(Engine::open(self.path.join(STORE)).map_err(|refusal| self.explain(refusal))?))
    }

    pub fn explain(&self, refusal: Refusal) -> anyhow::Error {
        let store = self.path.join(STORE);
        match refusal {
            Refusal::Disk(cause) => anyhow!(
                "the store {} is damaged or cannot be written: {cause}. If the disk is sound and other nodes hold \
                 replicas, move that folder away and start again: the node rebuilds it from its peers",
                store.display()
            ),
            other => anyhow!("{}: {other}", store.display()),
        }
    }

    pub fn remembered(&self) -> Remembered {
        fs::read(self.path.join(PEERS)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// Says false if the file could not be written.
    pub fn remember(&self, view: &View) -> bool {
        let members: Remembered =
            view.present().map(|id| (id.to_string(), view.members[id].addresses.clone())).collect();
        if !view.formed || members == self.remembered() {
            return true;
        }
        let json = serde_json::to_vec(&members).expect("plain data always serialises into memory");
        write_private(&self.path.join(PEERS), &json).inspect_err(|cause| tracing::debug!("{cause:#}")).is_ok()
    }

    pub fn announce(&self, running: &Running) -> Result<()> {
        write_private(&self.path.join(RUNNING), &serde_json::to_vec(running)?)
    }
}
