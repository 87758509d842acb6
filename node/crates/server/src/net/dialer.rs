//! Drives the swarm, and keeps a connection to every peer that it knows of.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use cluster::Replica;
use futures::StreamExt;
use libp2p::swarm::dial_opts::DialOpts;
use libp2p::swarm::{DialError, SwarmEvent};
use libp2p::{Multiaddr, PeerId, Swarm, identify, mdns};
use protocol::NodeId;
use tokio::sync::mpsc;

use super::link::Peers;
use super::swim::Signal;
use super::transport::{Behaviour, BehaviourEvent, Event, OtherKey, is_other_key};
use super::versions;
use crate::address::{Address, for_others, multiaddr};
use crate::store::Remembered;

const PERIOD: Duration = Duration::from_millis(500);
/// For so long after its start, a node takes a conflict to be its own fault.
const PROBATION: Duration = Duration::from_secs(15);
const MOST_DISCOVERED: usize = 4096;

pub struct Dialer {
    swarm: Swarm<Behaviour>,
    replica: Arc<Replica>,
    peers: Peers,
    join: Vec<Address>,
    /// Where peers are said to be, by this node's last run, by mDNS or by themselves.
    hints: HashMap<PeerId, Vec<Multiaddr>>,
    /// The addresses that an operator gave or that members had, and those at which this identity was seen.
    trusted: BTreeSet<Multiaddr>,
    twins: BTreeSet<Multiaddr>,
    signals: mpsc::Sender<Signal>,
    started: Instant,
    has_met: bool,
    other_key_at: Option<(Multiaddr, Instant)>,
}

/// From a port of its own, since two nodes that dial each other from their listening ports get one broken connection.
pub fn unknown_peer(address: Multiaddr) -> DialOpts {
    DialOpts::unknown_peer_id().address(address).allocate_new_port().build()
}

pub fn twin(address: &Multiaddr) -> String {
    format!(
        "a node with this identity is already up at {address}: this data folder is a copy; give each node an empty folder of its own"
    )
}

fn parsed(addresses: &[String]) -> Vec<Multiaddr> {
    addresses.iter().filter_map(|address| address.parse().ok()).collect()
}

impl Dialer {
    pub fn new(
        swarm: Swarm<Behaviour>,
        replica: Arc<Replica>,
        peers: Peers,
        join: Vec<Address>,
        remembered: Remembered,
        signals: mpsc::Sender<Signal>,
    ) -> Self {
        let hints: HashMap<_, _> =
            remembered.iter().filter_map(|(id, at)| Some((id.parse().ok()?, parsed(at)))).collect();
        let trusted = hints.values().flatten().cloned().collect();
        Self {
            swarm,
            replica,
            peers,
            join,
            hints,
            trusted,
            twins: BTreeSet::new(),
            signals,
            started: Instant::now(),
            has_met: false,
            other_key_at: None,
        }
    }

    /// Returns only if the node must stop.
    pub async fn run(mut self, early: Vec<Event>) -> anyhow::Error {
        if let Err(cause) = early.into_iter().try_for_each(|event| self.take(event)) {
            return cause;
        }
        let mut ticks = tokio::time::interval(PERIOD);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let (resolved, mut sockets) = mpsc::channel(64);
        loop {
            let outcome = tokio::select! {
                event = self.swarm.select_next_some() => self.take(event),
                _ = ticks.tick() => self.redial(&resolved),
                Some(address) = sockets.recv() => self.dial_join(address),
            };
            if let Err(cause) = outcome {
                return cause;
            }
        }
    }

    fn dial_join(&mut self, address: Multiaddr) -> Result<()> {
        let known = self.swarm.connected_peers().filter_map(|peer| self.hints.get(peer)).flatten();
        if !known.chain(self.swarm.listeners()).any(|other| *other == address) {
            self.trusted.insert(address.clone());
            self.dial(unknown_peer(address));
        }
        Ok(())
    }

    fn dial(&mut self, options: DialOpts) {
        self.swarm.dial(options).unwrap_or_else(|cause| tracing::trace!("no dial: {cause}"));
    }

