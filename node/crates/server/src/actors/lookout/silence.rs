//! The event `silent`: a vehicle that was reporting has gone stale.

use std::sync::Arc;
use std::time::Duration;

use cluster::{Event, EventId, Fallible, Happening, events};
use fleet::{Sighting, Staleness};
use foldhash::HashMap;
use protocol::{PartitionSet, Time, VehicleId};

use crate::clock::now;
use crate::node::Node;

/// The log no longer says whether a vehicle that was last heard so long ago came live.
const LONG_AGO: Duration = Duration::from_secs(8 * 86_400);
const MOST_AT_ONCE: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Reporting,
    /// Its silence after the fix of this time has been dealt with.
    Silent(i64),
}

pub(super) struct Silences {
    started: Time,
    vehicles: HashMap<Arc<str>, State>,
    /// Of the board.
    removals: u64,
}

impl Silences {
    pub fn new() -> Self {
        Self { started: now(), vehicles: HashMap::default(), removals: 0 }
    }

    /// Of a stale vehicle. One that is uploading old fixes is not silent. Nor is one that has had no chance to be heard
    /// since this node started.
    fn has_fallen_silent(&self, seen: &Sighting, staleness: &Staleness) -> bool {
        match self.vehicles.get(&seen.vehicle) {
            Some(State::Silent(time)) if *time == seen.fix.time => false,
            Some(State::Reporting) => true,
            _ => seen.is_replayed || seen.heard.max(self.started.0) < staleness.heard_before,
        }
    }

    fn watched(&mut self, node: &Node, led: PartitionSet) -> Vec<Arc<Sighting>> {
        let long_ago = (now() - LONG_AGO).0;
        let board = node.live.board();
        if std::mem::replace(&mut self.removals, board.removals()) != self.removals {
            self.vehicles.retain(|vehicle, _| board.get(vehicle).is_some());
        }
        board.all().filter(|seen| seen.heard > long_ago && led.owns(&seen.vehicle)).cloned().collect()
    }

    pub fn look(&mut self, node: &Node, led: PartitionSet) -> Fallible<()> {
        let staleness = node.live.staleness();
        let mut silent = Vec::new();
        for seen in self.watched(node, led) {
            if !staleness.is_stale(&seen) {
                self.vehicles.insert(seen.vehicle.clone(), State::Reporting);
            } else if silent.len() < MOST_AT_ONCE && self.has_fallen_silent(&seen, &staleness) {
                silent.push(seen);
            }
        }
        let mut told = Vec::new();
        for seen in &silent {
            let vehicle = VehicleId::from(&*seen.vehicle);
            if events::came_live(&node.replica, &vehicle, Time(seen.fix.time))? {
                let id = EventId::of(&vehicle, Happening::Silent.kind(), &seen.fix.time);
                told.push((vehicle, Event { id, fix: seen.fix, what: Happening::Silent }));
            }
        }
        if !told.is_empty() {
            events::tell(&node.replica, told)?;
        }
        self.vehicles.extend(silent.iter().map(|seen| (seen.vehicle.clone(), State::Silent(seen.fix.time))));
        Ok(())
    }
}
