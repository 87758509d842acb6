//! Clients' questions, and how they reach the node that can answer.

mod counts;
mod fleet;
mod live;
mod predict;

use std::sync::Arc;
use std::time::{Duration, Instant};

use ::fleet::Sighting;
use futures::future::join_all;
use ppm::Walk;
use protocol::{NodeId, Partition, PartitionSet, decode, encode};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use zones::{Lookup, Position};

pub use self::fleet::{FleetQuery, Listing, Rollups, Unit, listing_part, listing_sheet, parse_bound, report_sheet};
pub use self::predict::{Destinations, Geometry, History, Matched, MethodName, Next};
use crate::net::Lane;
use crate::node::Node;
use crate::problem::{Outcome, Problem};

/// How long a query waits for a replica that is catching up.
const CATCH_UP: Duration = Duration::from_millis(2500);
/// A node answers so many predictions on the thread that received them.
const QUICK: usize = 16;

/// Each is answered with bytes: JSON that goes to the client as it is, or MessagePack.
#[derive(Clone, Serialize, Deserialize)]
pub enum Question {
    Next(History),
    /// One answer for each, as MessagePack.
    NextOfEach(Arc<Vec<History>>),
    Walk(Box<Walk>),
    Destinations(History, Option<String>),
    Counts(PartitionSet),
    Checksum(PartitionSet),
    Report(FleetQuery, PartitionSet),
    Listing(Listing, FleetQuery, PartitionSet),
    Locate(String, Vec<Position>),
    Sightings(Vec<Arc<Sighting>>),
    Usage,
}

impl Question {
    fn is_quick(&self) -> bool {
        match self {
            Self::Next(_) | Self::Usage | Self::Sightings(_) => true,
            Self::NextOfEach(histories) => histories.len() <= QUICK,
            _ => false,
        }
    }

    /// After this, another replica is asked.
    fn patience(&self) -> Duration {
        Duration::from_secs(match self {
            Self::Next(_) | Self::Walk(_) | Self::Usage => 1,
            Self::NextOfEach(_) | Self::Destinations(..) => 5,
            _ => 120,
        })
    }
}

impl Node {
    fn answer(&self, question: Question) -> Outcome<Vec<u8>> {
        match question {
            Question::Next(history) => self.next(&history),
            Question::NextOfEach(histories) => Ok(encode(&self.next_of_each(&histories))),
            Question::Walk(walk) => self.walk(*walk).map(|walk| encode(&walk)),
            Question::Destinations(history, zones) => self.destinations(&history, zones.as_deref()),
            Question::Counts(partitions) => self.counts(partitions),
            Question::Checksum(partitions) => {
                self.with_keys(partitions, |model, keys| encode(&model.checksum(keys.into_iter())))
            }
            Question::Report(query, partitions) => self.report(&query, partitions).map(|report| encode(&report)),
            Question::Listing(listing, query, partitions) => {
                self.listing(listing, &query, partitions).map(|parts| encode(&parts))
            }
            Question::Locate(name, points) => {
                let (zones, mut found) = (self.zones(&name)?, Vec::new());
                let ids = points.into_iter().map(|point| {
                    zones.index.find(point, &mut found);
                    found.iter().map(|&zone| zones.set.zones[zone as usize].id.as_str()).collect()
                });
                Ok(encode(&ids.collect::<Vec<Vec<_>>>()))
            }
            Question::Sightings(sightings) => {
                self.show(sightings);
                Ok(Vec::new())
            }
            Question::Usage => Ok(encode(&self.meter.usage())),
        }
    }

    async fn answer_here(self: &Arc<Self>, question: Question) -> Outcome<Vec<u8>> {
        if question.is_quick() { self.answer(question) } else { self.compute(|node| node.answer(question)).await }
    }

    pub async fn answer_peer(self: Arc<Self>, question: Vec<u8>) -> Vec<u8> {
        let answer = async { self.answer_here(decode(&question)?).await };
        encode(&answer.await.map(ByteBuf::from))
    }

