//! Fetches the boards and the traffic of the other nodes whenever this one may have missed a sighting: after a start, a pause or a
//! split, and from each node that comes up.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use cluster::Fallible;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use ppm::TrafficPage;
use protocol::{NodeId, Question, Refusal, decode};

use super::BoardPage;
use super::announcer::ToAnnouncer;
use crate::node::Node;
use crate::query::ask;

const PERIOD: Duration = Duration::from_millis(100);

/// From which peers. Traffic can be taken only once the map is loaded, which the board does not wait for.
#[derive(Default)]
struct Fetched {
    boards: BTreeSet<NodeId>,
    traffic: BTreeSet<NodeId>,
}

async fn fetch_traffic(node: &Arc<Node>, peer: &NodeId) -> Fallible<()> {
    let roads = match node.roads() {
        Err(Refusal::NoRoads) => return Ok(()),
        loaded => loaded?,
    };
    for is_replayed in [false, true] {
        let mut next = Some(0);
        while let Some(from_edge) = next {
            let page: TrafficPage = decode(&ask(node, peer, &Question::Traffic { is_replayed, from_edge }).await?)?;
            next = page.next;
            node.live.traffic[usize::from(is_replayed)].catch_up(&roads, page);
        }
    }
    Ok(())
}

/// Says whether the peer's board was whole.
async fn fetch(node: &Arc<Node>, peer: &NodeId) -> Fallible<bool> {
    let mut was_whole = true;
    let mut next = Some(0);
    while let Some(after) = next {
        let page: BoardPage = decode(&ask(node, peer, &Question::Board { after }).await?)?;
        node.live.ask(ToAnnouncer::Heard(page.sightings)).await;
        was_whole &= page.is_whole;
        next = page.next;
    }
    Ok(was_whole)
}

/// The other members that are up.
fn peers(node: &Node) -> BTreeSet<NodeId> {
    let presence = node.replica.presence();
    let view = node.replica.view();
    view.present().filter(|id| presence.up.contains(*id) && *id != node.replica.id()).cloned().collect()
}

/// Of one sync epoch, and one set of peers.
async fn catch_up(node: &Arc<Node>, epoch: u64, peers: &BTreeSet<NodeId>, fetched: &mut Fetched) {
    let mark_whole = || *node.live.whole_in_epoch.lock() = Some(epoch);
    let unfetched: Vec<NodeId> = peers.difference(&fetched.boards).cloned().collect();
    let mut fetches: FuturesUnordered<_> = unfetched.iter().map(async |peer| (peer, fetch(node, peer).await)).collect();
    while let Some((peer, outcome)) = fetches.next().await {
        if let Ok(was_whole) = outcome {
            fetched.boards.insert(peer.clone());
            if was_whole {
                mark_whole();
            }
        }
    }
    let without_traffic: Vec<NodeId> = fetched.boards.difference(&fetched.traffic).cloned().collect();
    let mut fetches: FuturesUnordered<_> =
        without_traffic.iter().map(async |peer| (peer, fetch_traffic(node, peer).await)).collect();
    if !node.replica.presence().has_majority(&node.replica.view()) {
        *node.live.whole_in_epoch.lock() = None;
    } else if fetched.boards.len() == peers.len() {
        mark_whole();
    }
    while let Some((peer, outcome)) = fetches.next().await {
        if outcome.is_ok() {
            fetched.traffic.insert(peer.clone());
        }
    }
    tokio::time::sleep(PERIOD).await;
}

/// The board is whole once it has one that is whole, or those of all members that are up.
pub async fn stay_whole(node: Arc<Node>) {
    let mut fetched = Fetched::default();
    let mut last_epoch = None;
    let mut last_peers = BTreeSet::new();
    loop {
        let epoch = node.replica.presence().sync_epoch;
        let now_up = peers(&node);
        // This node has told them nothing so far, and they may not know that.
        for newcomer in now_up.difference(&last_peers) {
            node.live.ask(ToAnnouncer::Brief(newcomer.clone())).await;
        }
        let is_same_epoch = last_epoch.replace(epoch) == Some(epoch);
        for peers in [&mut fetched.boards, &mut fetched.traffic] {
            peers.retain(|peer| is_same_epoch && now_up.contains(peer));
        }
        let changes = async {
            while node.replica.presence().sync_epoch == epoch && peers(&node) == now_up {
                tokio::time::sleep(PERIOD).await;
            }
        };
        tokio::select! {
            () = catch_up(&node, epoch, &now_up, &mut fetched) => {}
            () = changes => {}
        }
        last_peers = now_up;
    }
}
