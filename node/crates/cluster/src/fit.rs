//! The fit pass: one node fits the blend's weights on a sample of everyone's trips, and publishes them.

use ppm::{Case, SampleTrip};
use protocol::{ModelKind, Partition, PartitionSet, Reply, Request};
use serde::de::DeserializeOwned;

use crate::batch::{Batch, pack, unpack};
use crate::store::Edit;
use crate::view::key;
use crate::world::unexpected;
use crate::{Fallible, Replica};

/// While counts keep changing, the weights are fitted once in this many milliseconds.
const BUSY_INTERVAL: i64 = 600_000;

impl Replica {
    pub(crate) fn is_fitted(&self) -> bool {
        let passes = self.passes.lock();
        self.view().settings.model != ModelKind::Blend
            || passes.counted == 0
            || passes.weights_basis == passes.fit_basis
    }

    pub(crate) fn fit(&self, hurried: bool) -> Fallible<()> {
        let (basis, now) = (self.passes.lock().fit_basis, self.world.now());
        let leads = self.candidates(Partition::of(key::WEIGHTS)).first() == Some(self.id());
        if !leads || self.is_fitted() || self.view().weights.0 == basis {
            return Ok(());
        }
        let (seen_before, fitted_at) = {
            let mut passes = self.passes.lock();
            (std::mem::replace(&mut passes.basis_at_last_fit_pass, basis) == basis, passes.fitted_at)
        };
        if !(hurried || seen_before && self.status().is_quiet() || now - fitted_at > BUSY_INTERVAL) {
            return Ok(());
        }
        let mut sample = self.gather::<Vec<SampleTrip>>(|partitions| Request::Sample { partitions })?.concat();
        SampleTrip::trim(&mut sample);
        let sample = pack(&sample);
        let evidence = self
            .gather::<(u64, Vec<Case>)>(|partitions| Request::Evidence { sample: sample.clone().into(), partitions })?;
        // Weights from nodes that had counted different things serve, but are fitted again.
        let stamp = if evidence.iter().all(|(theirs, _)| *theirs == basis) { basis } else { 0 };
        let weights = ppm::fit(evidence.into_iter().flat_map(|(_, cases)| cases).collect());
        self.passes.lock().fitted_at = now;
        self.amend(Edit::default(), |_, table| table.set(key::WEIGHTS, &(stamp, weights), now))?;
        self.census().complete()
    }

    /// Asks the leader of every partition.
    fn gather<T: DeserializeOwned>(&self, request: impl Fn(PartitionSet) -> Request) -> Fallible<Vec<T>> {
        let replies = self.call_all(self.leaders()?.into_iter().map(|(node, partitions)| (node, request(partitions))));
        replies.into_iter().map(|(_, reply)| unpacked(reply?)).collect()
    }

    pub(crate) fn sample(&self, partitions: PartitionSet) -> Fallible<Vec<SampleTrip>> {
        let mut sample = Vec::new();
        for holding in self.store.holdings(partitions) {
            let learned: Fallible<Vec<_>> = self.batches(&holding.vehicle)?.iter().map(Batch::trips).collect();
            SampleTrip::draw(&mut sample, &learned?);
        }
        Ok(sample)
    }

    pub(crate) fn evidence(&self, sample: &[SampleTrip], partitions: PartitionSet) -> Fallible<(u64, Vec<Case>)> {
        let basis = self.passes.lock().fit_basis;
        let (model, ready) = self.model();
        match partitions.iter().find(|&partition| !ready.contains(partition)) {
            Some(partition) => Err(self.unserved(partition)),
            None => Ok((basis, model.cases(sample, |edge| partitions.owns(edge)))),
        }
    }
}

pub(crate) fn unpacked<T: DeserializeOwned>(reply: Reply) -> Fallible<T> {
    if let Reply::Bytes(bytes) = reply { unpack(&bytes) } else { unexpected(reply) }
}
