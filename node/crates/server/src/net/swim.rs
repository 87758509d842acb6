//! Who is up: SWIM, by the foca crate, over the links.

use std::collections::BTreeSet;
use std::num::{NonZeroU32, NonZeroUsize};
use std::sync::Arc;
use std::time::Duration;

use cluster::Replica;
use foca::{AccumulatingRuntime, Config, Foca, Identity, NoCustomBroadcast, PostcardCodec, Timer};
use futures::StreamExt;
use protocol::NodeId;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio_util::time::DelayQueue;

use super::link::{Lane, Peers};
use crate::clock::now;

const MAILBOX: usize = 1024;

/// One life of a node. A node that is declared down comes back as a later one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Life {
    node: NodeId,
    born: i64,
}

impl Identity for Life {
    type Addr = NodeId;

    fn renew(&self) -> Option<Self> {
        Some(Self { node: self.node.clone(), born: now().0.max(self.born + 1) })
    }

    fn addr(&self) -> NodeId {
        self.node.clone()
    }

    fn win_addr_conflict(&self, other: &Self) -> bool {
        self.born > other.born
    }
}

pub enum Signal {
    Packet(Vec<u8>),
    /// A peer is connected, and perhaps not known to be up.
    Greet(NodeId),
    /// A peer has said which versions it speaks.
    Versions,
}

pub struct Swim {
    replica: Arc<Replica>,
    peers: Peers,
    foca: Foca<Life, PostcardCodec, SmallRng, NoCustomBroadcast>,
    signals: mpsc::Receiver<Signal>,
    timers: DelayQueue<Timer<Life>>,
    up: BTreeSet<NodeId>,
    /// Whether Membership has yet to be told of `up`.
    is_untold: bool,
}

impl Swim {
    pub fn new(replica: Arc<Replica>, peers: Peers) -> (Self, mpsc::Sender<Signal>) {
        let config = Config {
            probe_period: Duration::from_millis(600),
            probe_rtt: Duration::from_millis(300),
            suspect_to_down_after: Duration::from_secs(3),
            remove_down_after: Some(Duration::from_secs(60)),
            max_packet_size: const { NonZeroUsize::new(16 << 10).unwrap() },
            ..Config::new_lan(const { NonZeroU32::new(32).unwrap() })
        };
        let life = Life { node: replica.id().clone(), born: now().0 };
        let foca = Foca::new(life, config, SmallRng::seed_from_u64(fastrand::u64(..)), PostcardCodec);
        let (sender, signals) = mpsc::channel(MAILBOX);
        (
            Self { replica, peers, foca, signals, timers: DelayQueue::new(), up: BTreeSet::new(), is_untold: false },
            sender,
        )
    }

    pub async fn run(mut self) {
        let mut effects = AccumulatingRuntime::new();
        loop {
            let outcome = tokio::select! {
                biased;
                Some(signal) = self.signals.recv() => match signal {
                    Signal::Packet(packet) => self.foca.handle_data(&packet, &mut effects),
                    Signal::Greet(node) => self.foca.announce(Life { node, born: 0 }, &mut effects),
                    Signal::Versions => {
                        self.is_untold = true;
                        Ok(())
                    }
                },
                Some(timer) = self.timers.next() => self.foca.handle_timer(timer.into_inner(), &mut effects),
                else => return,
            };
            outcome.unwrap_or_else(|cause| tracing::debug!("swim: {cause}"));
            while let Some((to, packet)) = effects.to_send() {
                self.peers.send(&to.node, Lane::Swim, packet.into());
            }
            while let Some((delay, timer)) = effects.to_schedule() {
                self.timers.insert(timer, delay);
            }
            if std::iter::from_fn(|| effects.to_notify()).count() > 0 || self.is_untold {
                self.publish();
            }
        }
    }

    /// A peer that speaks another version counts as down.
    fn publish(&mut self) {
        let heard = self.foca.iter_members().map(|member| member.id().node.clone());
        let up: BTreeSet<NodeId> = heard.filter(|peer| self.peers.mismatch(peer).is_none()).collect();
        let view = self.replica.view();
        for peer in self.up.difference(&up) {
            tracing::warn!(node = &*view.name(peer), "a node is down");
            self.peers.cut(peer);
        }
        for peer in up.difference(&self.up) {
            tracing::info!(node = &*view.name(peer), "a node is up");
        }
        self.is_untold = !self.replica.tell_who_is_up(up.iter().cloned().collect());
        self.up = up;
    }
}
