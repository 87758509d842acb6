//! The Learner owns what is still to learn of the vehicles that this node leads, and their open trips.
//! It turns changed input into batches, has them written, and sends them to every Counter.

mod agenda;
pub(crate) mod drives;
mod reconcile;
mod seal;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use protocol::{Done, Kind, Origin, Partition, PartitionSet, Refusal, Request, Row, RowKey, Span, Time, VehicleId};
use rayon::prelude::*;

use self::agenda::{Agenda, Job, OpenTrip};
use self::reconcile::{Extent, Reconciled, Reconciler, Sources};
use crate::records::Fallible;
use crate::records::maps::Maps;
use crate::runtime::call::tell;
use crate::runtime::mail::{Changed, ToLearner};
use crate::runtime::owner::{AT_ONCE, NEVER, Owner};
use crate::runtime::published::Learning;
use crate::runtime::publisher::Publisher;
use crate::runtime::replica::Replica;
use crate::runtime::responder::Responder;
use crate::store::catalog::Catalog;
use crate::sync::attempt::Attempt;
use crate::sync::census::reachable;
use crate::sync::compare::pull_vehicles;

/// One round reads about so many bytes of input, which is some 400,000 fixes. Each vehicle counts as so many.
const ROUND_BYTES: u64 = 2 << 20;
const JOB_BYTES: u64 = 1000;
/// Unless someone waits, rounds are at least so far apart, so that many vehicles share one write.
const REST: Duration = Duration::from_millis(250);
/// A vehicle that could not be learned is tried again after so long.
const RETRY: Duration = Duration::from_secs(1);

/// Someone who waits for the vehicles that had something to learn when it asked.
struct Waiter {
    partitions: PartitionSet,
    /// None until the next round.
    vehicles: Option<BTreeSet<VehicleId>>,
    done: Responder<Done>,
}

/// A job that is off the agenda while it runs.
struct RunningJob {
    job: Job,
    extent: Extent,
    reconciled: Fallible<Reconciled>,
}

pub(crate) struct Learner {
    replica: Arc<Replica>,
    publisher: Publisher<Learning>,
    /// Published after every change.
    learning: Learning,
    agenda: Agenda,
    waiters: Vec<Waiter>,
    rest_until: Duration,
    rounds: usize,
}

impl Learner {
    pub fn new(replica: Arc<Replica>, publisher: Publisher<Learning>) -> Self {
        let learning = Learning::default();
        Self {
            replica,
            publisher,
            learning,
            agenda: Agenda::default(),
            waiters: Vec::new(),
            rest_until: AT_ONCE,
            rounds: 0,
        }
    }

    fn note_changes(&mut self, number: u64, changes: Vec<Changed>) {
        if number != self.learning.changes_taken + 1 {
            // Some were lost, so the seals must tell.
            self.learning.partitions = PartitionSet::NONE;
        }
        self.learning.changes_taken = number;
        let uptime = self.replica.world.uptime();
        for Changed { vehicle, times } in changes {
            if self.learning.partitions.contains(Partition::of(&vehicle)) {
                let mut job = self.agenda.remove(&vehicle);
                job.note_change(times, uptime);
                self.agenda.insert(vehicle, job);
                self.learning.vehicles_to_learn = self.learning.vehicles_to_learn.max(1);
                self.learning.waiting_since.get_or_insert(uptime);
            }
        }
        self.publisher.publish(self.learning.clone());
    }

    /// Drops the vehicles that it no longer leads, and looks for unsealed batches in those that it now does.
    fn follow_leadership(&mut self, maps: &Maps) {
        let led = self.replica.learnable(maps);
        if self.learning.map_and_rules != maps.map_and_rules() {
            self.learning.map_and_rules = maps.map_and_rules();
            self.learning.partitions = PartitionSet::NONE;
        }
        if led == self.learning.partitions {
            return;
        }
        self.agenda.keep_only(led);
        let catalog = self.replica.catalog();
        for holding in catalog.holdings(led.without(&self.learning.partitions)) {
            if !seal::unsealed(&catalog, maps, &holding.vehicle).is_empty() {
                let mut job = self.agenda.remove(&holding.vehicle);
                job.checks_seals = true;
                self.agenda.insert(holding.vehicle.clone(), job);
            }
        }
        self.learning.partitions = led;
    }