    pub async fn ask(self: &Arc<Self>, node: &NodeId, question: &Question) -> Outcome<Vec<u8>> {
        if node == self.replica.id() {
            return self.answer_here(question.clone()).await;
        }
        let reply = self.peers.call(node, Lane::Query, encode(question), question.patience()).await;
        let reply = reply.map_err(|cause| match Problem::from(cause) {
            problem if problem.status == 503 => {
                Problem::unavailable(format!("{}: {problem}", self.replica.view().name(node)))
            }
            problem => problem,
        })?;
        decode::<Outcome<ByteBuf>>(&reply)?.map(ByteBuf::into_vec)
    }

    /// Asks the replicas of an edge's partition in turn, beginning with this node if it is one.
    pub async fn ask_owner(self: &Arc<Self>, edge: &str, question: Question) -> Outcome<Vec<u8>> {
        let (partition, start) = (Partition::of(edge), Instant::now());
        loop {
            let own = self.replica.ready().owns(edge).then(|| self.replica.id().clone());
            let others = std::iter::once_with(|| self.replica.candidates(partition))
                .flatten()
                .filter(|node| node != self.replica.id());
            let mut failure = None;
            for node in own.into_iter().chain(others) {
                match self.ask(&node, &question).await {
                    Err(problem) if problem.is_passing() => failure = Some(problem),
                    answer => return answer,
                }
            }
            let hopeless = failure.as_ref().is_some_and(|problem| problem.status == 429)
                || self.replica.candidates(partition).is_empty();
            if hopeless || start.elapsed() > CATCH_UP {
                return Err(failure.unwrap_or_else(|| self.replica.unserved(partition).into()));
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// One answer for each part of `wanted`, each from one replica, so that nothing is counted twice.
    pub async fn ask_all(
        self: &Arc<Self>,
        mut wanted: PartitionSet,
        question: impl Fn(PartitionSet) -> Question,
    ) -> Outcome<Vec<Vec<u8>>> {
        let (mut answers, mut failing_since) = (Vec::new(), None);
        for attempt in 0.. {
            let mut shares = std::collections::BTreeMap::<NodeId, PartitionSet>::new();
            for partition in wanted.iter() {
                let candidates = self.replica.candidates(partition);
                let chosen = candidates
                    .get(attempt % candidates.len().max(1))
                    .ok_or_else(|| self.replica.unserved(partition))?;
                shares.entry(chosen.clone()).or_default().insert(partition);
            }
            wanted = PartitionSet::default();
            let replies =
                join_all(shares.iter().map(|(node, share)| async { self.ask(node, &question(*share)).await })).await;
            for (share, reply) in shares.values().zip(replies) {
                match reply {
                    Ok(answer) => answers.push(answer),
                    Err(problem)
                        if problem.is_passing()
                            && failing_since.get_or_insert_with(Instant::now).elapsed() < CATCH_UP =>
                    {
                        wanted = wanted.or(share);
                    }
                    Err(problem) => return Err(problem),
                }
            }
            if wanted.is_empty() {
                break;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(answers)
    }

    /// Fails unless this node may answer for all that is `wanted`.
    fn check_covers(&self, has: PartitionSet, wanted: PartitionSet) -> Outcome<()> {
        wanted
            .iter()
            .find(|&partition| !has.contains(partition))
            .map_or(Ok(()), |partition| Err(self.replica.unserved(partition).into()))
    }

    pub fn zones(&self, name: &str) -> Outcome<Arc<cluster::NamedZones>> {
        let (view, maps) = (self.replica.view(), self.replica.maps());
        let unknown = || {
            Problem::not_found(format!("no zone set is called {name:?}; load one with `wayahead zones load NAME FILE`"))
        };
        let file = view.zones.get(name).ok_or_else(unknown)?;
        let loaded = maps.zones.get(name).filter(|zones| zones.version == file.id);
        loaded.cloned().ok_or_else(|| Problem::unavailable("the zone set is still being fetched"))
    }

    pub fn roads(&self) -> Outcome<Arc<roads::Roads>> {
        let missing = || match self.replica.view().roads {
            Some(_) => Problem::unavailable("the road map is still being fetched"),
            None => Problem::no_roads(),
        };
        self.replica.maps().roads.clone().ok_or_else(missing)
    }
}
