//! The writes that were sent to each node and are not answered yet. Most are no longer waited for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use protocol::NodeId;

/// A node that owes answers for so many bytes is sent no more. It fetches what it misses once it can.
const MOST_BYTES: usize = 64 << 20;

#[derive(Default)]
struct Unanswered {
    bytes: usize,
    last_number: u64,
    /// The uptime at which each was sent.
    sent_at: BTreeMap<u64, Duration>,
}

#[derive(Default)]
pub(crate) struct Outbox(Mutex<BTreeMap<NodeId, Arc<Mutex<Unanswered>>>>);

/// Stands for one write until it is dropped.
pub(crate) struct Ticket {
    node: Arc<Mutex<Unanswered>>,
    number: u64,
    bytes: usize,
}

impl Outbox {
    /// None if the node has too many bytes to answer for.
    pub fn enter(&self, node: &NodeId, bytes: usize, uptime: Duration) -> Option<Ticket> {
        let node = self.0.lock().entry(node.clone()).or_default().clone();
        let mut unanswered = node.lock();
        if unanswered.bytes >= MOST_BYTES {
            return None;
        }
        unanswered.bytes += bytes;
        unanswered.last_number += 1;
        let number = unanswered.last_number;
        unanswered.sent_at.insert(number, uptime);
        drop(unanswered);
        Some(Ticket { node, number, bytes })
    }

    /// For how long the oldest write to a node has had no answer.
    pub fn lag(&self, node: &NodeId, uptime: Duration) -> Duration {
        let oldest = self.0.lock().get(node).and_then(|unanswered| unanswered.lock().sent_at.values().next().copied());
        oldest.map_or(Duration::ZERO, |sent_at| uptime.saturating_sub(sent_at))
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut unanswered = self.node.lock();
        unanswered.bytes -= self.bytes;
        unanswered.sent_at.remove(&self.number);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_that_does_not_answer_is_owed_a_bounded_amount() {
        let outbox = Outbox::default();
        let [sick, healthy] = ["sick", "healthy"].map(NodeId::from);
        let send = |node, second| outbox.enter(node, MOST_BYTES / 4, Duration::from_secs(second));
        let mut tickets: Vec<Ticket> = (0..100).map_while(|second| send(&sick, second)).collect();
        assert_eq!(tickets.len(), 4);
        assert!(send(&healthy, 5).is_some());
        tickets.remove(0);
        assert_eq!([&sick, &healthy].map(|node| outbox.lag(node, Duration::from_secs(9)).as_secs()), [8, 0]);
        assert!(send(&sick, 9).is_some());
    }
}
