//! Splits one vehicle's fixes into drives, stays, walks, bicycle rides and flights.

use std::borrow::Cow;
use std::ops::Range;

use protocol::{Span, Time};
use roads::Plane;
use serde::Serialize;

use crate::cuts::{Cut, cuts};
use crate::gait::{Gait, gait};
use crate::rules::{JUMP_SLACK, STAY, STAY_RADIUS, TOP_SPEED, is_gap, metres, reachable};
use crate::ties::{LONGEST_MOVE, untie};
use crate::{Fix, bounces, freezes, silences};

/// A jump is real, and begins a new trip, once this many fixes in a row agree with it.
const WITNESSES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Activity {
    Drive,
    Stay,
    Walk,
    Cycle,
    Flight,
    /// One fix on its own, an impossible jump, a bounce to a cell tower, or a position that a receiver only repeats.
    Stray,
}

/// Never empty.
#[derive(Clone, Debug)]
pub struct Trip {
    pub activity: Activity,
    pub fixes: Vec<Fix>,
}

impl Trip {
    pub fn start(&self) -> i64 {
        self.fixes[0].time
    }

    pub fn end(&self) -> i64 {
        self.fixes[self.fixes.len() - 1].time
    }

    pub fn occupied(&self) -> Option<bool> {
        self.fixes.iter().find_map(|fix| fix.occupied)
    }

    pub fn metres(&self) -> f64 {
        self.fixes.windows(2).map(|pair| pair[0].at.haversine(pair[1].at)).sum()
    }
}

/// What every output calls the trip that a vehicle began at a time.
pub fn trip_name(vehicle: &str, start: i64) -> String {
    format!("{vehicle}@{}", crate::time::format(start).unwrap_or_else(|| format!("untimed{start}")))
}

/// Every one of the sorted `fixes` ends up in exactly one trip. Trips are in order of their start.
/// Fixes that share one time are first [untied](untie).
pub fn split(fixes: &[Fix]) -> Vec<Trip> {
    split_at_cuts(fixes, 0..fixes.len(), &cuts(fixes, true))
}

/// The trips that new fixes in `changed` can have altered, and the span in which those trips begin.
///
/// `fixes` are all that the vehicle has in `loaded`, which covers `changed`. The drives are exactly those that
/// [`split`] finds in that span of the whole history. None if more must be loaded.
pub fn split_around(fixes: &[Fix], loaded: Span, changed: Span) -> Option<(Span, Vec<Trip>)> {
    let is_from_start = fixes.first().is_none_or(|first| is_gap(loaded.first.0 - 1, first.time));
    let is_to_end = fixes.last().is_none_or(|last| is_gap(last.time, loaded.last.0 + 1));
    let cuts = cuts(fixes, is_from_start);
    let before = cuts.iter().rfind(|cut| cut.evidence_to < changed.first.0);
    let after = cuts.iter().find(|cut| cut.evidence_from > changed.last.0 && cut.evidence_to <= loaded.last.0);
    let (start, first) = match before {
        // A trip before the cut may begin at a tied fix that was moved.
        Some(cut) => (cut.index, Time(fixes[cut.index].time.min(fixes[cut.index - 1].time + LONGEST_MOVE))),
        None if is_from_start => (0, loaded.first),
        None => return None,
    };
    let (end, last) = match after {
        Some(cut) => (cut.index, Time(fixes[cut.index].time - 1)),
        None if is_to_end => (fixes.len(), loaded.last),
        None => return None,
    };
    Some((Span { first, last }, split_at_cuts(fixes, start..end, &cuts)))
}

/// `part` begins and ends at a cut, or at an end of the history.
fn split_at_cuts(fixes: &[Fix], part: Range<usize>, cuts: &[Cut]) -> Vec<Trip> {
    let mut trips: Vec<Trip> = Vec::new();
    let mut start = part.start;
    let mut starts_parked = false;
    let mut later_cuts = cuts.iter().skip_while(|cut| cut.index <= part.start);
    while start < part.end {
        let cut = later_cuts.next();
        let end = cut.map_or(part.end, |cut| cut.index);
        let ends_parked = cut.is_some_and(|cut| cut.is_parked);
        let until = fixes.get(end).map_or(i64::MAX, |next| next.time);
        let mut found = split_uncut(&fixes[start..end], until, ends_parked).into_iter().peekable();
        if starts_parked
            && let Some(stay) = trips.last_mut().filter(|trip| trip.activity == Activity::Stay)
            && let Some(rest) = found.next_if(|trip| trip.activity == Activity::Stay)
        {
            stay.fixes.extend(rest.fixes);
        }
        trips.extend(found);
        start = end;
        starts_parked = ends_parked;
    }
    trips
}

