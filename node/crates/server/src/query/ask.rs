//! Takes a question to a replica that can answer it, and to another if that one fails.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cluster::Fallible;
use futures::future::join_all;
use protocol::{Answer, History, NodeId, Partition, PartitionSet, Question, Refusal, decode, encode};
use serde_bytes::ByteBuf;

use super::answer::answer_here;
use super::predict;
use crate::net::Lane;
use crate::node::Node;

/// How long a query waits for a replica that is catching up, and how long between tries.
const CATCH_UP: Duration = Duration::from_millis(2500);
const PAUSE: Duration = Duration::from_millis(50);

/// After this, another replica is asked.
fn patience(question: &Question) -> Duration {
    Duration::from_secs(match question {
        Question::Next(_) | Question::Walk(_) | Question::Usage => 1,
        Question::NextOfEach(histories) if histories.iter().all(|history| history.to.is_none()) => 5,
        Question::Destinations { .. } | Question::Routes { .. } | Question::Endings(_) => 5,
        Question::EdgeTimes(_) | Question::OpenTrip { .. } | Question::Assignment(_) | Question::Board { .. } => 5,
        Question::Vehicles(_) | Question::Fixes { .. } | Question::Trips { .. } => 20,
        _ => 120,
    })
}

pub async fn ask(node: &Arc<Node>, whom: &NodeId, question: &Question) -> Fallible<Vec<u8>> {
    if whom == node.replica.id() {
        return answer_here(node, question.clone()).await;
    }
    match node.peers.call(whom, Lane::Query, encode(question), patience(question)).await {
        Ok(reply) => decode::<Answer>(&reply)?.map(ByteBuf::into_vec),
        Err(_) => Err(Refusal::Unreachable { node: node.replica.view().name(whom).into() }),
    }
}

pub async fn ask_next(node: &Arc<Node>, history: History) -> Fallible<Vec<u8>> {
    if history.to.is_none()
        && node.replica.ready().owns(history.key())
        && let Ok(answer) = predict::next(node, &history)
    {
        return Ok(answer);
    }
    let edge = history.key().to_owned();
    ask_owner(node, &edge, Question::Next(history)).await
}

/// Asks the replicas of an edge's partition in turn, beginning with this node if it is one.
pub async fn ask_owner(node: &Arc<Node>, edge: &str, question: Question) -> Fallible<Vec<u8>> {
    let replica = &node.replica;
    let partition = Partition::of(edge);
    let start = Instant::now();
    loop {
        let candidates = replica.candidates(partition);
        let own = replica.ready().owns(edge).then(|| replica.id());
        let others = candidates.iter().filter(|other| *other != replica.id());
        let mut failure = None;
        for whom in own.into_iter().chain(others) {
            match ask(node, whom, &question).await {
                // Passed on, one client's load would fill every replica in turn.
                Err(Refusal::Busy) => return Err(Refusal::Busy),
                Err(refusal) if refusal.is_passing() => failure = Some(refusal),
                answer => return answer,
            }
        }
        if candidates.is_empty() || start.elapsed() > CATCH_UP {
            return Err(failure.unwrap_or_else(|| replica.unserved(partition)));
        }
        tokio::time::sleep(PAUSE).await;
    }
}

/// One answer for each part of `wanted`, each from one replica, so that nothing is counted twice.
pub async fn ask_all(
    node: &Arc<Node>,
    mut wanted: PartitionSet,
    question: impl Fn(PartitionSet) -> Question,
) -> Fallible<Vec<Vec<u8>>> {
    let mut answers = Vec::new();
    let mut failing_since = None;
    for attempt in 0.. {
        let shares = shares(node, wanted, attempt)?;
        let replies = shares.iter().map(|(whom, share)| async { ask(node, whom, &question(*share)).await });
        for (share, reply) in shares.values().zip(join_all(replies).await) {
            match reply {
                Ok(answer) => {
                    answers.push(answer);
                    wanted = wanted.without(share);
                }
                Err(refusal) => {
                    let failing_for = failing_since.get_or_insert_with(Instant::now).elapsed();
                    if !refusal.is_passing() || failing_for > CATCH_UP {
                        return Err(refusal);
                    }
                }
            }
        }
        if wanted.is_empty() {
            break;
        }
        tokio::time::sleep(PAUSE).await;
    }
    Ok(answers)
}

/// Each attempt takes the next replica of every partition. A lone node that has stepped down still asks itself.
fn shares(node: &Node, wanted: PartitionSet, attempt: usize) -> Fallible<BTreeMap<NodeId, PartitionSet>> {
    let replica = &node.replica;
    let ready = replica.ready();
    let mut shares = BTreeMap::<NodeId, PartitionSet>::new();
    for partition in wanted.iter() {
        let candidates = replica.candidates(partition);
        let own = ready.contains(partition).then(|| replica.id());
        let chosen = candidates.get(attempt % candidates.len().max(1)).or(own);
        shares.entry(chosen.ok_or_else(|| replica.unserved(partition))?.clone()).or_default().insert(partition);
    }
    Ok(shares)
}