    /// Refuses those who wait for partitions that it does not learn, and notes what the others wait for.
    fn admit_waiters(&mut self, maps: &Maps) {
        for mut waiter in std::mem::take(&mut self.waiters) {
            if let Some(partition) = waiter.partitions.without(&self.learning.partitions).iter().next() {
                let lacks_roads = !maps.has_roads_of(&self.replica.view());
                waiter.done.answer(Err(if lacks_roads {
                    Refusal::RoadsNotFetched
                } else {
                    self.replica.unserved(partition)
                }));
                continue;
            }
            waiter.vehicles.get_or_insert_with(|| self.agenda.awaited(self.replica.world.uptime()).cloned().collect());
            self.waiters.push(waiter);
        }
    }

    /// Takes a round's worth of jobs off the agenda: those that are waited for, or else those that are due.
    fn plan(&mut self, catalog: &Catalog, maps: &Maps) -> Vec<RunningJob> {
        let uptime = self.replica.world.uptime();
        let most = (ROUND_BYTES / JOB_BYTES) as usize;
        let awaited = self.waiters.iter().flat_map(|waiter| waiter.vehicles.iter().flatten());
        let is_hurried = !self.waiters.is_empty();
        let vehicles: BTreeSet<VehicleId> = if is_hurried {
            awaited.take(most).cloned().collect()
        } else {
            self.agenda.due(uptime).take(most).cloned().collect()
        };
        let mut jobs = Vec::new();
        let mut bytes = 0;
        for vehicle in vehicles {
            if bytes >= ROUND_BYTES {
                break;
            }
            let mut job = self.agenda.remove(&vehicle);
            let goes_on_from = job.goes_on_from(uptime);
            job.ripen(uptime, goes_on_from.is_none());
            let feed = job.feed.filter(|feed| !is_hurried && uptime < feed.expected_until());
            let mut extent = Extent {
                vehicle,
                changed: Vec::new(),
                buckets: Vec::new(),
                unsent: std::mem::take(&mut job.unsent),
                recent_after: self.replica.world.now() - gap(),
                frontier: feed.map(|feed| feed.frontier),
                goes_on_from,
            };
            bytes += JOB_BYTES + fill(&mut extent, &mut job, catalog, maps);
            jobs.push(RunningJob { job, extent, reconciled: Ok(Reconciled::default()) });
        }
        jobs
    }

    fn reconcile(&self, jobs: &mut [&mut RunningJob], maps: &Maps) {
        let replica = &*self.replica;
        let catalog = replica.catalog();
        let writable = replica.presence.load().writable;
        let sources = Sources { reader: replica.reader(), catalog: &catalog, maps };
        let reconcilers = jobs.par_iter().map(|running| {
            let partition = Partition::of(&running.extent.vehicle);
            if writable.contains(partition) {
                reconcile::compare(&sources, &running.extent)
            } else {
                Err(replica.unserved(partition))
            }
        });
        let reconcilers: Vec<Fallible<Reconciler>> = reconcilers.collect();
        let unmatched: Vec<_> = reconcilers.iter().flatten().flat_map(Reconciler::unmatched).collect();
        let mut lines = drives::match_all(replica, maps, &unmatched, self.rounds).into_iter();
        let reconciled: Vec<_> = reconcilers.into_iter().map(|reconciler| Ok(reconciler?.finish(&mut lines))).collect();
        for (running, reconciled) in jobs.iter_mut().zip(reconciled) {
            running.reconciled = reconciled;
        }
    }

