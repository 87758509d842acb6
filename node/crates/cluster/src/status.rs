//! What each node has still to do, and whether the cluster has settled.

use std::collections::BTreeMap;
use std::sync::Arc;

use protocol::{Backlog, MemberState, NodeId, Partition, PartitionSet, Reply, Report, Request, Survey};

use crate::{Replica, View};

pub struct Status {
    pub view: Arc<View>,
    /// One for each member that is up; none where it did not answer.
    pub reports: BTreeMap<NodeId, Option<Report>>,
}

impl Replica {
    pub fn report(&self) -> Report {
        let (survey, view) = (self.survey(), self.view());
        let (share, holdings) = (view.share, self.store.holdings(PartitionSet::matching(|_| true)));
        let backlog = Backlog {
            vehicles_to_learn: self.unlearned().len(),
            partitions_to_fetch: share.len() - share.and(&self.synced()).and(&self.ready()).len(),
            partitions_to_hand_off: survey.digests.iter().filter(|digest| !share.contains(digest.0)).count(),
            files_to_fetch: self.maps().lacking(&view),
        };
        let ((entries, model_bytes), fitted) = (self.model.read().size(), self.is_fitted());
        let passes = self.passes.lock();
        Report {
            backlog,
            counted: passes.counted,
            fitted: fitted && passes.counted_under == view.digest,
            survey,
            vehicles: holdings.iter().filter(|holding| crate::rows::real_vehicle(&holding.vehicle).is_some()).count()
                as u64,
            fixes: holdings.iter().map(|holding| holding.fixes).sum(),
            fix_bytes: holdings.iter().map(|holding| holding.fix_bytes).sum(),
            stored_bytes: self.store.disk.bytes(),
            entries: entries as u64,
            model_bytes: model_bytes as u64,
            repaired_bytes: passes.repaired_bytes,
            shuffled_bytes: passes.shuffled_bytes,
            trouble: passes.trouble(),
        }
    }

    pub fn status(&self) -> Status {
        let replies = self.call_all(self.reachable().into_iter().map(|node| (node, Request::Report)));
        let report = |reply| if let Ok(Reply::Report(report)) = reply { Some(*report) } else { None };
        Status { view: self.view(), reports: replies.into_iter().map(|(node, reply)| (node, report(reply))).collect() }
    }
}

impl Status {
    /// Nothing is pending among the nodes that are up, and they are a majority.
    pub fn is_settled(&self) -> bool {
        let majority = 2 * self.reports.len() > self.view.present().count();
        majority && self.is_quiet() && self.reports.values().flatten().all(|report| report.fitted)
    }

    /// Nothing but fitting is pending.
    pub(crate) fn is_quiet(&self) -> bool {
        let idle = |(node, report): (&NodeId, &Option<Report>)| {
            let idle = |r: &Report| {
                r.survey.table == self.view.digest && r.survey.caught_up && r.backlog == Backlog::default()
            };
            self.view.state(node) == Some(MemberState::Active) && report.as_ref().is_some_and(idle)
        };
        let agree = |partition| {
            let mut rows = self.surveys(partition).map(|survey| survey.rows(partition));
            rows.next().is_none_or(|first| rows.all(|other| other == first))
        };
        // Where a partition has no holder up, the nodes can only agree with each other.
        let mut counted = self.reports.values().flatten().map(|report| report.counted).peekable();
        let expected = self.batches().or(counted.peek().copied());
        let all_counted = counted.all(|counted| Some(counted) == expected);
        let is_placed = self.view.formed && !self.view.ring.is_resizing();
        is_placed && self.reports.iter().all(idle) && Partition::all().all(agree) && all_counted
    }

    fn surveys(&self, partition: Partition) -> impl Iterator<Item = &Survey> {
        self.view.ring.holders(partition).filter_map(|node| Some(&self.reports.get(node)?.as_ref()?.survey))
    }

    /// The sum of the digests of all batches, if every partition has a holder up.
    pub fn batches(&self) -> Option<u64> {
        Partition::all().try_fold(0u64, |sum, p| Some(sum.wrapping_add(self.surveys(p).next()?.batches(p))))
    }
}
