//! Numbers events, and keeps each until a majority have it.

use std::collections::BTreeSet;

use protocol::{Origin, Row, Run, VehicleId};

use crate::records::Fallible;
use crate::records::event::{Event, EventId, Logged};
use crate::runtime::replica::Replica;
use crate::sync::attempt::Attempt;

struct Unsent {
    number: u64,
    id: EventId,
    row: Row,
}

pub(super) struct Outbox {
    run: Run,
    last_number: u64,
    /// In the order of their numbers. A number is never given up, even if another node now leads its vehicle.
    unsent: Vec<Unsent>,
}

impl Outbox {
    pub fn new(run: Run) -> Self {
        Self { run, last_number: 0, unsent: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.unsent.len()
    }

    pub fn has(&self, id: EventId) -> bool {
        self.unsent.iter().any(|unsent| unsent.id == id)
    }

    pub fn vehicles(&self) -> BTreeSet<VehicleId> {
        self.unsent.iter().map(|unsent| unsent.row.key.vehicle.clone()).collect()
    }

    pub fn add(&mut self, replica: &Replica, vehicle: &VehicleId, event: Event) {
        let acknowledged = self.unsent.first().map_or(self.last_number, |first| first.number - 1);
        self.last_number += 1;
        let logged =
            Logged { run: self.run, number: self.last_number, acknowledged, written: replica.log_time(), event };
        self.unsent.push(Unsent { number: logged.number, id: logged.event.id, row: logged.row(vehicle) });
    }

    /// Fails if any is left.
    pub fn send(&mut self, replica: &Replica) -> Fallible<()> {
        if self.unsent.is_empty() {
            return Ok(());
        }
        let rows = self.unsent.iter().map(|unsent| &unsent.row);
        let attempt = Attempt::make(replica, rows, &Origin::Teller(replica.id().clone()));
        let outcome_of = |unsent: &Unsent| attempt.final_outcome(std::slice::from_ref(&unsent.row));
        self.unsent.retain(|unsent| outcome_of(unsent).is_err());
        self.unsent.first().map_or(Ok(()), outcome_of)
    }
}
