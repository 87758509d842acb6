//! The Scrubber has the store rewritten once something is erased, since deleted bytes linger in its files.

use std::sync::Arc;
use std::time::Duration;

use protocol::{Digest, Done, Refusal, encode};

use crate::records::Fallible;
use crate::runtime::mail::Finish;
use crate::runtime::owner::{AT_ONCE, Owner};
use crate::runtime::published::Scrubbing;
use crate::runtime::publisher::Publisher;
use crate::runtime::replica::Replica;
use crate::runtime::responder::{Responder, answer_all};
use crate::store::disk::{Change, Space, meta};

const PERIOD: Duration = Duration::from_secs(1);
/// After a failure, or with too little room.
const RETRY: Duration = Duration::from_secs(30);

pub(crate) struct Scrubber {
    replica: Arc<Replica>,
    publisher: Publisher<Scrubbing>,
    waiting: Vec<Responder<Done>>,
    next_look: Duration,
}

/// Whether erased bytes may be in this node's files.
pub(crate) fn is_due(replica: &Replica) -> bool {
    let mark = replica.view.load().scrub_mark;
    match replica.disk.get(Space::Meta, meta::SCRUBBED) {
        Ok(Some(scrubbed)) => scrubbed != encode(&mark),
        Ok(None) => mark != Digest::ZERO,
        Err(_) => true,
    }
}

/// Whether the Writer and the Counter have both deleted all that the view erases.
pub(crate) fn is_erased(replica: &Replica) -> bool {
    let erasures = &replica.view().erasures;
    let stored = replica.stored.load();
    let has_writer = stored.rows_to_erase == 0 && Arc::ptr_eq(&stored.erasures, erasures);
    has_writer && Arc::ptr_eq(&replica.served.load().erasures, erasures)
}

impl Scrubber {
    pub fn new(replica: Arc<Replica>, publisher: Publisher<Scrubbing>) -> Self {
        Self { replica, publisher, waiting: Vec::new(), next_look: AT_ONCE }
    }

    fn scrub(&self) -> Fallible<()> {
        let replica = &*self.replica;
        if let Some(refusal) = replica.stepped_down() {
            return Err(refusal);
        }
        let mark = replica.view.load().scrub_mark;
        if !is_erased(replica) {
            return Err(Refusal::Busy);
        }
        if !is_due(replica) {
            return Ok(());
        }
        // An erasure during the rewrite replaces this note, and so calls for another.
        let under_way = b"under way".to_vec();
        replica.commit(vec![Change::set(Space::Meta, meta::SCRUBBED, under_way.clone())], false)?;
        let had_room = replica.disk.scrub()?;
        self.publisher.publish(Scrubbing { lacks_room: !had_room });
        if !had_room {
            return Err(Refusal::NoRoomToScrub { node: replica.options.name.clone() });
        }
        if replica.disk.get(Space::Meta, meta::SCRUBBED)? != Some(under_way) {
            return Err(Refusal::Busy);
        }
        replica.commit(vec![Change::set(Space::Meta, meta::SCRUBBED, encode(&mark))], true)
    }
}

impl Owner for Scrubber {
    type Message = Finish;

    fn take(&mut self, Finish(done): Finish) {
        self.waiting.push(done);
    }

    fn due(&self) -> Duration {
        if self.waiting.is_empty() { self.next_look } else { AT_ONCE }
    }

    fn work(&mut self) {
        let waiting = std::mem::take(&mut self.waiting);
        let outcome = self.scrub();
        let pause = match &outcome {
            Err(cause @ (Refusal::NoRoomToScrub { .. } | Refusal::Disk(_))) => {
                tracing::warn!("{cause}");
                RETRY
            }
            _ => PERIOD,
        };
        self.next_look = self.replica.world.uptime() + pause;
        answer_all(waiting, &outcome.map(|()| Done));
    }
}

#[cfg(test)]
mod tests {
    use protocol::Origin;

    use crate::api::erase::{Forget, forget};
    use crate::testing::{Solo, fixes_at};

    #[test]
    fn only_a_vehicle_that_was_stored_costs_a_rewrite() {
        let solo = Solo::new();
        solo.write("cab", &fixes_at(&[1000]), Origin::File).unwrap();
        for (vehicle, scrubs) in [("unknown", 0), ("cab", 1), ("cab", 1)] {
            forget(&solo.replica, &Forget { vehicles: vec![vehicle.into()], before: None, is_dry_run: false }).unwrap();
            solo.pass(std::time::Duration::from_secs(3));
            assert_eq!(solo.disk.scrubs(), scrubs);
        }
    }
}
