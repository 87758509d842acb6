//! What the Learner has still to do for each vehicle, and when.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use protocol::{Day, Partition, PartitionSet, RowKey, Span, Time, VehicleId};

use crate::runtime::owner::{AT_ONCE, NEVER};

/// A vehicle is looked at once it has been quiet for so long, or has had to wait for so long; but no more often than
/// the spacing.
const QUIET: Duration = Duration::from_millis(1200);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const SPACING: Duration = Duration::from_secs(5);
/// A trip is open while its fixes keep arriving: for three times the time between them, within these bounds.
const LEAST_PATIENCE: Duration = Duration::from_secs(2);
const MOST_PATIENCE: Duration = Duration::from_secs(300);
/// The days that a live feed has changed are checked whole and sealed once it has been quiet for so long, or at
/// the latest after so long.
const QUIET_TO_SEAL: Duration = Duration::from_secs(600);
const LONGEST_UNSEALED: Duration = Duration::from_secs(6 * 3600);

/// How a live feed's fixes have been arriving. Times are uptimes.
#[derive(Clone, Copy)]
pub(super) struct Feed {
    last_arrival: Duration,
    pace: Duration,
    /// The time of the last fix that arrived.
    pub frontier: Time,
}

impl Feed {
    /// Until when more fixes are expected.
    pub fn expected_until(&self) -> Duration {
        self.last_arrival + (3 * self.pace).clamp(LEAST_PATIENCE, MOST_PATIENCE)
    }
}

/// Trips that are not learned yet, since they may go on.
#[derive(Clone, Copy)]
pub(super) struct OpenTrip {
    pub end: Time,
    /// From this time on, only the end of the trip was looked at.
    pub unchecked_from: Option<Time>,
    /// The uptime at which its last fix is five minutes old.
    pub recent_until: Duration,
}

impl OpenTrip {
    /// Within one day.
    pub fn to_check(self) -> Span {
        Span { first: self.unchecked_from.unwrap_or(self.end), last: self.end }
    }
}

#[derive(Default)]
pub(super) struct Job {
    /// For each day, the times around which trips may have changed. A whole day is sealed afterwards.
    pub changed: BTreeMap<Day, Span>,
    /// The rows of given trips to check.
    pub buckets: BTreeSet<i32>,
    /// Whether `changed` and `buckets` are still to get all that is not sealed.
    pub checks_seals: bool,
    /// Batches that a majority may lack, since their write failed.
    pub unsent: BTreeSet<RowKey>,
    pub feed: Option<Feed>,
    pub open: Vec<OpenTrip>,
    /// Uptimes.
    waiting_since: Option<Duration>,
    not_before: Duration,
    unsealed_since: Option<Duration>,
}

impl Job {
    pub fn add_times(&mut self, times: Span) {
        let known = self.changed.entry(times.first.day()).or_insert(times);
        *known = known.joined(times);
    }

    /// `times` are none where the seals must tell what changed.
    pub fn note_change(&mut self, times: Option<Span>, uptime: Duration) {
        self.waiting_since.get_or_insert(uptime);
        let Some(times) = times else {
            self.checks_seals = true;
            return;
        };
        self.add_times(times);
        // After a long silence it is a new feed, whose pace is not known yet.
        let feed = self.feed.filter(|feed| uptime - feed.last_arrival <= MOST_PATIENCE);
        let pace = feed.map_or(Duration::ZERO, |feed| (uptime - feed.last_arrival).max(feed.pace * 3 / 4));
        self.feed = Some(Feed { last_arrival: uptime, pace, frontier: times.last });
    }

    pub fn has_changes(&self) -> bool {
        self.checks_seals || !(self.changed.is_empty() && self.buckets.is_empty() && self.unsent.is_empty())
    }

    /// After a run of the job, which may have left batches unsealed.
    pub fn note_run(&mut self, uptime: Duration, leaves_unsealed: bool) {
        if leaves_unsealed {
            self.unsealed_since.get_or_insert(uptime);
        }
        if !self.has_changes() {
            self.waiting_since = None;
            self.not_before = if self.feed.is_some() { uptime + SPACING } else { AT_ONCE };
        }
    }

    pub fn put_off(&mut self, until: Duration) {
        self.not_before = until;
    }

