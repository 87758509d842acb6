//! What each node has still to do, and whether the cluster has settled. All of it is read from what the owners have
//! published, so it is answered however busy they are.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use protocol::{
    Backlog, Digest, MemberState, Memory, NodeId, Partition, PartitionSet, Refusal, Report, Request, Scope, Survey,
};

use crate::owners::{fitter, scrubber};
use crate::records::view::View;
use crate::runtime::call::call_all;
use crate::runtime::replica::Replica;
use crate::sync::census::reachable;
use crate::sync::survey::survey;

const NEAR_LIMIT_PERCENT: u64 = 80;

fn backlog(replica: &Replica, view: &View) -> Backlog {
    let stored = replica.stored.load();
    let learning = replica.learning.load();
    let maps = replica.maps();
    let is_learner_informed = learning.changes_taken == stored.changes_told
        && learning.map_and_rules == maps.map_and_rules()
        && learning.partitions == replica.learnable(&maps);
    let telling = replica.telling.load();
    let is_teller_informed = telling.touches_taken == stored.touches_told && telling.partitions == replica.tellable();
    let is_informed = is_learner_informed && is_teller_informed;
    Backlog {
        vehicles_to_learn: learning.vehicles_to_learn.max(telling.vehicles_to_tell).max(usize::from(!is_informed)),
        partitions_to_fetch: view.share.without(&replica.synced().and(&replica.ready())).len(),
        partitions_to_hand_off: stored.catalog.digests(Scope::Rows).filled().without(&view.share).len(),
        files_to_fetch: maps.lacking(view),
        rows_to_erase: stored.rows_to_erase.max(usize::from(!scrubber::is_erased(replica))),
        is_scrubbing: scrubber::is_due(replica) && !replica.scrubbing.load().lacks_room,
    }
}

fn memory_warning(replica: &Replica) -> Option<String> {
    let limit = replica.options.memory_limit?;
    let percent = replica.world.resident_bytes().saturating_mul(100) / limit.max(1);
    let cure = "add nodes or memory, or keep fewer days";
    let megabytes = limit / 1_000_000;
    (percent >= NEAR_LIMIT_PERCENT).then(|| {
        format!("it holds {percent}% of its memory_limit of {megabytes} MB, at which it stops counting; {cure}")
    })
}

/// The most pressing of what an operator should know of.
fn trouble(replica: &Replica) -> Option<String> {
    let lacks_room = Refusal::NoRoomToScrub { node: replica.options.name.clone() };
    let troubles = [
        replica.stepped_down().map(|refusal| refusal.to_string()),
        replica.out_of_memory().map(|refusal| refusal.to_string()),
        replica.repairing.load().trouble.clone(),
        replica.learning.load().trouble.clone(),
        replica.telling.load().trouble.clone(),
        replica.served.load().trouble.clone(),
        replica.fitting.load().trouble.clone(),
        replica.scrubbing.load().lacks_room.then(|| lacks_room.to_string()),
        replica.stored.load().last_damage.clone(),
        memory_warning(replica),
        replica.learning.load().set_aside.clone(),
        replica.meetings.load().notice.clone(),
    ];
    troubles.into_iter().flatten().next()
}