/// No fix is moved to `until` or beyond.
fn split_uncut(fixes: &[Fix], until: i64, ends_parked: bool) -> Vec<Trip> {
    let mut frozen = Vec::new();
    let untied = untie(fixes, until);
    let thawed = freezes::take_out(&untied, &mut frozen);
    let (fixes, bounced) = bounces::take_out(&thawed);
    let mut trips: Vec<Trip> =
        bounced.into_iter().chain(frozen).map(|fix| Trip { activity: Activity::Stray, fixes: vec![fix] }).collect();
    for run in possible_runs(&fixes, &mut trips) {
        for unbroken in silences::unbroken(&run) {
            let mut occupied = None;
            let same_fare = |a: &Fix, b: &Fix| {
                occupied = a.occupied.or(occupied);
                occupied.zip(b.occupied).is_none_or(|(before, now)| before == now)
            };
            for stretch in unbroken.chunk_by(same_fare) {
                split_at_stays(stretch, ends_parked && stretch.last() == fixes.last(), &mut trips);
            }
        }
    }
    trips.sort_by_key(|trip| trip.fixes[0]);
    trips
}

/// Runs in which a vehicle could have driven each step. What is left out goes to `trips`.
fn possible_runs<'a>(fixes: &'a [Fix], trips: &mut Vec<Trip>) -> Vec<Cow<'a, [Fix]>> {
    if !fixes.is_empty() && fixes.array_windows().all(|[earlier, later]| reachable(earlier, later)) {
        return vec![fixes.into()];
    }
    let (mut runs, mut run, mut left_out) = (Vec::new(), Vec::<Fix>::new(), Vec::new());
    let mut set_aside = |fixes: &mut Vec<Fix>| {
        let activity = if fixes.len() >= WITNESSES { Activity::Flight } else { Activity::Stray };
        trips.extend((!fixes.is_empty()).then(|| Trip { activity, fixes: std::mem::take(fixes) }));
    };
    for (at, fix) in fixes.iter().enumerate() {
        if let Some(last) = run.last().filter(|last| !reachable(last, fix)) {
            let next = &fixes[at..fixes.len().min(at + WITNESSES)];
            let agreed = next.windows(2).all(|pair| reachable(&pair[0], &pair[1]));
            // A lone first fix is as likely to be the wrong one as the fix after it.
            let real = agreed && (run.len() == 1 || next.len() > 1 && next.iter().all(|later| !reachable(last, later)));
            if !real {
                left_out.push(*fix);
                continue;
            }
            runs.push(std::mem::take(&mut run));
        }
        if left_out.len() >= WITNESSES && !run.is_empty() {
            runs.push(std::mem::take(&mut run));
        }
        set_aside(&mut left_out);
        run.push(*fix);
    }
    set_aside(&mut left_out);
    runs.extend((!run.is_empty()).then_some(run));
    runs.into_iter().map(Cow::Owned).collect()
}

/// The fixes of arriving and of leaving go to the drives on either side, where there are any.
fn split_at_stays(fixes: &[Fix], ends_parked: bool, trips: &mut Vec<Trip>) {
    let mut stays = Vec::new();
    let mut anchor = 0;
    let has_time_to_stay = |from: &Fix| fixes[fixes.len() - 1].seconds_since(from) >= STAY;
    while fixes.get(anchor).is_some_and(has_time_to_stay) {
        if Plane::shrunk_at(fixes[anchor].at).distance(fixes[anchor + 1].at) > STAY_RADIUS {
            anchor += 1;
            continue;
        }
        let plane = Plane::at(fixes[anchor].at);
        let near = fixes[anchor..].iter().take_while(|fix| plane.distance(fix.at) <= STAY_RADIUS).count().max(1);
        let lasts = fixes[anchor + near - 1].seconds_since(&fixes[anchor]) >= STAY;
        stays.extend(lasts.then_some(anchor..anchor + near));
        anchor += if lasts { near } else { near.div_ceil(16) };
    }
    if ends_parked && let Some(last) = stays.last_mut() {
        last.end = fixes.len();
    }
    let mut moving_from = 0;
    for (at, stay) in stays.iter().enumerate() {
        let arrives = stay.start > moving_from;
        let leaves = stays.get(at + 1).map_or(fixes.len(), |next| next.start) > stay.end;
        let start = if arrives { stay.start + settling(fixes[stay.clone()].iter()) } else { stay.start };
        let end = if leaves { stay.end - settling(fixes[stay.clone()].iter().rev()) } else { stay.end };
        if arrives {
            add_moving(&fixes[moving_from..start], trips);
        }
        trips.extend((start < end).then(|| Trip { activity: Activity::Stay, fixes: fixes[start..end].to_vec() }));
        moving_from = end.max(start);
    }
    add_moving(&fixes[moving_from..], trips);
}