    /// The open trip, if all that has changed is that more fixes of its day came after it.
    pub fn goes_on_from(&self, uptime: Duration) -> Option<OpenTrip> {
        let ([trip], 1) = (&self.open[..], self.changed.len()) else { return None };
        let is_later = self.changed.get(&trip.end.day()).is_some_and(|times| times.first > trip.end);
        (is_later && !self.checks_seals && self.sealing_due() > uptime).then_some(*trip)
    }

    /// Before a run of the job: turns a sealing that is due, and its open trips if it `reopens` them, into changes.
    pub fn ripen(&mut self, uptime: Duration, reopens: bool) {
        if self.sealing_due() <= uptime {
            self.unsealed_since = None;
            self.checks_seals = true;
        }
        for trip in std::mem::take(&mut self.open).into_iter().filter(|_| reopens) {
            self.add_times(trip.to_check());
        }
    }

    fn sealing_due(&self) -> Duration {
        let Some(since) = self.unsealed_since else { return NEVER };
        (self.quiet_since(since) + QUIET_TO_SEAL).min(since + LONGEST_UNSEALED)
    }

    fn quiet_since(&self, earliest: Duration) -> Duration {
        self.feed.map_or(earliest, |feed| feed.last_arrival.max(earliest))
    }

    fn due(&self) -> Duration {
        if self.has_changes() {
            let ripe = |since| (self.quiet_since(since) + QUIET).min(since + LONGEST_WAIT);
            return self.waiting_since.map_or(AT_ONCE, ripe).max(self.not_before);
        }
        let expected_until = self.feed.map_or(AT_ONCE, |feed| feed.expected_until());
        let closing = self.open.iter().map(|trip| trip.recent_until.max(expected_until)).min().unwrap_or(NEVER);
        closing.min(self.sealing_due())
    }

    /// From when someone who waits for the model must wait for this vehicle.
    fn awaited_from(&self) -> Duration {
        if self.has_changes() { AT_ONCE } else { self.open.iter().map(|trip| trip.recent_until).min().unwrap_or(NEVER) }
    }
}

#[derive(Default)]
pub(super) struct Agenda {
    jobs: BTreeMap<VehicleId, Job>,
    by_due: BTreeSet<(Duration, VehicleId)>,
    by_awaited: BTreeSet<(Duration, VehicleId)>,
}

impl Agenda {
    /// A vehicle that has no job gets an empty one.
    pub fn remove(&mut self, vehicle: &VehicleId) -> Job {
        let Some(job) = self.jobs.remove(vehicle) else { return Job::default() };
        self.by_due.remove(&(job.due(), vehicle.clone()));
        self.by_awaited.remove(&(job.awaited_from(), vehicle.clone()));
        job
    }

    /// The vehicle must have none. A job that will never be due is dropped.
    pub fn insert(&mut self, vehicle: VehicleId, job: Job) {
        if job.due() == NEVER {
            return;
        }
        self.by_due.insert((job.due(), vehicle.clone()));
        self.by_awaited.insert((job.awaited_from(), vehicle.clone()));
        self.jobs.insert(vehicle, job);
    }

    pub fn keep_only(&mut self, partitions: PartitionSet) {
        let others = self.jobs.keys().filter(|vehicle| !partitions.contains(Partition::of(vehicle)));
        for vehicle in others.cloned().collect::<Vec<_>>() {
            self.remove(&vehicle);
        }
    }

    pub fn next_due(&self) -> Duration {
        self.by_due.first().map_or(NEVER, |(due, _)| *due)
    }

    pub fn due(&self, uptime: Duration) -> impl Iterator<Item = &VehicleId> {
        self.by_due.iter().take_while(move |(due, _)| *due <= uptime).map(|(_, vehicle)| vehicle)
    }

    /// The uptime since which the oldest change has waited.
    pub fn waiting_since(&self) -> Option<Duration> {
        self.awaited(AT_ONCE).filter_map(|vehicle| self.jobs[vehicle].waiting_since).min()
    }

    /// The vehicles with changes, or with an open trip whose last fix is over five minutes old.
    pub fn awaited(&self, uptime: Duration) -> impl Iterator<Item = &VehicleId> {
        self.by_awaited.iter().take_while(move |(from, _)| *from <= uptime).map(|(_, vehicle)| vehicle)
    }
}
