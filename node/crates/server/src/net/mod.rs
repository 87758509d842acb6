//! libp2p, on one thread of its own: finding peers, keeping streams to them, and telling who is up.

mod dialer;
mod link;
mod swim;
mod transport;
pub mod versions;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use cluster::Replica;
use futures::StreamExt;
use libp2p::identity::Keypair;
use libp2p::swarm::{DialError, SwarmEvent};
use libp2p::{Multiaddr, Swarm};
use protocol::NodeId;
use tokio::sync::oneshot;
use tokio::time::timeout;

pub use link::{Lane, Peers};

use self::dialer::Dialer;
use self::transport::{Behaviour, Event};
use crate::address::{self, Address};
use crate::settings::Settings;
use crate::store::Remembered;
use crate::vital::Vital;

pub struct Network {
    pub id: NodeId,
    pub addresses: Vec<Multiaddr>,
    pub peers: Peers,
    swarm: Swarm<Behaviour>,
    join: Vec<Address>,
    remembered: Remembered,
    /// What happened before the node could act on it. mDNS reports a peer only once.
    early: Vec<Event>,
}

impl Network {
    /// Listens, but answers nobody until [`Self::serve`].
    pub fn start(settings: &Settings, identity: Keypair, remembered: Remembered) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let id = NodeId::from(identity.public().to_peer_id().to_string());
        let listen = settings.listen()?;
        let mut early = Vec::new();
        let (swarm, addresses) = runtime.block_on(async {
            let mut swarm = transport::swarm(&identity, settings)?;
            refuse_twin(&mut swarm, remembered.get(&*id).map_or(&[], Vec::as_slice), &mut early).await?;
            // libp2p would share a port that is in use without a word.
            let in_use = |cause| {
                anyhow!("cannot listen on {listen}: {cause}; stop what uses the port, or pass another --listen")
            };
            let port = std::net::TcpListener::bind(listen).map_err(in_use)?.local_addr()?;
            swarm.listen_on(address::multiaddr(port))?;
            let mut addresses = Vec::new();
            let patience = |found: &[Multiaddr]| Duration::from_millis(if found.is_empty() { 5000 } else { 100 });
            while let Ok(Some(event)) = timeout(patience(&addresses), swarm.next()).await {
                match event {
                    SwarmEvent::NewListenAddr { address, .. } => addresses.push(address),
                    other => early.push(other),
                }
                if !addresses.is_empty() && (!listen.ip().is_unspecified() || early.len() > 64) {
                    break;
                }
            }
            Ok::<_, anyhow::Error>((swarm, address::for_others(addresses)))
        })?;
        let peers = Peers::new(swarm.behaviour().streams.new_control(), runtime.handle().clone());
        std::thread::Builder::new()
            .name("network".into())
            .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        Ok(Self { id, addresses, peers, swarm, join: settings.join()?, remembered, early })
    }

    /// The receiver gets the reason, should the node have to stop.
    pub fn serve(self, replica: Arc<Replica>) -> oneshot::Receiver<anyhow::Error> {
        let (failed, failure) = oneshot::channel();
        self.peers.runtime().clone().spawn(async move {
            let _vital = Vital;
            let (swim, signals) = swim::Swim::new(replica.clone(), self.peers.clone());
            let asked = replica.clone();
            self.peers.accept(Lane::StoreVersion1, move |request| {
                std::future::ready(versions::refuse_version_1(&request, &asked.view()))
            });
            let told = signals.clone();
            self.peers.accept(Lane::Swim, move |packet| {
                // SWIM expects packets to be lost.
                let _ = told.try_send(swim::Signal::Packet(packet));
                std::future::ready(Vec::new())
            });
            let dialer = Dialer::new(self.swarm, replica, self.peers, self.join, self.remembered, signals);
            let cause =
                tokio::select! { cause = dialer.run(self.early) => cause, () = swim.run() => anyhow!("failure detection ended") };
            let _ = failed.send(cause);
        });
        failure
    }
}

/// Whoever answers with this identity where it last listened runs from a copy of this data folder.
async fn refuse_twin(swarm: &mut Swarm<Behaviour>, last_addresses: &[String], early: &mut Vec<Event>) -> Result<()> {
    let addresses = last_addresses.iter().filter_map(|address| address.parse::<Multiaddr>().ok());
    let mut dials = addresses.filter(|address| swarm.dial(dialer::unknown_peer(address.clone())).is_ok()).count();
    while dials > 0 {
        match timeout(Duration::from_secs(1), swarm.select_next_some()).await {
            Ok(SwarmEvent::OutgoingConnectionError { error: DialError::LocalPeerId { address }, .. }) => {
                bail!(dialer::twin(&address))
            }
            Ok(SwarmEvent::OutgoingConnectionError { .. } | SwarmEvent::ConnectionEstablished { .. }) => dials -= 1,
            Ok(other) => early.push(other),
            Err(_) => break,
        }
    }
    Ok(())
}
