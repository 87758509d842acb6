//! The repair pass: fetches what other replicas have and this one lacks.

use protocol::{NodeId, PartitionSet, Request, Row, RowKey, Stage};
use serde_bytes::ByteBuf;

use crate::census::Census;
use crate::{Fallible, Replica};

/// A partition that is being written differs between replicas all the time. It is compared once in so many passes.
const BUSY_PASSES: u64 = 64;

impl Replica {
    pub(crate) fn repair(&self, hurried: bool, pass: u64) -> Fallible<()> {
        self.tend_membership()?;
        let census = self.census();
        let files = self.load_files();
        let (share, epoch) = (census.view.share, census.standing.epoch);
        let thorough = hurried || census.standing.repaired_in != epoch || pass.is_multiple_of(BUSY_PASSES);
        let now = self.survey();
        let before = self.passes.lock().last_survey.replace(now.clone());
        let due =
            share.iter().filter(|&p| thorough || before.as_ref().is_some_and(|before| before.rows(p) == now.rows(p)));
        self.pull(&census, due.collect())?;
        if thorough {
            let mut standing = self.standing.write();
            if standing.epoch == epoch {
                standing.synced = standing.synced.or(&share.iter().filter(|&p| census.covers(p)).collect());
                standing.repaired_in = if census.gap.is_none() && census.view.formed { epoch } else { 0 };
                self.world.wake(Stage::Learn);
            }
        }
        self.hand_off(&census)?;
        files.and(census.complete())
    }

    /// From every node that differs, and so also from one that has yet to hand the partition off.
    fn pull(&self, census: &Census, partitions: PartitionSet) -> Fallible<()> {
        for (peer, theirs) in census.surveys.iter().filter(|(peer, _)| *peer != self.id()) {
            let differing =
                theirs.digests.iter().filter(|d| partitions.contains(d.0) && d.1 != self.store.sum(d.0)).map(|d| d.0);
            self.pull_from(peer, differing.collect())?;
        }
        Ok(())
    }

    /// Keys are in order, so a vehicle's fixes arrive before the batches that were made from them.
    fn pull_from(&self, peer: &NodeId, partitions: PartitionSet) -> Fallible<()> {
        let listed = self.list(peer, partitions, false)?.into_iter();
        let lacking: Vec<_> =
            listed.filter(|(key, digest)| self.store.digest(key) != Some(*digest)).map(|row| row.0).collect();
        let store = |values| {
            let rows = present(values);
            self.passes.lock().repaired_bytes += rows.iter().map(|row| row.value.len() as u64).sum::<u64>();
            let _writing = self.writing.lock();
            self.store.apply(self.store.merge(&rows, &self.view(), None)?)
        };
        self.fetch(peer, &lacking, |keys| Request::Fetch { keys }, store)
    }
}

pub(crate) fn present(values: Vec<(RowKey, Option<ByteBuf>)>) -> Vec<Row> {
    values.into_iter().filter_map(|(key, value)| Some(Row { key, value: value?.into_vec() })).collect()
}
