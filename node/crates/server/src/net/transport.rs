//! TCP, the cluster key, Noise and yamux.

use std::error::Error;
use std::io;
use std::time::Duration;

use anyhow::Result;
use futures::future::Either;
use futures::{AsyncReadExt, AsyncWriteExt};
use libp2p::connection_limits::{self, ConnectionLimits};
use libp2p::core::upgrade::Version;
use libp2p::identity::Keypair;
use libp2p::pnet::{PnetConfig, PnetOutput, PreSharedKey};
use libp2p::swarm::NetworkBehaviour;
use libp2p::swarm::behaviour::toggle::Toggle;
use libp2p::{Swarm, Transport, identify, mdns, noise, swarm, tcp, yamux};

use super::versions;
use crate::settings::Settings;

/// It is the source of the error of a connection, through whatever layers wrap that.
#[derive(Debug, thiserror::Error)]
#[error("it has another cluster key")]
pub struct OtherKey;

#[derive(Debug, thiserror::Error)]
#[error("the peer is not admitted")]
struct NotAdmitted(#[source] OtherKey);

pub fn is_other_key(error: &(dyn Error + 'static)) -> bool {
    std::iter::successors(Some(error), |&error| error.source()).any(<dyn Error>::is::<OtherKey>)
}

#[derive(NetworkBehaviour)]
pub struct Behaviour {
    limits: connection_limits::Behaviour,
    pub streams: libp2p_stream::Behaviour,
    identify: identify::Behaviour,
    mdns: Toggle<mdns::tokio::Behaviour>,
}

pub type Event = swarm::SwarmEvent<BehaviourEvent>;

pub fn swarm(identity: &Keypair, settings: &Settings) -> Result<Swarm<Behaviour>> {
    let key = settings.cluster_key()?;
    let id = identity.public().to_peer_id();
    let transport = tcp::tokio::Transport::new(tcp::Config::default().nodelay(true))
        .and_then(move |socket, _| admit(socket, key))
        .upgrade(Version::V1)
        .authenticate(noise::Config::new(identity)?)
        .multiplex(yamux::Config::default())
        .timeout(Duration::from_secs(10))
        .boxed();
    let limits =
        ConnectionLimits::default().with_max_pending_incoming(Some(256)).with_max_established_per_peer(Some(8));
    let discovery = mdns::Config { query_interval: Duration::from_secs(10), ..mdns::Config::default() };
    let behaviour = Behaviour {
        limits: connection_limits::Behaviour::new(limits.with_max_established(Some(4096))),
        streams: libp2p_stream::Behaviour::new(),
        identify: identify::Behaviour::new(identify::Config::new(versions::announcement(), identity.public())),
        mdns: settings.uses_mdns().then(|| mdns::tokio::Behaviour::new(discovery, id)).transpose()?.into(),
    };
    let config = swarm::Config::with_tokio_executor().with_idle_connection_timeout(Duration::from_secs(600));
    Ok(Swarm::new(transport, behaviour, id, config))
}

/// A wrong key looks to pnet like a broken connection, so both sides first show a fingerprint of theirs.
/// It admits nobody: that takes the key itself.
async fn admit(
    mut socket: tcp::tokio::TcpStream,
    key: Option<[u8; 32]>,
) -> io::Result<Either<PnetOutput<tcp::tokio::TcpStream>, tcp::tokio::TcpStream>> {
    let ours = blake3::derive_key("wayahead 1 cluster key fingerprint", &key.unwrap_or_default());
    let mut theirs = [0; 8];
    socket.write_all(&ours[..8]).await?;
    socket.read_exact(&mut theirs).await?;
    match key {
        _ if theirs != ours[..8] => Err(io::Error::other(NotAdmitted(OtherKey))),
        Some(key) => {
            PnetConfig::new(PreSharedKey::new(key)).handshake(socket).await.map(Either::Left).map_err(io::Error::other)
        }
        None => Ok(Either::Right(socket)),
    }
}
