//! Answers a question from what this node holds.

use std::sync::Arc;

use cluster::Fallible;
use protocol::{Answer, Question, decode, encode};
use serde_bytes::ByteBuf;
use zones::{Lookup, Position};

use super::{counts, fleet, predict};
use crate::node::{Node, Work};

/// A node answers so many predictions on the thread that received them.
const QUICK: usize = 16;

fn is_quick(question: &Question) -> bool {
    match question {
        Question::Next(_) | Question::Usage | Question::Sightings(_) => true,
        Question::NextOfEach(histories) => histories.len() <= QUICK,
        _ => false,
    }
}

fn answer(node: &Node, question: Question) -> Fallible<Vec<u8>> {
    match question {
        Question::Next(history) => predict::next(node, &history),
        Question::NextOfEach(histories) => Ok(encode(&predict::next_of_each(node, &histories))),
        Question::Walk(walk) => Ok(encode(&predict::walk(node, decode(&walk)?)?)),
        Question::Destinations { history, zones } => predict::destinations(node, &history, zones.as_deref()),
        Question::Counts(partitions) => counts::json_lines(node, partitions),
        Question::Checksum(partitions) => Ok(encode(&counts::checksum(node, partitions)?)),
        Question::Report { query, partitions } => Ok(encode(&fleet::report(node, &decode(&query)?, partitions)?)),
        Question::Listing { query, partitions } => {
            let (listing, query) = decode(&query)?;
            Ok(encode(&fleet::listing(node, listing, &query, partitions)?))
        }
        Question::Locate { zones, points } => locate(node, &zones, points),
        Question::Sightings(sightings) => {
            node.live.show(decode(&sightings)?);
            Ok(Vec::new())
        }
        Question::Usage => Ok(encode(&node.meter.usage())),
    }
}

fn locate(node: &Node, set: &str, points: Vec<Position>) -> Fallible<Vec<u8>> {
    let zones = node.zones(set)?;
    let mut found = Vec::new();
    let mut ids: Vec<Vec<&str>> = Vec::new();
    for point in points {
        zones.index.find(point, &mut found);
        ids.push(found.iter().map(|&zone| zones.set.zones[zone as usize].id.as_str()).collect());
    }
    Ok(encode(&ids))
}

pub(super) async fn answer_here(node: &Arc<Node>, question: Question) -> Fallible<Vec<u8>> {
    if is_quick(&question) {
        return answer(node, question);
    }
    node.off_thread(Work::Computation, |node| answer(node, question)).await?
}

pub async fn answer_peer(node: Arc<Node>, question: Vec<u8>) -> Vec<u8> {
    let answer: Answer = match decode(&question) {
        Ok(question) => answer_here(&node, question).await.map(ByteBuf::from),
        Err(cause) => Err(cause.into()),
    };
    encode(&answer)
}
