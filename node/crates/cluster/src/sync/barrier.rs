//! Waits until every node that is up has done its part of all that was written before.

use std::time::Duration;

use protocol::{Done, NodeId, Partition, Refusal, Request, Stage};

use super::census::{Census, reachable};
use super::write::Written;
use crate::records::Fallible;
use crate::records::view::key;
use crate::runtime::call::call_all;
use crate::runtime::replica::Replica;

/// A barrier gives up when it has met nothing but failures for so long.
const PATIENCE: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub(crate) enum Step {
    Repair,
    Learn,
    Count,
    Fit,
    Scrub,
}

/// Returns once every node that is up answers from a model that has all earlier writes, with weights fitted on it.
pub fn settle(replica: &Replica) -> Fallible<()> {
    run(replica, &[Step::Repair, Step::Learn, Step::Count, Step::Fit, Step::Count])
}

/// Returns once every node that is up has counted a write. The weights stay as they are.
pub fn await_counts(replica: &Replica, written: Written) -> Fallible<()> {
    let steps = [Step::Repair, Step::Learn, Step::Count];
    let presence = replica.presence();
    let is_in_step = written.reached_all && presence.is_repaired && presence.stepped_down.is_empty();
    if is_in_step && attempt(replica, &steps[1..]) == Ok(true) { Ok(()) } else { run(replica, &steps) }
}

/// Starts over if the ring or who is up changes meanwhile.
pub(crate) fn run(replica: &Replica, steps: &[Step]) -> Fallible<()> {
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
            Ok(true) => return Ok(()),
            Ok(false) => Refusal::OtherRing,
            Err(lasting @ Refusal::NoRoomToScrub { .. }) => return Err(lasting),
            Err(cause) => cause,
        };
        if end - *failing_since.get_or_insert(end) > PATIENCE {
            return Err(cause);
        }
        replica.world.sleep(PAUSE);
    }
}

/// Says whether the cluster stayed the same throughout.
fn attempt(replica: &Replica, steps: &[Step]) -> Fallible<bool> {
    let census = Census::take(replica);
    let Census { view, presence, .. } = &census;
    if let Some(partition) = Partition::all().find(|&partition| !presence.writable.contains(partition)) {
        return Err(presence.unserved(view, partition));
    }
    let to_all = |stage: Stage| reachable(replica).into_iter().map(|node| (node, stage.clone())).collect();
    for step in steps {
        let stages: Vec<(NodeId, Stage)> = match step {
            Step::Repair => to_all(Stage::Repair),
            Step::Learn => presence.leaders(view)?.into_iter().map(|(node, led)| (node, Stage::Learn(led))).collect(),
            Step::Count => to_all(Stage::Count(census.settlement().next())),
            Step::Fit => {
                let fitter = presence.candidates(view, Partition::of(key::WEIGHTS)).take(1);
                fitter.map(|node| (node.clone(), Stage::Fit)).collect()
            }
            Step::Scrub => to_all(Stage::Scrub),
        };
        let requests = stages.into_iter().map(|(node, stage)| (node, Request::Finish(stage)));
        for (node, reply) in call_all::<Done>(replica, requests) {
            match reply {
                // It answers no query, and catches up when it recovers.
                Err(Refusal::SteppedDown { .. }) if !presence.is_working(&node) => {}
                other => _ = other?,
            }
        }
    }
    Ok(replica.presence.load().epoch == presence.epoch)
}