/// How many of a stay's first fixes it takes to come to rest: at least one, and less than half.
fn settling<'a>(stay: impl ExactSizeIterator<Item = &'a Fix> + Clone) -> usize {
    let rolling = stay.clone().zip(stay.clone().skip(1)).take_while(|(a, b)| metres(a, b) > b.seconds_since(a).abs());
    (1 + rolling.count()).min(stay.len().saturating_sub(1) / 2).max(1)
}

/// A vehicle that reports its occupancy is known to be a car.
fn add_moving(fixes: &[Fix], trips: &mut Vec<Trip>) {
    let mut add =
        |activity, fixes: &[Fix]| trips.extend((!fixes.is_empty()).then(|| Trip { activity, fixes: fixes.to_vec() }));
    let [first, .., last] = fixes else { return add(Activity::Stray, fixes) };
    if metres(first, last) > TOP_SPEED * last.seconds_since(first) + 10.0 * JUMP_SLACK {
        return add(Activity::Flight, fixes);
    }
    if first.occupied.is_some() || !first.is_timed() {
        return add(Activity::Drive, fixes);
    }
    match gait(fixes) {
        Gait::Walk => add(Activity::Walk, fixes),
        Gait::Cycle => add(Activity::Cycle, fixes),
        Gait::Drive(driven) => {
            add(Activity::Walk, &fixes[..driven.start]);
            add(Activity::Walk, &fixes[driven.end..]);
            add(Activity::Drive, &fixes[driven]);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use roads::Point;

    use super::*;

    /// Drives, stays, silences, fares and jumps. One seed in eight drives for days on end.
    fn history(rng: &mut fastrand::Rng, is_endless: bool) -> Vec<Fix> {
        let mut fixes = Vec::new();
        let mut fix = Fix { time: 1_700_000_000_000, at: Point { lat: 400_000_000, lon: 0 }, occupied: None };
        for _ in 0..30 {
            let speed = if is_endless { 900 } else { [0, 0, 900][rng.usize(..3)] };
            let seconds = if is_endless { 200 } else { [0, 20, 60, 290, 400][rng.usize(..5)] };
            if !is_endless {
                fix.occupied = [None, Some(true), Some(false)][rng.usize(..3)];
                fix.time += [0, 0, 400_000, 2_000_000][rng.usize(..4)];
            }
            for _ in 0..rng.usize(1..150) {
                fix.time += seconds * 1000;
                fix.at.lon += speed * seconds as i32 + rng.i32(-300..300);
                let jump = if rng.u8(..60) == 0 { 5_000_000 } else { 0 };
                fixes.push(Fix { at: Point { lat: fix.at.lat + jump, ..fix.at }, ..fix });
            }
        }
        fixes.sort();
        fixes.dedup();
        fixes
    }

    fn drives(trips: Vec<Trip>) -> Vec<Vec<Fix>> {
        trips.into_iter().filter(|trip| trip.activity == Activity::Drive).map(|trip| trip.fixes).collect()
    }

    #[test]
    fn splitting_around_new_fixes_gives_the_drives_of_the_whole_history() {
        for seed in 0..3000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let all = history(&mut rng, seed % 8 == 0);
            let first_new = rng.usize(..all.len());
            let new = first_new..all.len().min(first_new + rng.usize(1..20));
            let changed = Span { first: Time(all[new.start].time), last: Time(all[new.end - 1].time) };
            let around = |doublings: u32| {
                let loaded = changed.widened(Duration::from_secs(400 << doublings));
                let fixes: Vec<_> = all.iter().copied().filter(|fix| loaded.contains(Time(fix.time))).collect();
                split_around(&fixes, loaded, changed)
            };
            let (span, trips) = (0..10).find_map(around).expect("a few days are enough");
            let mut found = drives(split(&[&all[..new.start], &all[new.end..]].concat()));
            found.retain(|drive| !span.contains(Time(drive[0].time)));
            found.extend(drives(trips));
            found.sort();
            assert!(found == drives(split(&all)), "seed {seed}");
        }
    }

    #[test]
    fn a_long_stay_is_one_trip() {
        let parked = |minute: i64| Fix { time: minute * 60_000, at: Point { lat: 1, lon: 1 }, occupied: None };
        let fixes: Vec<_> = (0..3000).map(parked).collect();
        let trips = split(&fixes);
        assert_eq!((trips.len(), trips[0].activity, trips[0].fixes.len()), (1, Activity::Stay, 3000));
    }
}
