//! One try at writing rows. They go to every holder that is up, and are written once a majority have synced them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use protocol::{NodeId, Origin, Partition, PartitionSet, Refusal, Reply, Request, Row};

use super::census::{meet_soon, note_peer_disk};
use crate::records::Fallible;
use crate::records::rows::bytes_of;
use crate::records::view::View;
use crate::runtime::call::{SYNC, send, unreachable};
use crate::runtime::options::Safeguard;
use crate::runtime::replica::Replica;
use crate::runtime::responder::Responder;

/// The holders beyond a majority get so long after the last answer, unless they already lag by more. So in a healthy
/// cluster every node has a write once it is answered, and a large ingest goes no faster than its replicas.
pub(crate) const GRACE: Duration = Duration::from_millis(250);

type Answer = (NodeId, Fallible<Reply>);

/// How long a holder's answer is waited for, once a majority have the rows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Patience {
    None,
    Grace,
    ToTheEnd,
}

pub(crate) struct Attempt {
    view: Arc<View>,
    answers: mpsc::Receiver<Answer>,
    awaited: BTreeMap<NodeId, Patience>,
    pub stored: BTreeSet<NodeId>,
    /// Of the partitions that it has rows of: those that a majority have, and those that none will.
    sent: PartitionSet,
    written: PartitionSet,
    failed: PartitionSet,
    cause: Refusal,
    /// Uptimes.
    last_answer: Duration,
    deadline: Duration,
}

pub(crate) fn partitions_of<'a>(rows: impl IntoIterator<Item = &'a Row>) -> PartitionSet {
    rows.into_iter().map(|row| row.key.partition()).collect()
}