    fn redial(&mut self, resolved: &mpsc::Sender<Multiaddr>) -> Result<()> {
        if let Some((address, _)) =
            self.other_key_at.as_ref().filter(|(_, since)| !self.has_met && since.elapsed() > 3 * PERIOD)
        {
            bail!(
                "the node at {address} refuses this one: {OtherKey}; copy the same config, with its cluster_key, to every machine"
            );
        }
        let view = self.replica.view();
        let up = &self.replica.presence().up;
        let own = *self.swarm.local_peer_id();
        let members = view.present().filter_map(|id| Some((id.parse().ok()?, parsed(&view.members[id].addresses))));
        let mut peers: HashMap<PeerId, Vec<Multiaddr>> = members.collect();
        for address in peers.remove(&own).filter(|_| self.started.elapsed() < PROBATION).into_iter().flatten() {
            if !self.swarm.listeners().any(|own| *own == address) && self.twins.insert(address.clone()) {
                self.dial(unknown_peer(address));
            }
        }
        self.hints.retain(|peer, _| view.state(&peer.to_string().into()) != Some(protocol::MemberState::Left));
        self.hints.iter().for_each(|(peer, hints)| peers.entry(*peer).or_default().extend(hints.clone()));
        for (peer, addresses) in peers.into_iter().filter(|(peer, _)| *peer != own) {
            self.dial(DialOpts::peer_id(peer).addresses(addresses).allocate_new_port().build());
        }
        let connected = self.swarm.connected_peers().map(|peer| NodeId::from(peer.to_string()));
        for peer in connected.filter(|peer| !up.contains(peer) && self.peers.mismatch(peer).is_none()) {
            _ = self.signals.try_send(Signal::Greet(peer));
        }
        // Once it has met its cluster, the members' own addresses serve.
        for address in self.join.iter().filter(|_| !view.formed || up.len() == 1 || self.started.elapsed() < PROBATION)
        {
            let (address, resolved) = (address.clone(), resolved.clone());
            tokio::task::spawn_blocking(move || address.socket().map(|socket| resolved.try_send(multiaddr(socket))));
        }
        Ok(())
    }

    fn hint(&mut self, peer: PeerId, addresses: impl IntoIterator<Item = Multiaddr>) {
        if self.hints.len() < MOST_DISCOVERED {
            let known = self.hints.entry(peer).or_default();
            let fresh: Vec<_> = addresses.into_iter().filter(|address| !known.contains(address)).collect();
            known.splice(..0, fresh);
            known.truncate(8);
        }
    }

    /// A node that has no cluster yet stops when it is sent to one that speaks another version.
    fn note_versions(&mut self, peer: NodeId, announced: &str) -> Result<()> {
        let mismatch = versions::mismatch(announced);
        if mismatch == self.peers.mismatch(&peer) {
            return Ok(());
        }
        let view = self.replica.view();
        if let Some(mismatch) = &mismatch {
            if !view.formed && view.members.len() == 1 && !self.join.is_empty() {
                bail!("the cluster cannot take this node: {mismatch}");
            }
            tracing::error!(node = &*view.name(&peer), "a node is refused: {mismatch}");
        }
        self.peers.set_mismatch(peer, mismatch);
        _ = self.signals.try_send(Signal::Versions);
        Ok(())
    }

    fn take(&mut self, event: Event) -> Result<()> {
        match event {
            SwarmEvent::ConnectionEstablished { peer_id, endpoint, .. } => {
                self.has_met = true;
                self.hint(peer_id, endpoint.is_dialer().then(|| endpoint.get_remote_address().clone()));
                _ = self.signals.try_send(Signal::Greet(peer_id.to_string().into()));
            }
            SwarmEvent::Behaviour(BehaviourEvent::Identify(identify::Event::Received { peer_id, info, .. })) => {
                self.hint(peer_id, for_others(info.listen_addrs));
                self.note_versions(peer_id.to_string().into(), &info.protocol_version)?;
            }
            SwarmEvent::Behaviour(BehaviourEvent::Mdns(mdns::Event::Discovered(found))) => {
                found.into_iter().for_each(|(peer, address)| self.hint(peer, [address]));
            }
            SwarmEvent::OutgoingConnectionError { error: DialError::LocalPeerId { address }, .. }
                if self.twins.contains(&address) =>
            {
                bail!(twin(&address));
            }
            SwarmEvent::OutgoingConnectionError { error: DialError::Transport(failures), peer_id, .. } => {
                for (mut address, _) in failures.into_iter().filter(|(_, cause)| is_other_key(cause)) {
                    if peer_id.is_some() {
                        address.pop();
                    }
                    if self.trusted.contains(&address) && self.started.elapsed() < PROBATION {
                        self.other_key_at.get_or_insert((address, Instant::now()));
                    } else if peer_id.and_then(|peer| self.hints.remove(&peer)).is_some() {
                        tracing::warn!(%address, "a node is passed over: {OtherKey}");
                    }
                }
            }
            SwarmEvent::ConnectionClosed { peer_id, .. } if !self.swarm.is_connected(&peer_id) => {
                self.peers.cut(&peer_id.to_string().into());
            }
            _ => {}
        }
        Ok(())
    }
}