    /// A leader that has missed a write would take back trips that are true. So it first fetches what the other
    /// holders have of these vehicles, and looks again if that was anything.
    fn make_sure_of_take_backs(&self, jobs: &mut [RunningJob], maps: &Maps) {
        let takes_back =
            |running: &&mut RunningJob| running.reconciled.as_ref().is_ok_and(|reconciled| reconciled.takes_back);
        let mut doubtful: Vec<&mut RunningJob> = jobs.iter_mut().filter(takes_back).collect();
        let vehicles: Vec<VehicleId> = doubtful.iter().map(|running| running.extent.vehicle.clone()).collect();
        if vehicles.is_empty() {
            return;
        }
        match pull_vehicles(&self.replica, &vehicles) {
            Ok(false) => {}
            Ok(true) => self.reconcile(&mut doubtful, maps),
            Err(cause) => doubtful.into_iter().for_each(|running| running.reconciled = Err(cause.clone())),
        }
    }

    /// Writes the batches, and sends those that a majority has to every Counter.
    fn write(&self, jobs: &mut [RunningJob]) {
        let replica = &*self.replica;
        let rows = jobs.iter().flat_map(|running| &running.reconciled).flat_map(|reconciled| &reconciled.rows);
        let attempt = Attempt::make(replica, rows, &Origin::Learner(replica.id().clone()));
        let mut to_count: Vec<Row> = Vec::new();
        for running in jobs {
            let Ok(reconciled) = &mut running.reconciled else { continue };
            match attempt.final_outcome(&reconciled.rows) {
                Ok(()) => {
                    to_count.extend(reconciled.rows.drain(..).filter(|row| reconciled.recounted.contains(&row.key)))
                }
                Err(cause) => {
                    running.extent.unsent.extend(reconciled.rows.drain(..).map(|row| row.key));
                    running.reconciled = Err(cause);
                }
            }
        }
        if !to_count.is_empty() {
            for node in reachable(replica) {
                tell(replica, &node, Request::Count { rows: to_count.clone() });
            }
        }
    }

    fn note_set_aside(&mut self, vehicle: &VehicleId, time: Time) {
        let drive = traces::trip_name(vehicle, time.0);
        let notice = format!("learning the drive {drive} met a fault in the node, so it is stored but set aside");
        tracing::error!("{notice}");
        self.learning.set_aside = Some(format!("{notice}; see its log"));
    }

    /// Puts a job back on the agenda, with what is left of it.
    fn conclude(&mut self, RunningJob { mut job, extent, reconciled }: RunningJob) {
        let uptime = self.replica.world.uptime();
        match reconciled {
            Ok(reconciled) => {
                if let Some(time) = reconciled.set_aside {
                    self.note_set_aside(&extent.vehicle, time);
                }
                for times in reconciled.open {
                    let recent_for = times.last.0.saturating_sub(extent.recent_after.0).max(0) as u64;
                    // A trip that ends in the future is looked at again, in case the clock is put right.
                    let recent_until = uptime + Duration::from_millis(recent_for).min(gap());
                    job.open.push(OpenTrip {
                        end: times.last,
                        unchecked_from: reconciled.unchecked_from,
                        recent_until,
                    });
                }
                job.note_run(uptime, reconciled.leaves_unsealed);
                if !job.has_changes() {
                    for vehicles in self.waiters.iter_mut().flat_map(|waiter| &mut waiter.vehicles) {
                        vehicles.remove(&extent.vehicle);
                    }
                }
            }
            Err(cause) => {
                tracing::debug!(vehicle = &*extent.vehicle, "not learned: {cause}");
                job.open.extend(extent.goes_on_from);
                extent.changed.into_iter().for_each(|times| job.add_times(times));
                job.buckets.extend(extent.buckets);
                job.unsent = extent.unsent;
                job.put_off(uptime + RETRY);
                let waits_for_it =
                    |waiter: &mut Waiter| waiter.vehicles.iter().any(|all| all.contains(&extent.vehicle));
                for waiter in self.waiters.extract_if(.., waits_for_it) {
                    waiter.done.answer(Err(cause.clone()));
                }
                self.learning.trouble = Some(cause.to_string());
            }
        }
        self.agenda.insert(extent.vehicle, job);
    }
}

