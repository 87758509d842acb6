//! The learn pass. For each vehicle that this node leads, the trips that its rows imply,
//! minus the sum of its batches, are the next batch.
//!
//! That one rule covers repeats, late fixes, two leaders during a split, and a new map or matcher.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use foldhash::HashMap;
use ppm::TripsBuilder;
use protocol::{Kind, Partition, Refusal, Row, RowKey, Stage, decode, digest, encode, key_hash, mix};
use rayon::prelude::*;
use traces::{Activity, Fix, GivenTrip, TripRules};

use crate::batch::{Batch, Line};
use crate::rows::{fix_digest, real_vehicle};
use crate::store::row_digest;
use crate::world::damaged;
use crate::{Fallible, Holding, Maps, Outcome, Replica, View};

/// Vehicles are reconciled, and their batches written, in rounds of about this many fixes.
const ROUND_FIXES: u64 = 400_000;
const FIXES_PER_VEHICLE: u64 = 200;

/// For each vehicle that is reconciled: the state that it was in, and when its open trip falls silent.
#[derive(Default)]
pub(crate) struct Learned(HashMap<Arc<str>, (u64, Option<i64>)>);

enum Source {
    Drive(Vec<Fix>),
    Given(GivenTrip),
}

/// Changes with the map and with the matcher.
fn context(maps: &Maps) -> u64 {
    mix(key_hash(maps.roads_version.as_deref().unwrap_or_default().as_bytes()) ^ u64::from(matching::VERSION))
}

impl Replica {
    pub(crate) fn unlearned(&self) -> Vec<Holding> {
        let (mut holdings, context, now) = (self.store.holdings(self.led()), context(&self.maps()), self.world.now());
        let learned = self.learned.lock();
        holdings.retain(|holding| match learned.0.get(&holding.vehicle) {
            Some(&(state, silent_at)) => {
                state != holding.digest ^ context || silent_at.is_some_and(|at| at <= now || !holding.live)
            }
            None => true,
        });
        holdings
    }

    pub(crate) fn learn(&self) -> Fallible<()> {
        let (standing, view, maps) = (self.standing(), self.view(), self.maps());
        maps.has_roads_of(&view)?;
        let can_learn = |partition| {
            standing.synced.contains(partition) && view.ring.can_write(partition, |id| standing.up.contains(id))
        };
        let (due, stuck): (Vec<_>, Vec<_>) =
            self.unlearned().into_iter().partition(|holding| can_learn(Partition::of(&holding.vehicle)));
        let mut fixes = 0;
        let same_round = |holding: &Holding, _: &Holding| {
            fixes = if fixes < ROUND_FIXES { fixes } else { 0 } + holding.fixes + FIXES_PER_VEHICLE;
            fixes < ROUND_FIXES
        };
        // With part of a vehicle's rows, a leader would take back trips that are true.
        let in_step = || {
            (self.standing().epoch == standing.repaired_in)
                .then_some(())
                .ok_or(Refusal::Unavailable("it is catching up".into()))
        };
        in_step()?;
        for round in due.chunk_by(same_round) {
            in_step()?;
            let outcomes: Fallible<Vec<_>> = round.par_iter().map(|holding| self.reconcile(holding, &maps)).collect();
            let (mut rows, mut states) = (Vec::new(), Vec::new());
            for (holding, (batch, silent_at)) in round.iter().zip(outcomes?) {
                let row = batch.map(|value| Row { key: self.batch_key(&holding.vehicle, &view), value });
                let with_batch =
                    holding.digest.wrapping_add(row.as_ref().map_or(0, |row| row_digest(&row.key, digest(&row.value))));
                states.push((holding.vehicle.clone(), (with_batch ^ context(&maps), silent_at)));
                rows.extend(row);
            }
            self.try_write(&rows, false)?;
            self.learned.lock().0.extend(states);
        }
        if !due.is_empty() {
            self.world.wake(Stage::Count);
        }
        stuck.first().map_or(Ok(()), |holding| Err(self.unserved(Partition::of(&holding.vehicle))))
    }

    fn batch_key(&self, vehicle: &Arc<str>, view: &View) -> RowKey {
        let id = self.options.boot.wrapping_add(self.batches_written.fetch_add(1, Ordering::Relaxed)) as i64;
        RowKey {
            vehicle: vehicle.clone(),
            kind: Kind::Batch,
            time: view.cutoffs.get(&**vehicle).map_or(0, |at| at + 1),
            id,
        }
    }

    pub(crate) fn batches(&self, vehicle: &str) -> Fallible<Vec<Batch>> {
        self.store.values(&RowKey::prefix(vehicle, Kind::Batch))?.iter().map(|value| Batch::read(value)).collect()
    }

