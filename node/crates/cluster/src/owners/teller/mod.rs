//! The Teller owns this node's run of the log. It works out the crossings of the vehicles that the node leads, and
//! writes them with the events that it is handed.

mod job;
mod outbox;
mod recheck;
mod reconcile;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use protocol::{Day, Done, Kind, Partition, PartitionSet, Refusal, Span, VehicleId};

use self::job::{Job, Tracker};
use self::outbox::Outbox;
use self::reconcile::{Sources, WatchedSet};
use crate::records::Fallible;
use crate::records::event::{Event, Happening};
use crate::records::maps::Maps;
use crate::records::view::Erasures;
use crate::runtime::mail::{ToTeller, Touch};
use crate::runtime::options::Safeguard;
use crate::runtime::owner::{AT_ONCE, NEVER, Owner};
use crate::runtime::published::Telling;
use crate::runtime::publisher::Publisher;
use crate::runtime::replica::Replica;
use crate::runtime::responder::Responder;
use crate::sync::compare::pull_vehicles;

/// Rounds are at least so far apart, so that many vehicles share one write.
const REST: Duration = Duration::from_millis(250);
/// A write for so many vehicles copies much of each holder's catalog, and a larger one costs little more. So a longer
/// rest follows it.
const MANY_VEHICLES: usize = 100;
const LONG_REST: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(1);
/// A round takes no more vehicles once it has so many events. It audits until it has read so many fixes.
const ROUND_EVENTS: usize = 2000;
const AUDITED_FIXES: usize = 200_000;

/// Someone who waits for events to be in the log.
struct Errand {
    events: Vec<(VehicleId, Event)>,
    stored: Responder<Done>,
}

/// What the Teller has last adjusted to.
#[derive(Default)]
struct Followed {
    maps: Arc<Maps>,
    erasures: Arc<Erasures>,
    first_logged_day: Day,
    touches_lost: u64,
}

pub(crate) struct Teller {
    replica: Arc<Replica>,
    publisher: Publisher<Telling>,
    /// Published after every change.
    telling: Telling,
    followed: Followed,
    sets: Vec<WatchedSet>,
    /// Of the vehicles that have been touched, and of those that are still to be audited.
    jobs: BTreeMap<VehicleId, Job>,
    audits: BTreeMap<VehicleId, Option<Vec<Span>>>,
    trackers: foldhash::HashMap<VehicleId, Tracker>,
    errands: Vec<Errand>,
    outbox: Outbox,
    /// A round that is cut short goes on after this vehicle.
    last_taken: VehicleId,
    rest_until: Duration,
}

impl Teller {
    pub fn new(replica: Arc<Replica>, publisher: Publisher<Telling>) -> Self {
        Self {
            outbox: Outbox::new(replica.options.run),
            replica,
            publisher,
            telling: Telling::default(),
            followed: Followed::default(),
            sets: Vec::new(),
            jobs: BTreeMap::new(),
            audits: BTreeMap::new(),
            trackers: foldhash::HashMap::default(),
            errands: Vec::new(),
            last_taken: VehicleId::default(),
            rest_until: AT_ONCE,
        }
    }

    fn publish(&mut self) {
        self.telling.vehicles_to_tell = self.jobs.len() + self.audits.len() + self.outbox.vehicles().len();
        self.publisher.publish(self.telling.clone());
    }

    fn note_touches(&mut self, touches: Vec<Touch>) {
        for Touch { vehicle, times, is_plain, fixes } in touches {
            if !self.telling.partitions.owns(&vehicle) {
                continue;
            }
            let job = self.jobs.entry(vehicle).or_default();
            if is_plain {
                job.add_plain(times, fixes);
            } else {
                job.add_doubtful(times);
            }
        }
        self.telling.touches_taken += 1;
        self.publish();
    }

    fn is_following(&self) -> bool {
        Arc::ptr_eq(&self.followed.maps, &self.replica.maps.load())
            && self.followed.touches_lost == self.replica.stored.load().touches_lost
            && self.telling.partitions == self.replica.tellable()
    }

