//! The events of a vehicle that has a destination: `late`, `detour` and `arrived`. Each is told once for a destination.

use std::collections::BTreeMap;

use cluster::{Assignment, Destination, Event, EventId, Fallible, Happening, Told, events};
use fleet::{Progress, Sighting, is_detour};
use protocol::{Digest, Origin, PartitionSet, Span, Time, VehicleId};
use traces::Fix;

use crate::node::Node;
use crate::query::{is_there, seconds_to_go, usual_metres};

/// The rest of the way is sought again once a vehicle's fixes are so many milliseconds further on.
const ROUTING_PERIOD: i64 = 10_000;

/// One vehicle's way to its destination.
struct Errand {
    assignment: Assignment,
    destination: Destination,
    progress: Option<Progress>,
    usual_metres: Option<f64>,
    /// The time of the fix from which the way was last sought, and when it was then expected.
    routed_at: Option<i64>,
    expected: Option<Time>,
    /// Whether the way looked like a detour then. One fix on the wrong road is not believed.
    looked_far: bool,
}

impl Errand {
    /// None where there is nothing left to tell.
    fn of(assignment: Assignment) -> Option<Self> {
        let destination = assignment.destination.filter(|_| !assignment.told.arrived)?;
        Some(Self {
            assignment,
            destination,
            progress: None,
            usual_metres: None,
            routed_at: None,
            expected: None,
            looked_far: false,
        })
    }

    /// Goes through the fixes that are new, and gives the one at which it arrived.
    fn follow(&mut self, node: &Node, vehicle: &VehicleId, until: Time) -> Fallible<Option<Fix>> {
        let first = self.progress.as_ref().map_or(self.destination.since, |progress| Time(progress.last.time).next());
        if first > until {
            return Ok(None);
        }
        let door = self.destination.place;
        for fix in node.replica.fixes(vehicle, Span { first, last: until })? {
            let progress = self.progress.get_or_insert_with(|| Progress::new(fix));
            if progress.advance(fix, door, |position| is_there(node, position, door)) {
                return Ok(Some(fix));
            }
        }
        Ok(None)
    }

    fn detour(&mut self, node: &Node) -> Option<Happening> {
        let progress = self.progress.as_ref()?;
        let door = self.destination.place;
        self.usual_metres = self.usual_metres.or_else(|| usual_metres(node, progress.start, door));
        let usual = self.usual_metres?;
        let metres = progress.driven_metres + usual_metres(node, progress.last.at, door)?;
        let looked_far = std::mem::replace(&mut self.looked_far, is_detour(metres, usual));
        (looked_far && self.looked_far)
            .then_some(Happening::Detour { metres: metres as u32, usual_metres: usual as u32 })
    }

    /// A vehicle that has not arrived will not do so in the past.
    fn lateness(&self, present: Time) -> Option<Happening> {
        let due = self.destination.due?;
        let arrives_at = self.expected.map_or(present, |expected| expected.max(present));
        (arrives_at > due).then_some(Happening::Late { due, arrives_at })
    }

    fn look(
        &mut self,
        node: &Node,
        vehicle: &VehicleId,
        seen: &Sighting,
        present: Time,
    ) -> Fallible<Vec<(Fix, Happening)>> {
        if let Some(fix) = self.follow(node, vehicle, Time(seen.fix.time))? {
            return Ok(vec![(fix, Happening::Arrived { due: self.destination.due })]);
        }
        let Told { late, detour, .. } = self.assignment.told;
        let mut happenings = Vec::new();
        let is_on_its_way = self.progress.as_ref().is_some_and(|progress| progress.last.time == seen.fix.time);
        let is_time_to_route = self.routed_at.is_none_or(|time| seen.fix.time >= time + ROUTING_PERIOD);
        if is_on_its_way && is_time_to_route && !node.replica.ready().is_empty() {
            self.routed_at = Some(seen.fix.time);
            if !detour {
                happenings.extend(self.detour(node));
            }
            if !late && self.destination.due.is_some() {
                let seconds = seconds_to_go(node, seen, self.destination.place);
                self.expected = seconds.map(|seconds| Time(seen.fix.time + 1000 * seconds.round() as i64));
            }
        }
        if !late {
            happenings.extend(self.lateness(present));
        }
        Ok(happenings.into_iter().map(|what| (seen.fix, what)).collect())
    }

    fn note_told(&mut self, what: &Happening) {
        let told = &mut self.assignment.told;
        match what {
            Happening::Late { .. } => told.late = true,
            Happening::Detour { .. } => told.detour = true,
            _ => told.arrived = true,
        }
    }
}

/// Each with the digest of the row that it was read from.
#[derive(Default)]
pub(super) struct Errands(BTreeMap<VehicleId, (Digest, Option<Errand>)>);

impl Errands {
    fn follow_store(&mut self, node: &Node, led: PartitionSet) -> Fallible<()> {
        let mut before = std::mem::take(&mut self.0);
        for (vehicle, digest) in node.replica.catalog().assigned().filter(|(vehicle, _)| led.owns(vehicle)) {
            let errand = match before.remove(vehicle) {
                Some((known, errand)) if known == digest => errand,
                _ => events::assignment(&node.replica, vehicle)?.and_then(Errand::of),
            };
            self.0.insert(vehicle.clone(), (digest, errand));
        }
        Ok(())
    }

    pub fn look(&mut self, node: &Node, led: PartitionSet) -> Fallible<()> {
        // After a failure, all is read again, and what is not marked as told is found again.
        self.try_to_look(node, led).inspect_err(|_| self.0.clear())
    }

    fn try_to_look(&mut self, node: &Node, led: PartitionSet) -> Fallible<()> {
        self.follow_store(node, led)?;
        let replay_clock = node.live.replay_clock();
        let mut told = Vec::new();
        let mut rows = Vec::new();
        for (vehicle, (_, errand)) in &mut self.0 {
            let Some(errand) = errand.as_mut().filter(|errand| !errand.assignment.told.arrived) else { continue };
            let Some(seen) = node.live.board().get(vehicle).cloned() else { continue };
            let present =
                if seen.is_replayed { Time(replay_clock.unwrap_or(seen.fix.time)) } else { crate::clock::now() };
            for (fix, what) in errand.look(node, vehicle, &seen, present)? {
                errand.note_told(&what);
                rows.push(errand.assignment.row(vehicle));
                let id = EventId::of(vehicle, what.kind(), &(errand.assignment.written, errand.destination.place));
                told.push((vehicle.clone(), Event { id, fix, what }));
            }
        }
        if !told.is_empty() {
            events::tell(&node.replica, told)?;
            cluster::write(&node.replica, &rows, Origin::Live)?;
        }
        Ok(())
    }
}