/// After so long a silence, the last trip is learned as it is.
fn gap() -> Duration {
    Duration::from_secs_f32(traces::SILENCE)
}

/// Moves up to a round's worth of a job into an extent, and says how many bytes of input that is.
fn fill(extent: &mut Extent, job: &mut Job, catalog: &Catalog, maps: &Maps) -> u64 {
    if std::mem::take(&mut job.checks_seals) {
        for key in seal::unsealed(catalog, maps, &extent.vehicle) {
            match key.day() {
                Some(day) => job.add_times(day.span()),
                None => _ = job.buckets.insert(key.bucket),
            }
        }
    }
    let bytes_of = |kind, bucket| {
        catalog.get(&RowKey { vehicle: extent.vehicle.clone(), kind, bucket }).map_or(0, |summary| summary.bytes)
    };
    let share_of_day = |times: Span| (times.last.0 - times.first.0) as f64 / 86_400_000.0;
    let mut bytes = 0;
    while bytes < ROUND_BYTES / 2 {
        if let Some((day, times)) = job.changed.pop_first() {
            bytes += (bytes_of(Kind::Fixes, day.0) as f64 * share_of_day(times)) as u64;
            extent.changed.push(times);
        } else if let Some(bucket) = job.buckets.pop_first() {
            bytes += bytes_of(Kind::GivenTrips, bucket);
            extent.buckets.push(bucket);
        } else {
            break;
        }
    }
    bytes
}

impl Owner for Learner {
    type Message = ToLearner;

    fn take(&mut self, message: ToLearner) {
        match message {
            ToLearner::Changed { number, changes } => self.note_changes(number, changes),
            ToLearner::Finish { partitions, done } => {
                self.waiters.push(Waiter { partitions, vehicles: None, done });
            }
        }
    }

    fn due(&self) -> Duration {
        let maps = self.replica.maps.load();
        let follows_leadership = self.learning.map_and_rules == maps.map_and_rules()
            && self.learning.partitions == self.replica.learnable(&maps);
        if !self.waiters.is_empty() || !follows_leadership {
            return AT_ONCE;
        }
        let next = self.agenda.next_due();
        if next == NEVER { NEVER } else { next.max(self.rest_until) }
    }

    fn work(&mut self) {
        let start = self.replica.world.uptime();
        let maps = self.replica.maps();
        // The message that tells of a write may have found the mailbox full.
        let has_missed_changes = self.replica.stored.load().has_untold_changes;
        if has_missed_changes && self.waiters.iter().any(|waiter| waiter.vehicles.is_none()) {
            self.learning.partitions = PartitionSet::NONE;
        }
        self.follow_leadership(&maps);
        self.admit_waiters(&maps);
        self.rounds += 1;
        let mut jobs = self.plan(&self.replica.catalog(), &maps);
        self.reconcile(&mut jobs.iter_mut().collect::<Vec<_>>(), &maps);
        self.make_sure_of_take_backs(&mut jobs, &maps);
        self.write(&mut jobs);
        self.learning.trouble = None;
        jobs.into_iter().for_each(|running| self.conclude(running));
        let uptime = self.replica.world.uptime();
        let is_behind = self.agenda.next_due() <= start;
        self.rest_until = if is_behind { AT_ONCE } else { uptime + REST };
        self.learning.vehicles_to_learn = self.agenda.awaited(uptime).count();
        self.learning.waiting_since = self.agenda.waiting_since();
        self.publisher.publish(self.learning.clone());
        let is_served = |waiter: &mut Waiter| waiter.vehicles.as_ref().is_some_and(BTreeSet::is_empty);
        for waiter in self.waiters.extract_if(.., is_served) {
            waiter.done.answer(Ok(Done));
        }
    }
}

#[cfg(test)]
mod tests;
