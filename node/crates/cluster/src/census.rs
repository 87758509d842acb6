//! What every member that is up has, asked at the start of a pass.

use std::collections::BTreeMap;
use std::sync::Arc;

use protocol::{NodeId, Partition, PartitionSet, Refusal, Reply, Request, RowKey, Survey};
use serde_bytes::ByteBuf;

use crate::replica::Standing;
use crate::world::unexpected;
use crate::{Fallible, Replica, View};

/// The most keys in one request.
const KEYS: usize = 4096;

pub(crate) struct Census {
    pub view: Arc<View>,
    pub standing: Standing,
    /// Of the nodes that answered under the same ring, this one included.
    pub surveys: BTreeMap<NodeId, Survey>,
    /// Why some member that is up is not among them.
    pub gap: Option<Refusal>,
}

impl Census {
    /// Whether those who answered have every acknowledged write of a partition between them.
    pub fn covers(&self, partition: Partition) -> bool {
        self.view.formed && self.view.ring.can_read(partition, |id| self.surveys.contains_key(id))
    }

    /// Whether a majority of each partition's new replicas have all that the old ones had.
    pub fn can_finish_resizing(&self) -> bool {
        let (ring, caught_up) = (&self.view.ring, |id: &NodeId| self.surveys.get(id).is_some_and(|s| s.caught_up));
        ring.is_resizing() && Partition::all().all(|partition| ring.can_write(partition, caught_up))
    }

    pub fn complete(&self) -> Fallible<()> {
        self.gap.clone().map_or(Ok(()), Err)
    }
}

impl Replica {
    pub(crate) fn call(&self, to: &NodeId, request: Request) -> Fallible<Reply> {
        if to == self.id() { self.handle(request) } else { self.world.send(to, request)() }
    }

    /// All are in flight at once.
    pub(crate) fn call_all(
        &self,
        calls: impl IntoIterator<Item = (NodeId, Request)>,
    ) -> Vec<(NodeId, Fallible<Reply>)> {
        let (local, remote): (Vec<_>, Vec<_>) = calls.into_iter().partition(|(to, _)| to == self.id());
        let pending: Vec<_> = remote.into_iter().map(|(to, request)| (self.world.send(&to, request), to)).collect();
        let local = local.into_iter().map(|(to, request)| (to, self.handle(request)));
        local.chain(pending.into_iter().map(|(reply, to)| (to, reply()))).collect()
    }

    /// This node, and the members that are up.
    pub(crate) fn reachable(&self) -> Vec<NodeId> {
        let (view, up) = (self.view(), self.up());
        let others = view.present().filter(|id| up.contains(*id) && *id != self.id());
        [self.id()].into_iter().chain(others).cloned().collect()
    }

    /// Also spreads the cluster table.
    pub(crate) fn census(&self) -> Census {
        let (census, differing) = self.survey_all();
        // One meeting often tells all that the next would.
        let has_news = |(peer, table): &&(NodeId, Option<u64>)| match table {
            Some(table) => *table != self.view().digest,
            None => !self.view().members.contains_key(peer),
        };
        let met = differing.iter().filter(has_news).filter(|(peer, _)| self.meet(peer).is_ok()).count();
        if met == 0 { census } else { self.survey_all().0 }
    }

    fn survey_all(&self) -> (Census, Vec<(NodeId, Option<u64>)>) {
        let standing = self.standing();
        let (mut census, mut differing) =
            (Census { standing, view: self.view(), surveys: BTreeMap::new(), gap: None }, Vec::new());
        differing.extend(
            census.standing.up.iter().filter(|id| !census.view.members.contains_key(*id)).map(|id| (id.clone(), None)),
        );
        for (node, reply) in self.call_all(self.reachable().into_iter().map(|node| (node, Request::Survey))) {
            match reply
                .and_then(|reply| if let Reply::Survey(survey) = reply { Ok(*survey) } else { unexpected(reply) })
            {
                Ok(survey) => {
                    differing.extend((survey.table != census.view.digest).then(|| (node.clone(), Some(survey.table))));
                    if survey.ring == census.view.ring.id() {
                        census.surveys.insert(node, survey);
                    } else {
                        census.gap = Some(Refusal::OtherRing);
                    }
                }
                Err(cause) => census.gap = Some(Refusal::Unavailable(format!("{}: {cause}", census.view.name(&node)))),
            }
        }
        (census, differing)
    }

    pub(crate) fn list(
        &self,
        node: &NodeId,
        partitions: PartitionSet,
        batches_only: bool,
    ) -> Fallible<Vec<(RowKey, u64)>> {
        // A share at a time keeps each reply well inside a frame.
        let (mut keys, all) = (Vec::new(), partitions.iter().collect::<Vec<_>>());
        for share in all.chunks(128) {
            match self.call(node, Request::List { partitions: share.iter().copied().collect(), batches_only })? {
                Reply::Keys(more) => keys.extend(more),
                other => return unexpected(other),
            }
        }
        Ok(keys)
    }

    /// Asks a node for a value for each key, and hands `take` one reply's worth at a time.
    pub(crate) fn fetch(
        &self,
        node: &NodeId,
        mut keys: &[RowKey],
        request: impl Fn(Vec<RowKey>) -> Request,
        mut take: impl FnMut(Vec<(RowKey, Option<ByteBuf>)>) -> Fallible<()>,
    ) -> Fallible<()> {
        while !keys.is_empty() {
            let asked = &keys[..keys.len().min(KEYS)];
            match self.call(node, request(asked.to_vec()))? {
                Reply::Values(values) if (1..=asked.len()).contains(&values.len()) => {
                    keys = &keys[values.len()..];
                    take(asked.iter().cloned().zip(values).collect())?;
                }
                other => return unexpected(other),
            }
        }
        Ok(())
    }
}
