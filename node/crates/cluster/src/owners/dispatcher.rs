//! The Dispatcher owns the live writes that this node has taken from clients. It sends all that are waiting in one
//! request to each replica, so that a fleet of phones shares messages and syncs.

use std::sync::Arc;
use std::time::Duration;

use protocol::{Done, Origin, Refusal};

use crate::runtime::mail::Dispatch;
use crate::runtime::owner::{AT_ONCE, NEVER, Owner};
use crate::runtime::replica::Replica;
use crate::runtime::role::Role;
use crate::sync::write::{Attempt, PATIENCE, PAUSE, is_worth_repeating};

/// While writes come side by side, it waits for so many, or for so long after it last sent.
const GROUP: usize = 32;
const GATHERING: Duration = Duration::from_millis(10);

struct Waiting {
    write: Dispatch,
    deadline: Duration,
}

pub(crate) struct Dispatcher {
    replica: Arc<Replica>,
    fresh: Vec<Waiting>,
    gather_until: Duration,
    /// Those that have failed, and are tried again.
    failed: Vec<Waiting>,
    retry_at: Duration,
}

impl Dispatcher {
    pub fn new(replica: Arc<Replica>) -> Self {
        Self { replica, fresh: Vec::new(), gather_until: AT_ONCE, failed: Vec::new(), retry_at: AT_ONCE }
    }
}

impl Owner for Dispatcher {
    type Message = Dispatch;

    fn take(&mut self, write: Dispatch) {
        if self.fresh.len() + self.failed.len() >= Role::Dispatcher.mailbox() {
            return write.stored.answer(Err(Refusal::Busy));
        }
        self.fresh.push(Waiting { write, deadline: self.replica.world.uptime() + PATIENCE });
    }

    fn due(&self) -> Duration {
        let fresh_due = match self.fresh.len() {
            0 => NEVER,
            1..GROUP => self.gather_until,
            _ => AT_ONCE,
        };
        if self.failed.is_empty() { fresh_due } else { fresh_due.min(self.retry_at) }
    }

    fn work(&mut self) {
        let start = self.replica.world.uptime();
        let mut group = std::mem::take(&mut self.fresh);
        self.gather_until = if group.len() > 1 { start + GATHERING } else { AT_ONCE };
        if start >= self.retry_at {
            group.append(&mut self.failed);
            self.retry_at = start + PAUSE;
        }
        let rows = group.iter().flat_map(|waiting| &waiting.write.rows);
        let attempt = Attempt::make(&self.replica, rows, &Origin::Live);
        let end = self.replica.world.uptime();
        for waiting in group {
            match attempt.outcome(&waiting.write.rows) {
                Err(refusal) if is_worth_repeating(&refusal) && end < waiting.deadline => self.failed.push(waiting),
                outcome => waiting.write.stored.answer(outcome.map(|_| Done)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::rows::fix_rows;
    use crate::runtime::responder::Responder;
    use crate::testing::{Solo, fixes_at};

    #[test]
    fn two_thousand_phones_on_one_tick_share_one_sync() {
        let solo = Solo::new();
        let (answers, answered) = std::sync::mpsc::channel();
        for phone in 0..2000 {
            let rows = fix_rows(&phone.to_string().into(), &fixes_at(&[1000])).collect();
            let answers = answers.clone();
            let stored = Responder::new(move |answer| answers.send(answer.is_ok()).unwrap());
            solo.replica.dispatch(rows, stored);
        }
        let before = solo.disk.syncs();
        solo.owners.run(Role::Dispatcher);
        assert_eq!(solo.disk.syncs(), before + 1);
        assert_eq!(answered.try_iter().filter(|&is_stored| is_stored).count(), 2000);
    }
}
