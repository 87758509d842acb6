//! Waits until every node that is up has done its part of all that was written before.

use std::collections::BTreeMap;
use std::time::Duration;

use protocol::{Done, NodeId, Partition, Refusal, Request, Stage};

use super::census::{Census, note_peer_disk, reachable};
use super::write::Written;
use crate::records::Fallible;
use crate::records::view::key;
use crate::runtime::call::{call, call_all};
use crate::runtime::replica::Replica;

/// A barrier gives up when it has met nothing but failures for so long.
const PATIENCE: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub(crate) enum Step<'a> {
    Repair,
    /// Makes sure that the leaders have one write, which a repair would also do.
    Deliver(&'a Written),
    Learn,
    Count,
    Fit,
    Scrub,
}

pub(crate) const SETTLING: [Step; 5] = [Step::Repair, Step::Learn, Step::Count, Step::Fit, Step::Count];

/// The nodes that have stopped counting at their memory limit, with their word on it. They are not waited for.
#[derive(Default)]
pub(crate) struct Halted(BTreeMap<NodeId, Refusal>);

impl Halted {
    /// Fails if they leave a partition that no model has.
    fn check(self, replica: &Replica) -> Fallible<()> {
        let is_counted = |partition| replica.candidates(partition).iter().any(|node| !self.0.contains_key(node));
        match self.0.values().next() {
            Some(cause) if !Partition::all().all(is_counted) => Err(cause.clone()),
            _ => Ok(()),
        }
    }
}

/// Returns once every node that is up answers from a model that has all earlier writes, with weights fitted on it.
pub fn settle(replica: &Replica) -> Fallible<()> {
    run(replica, &SETTLING)?.check(replica)
}

/// Returns once every node that is up has counted a write. The weights stay as they are.
pub fn await_counts(replica: &Replica, written: Written) -> Fallible<()> {
    run(replica, &[Step::Deliver(&written), Step::Learn, Step::Count])?.check(replica)
}

/// Starts over if the ring or who is up changes meanwhile.
pub(crate) fn run(replica: &Replica, steps: &[Step]) -> Fallible<Halted> {
    let mut failing_since = None;
    loop {
        let start = replica.world.uptime();
        let outcome = attempt(replica, steps);
        let end = replica.world.uptime();
        // An attempt that ran this long was working, so earlier failures no longer count.
        if end - start > PATIENCE {
            failing_since = None;
        }
        let cause = match outcome {
            Ok(halted) => return Ok(halted),
            Err(lasting @ Refusal::NoRoomToScrub { .. }) => return Err(lasting),
            Err(cause) => cause,
        };
        if end - *failing_since.get_or_insert(end) > PATIENCE {
            return Err(cause);
        }
        replica.world.sleep(PAUSE);
    }
}

/// Fails unless the cluster stays the same throughout.
fn attempt(replica: &Replica, steps: &[Step]) -> Fallible<Halted> {
    let census = Census::take(replica);
    let Census { view, presence, .. } = &census;
    if let Some(partition) = Partition::all().find(|&partition| !presence.writable.contains(partition)) {
        return Err(presence.unserved(view, partition));
    }
    let mut halted = Halted::default();
    for &step in steps {
        // A fit needs every leader's counts.
        if matches!(step, Step::Fit) && !halted.0.is_empty() {
            continue;
        }
        for (node, reply) in call_all::<Done>(replica, requests(replica, &census, step)?) {
            match reply {
                Ok(Done) => {}
                // It answers no query, and catches up when it recovers.
                Err(refusal) if refusal.disk_failure().is_some() && !presence.is_working(&node) => {}
                Err(cause @ Refusal::OutOfMemory { .. }) => _ = halted.0.insert(node, cause),
                Err(refusal) => {
                    note_peer_disk(replica, &node, &refusal);
                    if !matches!(step, Step::Repair) && is_behind(&refusal) {
                        // That may take longer than a barrier's patience with failures.
                        _ = call::<Done>(replica, &node, Request::Finish(Stage::Repair));
                    }
                    return Err(refusal);
                }
            }
        }
    }
    if replica.presence.load().epoch == presence.epoch { Ok(halted) } else { Err(Refusal::OtherRing) }
}

/// Whether a node that refuses so may only lack rows or files.
fn is_behind(refusal: &Refusal) -> bool {
    matches!(refusal, Refusal::CatchingUp { .. } | Refusal::TooFewUp { .. } | Refusal::RoadsNotFetched)
}

fn requests(replica: &Replica, census: &Census, step: Step) -> Fallible<Vec<(NodeId, Request)>> {
    let Census { view, presence, .. } = census;
    let to_all = |stage: Stage| reachable(replica).into_iter().map(|node| (node, stage.clone())).collect();
    let stages: Vec<(NodeId, Stage)> = match step {
        Step::Deliver(written) => return Ok(written.for_leaders(&presence.leaders(view)?, view.ring.id())),
        Step::Repair => to_all(Stage::Repair),
        Step::Learn => presence.leaders(view)?.into_iter().map(|(node, led)| (node, Stage::Learn(led))).collect(),
        Step::Count => to_all(Stage::Count(census.settlement().next())),
        Step::Fit => {
            let fitter = presence.candidates(view, Partition::of(key::WEIGHTS)).take(1);
            fitter.map(|node| (node.clone(), Stage::Fit)).collect()
        }
        Step::Scrub => to_all(Stage::Scrub),
    };
    Ok(stages.into_iter().map(|(node, stage)| (node, Request::Finish(stage))).collect())
}
