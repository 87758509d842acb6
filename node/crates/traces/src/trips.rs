//! Splits one vehicle's fixes into drives, stays, walks and flights.

use roads::Plane;
use serde::Serialize;

use crate::Fix;

/// Metres a second that no road vehicle reaches.
const TOP_SPEED: f32 = 70.0;
/// How far GPS error alone may move a fix, in metres.
const JUMP_SLACK: f32 = 150.0;
/// A jump is real, and begins a new trip, once this many fixes in a row agree with it.
const WITNESSES: usize = 4;
/// A walk is below this many metres a second nine tenths of the time, for at least `WALK_SECONDS`.
const WALKING_SPEED: f32 = 2.3;
const WALK_SECONDS: f32 = 180.0;

#[derive(Clone, Copy, Debug)]
pub struct TripRules {
    /// A longer silence, in seconds, ends a trip.
    pub gap: f32,
    /// Remaining within `stay_radius` metres for `stay` seconds ends a trip.
    pub stay: f32,
    pub stay_radius: f32,
}

impl Default for TripRules {
    fn default() -> Self {
        Self { gap: 300.0, stay: 300.0, stay_radius: 60.0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Activity {
    Drive,
    Stay,
    Walk,
    Flight,
    /// One fix on its own, or an impossible jump.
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

/// Every one of the sorted `fixes` ends up in exactly one trip. Trips are in order of their start.
pub fn split(fixes: &[Fix], rules: &TripRules) -> Vec<Trip> {
    let mut trips = Vec::new();
    for run in possible_runs(fixes, &mut trips) {
        for unbroken in
            run.chunk_by(|a, b| !a.is_timed() && b.time - a.time < 3_600_000 || b.seconds_since(a) <= rules.gap)
        {
            let mut occupied = None;
            let same_fare = |a: &Fix, b: &Fix| {
                occupied = a.occupied.or(occupied);
                occupied.zip(b.occupied).is_none_or(|(before, now)| before == now)
            };
            unbroken.chunk_by(same_fare).for_each(|stretch| split_at_stays(stretch, rules, &mut trips));
        }
    }
    trips.sort_by_key(|trip| trip.fixes[0]);
    trips
}

fn metres(a: &Fix, b: &Fix) -> f32 {
    Plane::at(a.at).distance(b.at)
}

fn reachable(a: &Fix, b: &Fix) -> bool {
    metres(a, b) <= TOP_SPEED * b.seconds_since(a) + JUMP_SLACK
}

/// Runs in which a vehicle could have driven each step. What is left out goes to `trips`.
fn possible_runs(fixes: &[Fix], trips: &mut Vec<Trip>) -> Vec<Vec<Fix>> {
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
    runs
}

/// The fixes of arriving and of leaving go to the drives on either side, where there are any.
fn split_at_stays(fixes: &[Fix], rules: &TripRules, trips: &mut Vec<Trip>) {
    let mut stays = Vec::new();
    let mut anchor = 0;
    while anchor < fixes.len() {
        let plane = Plane::at(fixes[anchor].at);
        let near = fixes[anchor..].iter().take_while(|fix| plane.distance(fix.at) <= rules.stay_radius).count().max(1);
        let lasts = fixes[anchor + near - 1].seconds_since(&fixes[anchor]) >= rules.stay;
        stays.extend(lasts.then_some(anchor..anchor + near));
        anchor += if lasts { near } else { near.div_ceil(16) };
    }
    let mut moving_from = 0;
    for (at, stay) in stays.iter().enumerate() {
        let arrives = stay.start > moving_from;
        let leaves = stays.get(at + 1).map_or(fixes.len(), |next| next.start) > stay.end;
        let start = if arrives { stay.start + settling(fixes[stay.clone()].iter()) } else { stay.start };
        let end = if leaves { stay.end - settling(fixes[stay.clone()].iter().rev()) } else { stay.end };
        trips.extend(arrives.then(|| moving(&fixes[moving_from..start])));
        trips.extend((start < end).then(|| Trip { activity: Activity::Stay, fixes: fixes[start..end].to_vec() }));
        moving_from = end.max(start);
    }
    trips.extend((moving_from < fixes.len()).then(|| moving(&fixes[moving_from..])));
}

/// How many of a stay's first fixes it takes to come to rest: at least one, and less than half.
fn settling<'a>(stay: impl ExactSizeIterator<Item = &'a Fix> + Clone) -> usize {
    let rolling = stay.clone().zip(stay.clone().skip(1)).take_while(|(a, b)| metres(a, b) > b.seconds_since(a).abs());
    (1 + rolling.count()).min(stay.len().saturating_sub(1) / 2).max(1)
}

fn moving(fixes: &[Fix]) -> Trip {
    let (first, last) = (&fixes[0], &fixes[fixes.len() - 1]);
    let activity = match first.occupied {
        _ if fixes.len() == 1 => Activity::Stray,
        None if last.seconds_since(first) >= WALK_SECONDS && is_walk(fixes) => Activity::Walk,
        _ if metres(first, last) > TOP_SPEED * last.seconds_since(first) + 10.0 * JUMP_SLACK => Activity::Flight,
        _ => Activity::Drive,
    };
    Trip { activity, fixes: fixes.to_vec() }
}

/// Speeds are taken over 20 s or more, so that jitter does not pass for speed.
fn is_walk(fixes: &[Fix]) -> bool {
    let (mut from, mut fast, mut all) = (&fixes[0], 0.0, 0.0);
    for fix in fixes {
        let seconds = fix.seconds_since(from);
        if seconds >= 20.0 {
            all += seconds;
            fast += if metres(from, fix) > WALKING_SPEED * seconds { seconds } else { 0.0 };
            from = fix;
        }
    }
    fast < 0.1 * all
}