    /// What should be counted, by fingerprint, and when the trip that is left open falls silent.
    fn sources(&self, holding: &Holding, maps: &Maps) -> Fallible<(BTreeMap<u64, Source>, Option<i64>)> {
        let values = self.store.values(&RowKey::prefix(&holding.vehicle, Kind::Trip))?;
        let mut given =
            values.iter().map(|value| decode(value).map_err(damaged)).collect::<Fallible<Vec<GivenTrip>>>()?;
        // Of two trips with one id, value and not arrival decides.
        given.sort_by(|a, b| (&a.id, b.edges.len(), b).cmp(&(&b.id, a.edges.len(), a)));
        given.dedup_by(|a, b| a.id == b.id);
        let mut sources: BTreeMap<_, _> =
            given.into_iter().map(|trip| (digest(&encode(&trip)), Source::Given(trip))).collect();
        let (rules, fixes) =
            (TripRules::default(), if maps.roads.is_some() { self.fixes(&holding.vehicle)? } else { Vec::new() });
        let mut trips = traces::split(&fixes, &rules);
        let silent_at = |trip: &traces::Trip| trip.end() + rules.gap as i64 * 1000;
        let open = trips.pop_if(|trip| holding.live && self.world.now() < silent_at(trip));
        for drive in trips.into_iter().filter(|trip| trip.activity == Activity::Drive) {
            sources.insert(
                drive.fixes.iter().map(fix_digest).fold(context(maps), u64::wrapping_add),
                Source::Drive(drive.fixes),
            );
        }
        Ok((sources, open.as_ref().map(silent_at)))
    }

    fn reconcile(&self, holding: &Holding, maps: &Maps) -> Fallible<(Option<Vec<u8>>, Option<i64>)> {
        // Batches are read first: one that came later might be of fixes that were not yet there.
        let batches = self.batches(&holding.vehicle)?;
        let (mut sources, silent_at) = self.sources(holding, maps)?;
        let (mut lines, mut trips, mut opened) =
            (Vec::new(), TripsBuilder::new(real_vehicle(&holding.vehicle)), BTreeMap::new());
        for (line, batch, places) in Batch::sum(&batches).into_values() {
            let weight = i32::from(sources.remove(&line.source).is_some()) - line.weight;
            if weight == 0 {
                continue;
            }
            let earlier = match opened.entry(batch) {
                Entry::Occupied(opened) => opened.into_mut(),
                Entry::Vacant(slot) => slot.insert(batches[batch].trips()?),
            };
            let names: Vec<&str> = earlier.names.iter().collect();
            for trip in &earlier.trips[places] {
                trips.add(trip.edges.iter().map(|&edge| names[edge as usize]), trip.tenths.clone(), weight);
            }
            lines.push(Line { weight, ..line });
        }
        let sources: Vec<_> = sources.into_iter().collect();
        let matched = |(source, what): &(u64, Source)| match (what, &maps.roads) {
            (Source::Drive(fixes), Some(roads)) => {
                let pieces = matching::pieces(roads, fixes);
                let steps = pieces
                    .iter()
                    .flat_map(|piece| piece.edges().zip(piece.tenths().into_iter().chain(std::iter::repeat(0))));
                let result =
                    steps.fold(0, |hash, (edge, tenths)| mix(hash ^ u64::from(edge) << 32 ^ u64::from(tenths)));
                let matched = pieces.iter().map(|piece| piece.matched(roads, fixes) as u32).sum();
                (
                    Line {
                        source: *source,
                        result,
                        weight: 1,
                        pieces: pieces.len() as u32,
                        fixes: fixes.len() as u32,
                        matched,
                    },
                    pieces,
                )
            }
            _ => (Line { source: *source, result: 0, weight: 1, pieces: 1, fixes: 0, matched: 0 }, Vec::new()),
        };
        let results: Vec<_> = sources.par_iter().with_min_len(32).map(matched).collect();
        for ((_, source), (line, pieces)) in sources.into_iter().zip(results) {
            match (source, &maps.roads) {
                (Source::Given(trip), _) => trips.add(&trip.edges, trip.tenths, 1),
                (_, Some(roads)) => {
                    pieces.iter().for_each(|piece| trips.add_on_roads(roads, piece.edges(), piece.tenths(), 1))
                }
                (Source::Drive(_), None) => continue,
            }
            lines.push(line);
        }
        Ok(((!lines.is_empty()).then(|| Batch::write(lines, &trips.finish())), silent_at))
    }

    pub(crate) fn outcome(&self, vehicle: &Arc<str>) -> Fallible<Outcome> {
        if vehicle.len() > traces::MAX_ID_BYTES {
            return Err(Refusal::Invalid("a vehicle id is over 256 bytes".into()));
        }
        let latest = self.store.latest_fix(vehicle)?.map(|fix| fix.time).max(self.store.latest_start(vehicle));
        let stored =
            Outcome { vehicles: latest.is_some().into(), latest: latest.unwrap_or(0).max(0), ..Outcome::default() };
        let counted =
            Batch::sum(&self.batches(vehicle)?).into_values().map(|entry| entry.0).filter(|line| line.weight > 0);
        let outcome = |line: Line| Outcome {
            trips: line.pieces.into(),
            driving_fixes: line.fixes.into(),
            matched_fixes: line.matched.into(),
            ..Outcome::default()
        };
        Ok(counted.map(outcome).fold(stored, Outcome::and))
    }
}
