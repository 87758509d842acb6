//! Answers a question from what this node holds.

use std::sync::Arc;

use cluster::{Fallible, Pages};
use protocol::{Answer, Question, Refusal, decode, encode};
use serde_bytes::ByteBuf;
use zones::{Lookup, Position};

use super::held::{json, model_for};
use super::open_trip::open_trip;
use super::{counts, destinations, errand, fleet, predict, seconds, slow_roads, through, ways};
use crate::jobs::{Demand, Work};
use crate::node::Node;

/// A node answers so many predictions on the thread that received them.
const QUICK: usize = 16;

fn is_quick(question: &Question) -> bool {
    match question {
        Question::Usage | Question::Board { .. } | Question::Sightings(_) | Question::Visits(_) => true,
        Question::Next(history) => history.to.is_none(),
        Question::NextOfEach(histories) => histories.len() <= QUICK && histories.iter().all(|each| each.to.is_none()),
        _ => false,
    }
}

fn answer(node: &Node, question: Question) -> Fallible<Vec<u8>> {
    match question {
        Question::Next(history) => predict::next(node, &history),
        Question::NextOfEach(histories) => Ok(encode(&predict::next_of_each(node, &histories))),
        Question::Walk(walk) => Ok(encode(&predict::walk(node, decode(&walk)?)?)),
        Question::Destinations { history, zones } => destinations::destinations(node, &history, zones.as_deref()),
        Question::Routes { history, steps } => Ok(encode(&predict::routes(node, &history, steps)?)),
        Question::Endings(history) => Ok(encode(&destinations::endings(node, &history)?)),
        Question::Approaches(approaches) => Ok(encode(&ways::approaches(node, decode(&approaches)?)?)),
        Question::Through(points) => Ok(encode(&through::edges(node, decode(&points)?)?)),
        Question::EdgeTimes(edge) => Ok(encode(&seconds::edge_times(node, &edge)?)),
        Question::SlowRoads { bbox, at } => slow_roads::slow_roads(node, bbox, at.0),
        Question::Osrm(request) => osrm(node, &decode(&request)?, &Demand::default()),
        Question::OpenTrip { vehicle, at } => Ok(encode(&open_trip(node, &vehicle, at)?)),
        Question::Moves { horizon, zones, partitions } => {
            Ok(encode(&fleet::moves(node, &decode(&horizon)?, &zones, partitions)?))
        }
        Question::Counts(partitions) => counts::json_lines(node, partitions),
        Question::Checksum(partitions) => Ok(encode(&counts::checksum(node, partitions)?)),
        Question::Report { query, partitions } => Ok(encode(&fleet::report(node, &decode(&query)?, partitions)?)),
        Question::Vehicles(partitions) => Ok(encode(&fleet::stored_vehicles(node, partitions)?)),
        Question::Fixes { vehicle, times, cursor } => {
            Ok(encode(&Pages(&node.replica).fixes(&vehicle, times, decode(&cursor)?)?))
        }
        Question::Trips { vehicle, times, cursor } => {
            Ok(encode(&Pages(&node.replica).trips(&vehicle, times, decode(&cursor)?)?))
        }
        Question::Listing { query, vehicle } => {
            let (listing, query) = decode(&query)?;
            Ok(encode(&fleet::listing(node, listing, &query, &vehicle)?))
        }
        Question::Locate { zones, points } => locate(node, &zones, points),
        Question::Sightings(sightings) => {
            node.live.hear(decode(&sightings)?);
            Ok(Vec::new())
        }
        Question::Assignment(vehicle) => Ok(encode(&errand::assignment(node, &vehicle)?)),
        Question::Visits(visits) => {
            node.live.hear_visits(decode(&visits)?);
            Ok(Vec::new())
        }
        Question::Traffic { is_replayed, from_edge } => Ok(encode(&node.live.traffic_page(is_replayed, from_edge))),
        Question::Board { after } => Ok(encode(&node.live.page_after(after))),
        Question::Usage => Ok(encode(&node.meter.usage())),
    }
}

fn osrm(node: &Node, request: &crate::osrm::Request, demand: &Demand) -> Fallible<Vec<u8>> {
    let model = &model_for(node, "")?.model;
    let answer = request.answer_from_model(node, model, model.roads().ok_or(Refusal::RoadsNotFetched)?, demand);
    Ok(encode(&answer.map(|answer| ByteBuf::from(json(&answer)))))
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
    if let Question::Osrm(request) = &question
        && let request = decode::<crate::osrm::Request>(request)?
        && request.is_heavy()
    {
        let asked = node.clone();
        return node.jobs.run_heavy(move |demand| osrm(&asked, &request, demand)).await?;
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
