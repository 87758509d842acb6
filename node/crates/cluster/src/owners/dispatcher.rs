//! The Dispatcher owns the live writes that this node has taken from clients. It sends all that are waiting in one
//! request to each replica, so that a fleet of phones shares messages and syncs. It never waits for them.

use std::sync::Arc;
use std::time::Duration;

use protocol::{Done, Origin, PartitionSet, Refusal};

use crate::runtime::mail::{Dispatch, ToDispatcher};
use crate::runtime::owner::{AT_ONCE, NEVER, Owner};
use crate::runtime::replica::Replica;
use crate::runtime::role::Role;
use crate::sync::attempt::{Attempt, GRACE, partitions_of};
use crate::sync::write::{PATIENCE, PAUSE, is_worth_repeating};

/// While writes come side by side, it waits for so many, or for so long after it last sent.
const GROUP: usize = 32;
const GATHERING: Duration = Duration::from_millis(10);

struct Waiting {
    write: Dispatch,
    partitions: PartitionSet,
    deadline: Duration,
}

/// Writes that were sent together, and are not answered yet.
struct Flight {
    attempt: Attempt,
    writes: Vec<Waiting>,
    /// The uptime until which later writes gather behind it.
    leads_until: Duration,
}

pub(crate) struct Dispatcher {
    replica: Arc<Replica>,
    fresh: Vec<Waiting>,
    gather_until: Duration,
    flights: Vec<Flight>,
    has_answers: bool,
    /// Those that have failed, and are tried again.
    failed: Vec<Waiting>,
    retry_at: Duration,
}

impl Dispatcher {
    pub fn new(replica: Arc<Replica>) -> Self {
        Self {
            replica,
            fresh: Vec::new(),
            gather_until: AT_ONCE,
            flights: Vec::new(),
            has_answers: false,
            failed: Vec::new(),
            retry_at: AT_ONCE,
        }
    }

    fn take_write(&mut self, write: Dispatch) {
        let in_flight: usize = self.flights.iter().map(|flight| flight.writes.len()).sum();
        if self.fresh.len() + in_flight + self.failed.len() >= Role::Dispatcher.mailbox() {
            return write.stored.answer(Err(Refusal::Busy));
        }
        let partitions = partitions_of(&write.rows);
        self.fresh.push(Waiting { write, partitions, deadline: self.replica.world.uptime() + PATIENCE });
    }

    fn sending_due(&self) -> Duration {
        let fresh_due = match self.fresh.len() {
            0 => NEVER,
            1..GROUP => self.gather_until,
            _ => AT_ONCE,
        };
        let due = if self.failed.is_empty() { fresh_due } else { fresh_due.min(self.retry_at) };
        self.flights.last().map_or(due, |flight| due.max(flight.leads_until))
    }

    fn send(&mut self, uptime: Duration) {
        let mut writes = std::mem::take(&mut self.fresh);
        self.gather_until = if writes.len() > 1 { uptime + GATHERING } else { AT_ONCE };
        if uptime >= self.retry_at {
            writes.append(&mut self.failed);
            self.retry_at = uptime + PAUSE;
        }
        let mailbox = self.replica.mail.dispatcher.clone();
        let notify = move || _ = mailbox.post(ToDispatcher::Answered);
        let rows = writes.iter().flat_map(|waiting| &waiting.write.rows);
        let attempt = Attempt::begin(&self.replica, rows, &Origin::Live, notify);
        self.flights.push(Flight { attempt, writes, leads_until: uptime + GRACE });
    }

    /// Answers the writes whose outcome is known.
    fn land(&mut self, uptime: Duration) {
        for Flight { attempt, writes, .. } in &mut self.flights {
            attempt.look(&self.replica);
            for waiting in std::mem::take(writes) {
                match attempt.outcome(&waiting.partitions) {
                    None => writes.push(waiting),
                    Some(Err(refusal)) if is_worth_repeating(&refusal) && uptime < waiting.deadline => {
                        self.failed.push(waiting);
                    }
                    Some(outcome) => waiting.write.stored.answer(outcome.map(|()| Done)),
                }
            }
        }
        self.flights.retain(|flight| !flight.writes.is_empty());
    }
}

impl Owner for Dispatcher {
    type Message = ToDispatcher;

    fn take(&mut self, message: ToDispatcher) {
        match message {
            ToDispatcher::Write(write) => self.take_write(write),
            ToDispatcher::Answered => self.has_answers = true,
        }
    }

    fn due(&self) -> Duration {
        let flights_due = self.flights.iter().map(|flight| flight.attempt.due());
        if self.has_answers { AT_ONCE } else { flights_due.fold(self.sending_due(), Duration::min) }
    }

    fn work(&mut self) {
        let uptime = self.replica.world.uptime();
        self.has_answers = false;
        if uptime >= self.sending_due() {
            self.send(uptime);
        }
        self.land(uptime);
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
        [Role::Dispatcher, Role::Writer, Role::Dispatcher].into_iter().for_each(|role| solo.owners.run(role));
        assert_eq!(solo.disk.syncs(), before + 1);
        assert_eq!(answered.try_iter().filter(|&is_stored| is_stored).count(), 2000);
    }
}
