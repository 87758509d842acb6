//! Tells driving from walking and cycling, by the bursts of speed that only a motor gives.

use std::ops::Range;

use roads::Plane;

use crate::Fix;
use crate::rules::metres;

/// Speeds are taken over so many seconds or more, so that jitter does not pass for speed.
const LEG_SECONDS: f32 = 20.0;
/// In metres a second: faster than a walk, and than a bicycle.
const WALKING: f32 = 2.3;
const CYCLING: f32 = 6.5;
/// Few cyclists in town keep up this mean, stops included. A car on small streets does so without a burst.
const BRISK_MEAN: f32 = 4.5;
/// Over so many seconds or more, a car in town may average no more than this.
const LONG_LEG_SECONDS: f32 = 45.0;
const SLOWEST_LONG_LEG: f32 = 3.0;
/// A drive has bursts of at least so many metres, and this share of its length.
const BURST_METRES: f32 = 150.0;
const BURST_SHARE: f32 = 0.08;
/// A burst of fewer legs counts only for how far it got, since a wild fix goes out and back.
const STEADY_LEGS: usize = 3;
/// A trip of fewer seconds shows too little to be judged.
const SHORTEST_SECONDS: f32 = 60.0;
/// A walk to or from a drive takes at least so many seconds, and gets so many metres.
const WALK_SECONDS: f32 = 180.0;
const WALK_METRES: f32 = 100.0;
/// A crawl that goes straight on from a drive is a jam: the two together are this share of their lengths.
const STRAIGHT_ON: f32 = 0.985;

pub(crate) enum Gait {
    Walk,
    Cycle,
    /// With the fixes that are left once a walk at either end is taken off.
    Drive(Range<usize>),
}

struct Leg {
    /// Places in the fixes.
    from: usize,
    to: usize,
    metres: f32,
    seconds: f32,
}

impl Leg {
    fn is_walked(&self) -> bool {
        self.metres <= WALKING * self.seconds
    }

    fn is_brisk(&self) -> bool {
        self.metres > BRISK_MEAN * self.seconds
    }

    fn is_motorised(&self) -> bool {
        self.metres > self.seconds * if self.seconds < LONG_LEG_SECONDS { CYCLING } else { SLOWEST_LONG_LEG }
    }
}

fn legs(fixes: &[Fix]) -> Vec<Leg> {
    let mut legs = Vec::new();
    let mut from = 0;
    for (to, fix) in fixes.iter().enumerate() {
        let seconds = fix.seconds_since(&fixes[from]);
        if seconds >= LEG_SECONDS {
            legs.push(Leg { from, to, metres: metres(&fixes[from], fix), seconds });
            from = to;
        }
    }
    legs
}

fn length(legs: &[Leg]) -> f32 {
    legs.iter().map(|leg| leg.metres).sum()
}

fn duration<'a>(legs: impl IntoIterator<Item = &'a Leg>) -> f32 {
    legs.into_iter().map(|leg| leg.seconds).sum()
}

/// From the start of the first to the end of the last.
fn progress(legs: &[Leg], fixes: &[Fix]) -> f32 {
    legs.first()
        .zip(legs.last())
        .map_or(0.0, |(first, last)| Plane::at(fixes[first.from].at).distance(fixes[last.to].at))
}

pub(crate) fn gait(fixes: &[Fix]) -> Gait {
    let legs = legs(fixes);
    if duration(&legs) < SHORTEST_SECONDS {
        return Gait::Drive(0..fixes.len());
    }
    let bursts = legs.split(|leg| !leg.is_motorised());
    let burst_metres: f32 =
        bursts.map(|burst| if burst.len() >= STEADY_LEGS { length(burst) } else { progress(burst, fixes) }).sum();
    let has_bursts = burst_metres >= BURST_METRES.max(BURST_SHARE * length(&legs));
    let is_brisk = 2.0 * duration(legs.iter().filter(|leg| leg.is_brisk())) > duration(&legs)
        && length(&legs) > BRISK_MEAN * duration(&legs);
    if !has_bursts && !is_brisk {
        let is_mostly_walked = 2.0 * duration(legs.iter().filter(|leg| leg.is_walked())) > duration(&legs);
        return if is_mostly_walked { Gait::Walk } else { Gait::Cycle };
    }
    let first = legs.iter().take_while(|leg| leg.is_walked()).count();
    let end = legs.len() - legs.iter().rev().take_while(|leg| leg.is_walked()).count();
    let is_walk = |slow: &[Leg], with_drive: &[Leg]| {
        let is_jam = progress(with_drive, fixes)
            >= STRAIGHT_ON * (progress(slow, fixes) + length(with_drive) - length(slow))
            && progress(slow, fixes) >= 0.8 * length(slow);
        duration(slow) >= WALK_SECONDS && progress(slow, fixes) >= WALK_METRES && !is_jam
    };
    let walks_to_it = is_walk(&legs[..first], &legs[..end.min(first + 2)]);
    let walks_from_it = is_walk(&legs[end..], &legs[first.max(end.saturating_sub(2))..]);
    let start = if walks_to_it { legs[first].from } else { 0 };
    Gait::Drive(start..if walks_from_it { legs[end].from + 1 } else { fixes.len() })
}
