//! Many next-edge queries at once, in one message to each owner.

use std::collections::BTreeMap;
use std::sync::Arc;

use cluster::Fallible;
use futures::StreamExt;
use futures::future::join_all;
use protocol::{Answer, History, NodeId, PARTITIONS, Partition, Question, Refusal, decode};
use serde_bytes::ByteBuf;

use super::ask::{ask, ask_next};
use super::predict;
use crate::jobs::Work;
use crate::node::Node;

/// So many queries that failed are asked again at once.
const RETRIES_AT_ONCE: usize = 512;

/// The queries for one owner, and the place of each in the batch.
#[derive(Default)]
struct Share {
    places: Vec<usize>,
    histories: Vec<History>,
}

/// Gives each query's answer with its place, in any order.
pub async fn ask_next_of_each(node: &Arc<Node>, queries: Vec<(usize, History)>) -> Vec<(usize, Fallible<Vec<u8>>)> {
    let replica = &node.replica;
    let ready = replica.ready();
    let mut owners: Vec<Option<NodeId>> = vec![None; PARTITIONS];
    let mut shares = BTreeMap::<NodeId, Share>::new();
    for (place, history) in queries {
        let partition = Partition::of(history.key());
        let owner = owners[partition.index()].get_or_insert_with(|| {
            let other = if ready.contains(partition) { None } else { replica.candidates(partition).into_iter().next() };
            other.unwrap_or_else(|| replica.id().clone())
        });
        let share = shares.entry(owner.clone()).or_default();
        share.places.push(place);
        share.histories.push(history);
    }
    let answers = join_all(shares.into_iter().map(|(owner, share)| ask_share(node, owner, share))).await;
    answers.into_iter().flatten().collect()
}

/// What one owner cannot answer is asked again singly, of any replica.
async fn ask_share(node: &Arc<Node>, owner: NodeId, share: Share) -> Vec<(usize, Fallible<Vec<u8>>)> {
    let histories = Arc::new(share.histories);
    let answers: Fallible<Vec<Answer>> = if owner == *node.replica.id() {
        let own = histories.clone();
        node.off_thread(Work::Computation, move |node| predict::next_of_each(node, &own)).await
    } else {
        ask(node, &owner, &Question::NextOfEach(histories.clone())).await.and_then(|reply| Ok(decode(&reply)?))
    };
    let answers = answers.unwrap_or_else(|refusal| vec![Err(refusal); histories.len()]);
    let mut results = Vec::new();
    let mut again = Vec::new();
    for ((place, history), answer) in share.places.into_iter().zip(histories.iter()).zip(answers) {
        match answer {
            Err(refusal) if refusal.is_passing() && refusal != Refusal::Busy => again.push((place, history.clone())),
            answer => results.push((place, answer.map(ByteBuf::into_vec))),
        }
    }
    let retries =
        futures::stream::iter(again).map(|(place, history)| async move { (place, ask_next(node, history).await) });
    results.extend(retries.buffer_unordered(RETRIES_AT_ONCE).collect::<Vec<_>>().await);
    results
}