pub fn report(replica: &Replica) -> Report {
    let view = replica.view();
    let survey = survey(replica);
    let backlog = backlog(replica, &view);
    let stored = replica.stored.load_full();
    let served = replica.served.load_full();
    let waiting_since = replica.learning.load().waiting_since;
    let size = served.model.size();
    let memory = Memory {
        map: replica.maps.load().roads.as_ref().map_or(0, |roads| roads.bytes() as u64),
        trie: size.trie_bytes as u64,
        trips: size.trip_bytes as u64,
        summaries: size.summary_bytes as u64,
        store: (stored.catalog.bytes() + served.catalog_bytes) as u64 + replica.disk.cached_bytes(),
    };
    Report {
        survey,
        backlog,
        served: replica.synced().and(&replica.ready()),
        learning_lag: waiting_since.map_or(Duration::ZERO, |since| replica.world.uptime().saturating_sub(since)),
        fitted: served.table == view.digest && !fitter::is_due(replica, &view, &served),
        vehicles: stored.catalog.real_vehicles,
        fixes: stored.catalog.fixes,
        fix_bytes: stored.catalog.fix_bytes,
        stored_bytes: replica.disk.bytes(),
        entries: size.entries as u64,
        memory,
        keys: (stored.catalog.len() + served.batches) as u64,
        repaired_bytes: stored.repaired_bytes,
        shuffled_bytes: served.shuffled_bytes,
        erased: stored.erased,
        damaged_rows: stored.damaged_rows,
        trouble: trouble(replica),
    }
}

pub struct Status {
    pub view: Arc<View>,
    /// One for each member that is up; none where it did not answer.
    pub reports: BTreeMap<NodeId, Option<Box<Report>>>,
}

impl Status {
    pub fn gather(replica: &Replica) -> Self {
        let replies = call_all(replica, reachable(replica).into_iter().map(|node| (node, Request::Report)));
        Self { view: replica.view(), reports: replies.into_iter().map(|(node, reply)| (node, reply.ok())).collect() }
    }

    /// Nothing is pending among the nodes that are up, and they are a majority.
    pub fn is_settled(&self) -> bool {
        let view = &self.view;
        let is_idle = |(node, report): (&NodeId, &Option<Box<Report>>)| {
            let Some(report) = report else { return false };
            let is_in_step = report.survey.table == view.digest && report.survey.caught_up;
            let is_active = view.state(node) == Some(MemberState::Active) && report.survey.stepped_down.is_none();
            is_active && is_in_step && report.backlog == Backlog::default() && report.fitted
        };
        let holders_agree = |partition| {
            let mut rows = self.surveys(partition).map(|survey| survey.rows.of(partition));
            rows.next().is_none_or(|first| rows.all(|other| other == first))
        };
        // Where a partition has no holder up, the nodes can only agree with each other.
        let mut counted = self.reports.values().flatten().map(|report| report.survey.counted).peekable();
        let expected = self.batches().or(counted.peek().copied());
        let is_all_counted = counted.all(|counted| Some(counted) == expected);
        let has_majority = 2 * self.reports.len() > view.present().count();
        let is_leaving = view.present().any(|id| view.state(id) == Some(MemberState::Leaving));
        let is_placed = view.formed && !view.ring.is_resizing() && !is_leaving;
        has_majority
            && is_placed
            && is_all_counted
            && self.reports.iter().all(is_idle)
            && Partition::all().all(holders_agree)
    }

    /// The partitions for which no node answers.
    pub fn unserved(&self) -> PartitionSet {
        self.reports.values().flatten().fold(PartitionSet::ALL, |unserved, report| unserved.without(&report.served))
    }

    /// The partitions of which too few replicas take writes.
    pub fn unwritable(&self) -> PartitionSet {
        let takes_writes = |node: &NodeId| {
            self.reports.get(node).and_then(Option::as_ref).is_some_and(|report| report.survey.stepped_down.is_none())
        };
        if self.view.formed {
            PartitionSet::ALL.without(&self.view.ring.writable(takes_writes))
        } else {
            PartitionSet::ALL
        }
    }

    fn surveys(&self, partition: Partition) -> impl Iterator<Item = &Survey> {
        let surveys =
            self.view.ring.holders(partition).filter_map(|node| Some(&self.reports.get(node)?.as_ref()?.survey));
        surveys.filter(|survey| survey.stepped_down.is_none())
    }

    /// The sum of the digests of all batches, if every partition has a working holder.
    pub fn batches(&self) -> Option<Digest> {
        Partition::all().map(|partition| Some(self.surveys(partition).next()?.trips.of(partition))).sum()
    }
}
