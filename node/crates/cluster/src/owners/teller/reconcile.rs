//! Compares a vehicle's true crossings with those in the log, and gives the events that make the log right.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet::Crossing;
use protocol::{Day, Kind, Span, Time, VehicleId};
use traces::Fix;

use super::recheck::Rechecked;
use crate::records::Fallible;
use crate::records::coverage::{Coverage, SetKey};
use crate::records::event::{Event, EventId, Happening, ZoneName};
use crate::records::maps::{Maps, NamedZones};
use crate::runtime::published::Stored;
use crate::runtime::replica::Replica;

pub(super) struct WatchedSet {
    name: String,
    pub key: SetKey,
    pub zones: Arc<NamedZones>,
}

impl WatchedSet {
    pub fn all_of(maps: &Maps) -> Vec<Self> {
        let watch = |(name, zones): (&String, &Arc<NamedZones>)| Self {
            name: name.clone(),
            key: SetKey::of(name, &zones.version),
            zones: zones.clone(),
        };
        maps.zones.iter().map(watch).collect()
    }

    /// Its id is the first of the crossing's that has not been withdrawn.
    pub fn event(&self, vehicle: &str, crossing: &Crossing, withdrawn: &BTreeSet<EventId>) -> Event {
        let id = self.zones.set.zones[crossing.zone as usize].id.clone();
        let zone = ZoneName { set: self.name.clone(), key: self.key, id };
        let what = if crossing.enters { Happening::Entered(zone) } else { Happening::Left(zone) };
        let mut id = EventId::of(vehicle, what.kind(), &(self.key, crossing.zone, crossing.fix));
        while withdrawn.contains(&id) {
            id = id.again();
        }
        Event { id, fix: crossing.fix, what }
    }
}

/// What this node stores of one vehicle, less what is being erased.
pub(super) struct Sources<'a> {
    replica: &'a Replica,
    stored: Arc<Stored>,
    pub sets: &'a [WatchedSet],
    pub vehicle: &'a VehicleId,
}

impl<'a> Sources<'a> {
    pub fn new(replica: &'a Replica, sets: &'a [WatchedSet], vehicle: &'a VehicleId) -> Self {
        Self { replica, stored: replica.stored.load_full(), sets, vehicle }
    }

    pub fn fixes(&self, times: Span) -> Fallible<Vec<Fix>> {
        Ok(self.unerased(self.replica.reader().fixes(&self.stored.catalog, self.vehicle, times)?))
    }

    pub fn unerased(&self, mut fixes: Vec<Fix>) -> Vec<Fix> {
        let erasure = self.stored.erasures.of(self.vehicle);
        fixes.retain(|fix| !erasure.erases(Time(fix.time)));
        fixes
    }

    pub fn coverage(&self) -> Fallible<Coverage> {
        self.replica.reader().coverage(&self.stored.catalog, self.vehicle)
    }

    /// The covered times of each day, in order.
    pub fn covered_days(&self) -> Fallible<Vec<Span>> {
        let coverage = self.coverage()?;
        let mut days = BTreeMap::<Day, Span>::new();
        for times in self.sets.iter().flat_map(|set| coverage.spans(set.key)) {
            let of_day = days.entry(times.first.day()).or_insert(times);
            *of_day = of_day.joined(times);
        }
        Ok(days.into_values().collect())
    }

    /// Whether fixes that once were covered may have been erased, or their coverage have expired.
    pub fn may_have_lost_fixes(&self) -> bool {
        self.stored.erasures.of(self.vehicle).before > Time(0) || self.replica.view.load().first_logged_day > Day(0)
    }

    /// The vehicle's events of some times.
    pub fn told(&self, times: Span) -> Fallible<Vec<Event>> {
        let mut events = Vec::new();
        for (key, summary) in self.stored.catalog.days(self.vehicle, Kind::Events, Span::ALWAYS) {
            if summary.times.overlaps(times) {
                let of_day = self.replica.reader().events(key)?;
                events.extend(
                    of_day.into_iter().filter(|logged| times.contains(logged.time())).map(|logged| logged.event),
                );
            }
        }
        Ok(events)
    }
}

/// The events that one job has decided on.
#[derive(Default)]
pub(super) struct Ledger {
    withdrawals: Vec<Event>,
    crossings: Vec<Event>,
    /// Of those, and of all that it has read in the log.
    told: BTreeSet<EventId>,
    withdrawn: BTreeSet<EventId>,
}

impl Ledger {
    pub fn reconcile(&mut self, sources: &Sources, set: &WatchedSet, rechecked: &Rechecked) -> Fallible<()> {
        let stored = sources.told(rechecked.times)?;
        for event in &stored {
            self.told.insert(event.id);
            if let Happening::Withdrawn { of, .. } = event.what {
                self.withdrawn.insert(of);
            }
        }
        let mut standing = BTreeSet::new();
        for crossing in &rechecked.crossings {
            let event = set.event(sources.vehicle, crossing, &self.withdrawn);
            standing.insert(event.id);
            if self.told.insert(event.id) {
                self.crossings.push(event);
            }
        }
        for Event { id, fix, what } in stored {
            let (Happening::Entered(zone) | Happening::Left(zone)) = what else { continue };
            if zone.key == set.key && !standing.contains(&id) && self.withdrawn.insert(id) {
                self.withdrawals.push(Event {
                    id: id.of_withdrawal(),
                    fix,
                    what: Happening::Withdrawn { of: id, zone },
                });
            }
        }
        Ok(())
    }

    /// The events in the order in which to write them, and the ids of all that it knows to be withdrawn.
    pub fn finish(mut self) -> (Vec<Event>, BTreeSet<EventId>) {
        self.crossings.sort_by_key(|event| event.fix.time);
        self.withdrawals.extend(self.crossings);
        (self.withdrawals, self.withdrawn)
    }
}