impl Attempt {
    /// Returns once the outcome for all of its rows is known.
    pub fn make<'a>(replica: &Replica, rows: impl IntoIterator<Item = &'a Row>, origin: &Origin) -> Self {
        let mut attempt = Self::begin(replica, rows, origin, || {});
        while !attempt.is_over(replica) {
            let longest = attempt.due().saturating_sub(replica.world.uptime());
            let mut answer = None;
            replica.world.wait(longest, &mut |time| {
                answer = attempt.answers.recv_timeout(time).ok();
                answer.is_some()
            });
            match answer {
                Some(answer) => attempt.note(replica, answer),
                None => attempt.lose_patience(replica),
            }
        }
        attempt
    }

    /// Does not block. `notify` is called, on any thread, whenever there is an answer to take.
    pub fn begin<'a>(
        replica: &Replica,
        rows: impl IntoIterator<Item = &'a Row>,
        origin: &Origin,
        notify: impl Fn() + Clone + Send + 'static,
    ) -> Self {
        let (sender, answers) = mpsc::channel();
        let uptime = replica.world.uptime();
        let mut attempt = Self {
            view: replica.view(),
            answers,
            awaited: BTreeMap::new(),
            stored: BTreeSet::new(),
            sent: PartitionSet::NONE,
            written: PartitionSet::NONE,
            failed: PartitionSet::NONE,
            cause: Refusal::OtherRing,
            last_answer: uptime,
            deadline: uptime + SYNC,
        };
        for (node, rows) in attempt.share_out(replica, rows) {
            attempt.awaited.insert(node.clone(), patience_with(replica, &node, origin));
            let ticket = replica.outbox.enter(&node, bytes_of(&rows), uptime);
            let has_room = ticket.is_some();
            let (holder, sender, notify) = (node.clone(), sender.clone(), notify.clone());
            let reply = Responder::new(move |reply| {
                drop(ticket);
                if sender.send((holder, reply)).is_ok() {
                    notify();
                }
            });
            if has_room {
                send(
                    replica,
                    &node,
                    Request::Put { ring: attempt.view.ring.id(), rows, origin: origin.clone() },
                    reply,
                );
            } else {
                reply.answer(Err(Refusal::Busy));
            }
        }
        attempt
    }

    /// The rows of each holder that is up. Partitions with too few of those fail at once.
    fn share_out<'a>(
        &mut self,
        replica: &Replica,
        rows: impl IntoIterator<Item = &'a Row>,
    ) -> BTreeMap<NodeId, Vec<Row>> {
        let view = self.view.clone();
        let presence = replica.presence();
        let mut shares = BTreeMap::<NodeId, Vec<Row>>::new();
        for row in rows {
            let partition = row.key.partition();
            let mut holders = view.ring.holders(partition).filter(|id| presence.up.contains(*id)).peekable();
            let may_succeed = view.formed && view.ring.can_write(partition, |id| presence.up.contains(id));
            if may_succeed && holders.peek().is_some() {
                self.sent.insert(partition);
                holders.for_each(|holder| shares.entry(holder.clone()).or_default().push(row.clone()));
            } else {
                self.fail(partition, || presence.unserved(&view, partition));
            }
        }
        shares
    }

    /// Takes the answers that have come, and gives up on those that are overdue.
    pub fn look(&mut self, replica: &Replica) {
        while let Ok(answer) = self.answers.try_recv() {
            self.note(replica, answer);
        }
        if replica.world.uptime() >= self.due() {
            self.lose_patience(replica);
        }
    }

    /// The uptime at which something is decided even with no further answer.
    pub fn due(&self) -> Duration {
        let is_in_grace = !self.written.is_empty() && self.awaited.values().any(|wait| *wait == Patience::Grace);
        if is_in_grace { self.deadline.min(self.last_answer + GRACE) } else { self.deadline }
    }

    fn lose_patience(&mut self, replica: &Replica) {
        if self.due() < self.deadline {
            self.awaited.values_mut().filter(|wait| **wait == Patience::Grace).for_each(|wait| *wait = Patience::None);
            return;
        }
        while let Some((node, patience)) = self.awaited.pop_first() {
            let cause = unreachable(replica, &node);
            if patience == Patience::ToTheEnd && node == *replica.id() {
                self.sent.iter().for_each(|partition| self.fail(partition, || cause.clone()));
            }
            self.decide(&cause);
        }
    }

    fn note(&mut self, replica: &Replica, (node, reply): Answer) {
        self.last_answer = replica.world.uptime();
        self.awaited.remove(&node);
        let Err(refusal) = reply else {
            self.stored.insert(node);
            return self.decide(&Refusal::OtherRing);
        };
        note_peer_disk(replica, &node, &refusal);
        if refusal == Refusal::OtherRing && node != *replica.id() {
            meet_soon(replica, &node);
        }
        self.decide(&match refusal {
            Refusal::SteppedDown { node: name, cause } => Refusal::Disk(format!("{name}: {cause}")),
            Refusal::Unreachable { .. } => unreachable(replica, &node),
            other => other,
        });
    }

    /// `cause` is of the partitions that can no longer get a majority.
    fn decide(&mut self, cause: &Refusal) {
        for partition in self.undecided().iter() {
            let ring = &self.view.ring;
            if ring.can_write(partition, |id| self.stored.contains(id)) {
                self.written.insert(partition);
            } else if !ring.can_write(partition, |id| self.stored.contains(id) || self.awaited.contains_key(id)) {
                self.fail(partition, || cause.clone());
            }
        }
    }

    fn fail(&mut self, partition: Partition, cause: impl FnOnce() -> Refusal) {
        if self.failed.is_empty() {
            self.cause = cause();
        }
        self.failed.insert(partition);
    }

    fn undecided(&self) -> PartitionSet {
        self.sent.without(&self.written).without(&self.failed)
    }

    fn is_patient(&self) -> bool {
        self.awaited.values().any(|wait| *wait > Patience::None)
    }

    fn is_over(&self, replica: &Replica) -> bool {
        let awaits_own = self.awaited.get(replica.id()) == Some(&Patience::ToTheEnd);
        self.undecided().is_empty() && !awaits_own && (self.written.is_empty() || !self.is_patient())
    }

    /// What became of the rows of some partitions; none while that is open. After a failure they may be stored or not.
    pub fn outcome(&self, partitions: &PartitionSet) -> Option<Fallible<()>> {
        if !self.failed.and(partitions).is_empty() {
            return Some(Err(self.cause.clone()));
        }
        (partitions.is_empty() || (self.written.covers(partitions) && !self.is_patient())).then_some(Ok(()))
    }

    /// Of an attempt that was made to its end.
    pub fn final_outcome(&self, rows: &[Row]) -> Fallible<()> {
        self.outcome(&partitions_of(rows)).unwrap_or(Err(Refusal::Internal))
    }

    /// Whether some holder, up or not, is not known to have a partition's rows.
    pub fn has_gap(&self, partition: Partition) -> bool {
        self.view.ring.holders(partition).any(|id| !self.stored.contains(id))
    }
}

fn patience_with(replica: &Replica, node: &NodeId, origin: &Origin) -> Patience {
    // The next round of a Learner or a Teller reads what this one has written.
    let is_read_back = matches!(origin, Origin::Learner(writer) | Origin::Teller(writer) if writer == node);
    if is_read_back || !replica.keeps(Safeguard::MajorityAnswer) {
        Patience::ToTheEnd
    } else if replica.is_prompt(node) {
        Patience::Grace
    } else {
        Patience::None
    }
}