    /// Audits the vehicles of which it may have missed a change, and drops those that it no longer leads.
    fn follow(&mut self) {
        let view = self.replica.view();
        let latest = Followed {
            maps: self.replica.maps(),
            erasures: view.erasures.clone(),
            first_logged_day: view.first_logged_day,
            touches_lost: self.replica.stored.load().touches_lost,
        };
        let before = std::mem::replace(&mut self.followed, latest);
        let sets = WatchedSet::all_of(&self.followed.maps);
        let lost = self.followed.touches_lost - before.touches_lost;
        self.telling.touches_taken += lost;
        if lost > 0 || !sets.iter().map(|set| set.key).eq(self.sets.iter().map(|set| set.key)) {
            self.telling.partitions = PartitionSet::NONE;
        }
        self.sets = sets;
        if !Arc::ptr_eq(&before.erasures, &view.erasures) || before.first_logged_day != view.first_logged_day {
            self.trackers.clear();
        }
        let led = self.replica.tellable();
        if led != self.telling.partitions {
            self.lead(led);
        }
    }

    fn lead(&mut self, led: PartitionSet) {
        let kept = led.and(&self.telling.partitions);
        self.jobs.retain(|vehicle, _| kept.owns(vehicle));
        self.audits.retain(|vehicle, _| kept.owns(vehicle));
        self.trackers.retain(|vehicle, _| kept.owns(vehicle));
        self.telling.partitions = led;
        if self.sets.is_empty() || !self.replica.keeps(Safeguard::EventAudit) {
            return;
        }
        let catalog = self.replica.catalog();
        for holding in catalog.holdings(led.without(&kept)) {
            if catalog.days(&holding.vehicle, Kind::Coverage, Span::ALWAYS).next().is_some() {
                self.audits.insert(holding.vehicle.clone(), None);
            }
        }
    }

    /// A leader that has missed a write would withdraw crossings that are true. So it first fetches what the other
    /// holders have of the vehicle, and looks again if that was anything.
    fn run_job(&mut self, vehicle: &VehicleId, job: &Job) -> Fallible<(Vec<Event>, usize)> {
        let mut tracker = self.trackers.remove(vehicle);
        let mut outcome = job.run(&Sources::new(&self.replica, &self.sets, vehicle), &mut tracker)?;
        let withdraws = outcome.0.iter().any(|event| matches!(event.what, Happening::Withdrawn { .. }));
        if withdraws && pull_vehicles(&self.replica, std::slice::from_ref(vehicle))? {
            tracker = None;
            outcome = job.run(&Sources::new(&self.replica, &self.sets, vehicle), &mut tracker)?;
        }
        self.trackers.extend(tracker.map(|tracker| (vehicle.clone(), tracker)));
        Ok(outcome)
    }

    /// Puts the job's events in the outbox, and says how many fixes it read. One that fails is tried again later.
    fn take_on(&mut self, vehicle: &VehicleId, job: Job) -> usize {
        match self.run_job(vehicle, &job) {
            Ok((events, fixes_read)) => {
                events.into_iter().for_each(|event| self.outbox.add(&self.replica, vehicle, event));
                fixes_read
            }
            Err(cause) => {
                self.telling.trouble = Some(cause.to_string());
                self.jobs.entry(vehicle.clone()).or_default().take_over(job);
                0
            }
        }
    }

    /// Passes over the `busy` vehicles, whose events are not all stored, and adds those that it takes.
    /// Says whether it had to stop short.
    fn run_jobs(&mut self, busy: &mut BTreeSet<VehicleId>) -> bool {
        let limit = self.outbox.len() + ROUND_EVENTS;
        let mut vehicles: Vec<VehicleId> =
            self.jobs.keys().filter(|vehicle| !busy.contains(*vehicle)).cloned().collect();
        let first = vehicles.partition_point(|vehicle| *vehicle <= self.last_taken);
        vehicles.rotate_left(first);
        for vehicle in vehicles {
            let events_before = self.outbox.len();
            if events_before >= limit {
                return true;
            }
            let job = self.jobs.remove(&vehicle).unwrap_or_default();
            self.take_on(&vehicle, job);
            if self.outbox.len() > events_before {
                busy.insert(vehicle.clone());
            }
            self.last_taken = vehicle;
        }
        false
    }

