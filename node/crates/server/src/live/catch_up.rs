//! Fetches the boards of the other nodes whenever this one may have missed a sighting: after a start, a pause or a
//! split, and from each node that comes up.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use cluster::Fallible;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use protocol::{NodeId, Question, decode};

use super::BoardPage;
use super::announcer::ToAnnouncer;
use crate::node::Node;
use crate::query::ask;

const PERIOD: Duration = Duration::from_millis(100);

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

/// The board is whole once it has one that is whole, or those of all members that are up.
pub async fn stay_whole(node: Arc<Node>) {
    let mut fetched = BTreeSet::<NodeId>::new();
    let mut epoch = None;
    loop {
        let view = node.replica.view();
        let presence = node.replica.presence();
        let others: BTreeSet<&NodeId> =
            view.present().filter(|id| presence.up.contains(*id) && *id != node.replica.id()).collect();
        let is_same_epoch = epoch.replace(presence.sync_epoch) == Some(presence.sync_epoch);
        fetched.retain(|peer| is_same_epoch && others.contains(peer));
        let unfetched = others.iter().filter(|peer| !fetched.contains(**peer));
        let mut fetches: FuturesUnordered<_> = unfetched.map(async |&peer| (peer, fetch(&node, peer).await)).collect();
        while let Some((peer, outcome)) = fetches.next().await {
            if let Ok(was_whole) = outcome {
                fetched.insert(peer.clone());
                if was_whole {
                    *node.live.whole_in_epoch.lock() = epoch;
                }
            }
        }
        if !presence.has_majority(&view) {
            *node.live.whole_in_epoch.lock() = None;
        } else if fetched.len() == others.len() {
            *node.live.whole_in_epoch.lock() = epoch;
        }
        tokio::time::sleep(PERIOD).await;
    }
}