    /// Each vehicle's newest day comes first, since that is where events are most likely to be missing.
    fn audit_some(&mut self, busy: &BTreeSet<VehicleId>) {
        let limit = self.outbox.len() + ROUND_EVENTS;
        let mut vehicles: Vec<VehicleId> =
            self.audits.keys().filter(|vehicle| !busy.contains(*vehicle)).cloned().collect();
        vehicles.sort_by_key(|vehicle| self.audits[vehicle].is_some());
        let mut fixes_read = 0;
        for vehicle in vehicles {
            if fixes_read >= AUDITED_FIXES || self.outbox.len() >= limit {
                return;
            }
            let listed = self.audits[&vehicle].clone();
            let days = listed.map_or_else(|| Sources::new(&self.replica, &self.sets, &vehicle).covered_days(), Ok);
            let mut days = match days {
                Ok(days) => days,
                Err(cause) => {
                    self.telling.trouble = Some(cause.to_string());
                    continue;
                }
            };
            if let Some(day) = days.pop() {
                fixes_read += self.take_on(&vehicle, Job::of_doubt(day));
            }
            if days.is_empty() {
                self.audits.remove(&vehicle);
            } else {
                self.audits.insert(vehicle, Some(days));
            }
        }
    }

    fn add_unless_told(&mut self, vehicle: &VehicleId, event: &Event) -> Fallible<()> {
        if !self.telling.partitions.owns(vehicle) {
            return Err(self.replica.unserved(Partition::of(vehicle)));
        }
        let stored = Sources::new(&self.replica, &self.sets, vehicle).told(Span::ALWAYS)?;
        if !self.outbox.has(event.id) && stored.iter().all(|told| told.id != event.id) {
            self.outbox.add(&self.replica, vehicle, event.clone());
        }
        Ok(())
    }

    fn send(&mut self) {
        let mut waiting = Vec::new();
        for errand in std::mem::take(&mut self.errands) {
            match errand.events.iter().try_for_each(|(vehicle, event)| self.add_unless_told(vehicle, event)) {
                Ok(()) => waiting.push(errand),
                Err(cause) => errand.stored.answer(Err(cause)),
            }
        }
        let before = self.outbox.len();
        let sent = self.outbox.send(&self.replica);
        self.telling.events += (before - self.outbox.len()) as u64;
        if let Err(cause) = &sent {
            self.telling.trouble = Some(format!("events wait to be written: {cause}"));
        }
        let unsent = self.outbox.vehicles();
        for Errand { events, stored } in waiting {
            let is_stored = events.iter().all(|(vehicle, _)| !unsent.contains(vehicle));
            stored.answer(if is_stored { Ok(Done) } else { sent.clone().and(Err(Refusal::Busy)) });
        }
    }
}

impl Owner for Teller {
    type Message = ToTeller;

    fn take(&mut self, message: ToTeller) {
        match message {
            ToTeller::Touched(touches) => self.note_touches(touches),
            ToTeller::Tell { events, stored } => self.errands.push(Errand { events, stored }),
        }
    }

    fn due(&self) -> Duration {
        if !self.errands.is_empty() || !self.is_following() {
            AT_ONCE
        } else if self.telling.vehicles_to_tell > 0 {
            self.rest_until
        } else {
            NEVER
        }
    }

    fn work(&mut self) {
        self.follow();
        self.telling.trouble = None;
        let mut busy = self.outbox.vehicles();
        let is_behind = self.run_jobs(&mut busy);
        self.audit_some(&busy);
        self.send();
        self.rest_until = match &self.telling.trouble {
            Some(_) => self.replica.world.uptime() + RETRY,
            None if is_behind || !self.audits.is_empty() => AT_ONCE,
            None if busy.len() >= MANY_VEHICLES => self.replica.world.uptime() + LONG_REST,
            None => self.replica.world.uptime() + REST,
        };
        self.publish();
    }
}

#[cfg(test)]
mod tests;
